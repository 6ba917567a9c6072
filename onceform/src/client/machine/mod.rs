//! The form's decisions, free of I/O: an [`Event`] goes in, and a [`Step`] comes out.
//!
//! The machine does one thing at a time. [`presses`] decides what a press sends, [`responses`]
//! what follows from the server's answer, and [`resume`] what carries over to another page.
//! [`Tab`] is what the forms of one tab share.

mod presses;
mod responses;
mod resume;
mod tab;

pub use self::{
    resume::{Saved, Start},
    tab::{Input, Run, Tab},
};
use super::{
    status::{Line, Status},
    wire::{Answer, Heard, Request},
};

pub enum Event {
    /// The form was submitted.
    Submit(Press),
    /// The person pressed one of the form's own submit buttons. A submit may or may not follow.
    MainButton,
    /// The person pressed the status line's button.
    StatusButton { ticked: bool },
    /// The person changed the status line's checkbox.
    Tick,
    /// The person changed a field, and the form now holds this.
    Edit(Content),
    /// The person pressed or typed somewhere else, while the form held this.
    Act(Content),
    /// A request is about to end, while the form holds this.
    Showing(Content),
    /// The driver has filled in the form, and this stands for what was sent.
    Restored(Content),
    /// The app reset the form.
    Reset,
    /// The form is about to clear itself after a success, whose message stays.
    Clear,
    /// The tab is visible or online again.
    Wake,
    /// The page is being left or reloaded.
    Leave,
    /// The form left the page. If it is `stranded`, nobody knows when.
    Detach { stranded: bool },
    /// A rebuilt form took its place.
    Attach,
    /// The wait is over.
    Timer,
    /// The submission has been going for a while.
    Slow,
    /// The latest request ended.
    Heard(Heard),
}

/// What a person means by a form. Fields that change by themselves are no part of it.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Content {
    /// One line for each control that the person can see.
    pub entered: Vec<String>,
    /// The hidden fields, which often say which row is meant.
    pub hidden: String,
}

/// What a submit would send.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Press {
    pub content: Content,
    /// The name and value of the pressed button.
    pub button: String,
    /// Names the form across reloads.
    pub key: String,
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
    /// The pressed fields are the submission's from now on.
    pub capture: bool,
    /// The saved fields are, and go back into the form.
    pub adopt: bool,
    /// Submit the form, so that the browser validates it and the app's handlers have their say.
    pub submit: bool,
    /// Scroll the status line into view.
    pub reveal: bool,
    pub storage: Storage,
    /// Start this in place of the previous task.
    pub task: Option<Task>,
    /// Hand this to the app.
    pub answer: Option<Answer>,
}

/// What to do with the record that a later page would find.
#[derive(Default)]
pub enum Storage {
    #[default]
    Keep,
    Write(Saved),
    Forget,
}

#[derive(Clone, Copy)]
pub struct Rules {
    pub repeatable: bool,
    pub retries: u32,
    /// The action is on another origin than the page.
    pub cross_origin: bool,
    /// The page is in a frame of another origin.
    pub embedded: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    /// Nothing has run: a submit sends.
    Idle,
    /// Submits are ignored.
    Busy,
    /// The outcome is open, and waits for the person. A submit sends under the same token.
    Held,
    /// It ran, with this result. A submit sends only other content.
    Spent(Status),
}

/// What is known of one submission id.
#[derive(Default)]
struct Submission {
    token: Option<String>,
    sent: Option<Press>,
    /// Its place among the tab's submissions, or 0 if an earlier page sent it.
    serial: u32,
    may_have_run: bool,
    /// Other content may have gone out under the token, so its receipt may not be this content's.
    shared: bool,
    /// The token came in the HTML, and the server has not yet said that nobody used it.
    unvouched: bool,
    /// The person means it, even if it repeats their last one.
    again: bool,
    /// The person chose to arm the lost token again.
    confirmed: bool,
    /// A refused token has been replaced once since the last press.
    replaced_token: bool,
    /// Nobody has asked for it since the page was left, so only its receipt is asked for.
    only_asks: bool,
    /// Its token is that of the run of presses, which an earlier page began with this form.
    borrowed: bool,
    /// A password or a file was left behind on an earlier page.
    partial: bool,
    /// The browser sent it by itself, so only the server knows by which button.
    native: bool,
    answered_at: Option<f64>,
    redirected: bool,
    /// The person has done something else since it was sent.
    acted: bool,
    /// The hidden fields at the person's first act after the answer. Earlier changes are the app's.
    hidden_at_act: Option<String>,
    /// The form no longer shows what was sent.
    altered: bool,
    /// The app reset the form while it was on its way.
    cleared: bool,
}

pub struct Machine {
    rules: Rules,
    key: String,
    stage: Stage,
    status: Status,
    reminds: bool,
    task: Task,
    submission: Submission,
    /// The spent submission that an edit has left behind, and its result. The edit may be undone.
    previous: Option<(Submission, Status)>,
    /// A native submit may be under way with this token, so the next submission must have it too.
    next_token: Option<String>,
    /// The person has ticked the box and pressed its button, and the submit has yet to come.
    meant: bool,
    failures: u32,
    /// The mark of the signed-in user, once the server has given it. Empty for nobody.
    user: Option<String>,
    /// An earlier page's submission, which waits until it is known who is signed in.
    unclaimed: Option<Saved>,
    stored: Option<Saved>,
    /// The page was left, and has not come back.
    left: bool,
    detached_at: Option<f64>,
    /// The time of the event being handled.
    now: f64,
    last_press: f64,
    last_busy: f64,
    wait_ends: f64,
}

impl Machine {
    pub fn status(&self) -> Status {
        self.status
    }

    pub fn line(&self) -> Line {
        Line {
            reminds: self.reminds,
            ..Line::new(self.status, self.stage == Stage::Idle)
        }
    }

    pub fn token(&self) -> Option<&str> {
        self.submission.token.as_deref()
    }

    /// Names the form that sent the submission.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// Whether an [`Event::Act`] would tell it anything.
    pub fn awaits_act(&self) -> bool {
        let has_sent = self.stage != Stage::Idle || self.last_press.is_finite();
        has_sent && self.submission.hidden_at_act.is_none()
    }

    /// `now` is the date, in milliseconds.
    pub fn step(&mut self, event: Event, tab: &mut Tab, now: f64) -> Step {
        self.now = now;
        let (before, was_busy) = (self.status, self.stage == Stage::Busy);
        let is_press = matches!(event, Event::Submit(_));
        let mut step = self.decide(event, tab);
        if was_busy {
            self.last_busy = now;
            self.report_to(tab);
        }
        self.reminds &= self.status == before;
        step.reveal |= (was_busy || is_press) && self.stage != Stage::Busy;
        self.update_storage(&mut step);
        step
    }

    fn decide(&mut self, event: Event, tab: &mut Tab) -> Step {
        let waiting = matches!(self.task, Task::Wait(_));
        match (event, self.stage) {
            (Event::Submit(press), _) => return self.submit(press, tab),
            (Event::StatusButton { ticked }, _) => return self.press_status_button(ticked, tab),
            (Event::Edit(content), _) => return self.edit(content),
            (Event::Reset, _) => return self.reset(),
            (Event::Clear, _) => return self.clear(),
            (Event::Wake, _) => return self.wake(waiting),
            (Event::Heard(heard), _) => return self.heard(heard),
            (Event::Timer, Stage::Idle) => return self.fetch_token(),
            (Event::Timer, Stage::Busy) if waiting => return self.attempt(),
            (Event::Detach { stranded }, _) => return self.detach(stranded),
            (Event::Attach, _) => return self.attach(waiting),
            (Event::Leave, _) => self.leave(),
            (Event::MainButton, _) => self.meant = false,
            (Event::Tick, _) => {
                self.reminds = false;
                tab.tick(self.now);
            }
            (Event::Act(content), _) => self.act(content),
            (Event::Showing(content), _) => self.compare(&content),
            (Event::Restored(content), _) => {
                if let Some(sent) = &mut self.submission.sent {
                    sent.content = content;
                }
            }
            (Event::Slow, _) if self.status == Status::Sending => self.status = Status::Slow,
            (Event::Slow | Event::Timer, _) => {}
        }
        Step::default()
    }

    fn wake(&mut self, waiting: bool) -> Step {
        // A page that comes back from the back/forward cache is a later visit.
        self.submission.only_asks |= std::mem::take(&mut self.left);
        // Timers stand still while a device sleeps.
        let overdue = waiting && self.now >= self.wait_ends;
        match self.stage {
            Stage::Idle if overdue || self.failures > 0 => {
                self.failures = 0;
                self.fetch_token()
            }
            Stage::Busy if waiting => self.attempt(),
            _ => Step::default(),
        }
    }

    /// Tells the tab how far its submission has got.
    fn report_to(&self, tab: &mut Tab) {
        match self.stage {
            Stage::Idle if self.status == Status::Blocked => {}
            Stage::Idle => tab.did_nothing(&self.key),
            Stage::Busy | Stage::Held => tab.note_token(&self.key, self.token()),
            Stage::Spent(_) => tab.took_effect(self.submission.serial),
        }
    }

    /// Gives back the submission before it.
    fn next_submission(&mut self) -> Submission {
        let next = Submission {
            unvouched: self.next_token.is_some(),
            token: self.next_token.take(),
            ..Submission::default()
        };
        std::mem::replace(&mut self.submission, next)
    }

    fn begin(&mut self) -> Step {
        (self.stage, self.status) = (Stage::Busy, Status::Sending);
        self.failures = 0;
        let awaits_token = self.token().is_none() && matches!(self.task, Task::Request(_));
        if awaits_token {
            Step::default()
        } else {
            self.attempt()
        }
    }

    fn attempt(&mut self) -> Step {
        let submission = &self.submission;
        let only_asks = submission.only_asks || submission.partial || self.left;
        // A refused preflight looks like a lost response, so the token route must answer first.
        let untried_origin = self.rules.cross_origin && submission.unvouched;
        match &submission.token {
            None if only_asks => self.rest(Stage::Held, Status::Incomplete),
            Some(_) if only_asks => self.run(Task::Request(Request::Receipt)),
            None => self.fetch_token(),
            _ if submission.confirmed || (untried_origin && !submission.may_have_run) => {
                self.fetch_token()
            }
            _ => self.run(Task::Request(Request::Submit {
                again: submission.again || self.rules.repeatable,
            })),
        }
    }

    fn fetch_token(&mut self) -> Step {
        self.run(Task::Request(Request::Token {
            confirm: self.submission.confirmed,
        }))
    }

    fn rest(&mut self, stage: Stage, status: Status) -> Step {
        (self.stage, self.status) = (stage, status);
        self.failures = 0;
        self.submission.confirmed = false;
        self.run(Task::Rest)
    }

    fn run(&mut self, task: Task) -> Step {
        self.task = task;
        if let Task::Wait(delay) = task {
            self.wait_ends = self.now + f64::from(delay);
        }
        Step {
            task: Some(task),
            ..Step::default()
        }
    }
}
