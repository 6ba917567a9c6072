//! How a form starts, and what it carries over from an earlier page or an earlier mount.

use super::{Content, Machine, Press, Rules, Stage, Status, Step, Storage, Submission, Task};

/// A saved submission expires this long after its page last lived.
const SAVED_MS: f64 = 3_600_000.0;
/// A reload that starts this soon after the old page last lived carries on sending.
const RELOAD_MS: f64 = 10_000.0;
/// It does so only if the new page takes no longer than this to start.
const LOADING_MS: f64 = 30_000.0;
/// An answer this recent may have arrived while a reload was under way, and never been seen.
const UNSEEN_MS: f64 = 60_000.0;
/// Keeps a reload that the app starts on getting an answer from passing for an earlier one.
const CLOCK_ERROR_MS: f64 = 5.0;
/// Apps rebuild a form when its answer arrives. One that comes back this soon is the same form.
const REBUILD_MS: f64 = 1000.0;

/// What must survive a reload, beside the fields.
#[derive(Clone, Default, PartialEq)]
pub struct Saved {
    pub token: Option<String>,
    /// The name and value of the pressed button.
    pub button: String,
    /// The mark of the user who sent it, or empty if none was signed in.
    pub user: String,
    /// Other content may have gone out under the token.
    pub shared: bool,
    /// The form was still sending by itself.
    pub trying: bool,
    pub again: bool,
    /// The token is that of a run of presses, and may have been used for other content.
    pub borrowed: bool,
    /// A password or a file is missing from the fields.
    pub partial: bool,
    /// When its page last lived.
    pub lived_at: f64,
    /// When its answer came, if it has one.
    pub answered_at: Option<f64>,
}

impl Saved {
    pub fn is_expired(&self, now: f64) -> bool {
        now - self.lived_at > self.answered_at.map_or(SAVED_MS, |_| UNSEEN_MS)
    }
}

/// What a page knows when its form starts.
#[derive(Default)]
pub struct Start {
    pub key: String,
    /// The token in its HTML.
    pub token: Option<String>,
    /// The mark of the signed-in user, if the server rendered the form.
    pub user: Option<String>,
    /// The result of the native submit that led here.
    pub result: Option<Status>,
    /// That submit's token and the fields as the server rendered them, unless it did nothing.
    pub spent: Option<(String, Content)>,
    /// What an earlier page left.
    pub saved: Option<Saved>,
    /// When this page began to load, if by a reload.
    pub reloaded_at: Option<f64>,
}

impl Machine {
    pub fn start(start: Start, rules: Rules, now: f64) -> (Self, Step) {
        let mut machine = Self {
            rules,
            key: start.key,
            stage: Stage::Idle,
            status: start.result.unwrap_or(Status::Ready),
            reminds: false,
            task: Task::Rest,
            submission: Submission::default(),
            previous: None,
            next_token: start.token,
            meant: false,
            failures: 0,
            user: start.user,
            unclaimed: None,
            stored: start.saved.clone(),
            left: false,
            detached_at: None,
            now,
            last_press: f64::NEG_INFINITY,
            last_busy: f64::NEG_INFINITY,
            wait_ends: now,
        };
        let mut step = if let Some((token, content)) = start.spent {
            machine.submission = Submission {
                token: Some(token),
                sent: Some(Press {
                    content,
                    ..Press::default()
                }),
                may_have_run: true,
                native: true,
                ..Submission::default()
            };
            machine.rest(Stage::Spent(machine.status), machine.status)
        } else {
            machine.next_submission();
            // A native submit came later than anything saved.
            let saved = start.saved.filter(|_| start.result.is_none());
            machine.unclaimed = saved.and_then(|saved| arrive(saved, start.reloaded_at, now));
            machine.claim().unwrap_or_else(|| machine.fetch_token())
        };
        machine.update_storage(&mut step);
        (machine, step)
    }

    /// Adopts the saved submission, unless it is another user's or that is not yet known.
    pub(super) fn claim(&mut self) -> Option<Step> {
        let owner = &self.unclaimed.as_ref()?.user;
        match &self.user {
            _ if owner.is_empty() => drop(self.user.get_or_insert_default()),
            Some(user) if user == owner => {}
            Some(user) if !user.is_empty() => {
                self.unclaimed = None;
                return None;
            }
            // Its user may yet sign in again.
            _ => return None,
        }
        let saved = self.unclaimed.take()?;
        // Only a token ties the content to the browser that entered it.
        let only_asks = !saved.trying || saved.token.is_none();
        self.submission = Submission {
            may_have_run: saved.token.is_some(),
            token: saved.token,
            sent: Some(Press {
                button: saved.button,
                ..Press::default()
            }),
            shared: saved.shared,
            again: saved.again,
            borrowed: saved.borrowed,
            partial: saved.partial,
            only_asks,
            ..Submission::default()
        };
        self.task = Task::Rest;
        Some(Step {
            adopt: true,
            ..self.begin()
        })
    }

    pub(super) fn update_storage(&mut self, step: &mut Step) {
        if self.unclaimed.is_some() {
            return;
        }
        let saved = self.to_save();
        // A new task shows that the page still lives.
        if saved != self.stored || (saved.is_some() && step.task.is_some()) {
            step.storage = saved.clone().map_or(Storage::Forget, |saved| {
                Storage::Write(Saved {
                    lived_at: self.now,
                    ..saved
                })
            });
            self.stored = saved;
        }
    }

    fn to_save(&self) -> Option<Saved> {
        let submission = &self.submission;
        let unseen_answer = submission
            .answered_at
            .filter(|time| self.left && !submission.redirected && self.now - time < UNSEEN_MS);
        (self.is_open() || unseen_answer.is_some()).then_some(())?;
        Some(Saved {
            token: submission.token.clone(),
            button: submission.sent.as_ref()?.button.clone(),
            // With no word from the server there is no token either, so nothing can have run.
            user: self.user.clone()?,
            shared: submission.shared || submission.unvouched,
            trying: self.stage == Stage::Busy && !submission.only_asks,
            again: submission.again,
            borrowed: submission.borrowed,
            partial: submission.partial,
            lived_at: 0.0,
            answered_at: unseen_answer,
        })
    }

    /// Whether it has sent something whose outcome it doesn't know.
    pub fn is_open(&self) -> bool {
        self.stage == Stage::Busy || (self.stage == Stage::Held && self.status != Status::Changed)
    }

    pub(super) fn leave(&mut self) {
        self.left = true;
        // Has the record written again, with this time.
        self.stored.take_if(|_| self.unclaimed.is_none());
    }

    /// A submission that is under way goes on, so that the app still gets its result.
    pub(super) fn detach(&mut self, stranded: bool) -> Step {
        self.detached_at = Some(if stranded {
            f64::NEG_INFINITY
        } else {
            self.now
        });
        match self.stage {
            Stage::Idle => self.run(Task::Rest),
            _ => Step::default(),
        }
    }

    pub(super) fn attach(&mut self, waiting: bool) -> Step {
        self.detached_at = None;
        match self.stage {
            Stage::Idle => self.fetch_token(),
            _ => self.wake(waiting),
        }
    }

    pub fn is_attached(&self) -> bool {
        self.detached_at.is_none()
    }

    /// Whether its form has been gone for too long to be expected back.
    pub fn is_abandoned(&self, now: f64) -> bool {
        let is_old = |time: f64| now - time.max(self.last_busy) > REBUILD_MS;
        self.stage != Stage::Busy && self.detached_at.is_some_and(is_old)
    }

    /// Whether someone else has had time to sign in since its form left the page.
    pub fn may_be_anothers(&self, now: f64) -> bool {
        self.is_open()
            && self.user.as_ref().is_some_and(|user| !user.is_empty())
            && self.detached_at.is_some_and(|time| now - time > REBUILD_MS)
    }
}

/// What is left of a saved submission when it reaches a new page.
fn arrive(mut saved: Saved, reloaded_at: Option<f64>, now: f64) -> Option<Saved> {
    let was_seen = saved.answered_at.is_some_and(|answered_at| {
        reloaded_at.is_none_or(|reloaded_at| reloaded_at + CLOCK_ERROR_MS > answered_at)
    });
    saved.trying &= reloaded_at
        .is_some_and(|time| time - saved.lived_at < RELOAD_MS && now - time < LOADING_MS);
    (!was_seen && !saved.is_expired(now)).then_some(saved)
}
