//! Names a form within its page, and across reloads.

use super::{
    controls::{self, is_hidden},
    dom::{attribute, document, remove_attribute, select, set_attribute},
    fields::is_version,
    form::Form,
    js::{digits, global, text},
    mounts,
};
use crate::{
    client::markup::{self, ID_ATTRIBUTE, split_at_first},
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
        remove_attribute(&self.element, ID_ATTRIBUTE);
        let mut number = 0;
        // A server-rendered form may not have been mounted yet.
        while self.any_sibling(&|other| other.number.get() == Some(number))
            || count("=", &id(&self.settings.family, number)) > 0
        {
            number += 1;
        }
        self.number.set(Some(number));
        let id = id(&self.settings.family, number);
        set_attribute(&self.element, ID_ATTRIBUTE, &id);
        self.set_field(FORM_FIELD, &id);
        self.set_field(PAGE_FIELD, &address());
    }

    /// Names this form on this page, across reloads.
    pub fn key(&self) -> String {
        let mut key = [KEY_PREFIX, &self.id(), " ", &address()].concat();
        let fields = controls::fields(&self.element);
        // The rows of a list shift, and hidden fields are what tells them apart.
        if self.has_siblings() || fields.iter().all(is_hidden) {
            for field in &fields {
                let (name, value) = (text(field, "name"), text(field, "value"));
                let is_steady = !is_version(field) && !changes_by_itself(&name);
                if is_hidden(field) && is_steady && !is_secret(&name, "hidden", "", &value) {
                    key = key + " " + &value;
                }
            }
        }
        key
    }

    /// The key of a version 1 record. It ignored the action's query, so it is no good where forms
    /// differ only in that.
    pub fn old_key(&self) -> Option<String> {
        let family = split_at_first(&self.settings.family, b'_').0;
        let has_query = family != self.settings.family;
        if has_query && count("^=", family) > 1 {
            return None;
        }
        let id = id(family, self.number.get()?);
        let mut key = ["onceform ", &id, " ", &address()].concat();
        if self.has_siblings() {
            for field in &self.all("[type=hidden]:not([name^=onceform_])") {
                key = key + " " + &text(field, "value");
            }
        }
        Some(key)
    }

    fn has_siblings(&self) -> bool {
        let family = [&self.settings.family, "-"].concat();
        count("^=", &family) > count("=", &self.id()) || self.any_sibling(&|_| true)
    }

    /// Whether this holds for another mounted form in this one's family.
    fn any_sibling(&self, test: &dyn Fn(&Form) -> bool) -> bool {
        mounts().iter().map(|mount| &*mount.form).any(|other| {
            other.settings.family == self.settings.family
                && !std::ptr::eq(other, self)
                && (other.is_connected() || !self.is_connected())
                && test(other)
        })
    }
}

fn id(family: &str, number: usize) -> String {
    markup::id(family, &digits(number as f64))
}

/// How many forms of the document have an id that compares so.
fn count(operator: &str, id: &str) -> usize {
    let selector = ["[", ID_ATTRIBUTE, operator, "'", id, "']"].concat();
    select(&document(), &selector).len()
}

/// The page's path and query, without the parameter that shows a native result.
pub fn address() -> String {
    let location = global("location");
    let (mut address, query) = (text(&location, "pathname"), text(&location, "search"));
    let (mut joint, mut rest) = ("?", split_at_first(&query, b'?').1);
    while !rest.is_empty() {
        let pair;
        (pair, rest) = split_at_first(rest, b'&');
        if split_at_first(pair, b'=').0 != RESULT_PARAMETER {
            address = address + joint + pair;
            joint = "&";
        }
    }
    address
}
