//! A form's element, and what the server left in it.

use std::cell::{Cell, RefCell};

use super::{
    Host, Settings, WITH_LEPTOS, controls,
    dom::{Element, attribute, document, named, only, remove_attribute, select, set_attribute},
    fields::{self, button_name},
    js::{call, construct, equals, get, global, invoke, text, time_origin, window},
    naming::address,
};
use crate::{
    client::{
        machine::{Content, Event, Rules, Start},
        markup::{self, PREFIX_ATTRIBUTE, USER_ATTRIBUTE},
    },
    protocol::{AGAIN_FIELD, SPENT_FIELD, TOKEN_FIELD},
};

thread_local! {
    static SERVERS_PREFIX: RefCell<Option<String>> = const { RefCell::new(None) };
}

pub struct Form {
    pub element: Element,
    pub settings: Settings,
    pub host: Box<dyn Host>,
    /// The form's number in its family, once it has one.
    pub number: Cell<Option<usize>>,
}

impl Form {
    pub fn new(element: Element, settings: Settings, host: Box<dyn Host>) -> Self {
        Self {
            element,
            settings,
            host,
            number: Cell::new(None),
        }
    }

    /// Takes over from the server, if that rendered the form.
    pub fn take_over(&self) -> Start {
        let mut start = Start {
            reloaded_at: was_reloaded().then(time_origin),
            ..Start::default()
        };
        if WITH_LEPTOS && let Some(prefix) = attribute(&self.element, PREFIX_ATTRIBUTE) {
            remove_attribute(&self.element, PREFIX_ATTRIBUTE);
            SERVERS_PREFIX.set(Some(prefix));
            let number = self.id().rsplit('-').next().map(str::parse);
            self.number.set(number.and_then(Result::ok));
            controls::restore_after_hydration(&self.element);
            start.user = Some(attribute(&self.element, USER_ATTRIBUTE).unwrap_or_default());
            start.token = self.field(TOKEN_FIELD);
            start.result = self.settings.result;
        } else {
            self.name_itself();
            start.token.clone_from(&self.settings.token);
        }
        if WITH_LEPTOS && start.result.is_some() {
            // The person may have corrected the fields since, so the HTML says what was sent.
            let sent = || fields::content(&self.element, controls::default_values);
            start.spent = self.settings.spent.clone().map(|token| (token, sent()));
            self.leave_result_page();
        }
        start.key = self.key();
        start
    }

    fn leave_result_page(&self) {
        // From here on, a reload must not bring this result back over a later one.
        let history = global("history");
        let address = address() + &text(&global("location"), "hash");
        let arguments = [get(&history, "state"), "".into(), address.into()];
        call(&history, "replaceState", &arguments);
        self.set_field(SPENT_FIELD, "");
        for button in &self.all(&named(AGAIN_FIELD)) {
            set_attribute(button, "type", "button");
        }
    }

    /// An edit that the person made on a result page, while nothing listened.
    pub fn edit_before_takeover(&self) -> Option<Event> {
        self.settings.result.filter(|_| WITH_LEPTOS)?;
        let content = self.content();
        let rendered = fields::content(&self.element, controls::default_values);
        (content != rendered).then_some(Event::Edit(content))
    }

    /// The name and value of the button that sent a native submit, which the server notes in the
    /// status line's button.
    pub fn native_button(&self) -> Option<String> {
        let pair = WITH_LEPTOS.then(|| self.field(AGAIN_FIELD))??;
        let pair = Some(pair).filter(|pair| pair.contains('='))?;
        let pairs = construct("URLSearchParams", &[pair.into()]);
        let (name, value) = fields::entries(&pairs).pop()?;
        Some(name + "=" + &value.as_string()?)
    }

    /// The button that sent a submission, or its like in a reloaded or rebuilt form.
    pub fn submitter(&self, pressed: Option<Element>, name: &str) -> Option<Element> {
        let buttons = self.submit_buttons();
        pressed
            .filter(|pressed| buttons.contains(pressed))
            .or_else(|| {
                let is_alike = |button: &Element| !name.is_empty() && button_name(button) == name;
                buttons.iter().find(|button| is_alike(button)).cloned()
            })
    }

    pub fn submit_buttons(&self) -> Vec<Element> {
        let buttons = controls::find(&self.element, "button,input");
        only(buttons, &controls::is_submit_button)
    }

    pub fn request_submit(&self, submitter: Option<Element>) {
        let submitter = submitter.unwrap_or_default();
        invoke(&self.element, "requestSubmit", &[submitter]);
    }

    /// Puts the fields back to what the HTML holds, in a way that the app's bindings hear of.
    pub fn clear(&self) {
        for field in &controls::fields(&self.element) {
            controls::enter(field, &controls::default_values(field));
        }
        invoke(&self.element, "reset", &[]);
    }

    pub fn content(&self) -> Content {
        fields::content(&self.element, controls::values)
    }

    pub fn rules(&self) -> Rules {
        let here = get(&window(), "origin");
        let url = construct("URL", &[self.settings.url.as_str().into(), here.clone()]);
        Rules {
            repeatable: self.settings.repeatable,
            retries: self.settings.retries,
            cross_origin: url.is_object() && get(&url, "origin") != here,
            // Another origin's window can't be read.
            embedded: get(&global("top"), "origin") != here,
        }
    }

    /// Where the token routes are: on the action's origin, behind the app's prefix.
    pub fn token_routes(&self) -> String {
        let known = || WITH_LEPTOS.then(|| SERVERS_PREFIX.with_borrow(Clone::clone))?;
        let prefix = self.settings.prefix.clone().or_else(known);
        let prefix = prefix.as_deref().unwrap_or(self.settings.default_prefix);
        [markup::origin(&self.settings.url), markup::path(prefix)].concat()
    }

    pub fn is_connected(&self) -> bool {
        invoke(&document(), "contains", std::slice::from_ref(&self.element)).is_truthy()
    }

    fn field(&self, name: &str) -> Option<String> {
        attribute(self.all(&named(name)).first()?, "value").filter(|value| !value.is_empty())
    }

    pub fn set_field(&self, name: &str, value: &str) {
        for field in &self.all(&named(name)) {
            set_attribute(field, "value", value);
        }
    }

    /// The form's descendants that match.
    pub fn all(&self, selector: &str) -> Vec<Element> {
        select(&self.element, selector)
    }
}

fn was_reloaded() -> bool {
    let performance = global("performance");
    let entries = call(&performance, "getEntriesByType", &["navigation".into()]);
    equals(&get(&entries, "0"), "type", "reload")
}
