//! Carries out the machine's steps for one form. It holds what I/O needs, and decides nothing.

use std::{
    any::Any,
    cell::{Ref, RefCell},
    rc::Rc,
};

use wasm_bindgen::JsValue;

use super::{
    controls::{self, Snapshot},
    deliver::deliver,
    dom::Element,
    events::time_of,
    fields::Fields,
    form::Form,
    js::{Timeout, after, call, get, global, now, random},
    lock::Lock,
    net::{Call, News},
    saved,
};
use crate::{
    client::{
        machine::{Content, Event, Machine, Press, Start, Step, Storage, Task},
        markup::path,
        status::{Line, Status},
        wire::{Answer, Heard},
    },
    protocol::{Code, TOKEN_FIELD},
};

/// Waits are longer by up to this share, so that browsers don't retry in step.
const JITTER: f64 = 0.2;

thread_local! {
    /// The same for all forms of a page, so that their tokens are renewed together.
    static STRETCH: f64 = 1.0 + JITTER * random();
}

const UNGUARDED: &str = "has no guard. Mount it with `once.route(..)` or name it in \
    `once.forms()`, and add that layer last.";
const FOREIGN: &str = "can't be sent from this origin. Name it in `once.forms().allow_origin(..)`, \
    and in a CORS layer.";

pub struct Driver {
    machine: RefCell<Machine>,
    form: RefCell<Rc<Form>>,
    /// The submission's fields, and the button that was last pressed.
    fields: RefCell<Fields>,
    submitter: RefCell<Option<Element>>,
    /// The fields that an earlier page saved, until the machine adopts them.
    found: RefCell<Fields>,
    /// The form as the app rendered it, while it shows older hidden values.
    rendered: RefCell<Option<Snapshot>>,
    lock: RefCell<Option<Lock>>,
    /// The timer or the request. Replacing it cancels it.
    task: RefCell<Option<Rc<dyn Any>>>,
    slow: RefCell<Option<Timeout>>,
}

impl Driver {
    pub fn new(form: Rc<Form>, mut start: Start) -> (Rc<Self>, Step) {
        let (saved, found) = saved::load(&start.key, &form).unzip();
        start.saved = saved;
        let (machine, step) = Machine::start(start, form.rules(), now());
        let fields = Fields {
            button: form.native_button().unwrap_or_default(),
            ..Fields::default()
        };
        let driver = Self {
            machine: RefCell::new(machine),
            form: RefCell::new(form),
            fields: RefCell::new(fields),
            submitter: RefCell::default(),
            found: RefCell::new(found.unwrap_or_default()),
            rendered: RefCell::default(),
            lock: RefCell::default(),
            task: RefCell::default(),
            slow: RefCell::default(),
        };
        (Rc::new(driver), step)
    }

    pub fn machine(&self) -> Ref<'_, Machine> {
        self.machine.borrow()
    }

    pub fn form(&self) -> Rc<Form> {
        self.form.borrow().clone()
    }

    /// Whether it is working for a form that left the document, nobody knows when.
    pub fn is_stranded(&self) -> bool {
        self.machine().status().is_busy() && !self.form().is_connected()
    }

    /// Goes on with the form that was built in its own one's place.
    pub fn move_to(self: &Rc<Self>, form: Rc<Form>) {
        self.form.replace(form.clone());
        if self.machine().is_open() {
            self.restore(&form);
        }
        let line = self.machine().line();
        form.host.show(line);
        if line.status.is_busy() {
            self.begin(&form);
        }
        self.tell(Event::Attach);
    }

    pub fn tell(self: &Rc<Self>, event: Event) {
        let before = self.machine().line();
        let step = self.step(event, now());
        self.carry_out(step, Some(before));
    }

    pub fn submit(self: &Rc<Self>, event: &JsValue, entries: Option<(JsValue, bool)>) {
        let (form, submitter, now) = (self.form(), get(event, "submitter"), time_of(event));
        let submitter = Some(submitter).filter(JsValue::is_object);
        let mut fields = Fields::read(&form.element, submitter.as_ref());
        let mut content = form.content();
        if let Some((pairs, multipart)) = entries {
            content.hidden += &fields.replace(&pairs, multipart);
        }
        let press = Press {
            content,
            button: fields.button.clone(),
            key: form.key(),
        };
        let (before, old_key) = (self.machine().line(), self.machine().key().to_owned());
        let step = self.step(Event::Submit(press), now);
        if step.capture || !before.status.is_busy() {
            self.submitter.replace(submitter);
        }
        if step.capture {
            self.fields.replace(fields);
            if self.machine().key() != old_key {
                saved::forget(&old_key);
            }
        }
        self.carry_out(step, Some(before));
    }

    /// Takes back the person's edit if the form is locked, and returns whether it was.
    pub fn undo_edit(&self) -> bool {
        self.lock.borrow().as_ref().map(Lock::undo_edit).is_some()
    }

    /// Browsers remember disabled buttons for the page that a reload or Back brings.
    pub fn unlock(&self) {
        drop(self.lock.take());
    }

    /// Tells the machine what the form holds, which leads to no step.
    fn report(&self, event: fn(Content) -> Event) {
        self.step(event(self.form().content()), now());
    }

    fn step(&self, event: Event, now: f64) -> Step {
        let tab = &mut saved::TabLoan::new().tab;
        self.machine.borrow_mut().step(event, tab, now)
    }

    /// `before` is the status line before the step, unless this is the first.
    pub fn carry_out(self: &Rc<Self>, step: Step, before: Option<Line>) {
        let (form, line) = (self.form(), self.machine().line());
        let attached = self.machine().is_attached();
        if step.adopt {
            self.fields.replace(self.found.take());
        }
        match &step.storage {
            Storage::Keep => {}
            Storage::Forget => saved::forget(self.machine().key()),
            Storage::Write(record) => {
                saved::store(self.machine().key(), record, &self.fields.borrow(), &form);
            }
        }
        if let Some(task) = step.task {
            self.run(task, &form);
        }
        // The element of an unmounted form may be another form's by now.
        if attached {
            // A script's `form.submit()` fires no event, and must carry the same token.
            form.set_field(TOKEN_FIELD, self.machine().token().unwrap_or_default());
        }
        if before != Some(line) {
            form.host.show(line);
            complain(&form, line.status);
        }

        // From here on the app's own code may run, and tell the machine more.
        if step.adopt {
            self.unlock();
            self.restore(&form);
        }
        if !line.status.is_busy() || !attached {
            self.unlock();
        } else if self.lock.borrow().is_none() {
            self.lock.replace(Some(Lock::new(&form)));
        }
        let errors = step.answer.as_ref().filter(|_| attached);
        let shows_field = errors.is_some_and(|answer| form.show_errors(&answer.field_errors));
        let was_busy = before.is_some_and(|before| before.status.is_busy());
        match (was_busy, line.status.is_busy()) {
            (false, true) => self.begin(&form),
            (true, false) => self.end(&form, line.status, step.answer),
            _ => {}
        }
        if step.reveal && attached && !shows_field {
            form.reveal_status();
        }
        if step.submit {
            let pressed = self.submitter.borrow().clone();
            let submitter = form.submitter(pressed, &self.fields.borrow().button);
            form.request_submit(submitter);
        }
    }

    fn restore(&self, form: &Form) {
        let fields = self.fields.borrow().clone();
        self.rendered.replace(fields.restore(&form.element));
        self.report(Event::Restored);
    }

    fn begin(self: &Rc<Self>, form: &Form) {
        let fields = self.fields.borrow();
        let data = (!fields.has_files()).then(|| fields.form_data());
        drop(fields);
        form.host.begin(data);
        let slow = self.later(form.settings.slow_after_ms, || Event::Slow);
        self.slow.replace(Some(slow));
    }

    fn end(self: &Rc<Self>, form: &Form, status: Status, answer: Option<Answer>) {
        self.slow.take();
        // After a success the app's hidden values are the newer ones, and its text goes with them.
        if matches!(status, Status::Done | Status::Replayed)
            && let Some(rendered) = self.rendered.take()
        {
            rendered.put_back(controls::enter);
            self.report(Event::Restored);
        }
        if answer.is_some() {
            self.rendered.take();
        }
        let ran = answer.is_some() || status == Status::NotKept;
        form.host.end(ran, answer.as_ref());
        if let Some(answer) = answer {
            deliver(form, &answer);
            // A repeat keeps its fields, since the person is asked whether to send them again.
            let is_over = answer.redirect.is_none() && !answer.repeat && !answer.did_nothing;
            if form.settings.reset_on_success
                && is_over
                && matches!(self.machine().status(), Status::Done | Status::Replayed)
            {
                self.tell(Event::Clear);
                form.clear();
            }
        }
    }

    fn run(self: &Rc<Self>, task: Task, form: &Rc<Form>) {
        self.task.take();
        let running: Option<Rc<dyn Any>> = match task {
            Task::Rest => None,
            Task::Wait(delay) => {
                let delay = f64::from(delay) * STRETCH.with(f64::clone);
                Some(Rc::new(self.later(delay as u32, || Event::Timer)))
            }
            Task::Request(request) => {
                let driver = Rc::downgrade(self);
                let listener = Box::new(move |news| {
                    if let Some(driver) = driver.upgrade() {
                        driver.hear(news);
                    }
                });
                let (machine, fields) = (self.machine(), self.fields.borrow());
                let call = Call::start(request, form.clone(), machine.token(), &fields, listener);
                Some(call)
            }
        };
        self.task.replace(running);
    }

    fn hear(self: &Rc<Self>, news: News) {
        let form = self.form();
        let heard = match news {
            News::Progress(share) => return form.host.progress(share),
            News::Ended(heard) => heard,
        };
        match &heard {
            Heard::Answer(_) if self.machine().is_attached() => {
                self.report(Event::Showing);
            }
            Heard::Refusal { problem, .. }
                if matches!(problem.code, Code::ActionUnguarded | Code::Misconfigured) =>
            {
                log(&form, &problem.detail);
            }
            _ => {}
        }
        self.tell(Event::Heard(heard));
    }

    fn later(self: &Rc<Self>, delay: u32, event: fn() -> Event) -> Timeout {
        let driver = Rc::downgrade(self);
        let tell = move |_| {
            if let Some(driver) = driver.upgrade() {
                driver.tell(event());
            }
        };
        Timeout(after(delay, Box::new(tell)))
    }
}

/// Names the fix for a status that only the app's developer can mend.
fn complain(form: &Form, status: Status) {
    match status {
        Status::Misconfigured => log(form, UNGUARDED),
        Status::OriginRefused => log(form, FOREIGN),
        _ => {}
    }
}

fn log(form: &Form, message: &str) {
    let arguments = [path(&form.settings.url).into(), message.into()];
    call(&global("console"), "error", &arguments);
}
