//! A form's element, and what the server left in it.

use std::cell::{Cell, RefCell};

use wasm_bindgen::JsValue;
use web_sys::{Element, Url, UrlSearchParams};

use super::{
    Host, Settings, controls,
    dom::{
        attribute, call, document, get, invoke, named, select, set_attribute, text, time_origin,
        window,
    },
    fields::{self, button_name},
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
        if let Some(prefix) = attribute(&self.element, PREFIX_ATTRIBUTE) {
            set_attribute(&self.element, PREFIX_ATTRIBUTE, None);
            SERVERS_PREFIX.set(Some(prefix));
            let number = self.id().rsplit('-').next().map(str::parse);
            self.number.set(number.and_then(Result::ok));
            controls::restore_after_hydration(&self.element);
            start.user = Some(attribute(&self.element, USER_ATTRIBUTE).unwrap_or_default());
            start.token = self.field(TOKEN_FIELD);
            start.result = self.settings.result;
        } else {
            self.name_itself();
        }
        if start.result.is_some() {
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
        let history = get(&window(), "history");
        let address = address() + &text(&get(&window(), "location"), "hash");
        let arguments = [get(&history, "state"), "".into(), address.into()];
        call(&history, "replaceState", &arguments);
        self.set_field(SPENT_FIELD, "");
        for button in self.all(&named(AGAIN_FIELD)) {
            set_attribute(&button, "type", Some("button"));
        }
    }

    /// An edit that the person made on a result page, while nothing listened.
    pub fn edit_before_takeover(&self) -> Option<Event> {
        self.settings.result?;
        let content = self.content();
        let rendered = fields::content(&self.element, controls::default_values);
        (content != rendered).then_some(Event::Edit(content))
    }

    /// The name and value of the button that sent a native submit, which the server notes in the
    /// status line's button.
    pub fn native_button(&self) -> Option<String> {
        let pair = self.field(AGAIN_FIELD).filter(|pair| pair.contains('='))?;
        let pairs = UrlSearchParams::new_with_str(&pair).ok()?;
        let (name, value) = fields::entries(&pairs).pop()?;
        Some([name, value.as_string()?].join("="))
    }

    /// The button that sent a submission, or its like in a reloaded or rebuilt form.
    pub fn submitter(&self, pressed: Option<Element>, name: &str) -> Option<Element> {
        let buttons = self.submit_buttons();
        pressed
            .filter(|pressed| buttons.contains(pressed))
            .or_else(|| {
                let is_alike = |button: &Element| !name.is_empty() && button_name(button) == name;
                buttons.into_iter().find(is_alike)
            })
    }

    pub fn submit_buttons(&self) -> Vec<Element> {
        let mut buttons = controls::find(&self.element, "button,input");
        buttons.retain(controls::is_submit_button);
        buttons
    }

    pub fn request_submit(&self, submitter: Option<Element>) {
        let submitter = submitter.map(JsValue::from).unwrap_or_default();
        invoke(&self.element, "requestSubmit", &[submitter]);
    }

    pub fn content(&self) -> Content {
        fields::content(&self.element, controls::values)
    }

    pub fn rules(&self) -> Rules {
        let here = text(&window(), "origin");
        let is_foreign = |url: Url| url.origin() != here;
        Rules {
            repeatable: self.settings.repeatable,
            retries: self.settings.retries,
            cross_origin: Url::new_with_base(&self.settings.url, &here).is_ok_and(is_foreign),
            // Another origin's window can't be read.
            embedded: text(&get(&window(), "top"), "origin") != here,
        }
    }

    /// Where the token routes are: on the action's origin, behind the app's prefix.
    pub fn token_routes(&self) -> String {
        let known = || SERVERS_PREFIX.with_borrow(Clone::clone);
        let prefix = self.settings.prefix.clone().or_else(known);
        let prefix = prefix.as_deref().unwrap_or(self.settings.default_prefix);
        [markup::origin(&self.settings.url), markup::path(prefix)].concat()
    }

    pub fn is_connected(&self) -> bool {
        invoke(&document(), "contains", &[self.element.clone().into()]).is_truthy()
    }

    fn field(&self, name: &str) -> Option<String> {
        attribute(self.all(&named(name)).first()?, "value").filter(|value| !value.is_empty())
    }

    pub fn set_field(&self, name: &str, value: &str) {
        for field in self.all(&named(name)) {
            set_attribute(&field, "value", Some(value));
        }
    }

    /// The form's descendants that match.
    pub fn all(&self, selector: &str) -> Vec<Element> {
        select(&self.element, selector)
    }
}

fn was_reloaded() -> bool {
    let performance = get(&window(), "performance");
    let entries = call(&performance, "getEntriesByType", &["navigation".into()]);
    text(&get(&entries, "0"), "type") == "reload"
}
