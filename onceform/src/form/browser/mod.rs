//! Ties mounted forms to their drivers, and turns the page's events into the machine's.

mod buttons;
mod deliver;
mod dom;
mod driver;
mod fields;
mod net;
mod page;
mod pending;
mod saved;

use std::{
    cell::{Cell, OnceCell, RefCell},
    rc::Rc,
    sync::Arc,
};

use leptos::{html, prelude::*};
use wasm_bindgen::JsCast;
use web_sys::{Element, HtmlFormElement};

use self::driver::Driver;
pub use self::page::{Seat, open};
use super::{handle::Core, machine::Event, opening::PREFIX_ATTRIBUTE};
use crate::protocol::AGAIN_FIELD;

thread_local! {
    static MOUNTS: RefCell<Vec<Rc<Mount>>> = const { RefCell::new(Vec::new()) };
    static LISTENING: Cell<bool> = const { Cell::new(false) };
}

/// A form's element and its hook.
#[derive(Clone)]
struct Place {
    form: HtmlFormElement,
    core: Arc<Core>,
    /// The form's number in its family, once it has one.
    number: Rc<Cell<Option<usize>>>,
}

impl Place {
    /// The numbers of the other mounted forms in this one's family.
    fn siblings(&self) -> Vec<Option<usize>> {
        MOUNTS.with_borrow(|mounts| {
            let places = mounts.iter().map(|mount| &mount.place);
            let is_sibling = |other: &&Place| {
                other.core.seat.family == self.core.seat.family
                    && !Rc::ptr_eq(&other.number, &self.number)
                    && (other.form.is_connected() || !self.form.is_connected())
            };
            places
                .filter(is_sibling)
                .map(|other| other.number.get())
                .collect()
        })
    }
}

struct Mount {
    place: Place,
    /// Lives as long as the component.
    component: Arc<()>,
    driver: OnceCell<Rc<Driver>>,
}

impl Mount {
    fn driver(&self) -> &Rc<Driver> {
        self.driver
            .get_or_init(|| Driver::attach(self.place.clone()))
    }
}

pub fn mount(node_ref: NodeRef<html::Form>, core: Arc<Core>) {
    let component = Arc::new(());
    let unmounted = component.clone();
    on_cleanup(move || unmount(&|mount| Arc::ptr_eq(&mount.component, &unmounted)));
    Effect::new(move || {
        let Some(form) = node_ref.get() else { return };
        // A view that is rebuilt keeps its element.
        unmount(&|mount| mount.place.form == form);
        // A pending action keeps its page's owner alive, so a router drops the page with no cleanup.
        unmount(&|mount| {
            mount.place.core.seat.family == core.seat.family
                && mount
                    .driver
                    .get()
                    .is_some_and(|driver| driver.is_stranded())
        });
        let from_server = form.has_attribute(PREFIX_ATTRIBUTE);
        let place = Place {
            form,
            core: core.clone(),
            number: Rc::default(),
        };
        let mount = Rc::new(Mount {
            place,
            component: component.clone(),
            driver: OnceCell::new(),
        });
        MOUNTS.with_borrow_mut(|mounts| mounts.push(mount.clone()));
        listen();
        if from_server {
            untrack(|| mount.driver());
        } else {
            // A router changes the address, which names the form's page, after it mounts a view.
            let mount = Rc::downgrade(&mount);
            dom::after(0, move || {
                drop(mount.upgrade().map(|mount| mount.driver().clone()))
            });
        }
    });
}

fn unmount(is_gone: &dyn Fn(&Mount) -> bool) {
    MOUNTS.with_borrow_mut(|mounts| {
        mounts.retain(|mount| {
            let gone = is_gone(mount);
            if let Some(driver) = mount.driver.get().filter(|_| gone) {
                driver.detach();
            }
            !gone
        });
    });
}

pub fn reset(core: &Arc<Core>) {
    each_driver(&|place| Arc::ptr_eq(&place.core, core), &|driver| {
        driver.tell(Event::Reset)
    });
}

fn each_driver(matches: &dyn Fn(&Place) -> bool, visit: &dyn Fn(&Rc<Driver>)) {
    // A visit may mount and unmount forms.
    for mount in MOUNTS.with_borrow(Vec::clone) {
        if matches(&mount.place) {
            untrack(|| visit(mount.driver()));
        }
    }
}

/// Listens on the window, which hears of a submit after the app's handlers could cancel it, and
/// hears of controls that stand outside their form.
fn listen() {
    if LISTENING.replace(true) {
        return;
    }
    for name in [
        "submit",
        "click",
        "input",
        "reset",
        "online",
        "visibilitychange",
        "pageshow",
        "beforeunload",
        "pagehide",
    ] {
        // They serve every form, so they are never removed.
        let _ = window_event_listener_untyped(name, move |event| handle(name, &event));
    }
}

fn handle(name: &str, event: &web_sys::Event) {
    let target = event
        .target()
        .and_then(|target| target.dyn_into::<Element>().ok());
    let in_form_of = |element: Option<Element>, visit: &dyn Fn(&Rc<Driver>)| {
        let Some(element) = element.filter(|_| !event.default_prevented()) else {
            return;
        };
        let form = if element.is_instance_of::<HtmlFormElement>() {
            Some(element.into())
        } else {
            Some(dom::get(&element, "form"))
                .filter(|form| form.is_object())
                .or_else(|| element.closest("form").ok().flatten().map(Into::into))
        };
        each_driver(&|place| form.as_ref() == Some(place.form.as_ref()), visit);
    };
    match name {
        "submit" => in_form_of(target, &|driver| driver.submitted(event.unchecked_ref())),
        "click" => {
            let button = target.and_then(|target| target.closest(&dom::named(AGAIN_FIELD)).ok()?);
            in_form_of(button, &|driver| {
                driver.pressed_again(event.unchecked_ref())
            });
        }
        "input" => in_form_of(target, &|driver| driver.tell(Event::Edit)),
        "reset" => in_form_of(target, &|driver| driver.tell(Event::Reset)),
        "beforeunload" => each_driver(&|_| true, &|driver| driver.begin_unloading()),
        "pagehide" => each_driver(&|_| true, &|driver| driver.leave()),
        _ if document().hidden() && name == "visibilitychange" => {}
        _ => each_driver(&|_| true, &Driver::wake),
    }
}
