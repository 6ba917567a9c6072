//! Guards `<form>` elements: [`mount`] ties one to a driver, which runs its machine.

mod batch;
mod controls;
mod deliver;
mod dom;
mod driver;
mod events;
mod field_errors;
mod fields;
mod form;
pub mod js;
mod lock;
mod naming;
mod net;
mod saved;
mod status_line;

use std::{
    cell::{Cell, OnceCell, RefCell},
    rc::Rc,
};

use wasm_bindgen::JsValue;

pub use self::{
    controls::keep_through_hydration,
    deliver::navigate,
    dom::{attribute, closest, remove_attribute},
    events::{listen, recall},
    net::Submit,
    status_line::{LineTexts, show_status},
};
use self::{
    dom::{Element, has_attribute},
    driver::Driver,
    form::Form,
    js::now,
};
use super::{
    machine::Event,
    markup::PREFIX_ATTRIBUTE,
    status::{Line, Status},
    wire::{Answer, Redirect},
};

/// Only a Leptos form comes from the server with its state, or has records of version 1. The
/// standalone module is built without the code for those.
const WITH_LEPTOS: bool = cfg!(feature = "leptos");

/// Whoever owns a form, and shows what becomes of it.
pub trait Host {
    /// The status changed. [`show_status`] puts it on the page.
    fn show(&self, line: Line);
    /// This share of an upload has been sent.
    fn progress(&self, share: f64);
    /// The form became busy with this `FormData`, which is missing if a file is among the fields.
    fn begin(&self, fields: Option<JsValue>);
    /// It is no longer busy. `ran` says whether the handler was reached.
    fn end(&self, ran: bool, answer: Option<&Answer>);
    /// Follows an answer's redirect, which is relative to the URL `from`.
    fn redirect(&self, redirect: &Redirect, from: &str);
    /// Sends an attempt. A page's own library may add to it.
    fn send(&self, submit: &Submit) {
        submit.send();
    }
}

pub struct Settings {
    /// The action.
    pub url: String,
    /// Names the forms that only their order tells apart. Anything after `_` stands for a query.
    pub family: String,
    /// The path prefix of the token routes, if the app names it.
    pub prefix: Option<String>,
    /// The prefix to use until a server-rendered form has named it.
    pub default_prefix: &'static str,
    pub repeatable: bool,
    pub reset_on_success: bool,
    pub retries: u32,
    pub slow_after_ms: u32,
    pub timeout_ms: u32,
    /// The token that a form which is no `OnceForm` came with.
    pub token: Option<String>,
    /// The result of the native submit that led to this page.
    pub result: Option<Status>,
    /// That submit's token, unless it did nothing.
    pub spent: Option<String>,
    /// A router listens on the window and would send the form by itself.
    pub before_window: bool,
}

struct Mount {
    id: u32,
    form: Rc<Form>,
    driver: OnceCell<Rc<Driver>>,
}

thread_local! {
    static MOUNTS: RefCell<Vec<Rc<Mount>>> = const { RefCell::new(Vec::new()) };
    static LAST_ID: Cell<u32> = const { Cell::new(0) };
    /// The drivers of unmounted forms. A rebuilt form takes its own back, and so stays spent.
    static PARKED: RefCell<Vec<Rc<Driver>>> = const { RefCell::new(Vec::new()) };
}

/// Guards a form until [`unmount`] is called with the id that this returns, which is never 0.
pub fn mount(element: Element, settings: Settings, host: Box<dyn Host>) -> u32 {
    // A view that is rebuilt keeps its element, and a router may drop a busy page with no cleanup.
    unmount_where(&|mount| {
        mount.form.element == element
            || (mount.form.settings.family == settings.family
                && mount.driver.get().is_some_and(|old| old.is_stranded()))
    });
    let id = LAST_ID.get() + 1;
    if LAST_ID.replace(id) == 0 {
        saved::sweep();
        events::listen();
    }
    let from_server = WITH_LEPTOS && has_attribute(&element, PREFIX_ATTRIBUTE);
    let mount = Rc::new(Mount {
        id,
        form: Rc::new(Form::new(element, settings, host)),
        driver: OnceCell::new(),
    });
    MOUNTS.with_borrow_mut(|mounts| mounts.push(mount.clone()));
    if from_server {
        mount.driver();
    } else {
        // A router changes the address, which names the form's page, after it mounts a view.
        let mount = Rc::downgrade(&mount);
        let start = move |_| drop(mount.upgrade().map(|mount| mount.driver()));
        js::after(0, Box::new(start));
    }
    id
}

pub fn unmount(id: u32) {
    unmount_where(&|mount| mount.id == id);
}

/// Submits a form whose submit `event` the page's own library has taken. `entries` are the pairs
/// that the library would send, and whether as multipart.
pub fn submit(id: u32, event: &JsValue, entries: Option<(JsValue, bool)>) {
    if let Some(mount) = mounts().iter().find(|mount| mount.id == id) {
        mount.driver().submit(event, entries);
    }
}

/// Makes a spent form ready for a new submission.
pub fn reset(id: u32) {
    for mount in mounts().iter().filter(|mount| mount.id == id) {
        mount.driver().tell(Event::Reset);
    }
}

/// A copy, since whatever is done to one form may mount and unmount others.
fn mounts() -> Vec<Rc<Mount>> {
    MOUNTS.with_borrow(Vec::clone)
}

fn unmount_where(is_gone: &dyn Fn(&Mount) -> bool) {
    let now = now();
    PARKED.with_borrow_mut(|parked| parked.retain(|driver| !driver.machine().is_abandoned(now)));
    for mount in mounts().iter().filter(|mount| is_gone(mount)) {
        MOUNTS.with_borrow_mut(|mounts| mounts.retain(|other| other.id != mount.id));
        if let Some(driver) = mount.driver.get() {
            driver.tell(Event::Detach {
                stranded: driver.is_stranded(),
            });
            PARKED.with_borrow_mut(|parked| parked.push(driver.clone()));
        }
    }
}

impl Mount {
    fn driver(&self) -> Rc<Driver> {
        if let Some(driver) = self.driver.get() {
            return driver.clone();
        }
        let start = self.form.take_over();
        let parked = PARKED.with_borrow_mut(|parked| {
            let index = (parked.iter()).position(|driver| driver.machine().key() == start.key);
            index.map(|index| parked.remove(index))
        });
        let parked = parked.filter(|old| !old.machine().may_be_anothers(now()));
        // The driver is in its place first, since its first step may run the app's handlers.
        if let Some(driver) = parked {
            let _ = self.driver.set(driver.clone());
            driver.move_to(self.form.clone());
            return driver;
        }
        let (driver, step) = Driver::new(self.form.clone(), start);
        let _ = self.driver.set(driver.clone());
        driver.carry_out(step, None);
        if let Some(edit) = self.form.edit_before_takeover() {
            driver.tell(edit);
        }
        driver
    }
}
