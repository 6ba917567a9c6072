//! The form's decisions, free of I/O: an [`Event`] goes in, and a [`Step`] comes out.
//!
//! The machine does one thing at a time. [`presses`] decides what a press sends, and
//! [`responses`] what follows from the server's answer.

mod presses;
mod responses;

use super::{
    Status,
    wire::{Answer, Heard, Request},
};

pub enum Event {
    /// The form was submitted.
    Submit(Press),
    /// The status line's button was pressed, and it sends the form's current content.
    Again(Press),
    /// "Check again" was pressed, which sends the earlier content under the same token.
    Resend,
    /// The person changed a field.
    Edit,
    /// The app reset the form.
    Reset,
    /// The tab is visible or online again. `overdue` if it slept through the end of a wait.
    Wake { overdue: bool },
    /// The wait is over.
    Timer,
    /// The submission has been going for a while.
    Slow,
    /// The latest request ended.
    Heard(Heard),
}

/// What a submit would send.
#[derive(Clone, PartialEq, Eq)]
pub struct Press {
    /// Equal for equal fields.
    pub content: String,
    /// The name and value of the pressed button.
    pub button: String,
}

/// The one thing that the machine is doing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Task {
    Request(Request),
    /// Wait for this many milliseconds.
    Wait(u32),
    Rest,
}

/// What the driver must do after an event.
#[derive(Default)]
pub struct Step {
    /// The pressed content is the submission's from now on.
    pub capture: bool,
    /// Start this, and disregard how the previous task ends.
    pub task: Option<Task>,
    /// Hand this to the app.
    pub answer: Option<Answer>,
}

/// What must survive a reload, beside the fields, while an outcome is open.
#[derive(Clone, PartialEq, Eq)]
pub struct Open {
    pub token: Option<String>,
    /// Other content may have gone out under the token, so its receipt may not be this content's.
    pub shared: bool,
    /// The form was still trying. If it had stopped, the person may have turned elsewhere since, so
    /// a reloaded page asks for the receipt and sends nothing by itself.
    pub trying: bool,
}

/// What a page knows when its form starts.
pub enum Start {
    /// The token in its HTML, if any.
    Fresh(Option<String>),
    /// It shows the result of a native submit, and holds a `next` token.
    Spent {
        token: String,
        next: Option<String>,
        status: Status,
    },
    /// An earlier page left a submission open. `sent` is its content, if all of it was kept.
    Adopted { open: Open, sent: Option<Press> },
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    /// Nothing has run: a submit sends.
    Idle,
    /// Submits are ignored.
    Busy,
    /// Waiting for the person. A submit sends under the same token.
    Held,
    /// It ran: a submit sends only after an edit.
    Spent,
}

/// What is known of one submission id.
#[derive(Default)]
struct Submission {
    token: Option<String>,
    sent: Option<Press>,
    may_have_run: bool,
    shared: bool,
    edited: bool,
    redirected: bool,
    /// The token came in the HTML, and the server has not yet said that nobody used it.
    unvouched: bool,
    /// It was adopted from a form that had stopped trying, and has not been pressed since.
    only_asks: bool,
    /// The person chose to arm the lost token again.
    confirmed: bool,
    /// A refused token has been replaced once since the last press.
    replaced_token: bool,
}

/// Whether the action may be sent to. A route that lacks the guard would run for every retry.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Route {
    Trusted,
    /// An answer from it lacked the guard's mark, so nothing is sent until a probe has the mark.
    Doubted,
    /// The token route has answered since, so the app itself can be reached.
    DoubtedInReach,
}

pub struct Machine {
    route: Route,
    repeatable: bool,
    retries: u32,
    status: Status,
    task: Task,
    submission: Submission,
    /// A native submit may be under way with this token, so the next submission must have it too.
    next_token: Option<String>,
    failures: u32,
    last_press: f64,
    last_again: f64,
}

impl Machine {
    pub fn start(start: Start, repeatable: bool, retries: u32) -> (Self, Step) {
        let mut machine = Self {
            route: Route::Trusted,
            repeatable,
            retries,
            status: Status::Ready,
            task: Task::Rest,
            submission: Submission::default(),
            next_token: None,
            failures: 0,
            last_press: f64::NEG_INFINITY,
            last_again: f64::NEG_INFINITY,
        };
        let submission = &mut machine.submission;
        let step = match start {
            Start::Fresh(token) => {
                submission.unvouched = token.is_some();
                submission.token = token;
                machine.fetch_token()
            }
            Start::Spent {
                token,
                next,
                status,
            } => {
                machine.next_token = next;
                submission.token = Some(token);
                submission.may_have_run = true;
                machine.rest(status)
            }
            Start::Adopted { open, sent } => {
                submission.may_have_run = open.token.is_some();
                (submission.token, submission.shared, submission.sent) =
                    (open.token, open.shared, sent);
                submission.only_asks = !open.trying;
                machine.begin()
            }
        };
        (machine, step)
    }

    pub fn status(&self) -> Status {
        self.status
    }

    pub fn token(&self) -> Option<&str> {
        self.submission.token.as_deref()
    }

    pub fn open(&self) -> Option<Open> {
        let is_open = match self.status {
            Status::Changed => false,
            Status::Misconfigured => self.submission.may_have_run && self.submission.sent.is_some(),
            _ => matches!(self.stage(), Stage::Busy | Stage::Held),
        };
        is_open.then(|| Open {
            token: self.submission.token.clone(),
            shared: self.submission.shared || self.submission.unvouched,
            trying: self.status.is_busy()
                && !self.submission.only_asks
                && self.route == Route::Trusted,
        })
    }

    /// `now` is in milliseconds, from any fixed point.
    pub fn step(&mut self, event: Event, now: f64) -> Step {
        let waiting = matches!(self.task, Task::Wait(_));
        match (event, self.stage()) {
            (Event::Submit(press), _) => self.submit(press, now),
            (Event::Again(press), Stage::Held | Stage::Spent) => self.again(press, now),
            (Event::Resend, Stage::Held) => self.begin(),
            (Event::Edit, stage) => {
                self.last_press = f64::NEG_INFINITY;
                self.submission.edited = true;
                if stage == Stage::Spent {
                    self.rearm()
                } else {
                    Step::default()
                }
            }
            (Event::Reset, Stage::Spent) if !self.submission.redirected => self.rearm(),
            (Event::Wake { overdue }, Stage::Idle) if (overdue && waiting) || self.failures > 0 => {
                self.failures = 0;
                self.fetch_token()
            }
            (Event::Timer, Stage::Idle) => self.fetch_token(),
            (Event::Timer | Event::Wake { .. }, Stage::Busy) if waiting => self.attempt(),
            (Event::Slow, _) if self.status == Status::Sending => {
                self.status = Status::Slow;
                Step::default()
            }
            (Event::Heard(heard), Stage::Idle) => self.heard_while_idle(heard),
            (Event::Heard(heard), Stage::Busy) => {
                // Clicks on a disabled button go unheard, so the person may still be clicking.
                if !self.repeatable {
                    self.last_press = now;
                }
                self.heard_while_busy(heard)
            }
            _ => Step::default(),
        }
    }

    fn stage(&self) -> Stage {
        use Status::*;
        match self.status {
            Ready | NotSent | TooLarge | CookiesBlocked | Misconfigured => Stage::Idle,
            Sending | Slow | Retrying | Offline => Stage::Busy,
            Unconfirmed | Incomplete | Lost | Changed | Unknown => Stage::Held,
            Done | Replayed | Failed | NotKept => Stage::Spent,
        }
    }

    fn next_submission(&mut self) {
        self.submission = Submission {
            unvouched: self.next_token.is_some(),
            token: self.next_token.take(),
            ..Submission::default()
        };
    }

    fn rearm(&mut self) -> Step {
        self.next_submission();
        self.status = Status::Ready;
        self.failures = 0;
        self.fetch_token()
    }

    fn begin(&mut self) -> Step {
        self.status = Status::Sending;
        self.failures = 0;
        let awaits_token = self.token().is_none() && matches!(self.task, Task::Request(_));
        if awaits_token {
            Step::default()
        } else {
            self.attempt()
        }
    }

    fn attempt(&mut self) -> Step {
        match &self.submission {
            Submission { token: None, .. }
            | Submission {
                confirmed: true, ..
            } => self.fetch_token(),
            _ if self.route != Route::Trusted => self.run(Task::Request(Request::Probe)),
            // Sending again, unlike asking, also has the server compare the content.
            Submission {
                sent: Some(_),
                only_asks: false,
                ..
            } => self.run(Task::Request(Request::Submit)),
            _ => self.run(Task::Request(Request::Receipt)),
        }
    }

    fn fetch_token(&mut self) -> Step {
        self.run(Task::Request(Request::Token {
            confirm: self.submission.confirmed,
        }))
    }

    fn rest(&mut self, status: Status) -> Step {
        self.status = status;
        self.failures = 0;
        self.submission.confirmed = false;
        self.run(Task::Rest)
    }

    fn run(&mut self, task: Task) -> Step {
        self.task = task;
        Step {
            task: Some(task),
            ..Step::default()
        }
    }
}
