//! Names a form within its page, and across reloads.

use super::{
    controls::{self, kind},
    dom::{attribute, document, get, select, set_attribute, text, window},
    fields::is_version,
    form::Form,
    mounts,
};
use crate::{
    client::markup::{self, ID_ATTRIBUTE},
    protocol::{FORM_FIELD, PAGE_FIELD, RESULT_PARAMETER, changes_by_itself, is_secret},
};

/// Starts the storage key of every saved submission.
pub const KEY_PREFIX: &str = "onceform2 ";

impl Form {
    pub fn id(&self) -> String {
        attribute(&self.element, ID_ATTRIBUTE).unwrap_or_default()
    }

    /// Gives an id to a form that the server didn't render.
    pub fn name_itself(&self) {
        set_attribute(&self.element, ID_ATTRIBUTE, None);
        let (family, taken) = (&self.settings.family, self.siblings());
        let is_free = |&number: &usize| {
            // A server-rendered form may not have been mounted yet.
            !taken.contains(&Some(number)) && count("=", &markup::id(family, number)) == 0
        };
        let number = (0..).find(is_free).unwrap_or_default();
        self.number.set(Some(number));
        let id = markup::id(family, number);
        set_attribute(&self.element, ID_ATTRIBUTE, Some(&id));
        self.set_field(FORM_FIELD, &id);
        self.set_field(PAGE_FIELD, &address());
    }

    /// Names this form on this page, across reloads.
    pub fn key(&self) -> String {
        let mut key = [KEY_PREFIX, &self.id(), " ", &address()].concat();
        let fields = controls::fields(&self.element);
        // The rows of a list shift, and hidden fields are what tells them apart.
        if self.has_siblings() || fields.iter().all(|field| kind(field) == "hidden") {
            for field in &fields {
                let (name, value) = (text(field, "name"), text(field, "value"));
                let is_steady = !is_version(field) && !changes_by_itself(&name);
                if kind(field) == "hidden" && is_steady && !is_secret(&name, "hidden", "", &value) {
                    key.extend([" ", &value]);
                }
            }
        }
        key
    }

    /// The key of a version 1 record. It ignored the action's query, so it is no good where forms
    /// differ only in that.
    pub fn old_key(&self) -> Option<String> {
        let family = self.settings.family.split('_').next()?;
        let has_query = family != self.settings.family;
        if has_query && count("^=", family) > 1 {
            return None;
        }
        let id = markup::id(family, self.number.get()?);
        let mut key = ["onceform ", &id, " ", &address()].concat();
        if self.has_siblings() {
            for field in self.all("[type=hidden]:not([name^=onceform_])") {
                key.extend([" ", &text(&field, "value")]);
            }
        }
        Some(key)
    }

    fn has_siblings(&self) -> bool {
        let family = [&self.settings.family, "-"].concat();
        count("^=", &family) > count("=", &self.id()) || !self.siblings().is_empty()
    }

    /// The numbers of the other mounted forms in this one's family.
    fn siblings(&self) -> Vec<Option<usize>> {
        let is_sibling = |other: &Form| {
            other.settings.family == self.settings.family
                && !std::ptr::eq(other, self)
                && (other.is_connected() || !self.is_connected())
        };
        let mut siblings = mounts();
        siblings.retain(|mount| is_sibling(&mount.form));
        siblings.iter().map(|it| it.form.number.get()).collect()
    }
}

/// How many forms of the document have an id that compares so.
fn count(operator: &str, id: &str) -> usize {
    let selector = ["[", ID_ATTRIBUTE, operator, "'", id, "']"].concat();
    select(&document(), &selector).len()
}

/// The page's path and query, without the parameter that shows a native result.
pub fn address() -> String {
    let location = get(&window(), "location");
    let (mut address, query) = (text(&location, "pathname"), text(&location, "search"));
    let mut joint = "?";
    for pair in query.get(1..).unwrap_or_default().split('&') {
        if !query.is_empty() && pair.split('=').next() != Some(RESULT_PARAMETER) {
            address.extend([joint, pair]);
            joint = "&";
        }
    }
    address
}
