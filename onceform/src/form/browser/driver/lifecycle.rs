//! Starts a driver where an earlier page or an earlier mount left off.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
};

use leptos::{prelude::*, task::spawn_local};

use super::Driver;
use crate::form::{
    browser::{Place, fields::Fields, pending::Pending, saved::Saved},
    machine::{Machine, Start},
};

/// How long the driver of an unmounted form waits, once settled, for the form to come back.
const PARKED_MS: u32 = 1000;

thread_local! {
    /// Apps rebuild a form when its answer arrives, which may be between the two clicks of a
    /// double click. The rebuilt form takes its driver back from here, and so stays spent.
    static PARKED: RefCell<Vec<Rc<Driver>>> = const { RefCell::new(Vec::new()) };
}

impl Driver {
    pub fn attach(place: Place) -> Rc<Self> {
        let start = place.take_over();
        let key = place.key();
        let parked = PARKED.with_borrow_mut(|parked| {
            parked
                .iter()
                .position(|driver| *driver.key.borrow() == key)
                .map(|index| parked.remove(index))
        });
        match parked {
            Some(driver) => driver.move_to(place),
            None => Self::start(place, key, start),
        }
    }

    fn start(place: Place, key: String, mut start: Start) -> Rc<Self> {
        let (mut fields, mut whole) = (Fields::default(), true);
        match (Saved::load(&key), &start) {
            (None, _) => {}
            // The native submit came later, and joined or replaced the saved one.
            (Some(_), Start::Spent { .. }) => Saved::forget(&key, &place),
            (Some(saved), _) => {
                start = Start::Adopted {
                    open: saved.open,
                    sent: saved.whole.then(|| saved.fields.press()),
                };
                (fields, whole) = (saved.fields, saved.whole);
            }
        }
        let adopted = matches!(start, Start::Adopted { .. });
        let (machine, step) = Machine::start(
            start,
            place.core.options.repeatable,
            place.core.options.retries,
        );
        let driver = Rc::new(Self {
            machine: RefCell::new(machine),
            shown: Cell::new(place.core.opening.status()),
            place: RefCell::new(place),
            key: RefCell::new(key),
            fields: RefCell::new(fields),
            whole: Cell::new(whole),
            stored: RefCell::default(),
            submitter: RefCell::default(),
            disabled: RefCell::default(),
            pending: RefCell::default(),
            task: Cell::new(0),
            spell: Cell::new(0),
            wait_ends: Cell::new(0.0),
            attached: Cell::new(true),
            restoring: Cell::new(false),
            unloading: Cell::new(false),
            again: Cell::new(false),
        });
        if adopted {
            driver.restore_fields();
        }
        driver.carry_out(step);
        driver
    }

    fn move_to(self: Rc<Self>, place: Place) -> Rc<Self> {
        place.core.set_status.try_set(self.status());
        if self.status().is_busy() {
            self.pending
                .replace(Pending::new(&place.core.target, &self.fields.borrow()));
        }
        self.place.replace(place);
        self.attached.set(true);
        if self.machine.borrow().open().is_some() {
            self.restore_fields();
        }
        self.wake();
        self
    }

    /// Restoring fires `input` events, so it waits until the form is ready to hear them.
    fn restore_fields(self: &Rc<Self>) {
        let driver = self.clone();
        spawn_local(async move {
            let fields = driver.fields.borrow().clone();
            driver.restoring.set(true);
            fields.restore(&driver.place());
            driver.restoring.set(false);
        });
    }

    /// A submission that is under way goes on, so that the app still gets its result.
    pub fn detach(self: &Rc<Self>) {
        self.leave();
        self.attached.set(false);
        PARKED.with_borrow_mut(|parked| parked.push(self.clone()));
        self.expire_if_settled();
    }

    pub(super) fn expire_if_settled(self: &Rc<Self>) {
        if self.attached.get() || self.status().is_busy() {
            return;
        }
        self.after_spell(PARKED_MS, |driver| {
            if !driver.attached.get() {
                driver.task.update(|task| task + 1);
                PARKED.with_borrow_mut(|parked| parked.retain(|other| !Rc::ptr_eq(other, driver)));
            }
        });
    }
}
