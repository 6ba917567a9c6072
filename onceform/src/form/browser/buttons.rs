//! Disables a form's submit buttons without losing the keyboard's focus.

use leptos::prelude::document;
use wasm_bindgen::JsCast;
use web_sys::{Element, FocusOptions, HtmlElement};

use super::{Place, dom::text};

/// The buttons that were disabled, and the one that had the focus.
pub struct Disabled {
    buttons: Vec<Element>,
    focused: Option<Element>,
}

impl Disabled {
    pub fn new(place: &Place) -> Self {
        let mut buttons = place.controls(":is(button,input):enabled");
        buttons.retain(|button| matches!(text(button, "type").as_str(), "submit" | "image"));
        let focused = document()
            .active_element()
            .filter(|active| buttons.contains(active));
        if focused.is_some() {
            focus_status(place);
        }
        for button in &buttons {
            let _ = button.set_attribute("disabled", "");
        }
        Self { buttons, focused }
    }

    /// Gives the focus back too, unless the person has moved it.
    pub fn enable(self, place: &Place) {
        for button in &self.buttons {
            let _ = button.remove_attribute("disabled");
        }
        if let Some(button) = self
            .focused
            .filter(|_| document().active_element() == status_line(place))
        {
            focus(&button);
        }
    }
}

pub fn focus_status(place: &Place) {
    if let Some(line) = status_line(place) {
        focus(&line);
    }
}

fn status_line(place: &Place) -> Option<Element> {
    place.all(".onceform-status>[role=status]").pop()
}

fn focus(element: &Element) {
    // Scrolling would put something else under the second click of a double click.
    let options = FocusOptions::new();
    options.set_prevent_scroll(true);
    let _ = element
        .unchecked_ref::<HtmlElement>()
        .focus_with_options(&options);
}
