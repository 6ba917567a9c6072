//! Starts a driver where an earlier page or an earlier mount left off.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
};

use leptos::{prelude::*, task::spawn_local};

use super::Driver;
use crate::form::{
    browser::{Place, dom::now, pending::Pending, saved::Saved},
    machine::{Machine, Start, Step},
    opening::{PREFIX_ATTRIBUTE, USER_ATTRIBUTE},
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
        let user = place
            .form
            .has_attribute(PREFIX_ATTRIBUTE)
            .then(|| place.form.get_attribute(USER_ATTRIBUTE).unwrap_or_default());
        let start = place.take_over();
        let key = place.key();
        let parked = PARKED.with_borrow_mut(|parked| {
            parked
                .iter()
                .position(|driver| *driver.key.borrow() == key)
                .map(|index| parked.remove(index))
        });
        match parked {
            Some(driver) if driver.may_be_anothers() => {
                driver.task.update(|task| task + 1);
                driver.pending.take();
                Self::start(place, key, start, user)
            }
            Some(driver) => driver.move_to(place),
            None => Self::start(place, key, start, user),
        }
    }

    /// Whether someone else has had time to sign in since this form was unmounted.
    fn may_be_anothers(&self) -> bool {
        self.machine.borrow().open().is_some()
            && self
                .user
                .borrow()
                .as_ref()
                .is_some_and(|user| !user.is_empty())
            && now() - self.detached_at.get() > f64::from(PARKED_MS)
    }

    fn start(place: Place, key: String, start: Start, user: Option<String>) -> Rc<Self> {
        let mut saved = Saved::load(&key);
        // The native submit came later, and joined or replaced the saved one.
        if matches!(start, Start::Spent { .. }) && saved.take().is_some() {
            Saved::forget(&key, &place);
        }
        let (machine, step) = place.machine(start);
        let driver = Rc::new(Self {
            machine: RefCell::new(machine),
            shown: Cell::new(place.core.opening.status()),
            place: RefCell::new(place),
            key: RefCell::new(key),
            fields: RefCell::default(),
            whole: Cell::new(true),
            user: RefCell::new(user),
            unclaimed: RefCell::new(saved),
            detached_at: Cell::new(0.0),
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
        if !driver.claim_saved() {
            driver.carry_out(step);
        }
        driver
    }

    /// Adopts the saved submission, unless it is another user's or that is not yet known.
    pub(super) fn claim_saved(self: &Rc<Self>) -> bool {
        let Some(saved) = self.unclaimed.take() else {
            return false;
        };
        let user = self.user.borrow().clone();
        match user {
            _ if saved.user.is_empty() => {
                self.user.replace(user.or(Some(String::new())));
            }
            Some(user) if user == saved.user => {}
            Some(user) if !user.is_empty() => {
                Saved::forget(&self.key.borrow(), &self.place());
                return false;
            }
            // Its user may yet sign in again.
            _ => {
                self.unclaimed.replace(Some(saved));
                return false;
            }
        }
        let sent = saved.whole.then(|| saved.fields.press());
        let (machine, step) = self.place().machine(Start::Adopted {
            open: saved.open,
            sent,
        });
        self.machine.replace(machine);
        self.fields.replace(saved.fields);
        self.whole.set(saved.whole);
        self.restore_fields();
        self.carry_out(step);
        true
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

    /// Whether it is working for a form that left the document, nobody knows when.
    pub fn is_stranded(&self) -> bool {
        self.status().is_busy() && !self.place.borrow().form.is_connected()
    }

    /// A submission that is under way goes on, so that the app still gets its result.
    pub fn detach(self: &Rc<Self>) {
        self.leave();
        self.attached.set(false);
        self.detached_at.set(if self.is_stranded() {
            f64::NEG_INFINITY
        } else {
            now()
        });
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

impl Place {
    fn machine(&self, start: Start) -> (Machine, Step) {
        Machine::start(
            start,
            self.core.options.repeatable,
            self.core.options.retries,
        )
    }
}
