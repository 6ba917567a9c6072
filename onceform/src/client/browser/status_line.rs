//! Writes the status line.
//!
//! It finds its elements anew and replaces their whole text, since page translators and browser
//! extensions swap the nodes inside.

use super::{
    dom::{Element, attribute, first, named, select, set_attribute},
    form::Form,
    js::{after, call, equals, flag, option, set},
};
use crate::{
    client::{
        markup::{self, OfferTexts},
        status::{Line, Offer},
    },
    protocol::SURE_FIELD,
};

pub const STATUS_SELECTOR: &str = ".onceform-status";
const MESSAGE_SELECTOR: &str = "[role=status]";

/// The wording of a status, and of the checkbox.
pub struct LineTexts<'a> {
    pub message: &'a str,
    pub button: &'a str,
    pub label: &'a str,
    pub reminder: &'a str,
}

/// Fills in an element of the class `onceform-status`.
pub fn show_status(element: &Element, line: Line, texts: &LineTexts) {
    let has = |selector| first(element, selector).is_object();
    let shown = match (has("table"), has("button")) {
        (true, _) => Offer::Again,
        (false, true) => Offer::Check,
        (false, false) => Offer::Nothing,
    };
    if shown != line.offer {
        for old in &select(element, "table,button") {
            call(old, "remove", &[]);
        }
        let html = markup::offer(line.offer, &OfferTexts::default());
        let arguments = ["beforeend".into(), html.into()];
        call(element, "insertAdjacentHTML", &arguments);
    }
    // A tick answers one question.
    if attribute(element, "data-state").as_deref() != Some(line.status.name()) {
        set_attribute(element, "data-state", line.status.name());
        take_tick(element);
    }
    let write = |selector, text: &str| {
        let part = first(element, selector);
        // Writing the same text would have it announced again.
        if part.is_object() && !equals(&part, "textContent", text) {
            set(&part, "textContent", text.into());
        }
    };
    if line.reminds {
        let message = [texts.message, " ", texts.reminder].concat();
        write(MESSAGE_SELECTOR, &message);
    } else {
        write(MESSAGE_SELECTOR, texts.message);
    }
    write("label>span", texts.label);
    write("button", texts.button);
}

/// Unticks the checkbox, and returns whether it was ticked.
pub fn take_tick(line: &Element) -> bool {
    let tick = first(line, &named(SURE_FIELD));
    let was_ticked = flag(&tick, "checked");
    if was_ticked {
        set(&tick, "checked", false.into());
    }
    was_ticked
}

impl Form {
    /// The last one, or `undefined`.
    pub fn status_line(&self) -> Element {
        self.all(STATUS_SELECTOR).pop().unwrap_or_default()
    }

    pub fn status_message(&self) -> Element {
        first(&self.status_line(), MESSAGE_SELECTOR)
    }

    /// Scrolls no further than it must, once the app has shown its own part of the outcome.
    pub fn reveal_status(&self) {
        let line = self.status_line();
        let scroll = move |_| {
            let how = option("block", "nearest".into());
            call(&line, "scrollIntoView", &[how]);
        };
        after(0, Box::new(scroll));
    }
}
