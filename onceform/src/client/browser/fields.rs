//! A form's content: read from it, compared, sent, kept, and put back.

use wasm_bindgen::JsValue;

use super::{
    controls::{self, Snapshot, is_hidden, is_kind},
    dom::{Element, attribute, document, has_attribute, matches, select},
    js::{array, call, call_global, construct, equals, get, items, string, text},
};
use crate::{
    client::machine::Content,
    protocol::{FIELD_PREFIX, FRESH_ATTRIBUTE, changes_by_itself, holds, is_secret},
};

/// A hidden field whose name holds one of these says which version of a row is meant, not which
/// row. The app changes it after each save.
const VERSION_PARTS: &str = "version revision etag updated modified stamp";

/// The content of one submission.
#[derive(Clone, Default)]
pub struct Fields {
    /// Names with their texts or files, in the form's order.
    pub entries: Vec<(String, JsValue)>,
    /// The name and value of the pressed button.
    pub button: String,
    pub multipart: bool,
    /// Named as the form was read: a password may be revealed or removed before it is stored.
    pub secrets: Vec<String>,
}

impl Fields {
    pub fn read(form: &Element, submitter: Option<&Element>) -> Self {
        let enctype = submitter
            .and_then(|button| attribute(button, "formenctype"))
            .or_else(|| attribute(form, "enctype"));
        let mut fields = Self {
            entries: read_entries(form, submitter),
            button: submitter.map(button_name).unwrap_or_default(),
            multipart: enctype.is_some_and(|kind| kind.eq_ignore_ascii_case("multipart/form-data")),
            secrets: Vec::new(),
        };
        if let Some(button) = submitter {
            fields.add_button(button);
        }
        fields.find_secrets(form);
        fields
    }

    /// Safari before 16.4 leaves the pressed button out of a form's data.
    fn add_button(&mut self, button: &Element) {
        let (name, is_image) = (text(button, "name"), is_kind(button, "image"));
        let mut add = |name: String, value: JsValue| {
            let is_it = |own: &(String, JsValue)| own.0 == name && (is_image || own.1 == value);
            if !self.entries.iter().any(is_it) {
                self.entries.push((name, value));
            }
        };
        if is_image {
            let dot = if name.is_empty() { "" } else { "." };
            for axis in &["x", "y"] {
                add([&name, dot, axis].concat(), "0".into());
            }
        } else if !name.is_empty() && !name.starts_with(FIELD_PREFIX) {
            add(name, get(button, "value"));
        }
    }

    /// Takes the pairs that a library would send in place of the form's own, and returns those
    /// that it added, as hidden content.
    pub fn replace(&mut self, pairs: &JsValue, multipart: bool) -> String {
        let (entries, mut added) = (apps_entries(pairs), String::new());
        for (name, value) in &entries {
            if !changes_by_itself(name) && !self.entries.iter().any(|own| own.0 == *name) {
                add_pair(&mut added, name, value);
                // Nothing says what kind of control it came from.
                let is_password = |field: &Element| equals(field, "name", name);
                if select(&document(), "[type=password]")
                    .iter()
                    .any(is_password)
                {
                    self.secrets.push(name.clone());
                }
            }
        }
        (self.entries, self.multipart) = (entries, multipart);
        added
    }

    pub fn find_secrets(&mut self, form: &Element) {
        for field in &controls::fields(form) {
            let name = text(field, "name");
            let hint = attribute(field, "autocomplete").unwrap_or_default();
            if is_secret(&name, &text(field, "type"), &hint, "") {
                self.secrets.push(name);
            }
        }
    }

    fn pairs(&self, value_of: &dyn Fn(&str, &JsValue) -> Option<JsValue>) -> Vec<JsValue> {
        let mut pairs = Vec::new();
        for (name, value) in &self.entries {
            if let Some(value) = value_of(name, value) {
                pairs.push(array(&[name.into(), value]));
            }
        }
        pairs
    }

    /// The pairs that may be written to storage.
    pub fn storable(&self) -> Vec<JsValue> {
        self.pairs(&|name, value| {
            let is_secret = is_secret(name, "hidden", "", &value.as_string()?)
                || self.secrets.iter().any(|secret| secret == name);
            (!is_secret).then(|| value.clone())
        })
    }

    pub fn has_files(&self) -> bool {
        self.entries.iter().any(|(_, value)| !value.is_string())
    }

    pub fn form_data(&self) -> JsValue {
        let data = construct("FormData", &[]);
        for (name, value) in &self.entries {
            call(&data, "append", &[name.into(), value.clone()]);
        }
        data
    }

    /// As in a native submit, a file counts by its name alone.
    pub fn url_encoded(&self) -> JsValue {
        let pairs = self.pairs(&|_, value| {
            Some(if value.is_string() {
                value.clone()
            } else {
                get(value, "name")
            })
        });
        call_global("String", construct("URLSearchParams", &[array(&pairs)]))
    }

    /// Puts the content back into the form, with the hidden values that it was sent with. If those
    /// differ from the page's, this returns the form as it was.
    pub fn restore(&self, form: &Element) -> Option<Snapshot> {
        let fields = controls::fields(form);
        let before = Snapshot::of(&fields);
        let mut left = self.entries.clone();
        let mut changed_hidden = false;
        for field in &fields {
            let name = text(field, "name");
            if name.is_empty() || !matches(field, ":enabled") {
                continue;
            }
            let (is_checkable, is_list) = (
                controls::is_checkable(field),
                is_kind(field, "select-multiple"),
            );
            let mut values = Vec::new();
            for (other, value) in &mut left {
                let fits = *other == name && (!is_checkable || *value == get(field, "value"));
                if fits && (is_list || values.is_empty()) {
                    // No other field of the same name gets it too.
                    other.clear();
                    values.push(string(value.clone()));
                }
            }
            let is_known = is_checkable || is_list || !values.is_empty();
            if is_known && !changes_by_itself(&name) && !has_attribute(field, FRESH_ATTRIBUTE) {
                changed_hidden |= controls::enter(field, &values) && is_hidden(field);
            }
        }
        changed_hidden.then_some(before)
    }
}

/// What the person means by the form. `values` reads a control's present or default values.
pub fn content(form: &Element, values: fn(&Element) -> Vec<String>) -> Content {
    let (mut entered, mut passed_over) = (Vec::new(), Vec::new());
    for field in &controls::fields(form) {
        let (name, is_hidden) = (text(field, "name"), is_hidden(field));
        if !is_hidden && !name.is_empty() && !changes_by_itself(&name) {
            let mut line = name.clone();
            for value in &values(field) {
                line = line + "\0" + value;
            }
            entered.push(line);
        }
        if !is_hidden || is_version(field) {
            passed_over.push(name);
        }
    }
    // This also has what custom elements and `formdata` handlers add.
    let mut hidden = String::new();
    for (name, value) in &read_entries(form, None) {
        if !passed_over.contains(name) && !changes_by_itself(name) {
            add_pair(&mut hidden, name, value);
        }
    }
    Content { entered, hidden }
}

fn add_pair(hidden: &mut String, name: &str, value: &JsValue) {
    *hidden += &[name, "\0", &string(value.clone()), "\0"].concat();
}

pub fn is_version(hidden: &Element) -> bool {
    let name = text(hidden, "name").to_ascii_lowercase();
    has_attribute(hidden, FRESH_ATTRIBUTE) || holds(&name, VERSION_PARTS)
}

/// Empty for a button that adds nothing to the content, and has no URL of its own.
pub fn button_name(button: &Element) -> String {
    let mut name = text(button, "name");
    if !name.is_empty() {
        name = name + "=" + &text(button, "value");
    }
    let url = attribute(button, "formaction").or_else(|| attribute(button, "hx-post"));
    name + &url.unwrap_or_default()
}

fn read_entries(form: &Element, submitter: Option<&Element>) -> Vec<(String, JsValue)> {
    // The constructor that takes the submitter puts it where a native submit would.
    let arguments = [form.clone(), submitter.cloned().unwrap_or_default()];
    apps_entries(&construct("FormData", &arguments))
}

/// The pairs that are not the kit's own.
fn apps_entries(pairs: &JsValue) -> Vec<(String, JsValue)> {
    let mut entries = entries(pairs);
    entries.retain(|(name, _)| !name.starts_with(FIELD_PREFIX));
    entries
}

pub fn entries(pairs: &JsValue) -> Vec<(String, JsValue)> {
    let entry = |pair: &JsValue| (text(pair, "0"), get(pair, "1"));
    items(pairs).iter().map(entry).collect()
}
