//! Shows each field's error beside it, until that field is edited.

use super::{
    controls,
    dom::{Element, attribute, closest, create, only, remove_attribute, select, set_attribute},
    fields::entries,
    form::Form,
    js::{call, construct, digits, equals, flag, invoke, option, set, text},
};
use crate::{
    client::markup::split_at_first,
    protocol::{ERROR_ATTRIBUTE, ERROR_CLASS, ERROR_ID_PREFIX},
};

const DESCRIBED_BY: &str = "aria-describedby";

impl Form {
    /// Replaces the errors with these URL-encoded ones. Returns whether a field took the focus.
    pub fn show_errors(&self, encoded: &str) -> bool {
        for slot in &self.slots() {
            self.clear_error(&field_of(slot));
        }
        let errors = entries(&construct("URLSearchParams", &[encoded.into()]));
        for (index, (name, message)) in errors.iter().enumerate() {
            let id = [ERROR_ID_PREFIX, &self.id(), "-", &digits(index as f64)].concat();
            let (fields, span) = (self.fields_named(name), create("span"));
            set_attribute(&span, "id", &id);
            set(&span, "textContent", message.clone());
            call(&self.slot(name, fields.last()), "append", &[span]);
            for field in &fields {
                set_attribute(field, "aria-invalid", "true");
                describe(field, &id);
            }
        }
        let is_wrong = |field: &Element| errors.iter().any(|(name, _)| equals(field, "name", name));
        let wrong = only(controls::visible_fields(&self.element), &is_wrong);
        let Some(first) = wrong.first() else {
            return false;
        };
        call(first, "focus", &[]);
        // Focus alone doesn't show the message, nor move the window to a field that has it already.
        for slot in &self.slots_for(&text(first, "name")) {
            call(slot, "scrollIntoView", &[option("block", "nearest".into())]);
        }
        true
    }

    pub fn clear_error(&self, name: &str) {
        for slot in &self.slots_for(name) {
            if flag(slot, "textContent") {
                set(slot, "textContent", "".into());
                for field in &self.fields_named(name) {
                    remove_attribute(field, "aria-invalid");
                    describe(field, "");
                }
            }
        }
    }

    /// The elements that show errors.
    fn slots(&self) -> Vec<Element> {
        select(&self.element, &["[", ERROR_ATTRIBUTE, "]"].concat())
    }

    fn slots_for(&self, name: &str) -> Vec<Element> {
        only(self.slots(), &|slot| field_of(slot) == name)
    }

    /// The app's element for a field's error, or a new one after the field.
    fn slot(&self, name: &str, field: Option<&Element>) -> Element {
        if let Some(slot) = self.slots_for(name).first() {
            return slot.clone();
        }
        let slot = create("p");
        set_attribute(&slot, "class", ERROR_CLASS);
        set_attribute(&slot, ERROR_ATTRIBUTE, name);
        let argument = std::slice::from_ref(&slot);
        match field.filter(|field| closest(field, "form").as_ref() == Some(&self.element)) {
            // Inside its label, the message would become part of the field's name.
            Some(field) => invoke(
                closest(field, "label").as_ref().unwrap_or(field),
                "after",
                argument,
            ),
            None => invoke(&self.element, "append", argument),
        };
        slot
    }

    fn fields_named(&self, name: &str) -> Vec<Element> {
        let fields = controls::visible_fields(&self.element);
        only(fields, &|field| equals(field, "name", name))
    }
}

fn field_of(slot: &Element) -> String {
    attribute(slot, ERROR_ATTRIBUTE).unwrap_or_default()
}

/// Puts this id in place of any earlier error's, among the app's own descriptions of a field.
fn describe(field: &Element, id: &str) {
    let before = attribute(field, DESCRIBED_BY).unwrap_or_default();
    let (mut ids, mut rest) = (String::new(), &*before);
    let mut add = |id: &str| {
        if !id.is_empty() {
            ids += if ids.is_empty() { "" } else { " " };
            ids += id;
        }
    };
    while !rest.is_empty() {
        let other;
        (other, rest) = split_at_first(rest, b' ');
        if !other.starts_with(ERROR_ID_PREFIX) {
            add(other);
        }
    }
    add(id);
    if ids.is_empty() {
        remove_attribute(field, DESCRIBED_BY);
    } else {
        set_attribute(field, DESCRIBED_BY, &ids);
    }
}
