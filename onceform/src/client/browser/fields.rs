//! A form's content: read from it, compared, sent, kept, and put back.

use js_sys::{Array, Function, Reflect};
use wasm_bindgen::{JsCast, JsValue};
use web_sys::{Element, FormData, UrlSearchParams};

use super::{
    controls::{self, Snapshot, kind},
    dom::{attribute, get, items, text, window},
};
use crate::{
    client::machine::Content,
    protocol::{FIELD_PREFIX, FRESH_ATTRIBUTE, changes_by_itself, is_secret},
};

/// A hidden field whose name holds one of these says which version of a row is meant, not which
/// row. The app changes it after each save.
const VERSION_PARTS: [&str; 6] = [
    "version", "revision", "etag", "updated", "modified", "stamp",
];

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
        // Safari before 16.4 leaves the pressed button out.
        for (name, value) in submitter.map(button_entries).unwrap_or_default() {
            let is_coordinate = submitter.is_some_and(|button| kind(button) == "image");
            let is_it = |entry: &(String, JsValue)| {
                entry.0 == name && (is_coordinate || entry.1 == value.as_str())
            };
            if !fields.entries.iter().any(is_it) {
                fields.entries.push((name, value.into()));
            }
        }
        fields.find_secrets(form);
        fields
    }

    pub fn find_secrets(&mut self, form: &Element) {
        for field in controls::fields(form) {
            let name = text(&field, "name");
            let hint = attribute(&field, "autocomplete").unwrap_or_default();
            if is_secret(&name, &kind(&field), &hint, "") {
                self.secrets.push(name);
            }
        }
    }

    fn pairs(&self, value_of: &dyn Fn(&str, &JsValue) -> Option<JsValue>) -> Array {
        let pairs = Array::new();
        for (name, value) in &self.entries {
            if let Some(value) = value_of(name, value) {
                pairs.push(&Array::of2(&name.into(), &value));
            }
        }
        pairs
    }

    /// The pairs that may be written to storage.
    pub fn storable(&self) -> Array {
        self.pairs(&|name, value| {
            let is_secret = is_secret(name, "hidden", "", &value.as_string()?)
                || self.secrets.iter().any(|secret| secret == name);
            (!is_secret).then(|| value.clone())
        })
    }

    pub fn has_files(&self) -> bool {
        self.entries.iter().any(|(_, value)| !value.is_string())
    }

    pub fn form_data(&self) -> Result<FormData, JsValue> {
        let data = FormData::new()?;
        for (name, value) in &self.entries {
            match value.as_string() {
                Some(text) => data.append_with_str(name, &text)?,
                None => data.append_with_blob(name, value.unchecked_ref())?,
            }
        }
        Ok(data)
    }

    /// As in a native submit, a file counts by its name alone.
    pub fn url_encoded(&self) -> Result<String, JsValue> {
        let pairs = self.pairs(&|_, value| {
            Some(if value.is_string() {
                value.clone()
            } else {
                get(value, "name")
            })
        });
        Ok(UrlSearchParams::new_with_str_sequence_sequence(&pairs)?
            .to_string()
            .into())
    }

    /// Puts the content back into the form, with the hidden values that it was sent with. If those
    /// differ from the page's, this returns the form as it was.
    pub fn restore(&self, form: &Element) -> Option<Snapshot> {
        let fields = controls::fields(form);
        let before = Snapshot::of(fields.clone());
        let mut left = self.entries.clone();
        let mut changed_hidden = false;
        for field in fields
            .iter()
            .filter(|it| it.matches(":enabled") == Ok(true))
        {
            let (name, kind) = (text(field, "name"), kind(field));
            let mut take = |wanted: Option<JsValue>| {
                let fits = |value: &JsValue| wanted.as_ref().is_none_or(|wanted| wanted == value);
                let is_it = |(other, value): &(String, JsValue)| *other == name && fits(value);
                let index = left.iter().position(is_it)?;
                left.remove(index).1.as_string()
            };
            let values: Vec<_> = match &*kind {
                _ if name.is_empty() => continue,
                "checkbox" | "radio" => take(Some(get(field, "value"))).into_iter().collect(),
                "select-multiple" => std::iter::from_fn(|| take(None)).collect(),
                _ => match take(None) {
                    Some(value) => vec![value],
                    None => continue,
                },
            };
            if !changes_by_itself(&name) && attribute(field, FRESH_ATTRIBUTE).is_none() {
                changed_hidden |= controls::enter(field, &values) && kind == "hidden";
            }
        }
        changed_hidden.then_some(before)
    }
}

/// What the person means by the form. `values` reads a control's present or default values.
pub fn content(form: &Element, values: fn(&Element) -> Vec<String>) -> Content {
    let (mut entered, mut passed_over) = (Vec::new(), Vec::new());
    for field in controls::fields(form) {
        let (name, is_hidden) = (text(&field, "name"), kind(&field) == "hidden");
        if !is_hidden && !name.is_empty() && !changes_by_itself(&name) {
            entered.push([name.clone(), values(&field).join("\0")].join("\0"));
        }
        if !is_hidden || is_version(&field) {
            passed_over.push(name);
        }
    }
    // This also has what custom elements and `formdata` handlers add.
    let mut hidden = String::new();
    for (name, value) in read_entries(form, None) {
        if !passed_over.contains(&name) && !changes_by_itself(&name) {
            hidden.extend([&name, "\0", &value.as_string().unwrap_or_default(), "\0"]);
        }
    }
    Content { entered, hidden }
}

pub fn is_version(hidden: &Element) -> bool {
    let name = text(hidden, "name").to_ascii_lowercase();
    attribute(hidden, FRESH_ATTRIBUTE).is_some()
        || VERSION_PARTS.iter().any(|part| name.contains(part))
}

/// Empty for a button that adds nothing to the content.
pub fn button_name(button: &Element) -> String {
    let name = text(button, "name");
    if name.is_empty() {
        name
    } else {
        [name, text(button, "value")].join("=")
    }
}

fn button_entries(button: &Element) -> Vec<(String, String)> {
    let name = text(button, "name");
    let dot = if name.is_empty() { "" } else { "." };
    let coordinate = |axis| ([&name, dot, axis].concat(), "0".to_owned());
    match &*kind(button) {
        "image" => vec![coordinate("x"), coordinate("y")],
        _ if name.is_empty() || name.starts_with(FIELD_PREFIX) => Vec::new(),
        _ => vec![(name, text(button, "value"))],
    }
}

fn read_entries(form: &Element, submitter: Option<&Element>) -> Vec<(String, JsValue)> {
    // The constructor that takes the submitter puts it where a native submit would.
    let arguments = Array::of2(form, &submitter.map(JsValue::from).unwrap_or_default());
    let constructor: Function = get(&window(), "FormData").unchecked_into();
    let mut entries = entries(&Reflect::construct(&constructor, &arguments).unwrap_or_default());
    entries.retain(|(name, _)| !name.starts_with(FIELD_PREFIX));
    entries
}

pub fn entries(pairs: &JsValue) -> Vec<(String, JsValue)> {
    let entry = |pair: &JsValue| (text(pair, "0"), get(pair, "1"));
    items(pairs).iter().map(entry).collect()
}
