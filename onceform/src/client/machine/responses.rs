//! What the machine does when a request ends.

use super::{Answer, Heard, Machine, Request, Stage, Status, Step, Task};
use crate::protocol::{Code, Grant, Problem, Progress};

const FIRST_BACKOFF_MS: u32 = 500;
const LONGEST_BACKOFF_MS: u32 = 15_000;
/// Between questions about a submission that is known to be running.
const POLL_MS: u32 = 1000;
/// Browsers can be wrong about being offline, so the form keeps trying.
const OFFLINE_POLL_MS: u32 = 5000;
/// A token is renewed after this many thousandths of its life.
const RENEW_AT: u32 = 700;
/// A token that an answer left good is renewed after this long.
const RENEW_UNSPENT_MS: u32 = 60_000;

impl Machine {
    pub(super) fn heard(&mut self, heard: Heard) -> Step {
        if let Heard::Grant { user, .. } = &heard {
            let before = self.user.replace(user.clone());
            if let Some(step) = self.claim() {
                return step;
            }
            // One user's content is never sent as another's.
            let is_anothers = before.is_some_and(|before| !before.is_empty() && before != *user);
            if is_anothers && self.stage == Stage::Busy {
                return self.give_up(Status::NotSent);
            }
        }
        match self.stage {
            Stage::Idle => self.heard_while_idle(heard),
            Stage::Busy => {
                // Clicks on a disabled button go unheard, so the person may still be clicking.
                if !self.rules.repeatable {
                    self.last_press = self.now;
                }
                self.heard_while_busy(heard)
            }
            Stage::Held | Stage::Spent(_) => Step::default(),
        }
    }

    /// Keeps a good token at hand, without troubling the person.
    fn heard_while_idle(&mut self, heard: Heard) -> Step {
        match heard {
            Heard::Grant { grant, .. } => {
                let renew_in = grant.expires_in.max(1).saturating_mul(RENEW_AT);
                let sent_elsewhere = !matches!(grant.state, Progress::Unsent | Progress::Resend);
                self.take(grant);
                self.failures = 0;
                self.run(if sent_elsewhere {
                    Task::Rest
                } else {
                    Task::Wait(renew_in)
                })
            }
            Heard::Refusal {
                problem,
                retry_after_ms,
            } => match problem.code {
                Code::TokenInvalid if self.token().is_some() && !self.submission.may_have_run => {
                    self.submission.token = None;
                    self.fetch_token()
                }
                // The token is kept, so that the submit gets the same refusal and asks.
                Code::TokenInvalid | Code::TokenLost => self.not_run(self.status),
                Code::ActionUnguarded | Code::Misconfigured => self.not_run(Status::Misconfigured),
                _ => self
                    .back_off(retry_after_ms)
                    .unwrap_or_else(|| self.run(Task::Rest)),
            },
            Heard::NotFromGuard(404) if self.token().is_none() => {
                self.not_run(Status::Misconfigured)
            }
            // It gets its token when it is sent.
            Heard::Deferred => self.run(Task::Rest),
            _ => self.back_off(0).unwrap_or_else(|| self.run(Task::Rest)),
        }
    }

    fn heard_while_busy(&mut self, heard: Heard) -> Step {
        match heard {
            Heard::Grant { grant, .. } => {
                self.take(grant);
                self.attempt()
            }
            Heard::Answer(answer) => self
                .doubt_receipt()
                .unwrap_or_else(|| self.answered(answer)),
            Heard::Report(Progress::Running) => self.still_running(0),
            Heard::Report(Progress::Unsent | Progress::Resend) => {
                self.rest(Stage::Held, Status::Incomplete)
            }
            Heard::Report(Progress::Done) => self.not_kept(),
            Heard::Report(Progress::Unknown) => self.held(Status::Unknown),
            Heard::Refusal {
                problem,
                retry_after_ms,
            } => self.refused(&problem, retry_after_ms),
            Heard::NotFromGuard(status) => self.not_from_guard(status),
            Heard::Deferred => self.fetch_token(),
            Heard::OriginRefused => self.give_up(Status::OriginRefused),
            Heard::NoResponse { offline: false } => {
                self.left_open();
                self.retry(0)
            }
            Heard::NoResponse { offline: true } => {
                self.left_open();
                self.status = Status::Offline;
                self.run(Task::Wait(OFFLINE_POLL_MS))
            }
        }
    }

    fn not_from_guard(&mut self, status: u16) -> Step {
        if status == 413 {
            return self.too_large();
        }
        self.left_open();
        let asked_for_token = matches!(self.task, Task::Request(Request::Token { .. }));
        match status {
            404 if asked_for_token && !self.submission.may_have_run => {
                self.not_run(Status::Misconfigured)
            }
            ..400 | 404 | 408 | 425 | 429 | 500.. => self.retry(0),
            // Something in front of the guard said no, and would say it again.
            _ => self.give_up(Status::NotSent),
        }
    }

    fn refused(&mut self, problem: &Problem, retry_after_ms: u32) -> Step {
        match problem.code {
            Code::InProgress => self.still_running(retry_after_ms),
            Code::TokenExpired if self.failures <= self.rules.retries => {
                self.failures += 1;
                self.fetch_token()
            }
            Code::TokenExpired => self.give_up(Status::NotSent),
            Code::TokenLost => self.held(Status::Lost),
            Code::OutcomeUnknown => self.held(Status::Unknown),
            Code::ContentChanged | Code::TokenInvalid if self.submission.borrowed => {
                self.next_submission();
                self.not_run(Status::Blocked)
            }
            Code::ContentChanged => self.held(Status::Changed),
            Code::ResponseNotKept => self.not_kept(),
            Code::TokenInvalid if self.submission.may_have_run => self.held(Status::Unknown),
            Code::TokenInvalid if !self.submission.replaced_token => {
                self.submission.replaced_token = true;
                self.submission.token = None;
                self.fetch_token()
            }
            Code::TokenInvalid => self.not_run(match problem.cookie_missing {
                false => Status::NotSent,
                true if self.rules.embedded => Status::Embedded,
                true if self.rules.cross_origin => Status::OriginRefused,
                true => Status::CookiesBlocked,
            }),
            Code::TooLarge => self.too_large(),
            Code::ActionUnguarded | Code::Misconfigured | Code::TokenMissing => {
                self.give_up(Status::Misconfigured)
            }
            _ => {
                self.left_open();
                self.retry(retry_after_ms)
            }
        }
    }

    fn take(&mut self, grant: Grant) {
        let submission = &mut self.submission;
        submission.token = Some(grant.token);
        submission.confirmed = false;
        submission.unvouched &= grant.state != Progress::Unsent;
        submission.may_have_run |= grant.state != Progress::Unsent;
    }

    fn answered(&mut self, answer: Answer) -> Step {
        let result = Status::of_answer(answer.status, answer.replayed);
        let submission = &mut self.submission;
        submission.redirected = answer.redirect.is_some();
        submission.answered_at = Some(self.now);
        (submission.unvouched, submission.borrowed) = (false, false);
        let is_altered = submission.altered && !submission.cleared;
        let status = if is_altered && result != Status::Failed {
            Status::Edited
        } else {
            result
        };
        let step = if answer.did_nothing {
            self.not_run(status);
            self.run(Task::Wait(RENEW_UNSPENT_MS))
        } else {
            self.spent(result, status)
        };
        Step {
            answer: Some(answer),
            ..step
        }
    }

    fn not_kept(&mut self) -> Step {
        self.doubt_receipt()
            .unwrap_or_else(|| self.spent(Status::NotKept, Status::NotKept))
    }

    /// A receipt doesn't say which content ran. The person's next press has the server compare it.
    fn doubt_receipt(&mut self) -> Option<Step> {
        let is_doubtful = self.submission.shared || self.submission.unvouched;
        (is_doubtful && self.task == Task::Request(Request::Receipt))
            .then(|| self.held(Status::Incomplete))
    }

    fn spent(&mut self, result: Status, status: Status) -> Step {
        (self.submission.may_have_run, self.submission.shared) = (true, false);
        self.rest(Stage::Spent(result), status)
    }

    fn held(&mut self, status: Status) -> Step {
        self.submission.may_have_run = true;
        self.rest(Stage::Held, status)
    }

    fn not_run(&mut self, status: Status) -> Step {
        self.rest(Stage::Idle, status)
    }

    fn still_running(&mut self, retry_after_ms: u32) -> Step {
        self.submission.may_have_run = true;
        self.status = Status::Slow;
        self.failures = 0;
        self.run(Task::Wait(retry_after_ms.max(POLL_MS)))
    }

    fn too_large(&mut self) -> Step {
        // Every attempt with this content was as large, however it ended.
        if self.submission.shared {
            self.held(Status::Unconfirmed)
        } else {
            self.not_run(Status::TooLarge)
        }
    }

    fn left_open(&mut self) {
        self.submission.may_have_run |= matches!(self.task, Task::Request(Request::Submit { .. }));
    }

    fn retry(&mut self, retry_after_ms: u32) -> Step {
        self.status = Status::Retrying;
        self.back_off(retry_after_ms)
            .unwrap_or_else(|| self.give_up(Status::NotSent))
    }

    fn back_off(&mut self, at_least_ms: u32) -> Option<Step> {
        let backoff = (FIRST_BACKOFF_MS << self.failures.min(16)).min(LONGEST_BACKOFF_MS);
        self.failures = self.failures.saturating_add(1);
        (self.failures <= self.rules.retries)
            .then(|| self.run(Task::Wait(backoff.max(at_least_ms))))
    }

    /// "Not sent" is said only of what can't have run.
    fn give_up(&mut self, if_never_run: Status) -> Step {
        if self.submission.may_have_run {
            self.held(Status::Unconfirmed)
        } else {
            self.not_run(if_never_run)
        }
    }
}
