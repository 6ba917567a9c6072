//! Reads what the server left in the HTML, and names a form within its page.

use std::cell::RefCell;

use base64::{Engine, prelude::BASE64_STANDARD};
use leptos::{prelude::*, server_fn::client::get_server_url};
use wasm_bindgen::{JsCast, JsValue};
use web_sys::{Element, Url};

use super::{
    Place,
    dom::{elements, exists, get, in_document, named, text},
};
use crate::{
    form::{
        FormOptions, Reply, Target,
        machine::Start,
        opening::{
            FAMILY_ATTRIBUTE, ID_ATTRIBUTE, Opening, PREFIX_ATTRIBUTE, REPLY_ATTRIBUTE, family, id,
        },
    },
    protocol::{AGAIN_FIELD, FORM_FIELD, PAGE_FIELD, RESULT_PARAMETER, SPENT_FIELD, TOKEN_FIELD},
};

thread_local! {
    static SERVERS_PREFIX: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// In the browser, a form holds its id by being in the document.
pub struct Seat {
    pub family: String,
}

impl Seat {
    pub fn attribute(&self, value: Option<String>) -> Option<String> {
        value
    }
}

/// Claims the server-rendered form that this hook will hydrate, for the reply it was rendered with.
pub fn open(target: &Target, options: &FormOptions) -> (Opening, Seat) {
    let family = family(target, options);
    let selector = format!("[{FAMILY_ATTRIBUTE}='{family}']");
    let reply = document()
        .query_selector(&selector)
        .ok()
        .flatten()
        .and_then(|form| {
            let _ = form.remove_attribute(FAMILY_ATTRIBUTE);
            let encoded = form.get_attribute(REPLY_ATTRIBUTE)?;
            let mut parts = encoded.split(' ');
            Some(Reply {
                status: parts.next()?.parse().ok()?,
                replayed: parts.next()? == "true",
                body: BASE64_STANDARD.decode(parts.next()?).ok()?.into(),
            })
        });
    (
        Opening {
            reply,
            ..Opening::default()
        },
        Seat { family },
    )
}

impl Place {
    /// Takes over from the server, which rendered the form unless this gives `Fresh(None)`.
    pub fn take_over(&self) -> Start {
        let Some(prefix) = self.form.get_attribute(PREFIX_ATTRIBUTE) else {
            self.name_itself();
            return Start::Fresh(None);
        };
        let _ = self.form.remove_attribute(PREFIX_ATTRIBUTE);
        SERVERS_PREFIX.set(Some(prefix));
        self.number.set(
            self.id()
                .rsplit('-')
                .next()
                .and_then(|number| number.parse().ok()),
        );
        let Some(token) = self.field(SPENT_FIELD) else {
            return Start::Fresh(self.field(TOKEN_FIELD));
        };
        // From here on, a reload must not bring this result back over a later one.
        if let Ok(history) = window().history() {
            let state = history.state().unwrap_or_default();
            let address = [address(), window().location().hash().unwrap_or_default()].concat();
            let _ = history.replace_state_with_url(&state, "", Some(&address));
        }
        self.set_field(SPENT_FIELD, "");
        for button in self.all(&named(AGAIN_FIELD)) {
            let _ = button.set_attribute("type", "button");
        }
        Start::Spent {
            token,
            next: self.field(TOKEN_FIELD),
            status: self.core.opening.status(),
        }
    }

    fn name_itself(&self) {
        let _ = self.form.remove_attribute(ID_ATTRIBUTE);
        let numbers = self.siblings();
        let mut taken = vec![false; numbers.len()];
        for number in numbers.into_iter().flatten() {
            if let Some(taken) = taken.get_mut(number) {
                *taken = true;
            }
        }
        // A server-rendered form may not have been mounted yet.
        let family = &self.core.seat.family;
        let is_free = |&number: &usize| {
            taken.get(number) != Some(&true)
                && !exists(&format!("[{ID_ATTRIBUTE}='{}']", id(family, number)))
        };
        let number = (0..).find(is_free).unwrap_or_default();
        self.number.set(Some(number));
        let id = id(family, number);
        let _ = self.form.set_attribute(ID_ATTRIBUTE, &id);
        self.set_field(FORM_FIELD, &id);
        self.set_field(PAGE_FIELD, &address());
    }

    pub fn id(&self) -> String {
        self.form.get_attribute(ID_ATTRIBUTE).unwrap_or_default()
    }

    /// Names this form on this page, across reloads.
    pub fn key(&self) -> String {
        let mut key = ["onceform ", &self.id(), " ", &address()].concat();
        // The rows of a list shift, and hidden fields are what tells them apart.
        let (family, id) = (&self.core.seat.family, self.id());
        if exists(&format!(
            "[{ID_ATTRIBUTE}^='{family}-']:not([{ID_ATTRIBUTE}='{id}'])"
        )) || !self.siblings().is_empty()
        {
            for field in self.all("[type=hidden]:not([name^=onceform_])") {
                key.push(' ');
                key.push_str(&text(&field, "value"));
            }
        }
        key
    }

    pub fn prefix(&self) -> String {
        let known = self
            .core
            .options
            .prefix
            .clone()
            .or_else(|| SERVERS_PREFIX.with_borrow(Clone::clone));
        known.unwrap_or_else(|| get_server_url().to_owned())
    }

    fn field(&self, name: &str) -> Option<String> {
        self.all(&named(name))
            .first()?
            .get_attribute("value")
            .filter(|value| !value.is_empty())
    }

    pub fn set_field(&self, name: &str, value: &str) {
        for field in self.all(&named(name)) {
            let _ = field.set_attribute("value", value);
        }
    }

    /// The form's descendants that match.
    pub fn all(&self, selector: &str) -> Vec<Element> {
        elements(self.form.query_selector_all(selector))
    }

    /// The form's controls that match, wherever they stand.
    pub fn controls(&self, selector: &str) -> Vec<Element> {
        // `form.elements` lacks image buttons, and a field named "elements" would shadow it.
        let mut controls = if self.form.is_connected() {
            in_document(selector)
        } else {
            self.all(selector)
        };
        controls.retain(|control| get(control, "form") == *self.form.unchecked_ref::<JsValue>());
        controls
    }
}

/// The page's path and query, without the parameter that shows a native result.
fn address() -> String {
    let Ok(url) = Url::new(&window().location().href().unwrap_or_default()) else {
        return String::new();
    };
    let query = url.search();
    let pairs = query.get(1..).unwrap_or_default().split('&');
    let kept: Vec<_> = pairs
        .filter(|pair| pair.split('=').next() != Some(RESULT_PARAMETER))
        .collect();
    url.set_search(&kept.join("&"));
    [url.pathname(), url.search()].concat()
}
