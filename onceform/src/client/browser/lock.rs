//! Keeps a busy form from being edited or submitted, without losing the keyboard's focus.

use web_sys::Element;

use super::{
    controls::{self, Snapshot},
    dom::{attribute, call, closest, document, option, set_attribute},
    form::Form,
    status_line::STATUS_SELECTOR,
};

/// The value of the attributes that the lock sets. If the app sets one meanwhile, it is the app's.
const MARK: &str = "onceform";

/// Dropping it unlocks the form.
pub struct Lock {
    marked: Vec<(Element, &'static str)>,
    entries: Snapshot,
    /// The button that had the focus, and the status line that holds it meanwhile.
    focus: Option<(Element, Element)>,
}

impl Lock {
    pub fn new(form: &Form) -> Self {
        let buttons = form.submit_buttons();
        // A disabled field would lose the focus, and drop out of the form's data.
        let mut fields = controls::fields(&form.element);
        fields.retain(|field| controls::kind(field) != "hidden");
        let loses_focus = |active: &Element| {
            let line = closest(active, STATUS_SELECTOR);
            buttons.contains(active) || line.is_some_and(|line| form.status_line() == Some(line))
        };
        let active = document().active_element().filter(loses_focus);
        let focus = active.zip(form.status_message());
        if let Some((_, message)) = &focus {
            give_focus(message);
        }
        let to_disable = buttons.into_iter().map(|button| (button, "disabled"));
        let to_freeze = fields.iter().map(|field| (field.clone(), "readonly"));
        let mut marked: Vec<_> = to_disable.chain(to_freeze).collect();
        marked.retain(|(control, name)| attribute(control, name).is_none());
        for (control, name) in &marked {
            set_attribute(control, name, Some(MARK));
        }
        Self {
            marked,
            entries: Snapshot::of(fields),
            focus,
        }
    }

    /// Takes back an edit, since `readonly` doesn't hold checkboxes, lists and sliders.
    pub fn undo_edit(&self) {
        self.entries.put_back(controls::assign);
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        for (control, name) in &self.marked {
            if attribute(control, name).as_deref() == Some(MARK) {
                set_attribute(control, name, None);
            }
        }
        // The person may have moved the focus since.
        if let Some((button, message)) = &self.focus
            && controls::is_submit_button(button)
            && document().active_element().as_ref() == Some(message)
        {
            give_focus(button);
        }
    }
}

fn give_focus(element: &Element) {
    call(element, "focus", &[option("preventScroll", true.into())]);
}
