//! Carries out the machine's steps for one form.

mod lifecycle;
mod presses;

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
};

use js_sys::{Date, Math};
use leptos::{prelude::*, task::spawn_local};
use web_sys::{Element, console};

use super::{
    Place,
    buttons::Disabled,
    deliver::deliver,
    dom::{after, milliseconds, now},
    fields::Fields,
    net,
    pending::Pending,
    saved::Saved,
};
use crate::{
    form::{
        Status,
        machine::{Event, Machine, Open, Step, Task},
        wire::Heard,
    },
    protocol::{Code, TOKEN_FIELD},
};

/// Waits are longer by up to this share, so that forms don't retry in step.
const JITTER: f64 = 0.2;

const UNGUARDED: &str =
    "has no guard. Name it in `once.forms()`, and add that layer after all routes.";

pub struct Driver {
    machine: RefCell<Machine>,
    place: RefCell<Place>,
    key: RefCell<String>,
    fields: RefCell<Fields>,
    /// False if the fields came from storage without their passwords or files.
    whole: Cell<bool>,
    stored: RefCell<Option<Open>>,
    /// The mark of the signed-in user, once the server has given it. Empty for nobody.
    user: RefCell<Option<String>>,
    /// A user's saved submission, which waits until it is known who is signed in.
    unclaimed: RefCell<Option<Saved>>,
    submitter: RefCell<Option<Element>>,
    disabled: RefCell<Option<Disabled>>,
    pending: RefCell<Option<Pending>>,
    shown: Cell<Status>,
    /// Counts tasks, so that the end of a replaced one is disregarded.
    task: Cell<u32>,
    /// Counts the times the form became busy or was unmounted, for the timers that these start.
    spell: Cell<u32>,
    wait_ends: Cell<f64>,
    attached: Cell<bool>,
    detached_at: Cell<f64>,
    /// The `input` events being heard are the driver's own.
    restoring: Cell<bool>,
    /// The page began to unload while busy. An answer that comes now may never be seen, so the
    /// submission stays in storage for the next page.
    unloading: Cell<bool>,
    /// The submit being handled comes from the status line's button.
    again: Cell<bool>,
}

impl Driver {
    fn after_spell(self: &Rc<Self>, delay: u32, then: fn(&Rc<Self>)) {
        self.spell.update(|spell| spell + 1);
        let (driver, spell) = (self.clone(), self.spell.get());
        after(delay, move || {
            if driver.spell.get() == spell {
                then(&driver);
            }
        });
    }

    pub fn wake(self: &Rc<Self>) {
        self.tell(Event::Wake {
            overdue: Date::now() >= self.wait_ends.get(),
        });
    }

    pub fn begin_unloading(&self) {
        self.unloading.set(self.status().is_busy());
    }

    /// Browsers remember disabled buttons for the page that a reload or Back brings.
    pub fn leave(&self) {
        if let Some(disabled) = self.disabled.take() {
            disabled.enable(&self.place());
        }
    }

    pub fn tell(self: &Rc<Self>, event: Event) {
        if matches!(event, Event::Edit) && self.restoring.get() {
            return;
        }
        if matches!(event, Event::Edit | Event::Wake { .. }) {
            // The page has stayed, or come back.
            self.unloading.set(false);
        }
        let event = match event {
            Event::Heard(Heard::Grant { grant, user }) => {
                let before = self.user.replace(Some(user.clone()));
                if self.claim_saved() {
                    return;
                }
                // One user's content is never sent as another's.
                let is_anothers = self.status().is_busy()
                    && before.is_some_and(|before| !before.is_empty() && before != user);
                Event::Heard(if is_anothers {
                    Heard::Foreign(403)
                } else {
                    Heard::Grant { grant, user }
                })
            }
            other => other,
        };
        let step = self.machine.borrow_mut().step(event, now());
        self.carry_out(step);
    }

    fn carry_out(self: &Rc<Self>, step: Step) {
        let (place, status) = (self.place(), self.status());
        self.remember(&place);
        // The element of an unmounted form may be another form's by now.
        if self.attached.get() {
            // A script's `form.submit()` fires no event, and must carry the same token.
            place.set_field(
                TOKEN_FIELD,
                self.machine.borrow().token().unwrap_or_default(),
            );
        }
        if !status.is_busy() || !self.attached.get() {
            self.leave();
        } else if self.disabled.borrow().is_none() {
            self.disabled.replace(Some(Disabled::new(&place)));
        }
        let before = self.shown.replace(status);
        if before != status {
            place.core.set_status.try_set(status);
            if status == Status::Misconfigured {
                console::error_2(&place.core.target.path().into(), &UNGUARDED.into());
            }
        }
        match (before.is_busy(), status.is_busy()) {
            (false, true) => {
                self.pending
                    .replace(Pending::new(&place.core.target, &self.fields.borrow()));
                self.after_spell(milliseconds(place.core.options.slow_after), |driver| {
                    driver.tell(Event::Slow)
                });
            }
            (true, false) => {
                self.pending.take();
                place.core.set_progress.try_set(None);
                let ran = step.answer.is_some() || status == Status::NotKept;
                if let Some(action) = place.core.target.action.as_ref().filter(|_| ran) {
                    action.count_run();
                }
                match step.answer {
                    Some(answer) => deliver(&place.core, answer),
                    // An earlier result must not pass for this submission's.
                    None => place.core.show(None),
                }
                self.expire_if_settled();
            }
            _ => {}
        }
        if let Some(task) = step.task {
            self.run(task, place);
        }
    }

    fn remember(&self, place: &Place) {
        match self.machine.borrow().open() {
            None if self.unloading.get() => {}
            None => self.forget(),
            Some(open) if self.stored.borrow().as_ref() == Some(&open) => {}
            Some(open) => {
                // With no word from the server there is no token either, so nothing can have run.
                let Some(user) = self.user.borrow().clone() else {
                    return;
                };
                self.stored.replace(Some(open.clone()));
                let saved = Saved {
                    open,
                    fields: self.fields.borrow().clone(),
                    whole: self.whole.get(),
                    user,
                };
                saved.store(&self.key.borrow(), place);
            }
        }
    }

    fn forget(&self) {
        if self.stored.take().is_some() {
            Saved::forget(&self.key.borrow(), &self.place());
        }
    }

    fn run(self: &Rc<Self>, task: Task, place: Place) {
        self.task.update(|task| task + 1);
        let (driver, number) = (self.clone(), self.task.get());
        let end = move |event| {
            if driver.task.get() == number {
                driver.tell(event);
            }
        };
        match task {
            Task::Rest => {}
            Task::Wait(delay) => {
                let delay = f64::from(delay) * (1.0 + JITTER * Math::random());
                self.wait_ends.set(Date::now() + delay);
                after(delay as u32, move || end(Event::Timer));
            }
            Task::Request(request) => {
                let token = self.machine.borrow().token().map(str::to_owned);
                let (fields, driver) = (self.fields.borrow().clone(), self.clone());
                let on_progress = Box::new(move |share| {
                    if driver.task.get() == number {
                        driver.place().core.set_progress.try_set(Some(share));
                    }
                });
                spawn_local(async move {
                    let heard =
                        net::request(request, &place, token.as_deref(), &fields, on_progress).await;
                    if let Heard::Refusal { problem, .. } = &heard
                        && matches!(problem.code, Code::ActionUnguarded | Code::Misconfigured)
                    {
                        let action = place.core.target.path();
                        console::error_2(&action.into(), &problem.detail.as_str().into());
                    }
                    end(Event::Heard(heard));
                });
            }
        }
    }

    fn status(&self) -> Status {
        self.machine.borrow().status()
    }

    fn place(&self) -> Place {
        self.place.borrow().clone()
    }
}
