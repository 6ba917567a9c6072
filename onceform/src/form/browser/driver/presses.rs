//! Turns submits, and clicks on the status line's button, into the machine's events.

use std::rc::Rc;

use wasm_bindgen::JsCast;
use web_sys::{Element, SubmitEvent, UiEvent};

use super::Driver;
use crate::form::{
    Status,
    browser::{Place, buttons::focus_status, fields::Fields},
    machine::Event,
};

impl Driver {
    pub fn submitted(self: &Rc<Self>, event: &SubmitEvent) {
        let submitter = event.submitter().map(Element::from);
        let goes_elsewhere = submitter.as_ref().is_some_and(|button| {
            button
                .matches("[formaction],[formmethod]:not([formmethod=post i])")
                .unwrap_or(false)
        });
        if goes_elsewhere {
            return;
        }
        event.prevent_default();
        self.unloading.set(false);
        let fields = Fields::read(&self.place(), submitter.as_ref());
        let press = fields.press();
        let input = if self.again.get() {
            Event::Again(press)
        } else {
            Event::Submit(press)
        };
        let step = self.machine.borrow_mut().step(input, event.time_stamp());
        if step.capture || self.status() == Status::Changed {
            self.submitter.replace(submitter);
        }
        if step.capture {
            self.unclaimed
                .borrow_mut()
                .take_if(|_| self.user.borrow().is_some());
            self.forget();
            self.key.replace(self.place().key());
            self.fields.replace(fields);
            self.whole.set(true);
        }
        self.carry_out(step);
    }

    pub fn pressed_again(self: &Rc<Self>, click: &UiEvent) {
        // The button may have appeared under the second click of a double click.
        if click.detail() > 1 {
            return;
        }
        let place = self.place();
        if self.status() == Status::Unconfirmed {
            self.tell(Event::Resend);
        } else {
            // By way of a submit, the browser validates and the app's handlers have their say.
            let submitter = self.submitter(&place);
            self.again.set(true);
            let _ = place
                .form
                .request_submit_with_submitter(submitter.as_ref().map(JsCast::unchecked_ref));
            self.again.set(false);
        }
        if self.status().is_busy() {
            focus_status(&place);
        }
    }

    /// The button that sent the submission, or its like in a reloaded or rebuilt form.
    fn submitter(&self, place: &Place) -> Option<Element> {
        let mut buttons = place.controls("button,[type=submit]").into_iter();
        let (pressed, name) = (self.submitter.borrow(), &self.fields.borrow().button);
        let same = buttons
            .clone()
            .find(|button| Some(button) == pressed.as_ref());
        same.or_else(|| {
            buttons.find(|button| !name.is_empty() && Fields::button_name(button) == *name)
        })
    }
}
