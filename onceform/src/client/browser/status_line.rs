//! Writes the status line.
//!
//! It finds its elements anew and replaces their whole text, since page translators and browser
//! extensions swap the nodes inside.

use web_sys::Element;

use super::{
    dom::{after, attribute, call, get, named, option, select, set, set_attribute},
    form::Form,
};
use crate::{
    client::{
        markup::{self, OfferTexts},
        status::{CheckboxWords, Line, Offer, Words},
    },
    protocol::SURE_FIELD,
};

pub const STATUS_SELECTOR: &str = ".onceform-status";

/// Fills in an element of the class `onceform-status`.
pub fn show_status(element: &Element, line: Line, words: &Words, checkbox: &CheckboxWords) {
    let has = |selector| !select(element, selector).is_empty();
    let shown = match (has("table"), has("button")) {
        (true, _) => Offer::Again,
        (false, true) => Offer::Check,
        (false, false) => Offer::Nothing,
    };
    if shown != line.offer {
        for old in select(element, "table,button") {
            old.remove();
        }
        let html = markup::offer(line.offer, &OfferTexts::default());
        let _ = element.insert_adjacent_html("beforeend", &html);
    }
    // A tick answers one question.
    if attribute(element, "data-state").as_deref() != Some(line.status.name()) {
        set_attribute(element, "data-state", Some(line.status.name()));
        take_tick(element);
    }
    let mut message = words.message.to_string();
    if line.reminds {
        message.extend([" ", &checkbox.reminder]);
    }
    for (selector, text) in [
        ("[role=status]", &*message),
        ("label>span", &checkbox.label),
        ("button", &words.button),
    ] {
        for part in select(element, selector) {
            // Writing the same text would have it announced again.
            if get(&part, "textContent") != text {
                set(&part, "textContent", &text.into());
            }
        }
    }
}

/// Unticks the checkbox, and returns whether it was ticked.
pub fn take_tick(line: &Element) -> bool {
    select(line, &named(SURE_FIELD)).pop().is_some_and(|tick| {
        let was_ticked = get(&tick, "checked").is_truthy();
        set(&tick, "checked", &false.into());
        was_ticked
    })
}

impl Form {
    pub fn status_line(&self) -> Option<Element> {
        self.all(STATUS_SELECTOR).pop()
    }

    pub fn status_message(&self) -> Option<Element> {
        select(self.status_line()?.as_ref(), "[role=status]").pop()
    }

    /// Scrolls no further than it must, once the app has shown its own part of the outcome.
    pub fn reveal_status(&self) {
        if let Some(line) = self.status_line() {
            let scroll = move || {
                call(
                    &line,
                    "scrollIntoView",
                    &[option("block", "nearest".into())],
                );
            };
            after(0, Box::new(scroll)).forget();
        }
    }
}
