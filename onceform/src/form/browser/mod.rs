//! Ties a Leptos form to the browser's client, and the client's news to signals.

mod pending;

use std::{
    cell::RefCell,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use leptos::{
    html,
    prelude::*,
    server_fn::{
        client::get_server_url,
        redirect::{call_redirect_hook, set_redirect_hook},
    },
};
use wasm_bindgen::JsValue;
use web_sys::Element;

use self::pending::Pending;
use super::{
    FormHandle, FormOptions, Reply, Target,
    handle::Core,
    opening::{FAMILY_ATTRIBUTE, Opening, REPLY_ATTRIBUTE, family},
};
use crate::client::{
    browser::{self as client, Host, LineTexts, Settings},
    status::Line,
    wire::{Answer, Redirect},
};

/// In the browser, a form holds its id by being in the document.
pub struct Seat {
    family: String,
    /// The client's id for the form that was mounted last.
    mount: AtomicU32,
}

impl Seat {
    pub fn attribute(&self, value: Option<String>) -> Option<String> {
        value
    }

    pub fn reset(&self) {
        untrack(|| client::reset(self.mount.load(Relaxed)));
    }
}

/// Claims the server-rendered form that this hook will hydrate, for the reply it was rendered with.
pub fn open(target: &Target, options: &FormOptions) -> (Opening, Seat) {
    let family = family(target, options);
    let selector = ["[", FAMILY_ATTRIBUTE, "='", &family, "']"].concat();
    let mut opening = None;
    if let Ok(Some(form)) = document().query_selector(&selector) {
        client::remove_attribute(&form, FAMILY_ATTRIBUTE);
        opening = client::attribute(&form, REPLY_ATTRIBUTE).and_then(|reply| decode(&reply));
        client::keep_through_hydration(&form, opening.is_some());
    }
    let mount = AtomicU32::new(0);
    (opening.unwrap_or_default(), Seat { family, mount })
}

fn decode(reply: &str) -> Option<Opening> {
    let mut parts = reply.split(' ');
    Some(Opening {
        reply: Some(Reply {
            status: parts.next()?.parse().ok()?,
            replayed: parts.next()? == "true",
            body: BASE64_STANDARD.decode(parts.next()?).ok()?.into(),
        }),
        spent: parts.next().filter(|it| !it.is_empty()).map(str::to_owned),
        ..Opening::default()
    })
}

pub fn mount(node_ref: NodeRef<html::Form>, core: Arc<Core>) {
    let mount = Arc::new(AtomicU32::new(0));
    let mounted = Arc::downgrade(&mount);
    on_cleanup(move || client::unmount(mount.load(Relaxed)));
    Effect::new(move || {
        let Some(form) = node_ref.get() else { return };
        let (core, mounted) = (core.clone(), mounted.clone());
        // Leptos sets `prop:value` in a microtask, which would overwrite what the client restores.
        queue_microtask(move || {
            let Some(mount) = mounted.upgrade() else {
                return;
            };
            let settings = settings(&core, &form);
            let host = Box::new(Signals {
                core: core.clone(),
                pending: RefCell::default(),
            });
            let id = client::mount(form.into(), settings, host);
            core.seat.mount.store(id, Relaxed);
            client::unmount(mount.swap(id, Relaxed));
        });
    });
}

/// Keeps a status line up to date, also when its wording reads a signal that changes.
pub fn follow_status(node_ref: NodeRef<html::Div>, form: FormHandle) {
    Effect::new(move || {
        if let Some(element) = node_ref.get() {
            let checkbox = (form.core().options.checkbox)();
            let (line, words) = (form.line.get(), form.words());
            let texts = LineTexts {
                message: &words.message,
                button: &words.button,
                label: &checkbox.label,
                reminder: &checkbox.reminder,
            };
            client::show_status(&element, line, &texts);
        }
    });
}

fn settings(core: &Core, form: &Element) -> Settings {
    let milliseconds = |time: Duration| time.as_millis().try_into().unwrap_or(u32::MAX);
    let (options, opening) = (&core.options, &core.opening);
    Settings {
        url: core.target.url.clone(),
        family: core.seat.family.clone(),
        prefix: options.prefix.clone(),
        default_prefix: get_server_url(),
        repeatable: options.repeatable,
        reset_on_success: options.reset_on_success,
        retries: options.retries,
        slow_after_ms: milliseconds(options.slow_after),
        timeout_ms: milliseconds(options.timeout),
        token: None,
        result: opening.reply.as_ref().map(|_| opening.line().status),
        spent: opening.spent.clone(),
        // The islands router began to listen before any WASM had loaded.
        before_window: client::closest(form, "leptos-island").is_some(),
    }
}

struct Signals {
    core: Arc<Core>,
    pending: RefCell<Option<Pending>>,
}

impl Host for Signals {
    fn show(&self, line: Line) {
        let core = &self.core;
        core.set_line.try_set(line);
        core.set_status
            .try_maybe_update(|status| (std::mem::replace(status, line.status) != line.status, ()));
    }

    fn progress(&self, share: f64) {
        self.core.set_progress.try_set(Some(share));
    }

    fn begin(&self, fields: Option<JsValue>) {
        let pending = untrack(|| Pending::new(&self.core.target, &fields?.into()));
        self.pending.replace(pending);
    }

    fn end(&self, ran: bool, answer: Option<&Answer>) {
        self.pending.take();
        self.core.set_progress.try_set(None);
        if let Some(action) = self.core.target.action.as_ref().filter(|_| ran) {
            action.count_run();
        }
        // With no answer, an earlier result must not pass for this submission's.
        self.core.show(answer.map(|answer| Reply {
            status: answer.status,
            body: answer.body.clone().into(),
            replayed: answer.replayed,
        }));
    }

    fn redirect(&self, redirect: &Redirect, from: &str) {
        let location = match redirect {
            Redirect::Routed(location) => location,
            Redirect::Plain(location) => return client::navigate(location, from),
        };
        // A router has set its own hook by now, if the app has one.
        let _ = set_redirect_hook(|location| client::navigate(location, "/"));
        call_redirect_hook(location);
    }
}
