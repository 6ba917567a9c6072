//! Keeps a busy form from being edited or submitted, without losing the keyboard's focus.

use super::{
    controls::{self, Snapshot},
    dom::{Element, attribute, document, has_attribute, remove_attribute, set_attribute},
    form::Form,
    js::{call, get, option},
};

/// The value of the attributes that the lock sets. If the app sets one meanwhile, it is the app's.
const MARK: &str = "onceform";

/// Dropping it unlocks the form.
pub struct Lock {
    buttons: Vec<Element>,
    fields: Vec<Element>,
    entries: Snapshot,
    /// The button that had the focus, and the status line's message, which holds it meanwhile.
    focus: Option<(Element, Element)>,
}

impl Lock {
    pub fn new(form: &Form) -> Self {
        let (buttons, fields) = (
            form.submit_buttons(),
            controls::visible_fields(&form.element),
        );
        let (active, message) = (active_element(), form.status_message());
        let is_in_line = call(&form.status_line(), "contains", &[active_element()]).is_truthy();
        let loses_focus = message.is_object() && (is_in_line || buttons.contains(&active));
        if loses_focus {
            give_focus(&message);
        }
        mark(&buttons, "disabled");
        // A disabled field would lose the focus, and drop out of the form's data.
        mark(&fields, "readonly");
        Self {
            entries: Snapshot::of(&fields),
            buttons,
            fields,
            focus: loses_focus.then_some((active, message)),
        }
    }

    /// Takes back an edit, since `readonly` doesn't hold checkboxes, lists and sliders.
    pub fn undo_edit(&self) {
        self.entries.put_back(controls::assign);
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        unmark(&self.buttons, "disabled");
        unmark(&self.fields, "readonly");
        // The person may have moved the focus since.
        if let Some((button, message)) = &self.focus
            && controls::is_submit_button(button)
            && active_element() == *message
        {
            give_focus(button);
        }
    }
}

fn mark(controls: &[Element], name: &str) {
    for control in controls {
        if !has_attribute(control, name) {
            set_attribute(control, name, MARK);
        }
    }
}

fn unmark(controls: &[Element], name: &str) {
    for control in controls {
        if attribute(control, name).as_deref() == Some(MARK) {
            remove_attribute(control, name);
        }
    }
}

fn active_element() -> Element {
    get(&document(), "activeElement")
}

fn give_focus(element: &Element) {
    call(element, "focus", &[option("preventScroll", true.into())]);
}
