//! Shows each field's error beside it, until that field is edited.

use web_sys::{Element, UrlSearchParams};

use super::{
    controls,
    dom::{attribute, call, closest, document, invoke, set, set_attribute, text},
    fields::entries,
    form::Form,
};
use crate::protocol::{ERROR_ATTRIBUTE, ERROR_CLASS, ERROR_ID_PREFIX};

const DESCRIBED_BY: &str = "aria-describedby";

impl Form {
    /// Replaces the errors with these URL-encoded ones. Returns whether a field took the focus.
    pub fn show_errors(&self, encoded: &str) -> bool {
        for (name, _) in self.slots() {
            self.clear_error(&name);
        }
        let Ok(errors) = UrlSearchParams::new_with_str(encoded) else {
            return false;
        };
        let errors = entries(&errors);
        for (index, (name, message)) in errors.iter().enumerate() {
            let id = [ERROR_ID_PREFIX, &self.id(), "-", &index.to_string()].concat();
            let fields = self.fields_named(name);
            let span = create("span");
            set_attribute(&span, "id", Some(&id));
            set(&span, "textContent", message);
            call(&self.slot(name, fields.last()), "append", &[span.into()]);
            for field in &fields {
                set_attribute(field, "aria-invalid", Some("true"));
                describe(field, &id);
            }
        }
        let is_wrong =
            |field: &Element| errors.iter().any(|(name, _)| *name == text(field, "name"));
        let first = self.visible_fields().into_iter().find(is_wrong);
        first
            .inspect(|field| drop(call(field, "focus", &[])))
            .is_some()
    }

    pub fn clear_error(&self, name: &str) {
        let mut slots = self.slots();
        slots.retain(|(other, slot)| other == name && !text(slot, "textContent").is_empty());
        for (_, slot) in slots {
            set(&slot, "textContent", &"".into());
            for field in self.fields_named(name) {
                set_attribute(&field, "aria-invalid", None);
                describe(&field, "");
            }
        }
    }

    /// The elements that show errors, each with its field's name.
    fn slots(&self) -> Vec<(String, Element)> {
        let slots = self.all(&["[", ERROR_ATTRIBUTE, "]"].concat()).into_iter();
        let with_name = |slot| (attribute(&slot, ERROR_ATTRIBUTE).unwrap_or_default(), slot);
        slots.map(with_name).collect()
    }

    /// The app's element for a field's error, or a new one after the field.
    fn slot(&self, name: &str, field: Option<&Element>) -> Element {
        if let Some((_, slot)) = self.slots().into_iter().find(|(other, _)| other == name) {
            return slot;
        }
        let slot = create("p");
        set_attribute(&slot, "class", Some(ERROR_CLASS));
        set_attribute(&slot, ERROR_ATTRIBUTE, Some(name));
        let argument = [slot.clone().into()];
        match field.filter(|field| closest(field, "form").as_ref() == Some(&self.element)) {
            // Inside its label, the message would become part of the field's name.
            Some(field) => invoke(
                closest(field, "label").as_ref().unwrap_or(field),
                "after",
                &argument,
            ),
            None => invoke(&self.element, "append", &argument),
        };
        slot
    }

    fn visible_fields(&self) -> Vec<Element> {
        let mut fields = controls::fields(&self.element);
        fields.retain(|field| controls::kind(field) != "hidden");
        fields
    }

    fn fields_named(&self, name: &str) -> Vec<Element> {
        let mut fields = self.visible_fields();
        fields.retain(|field| text(field, "name") == name);
        fields
    }
}

/// Puts this id in place of any earlier error's, among the app's own descriptions of a field.
fn describe(field: &Element, id: &str) {
    let before = attribute(field, DESCRIBED_BY).unwrap_or_default();
    let mut ids = String::new();
    let others = before
        .split(' ')
        .filter(|other| !other.starts_with(ERROR_ID_PREFIX));
    for id in others.chain([id]).filter(|id| !id.is_empty()) {
        ids.extend([if ids.is_empty() { "" } else { " " }, id]);
    }
    set_attribute(
        field,
        DESCRIBED_BY,
        Some(&*ids).filter(|ids| !ids.is_empty()),
    );
}

fn create(tag: &str) -> Element {
    wasm_bindgen::JsCast::unchecked_into(call(&document(), "createElement", &[tag.into()]))
}
