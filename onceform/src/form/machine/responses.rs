//! What the machine does when a request ends.

use super::{Answer, Heard, Machine, Request, Route, Status, Step, Task};
use crate::protocol::{Code, Grant, Problem, Progress};

const FIRST_BACKOFF_MS: u32 = 500;
const LONGEST_BACKOFF_MS: u32 = 15_000;
/// Between questions about a submission that is known to be running.
const POLL_MS: u32 = 1000;
/// Browsers can be wrong about being offline, so the form keeps trying.
const OFFLINE_POLL_MS: u32 = 5000;
/// A token is renewed after this many thousandths of its life.
const RENEW_AT: u32 = 700;

impl Machine {
    /// Keeps a good token at hand, without troubling the person.
    pub(super) fn heard_while_idle(&mut self, heard: Heard) -> Step {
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
                Code::TokenInvalid | Code::TokenLost => self.rest(self.status),
                Code::ActionUnguarded | Code::Misconfigured => self.rest(Status::Misconfigured),
                _ => self
                    .back_off(retry_after_ms)
                    .unwrap_or_else(|| self.run(Task::Rest)),
            },
            Heard::Foreign(404) if self.token().is_none() => self.rest(Status::Misconfigured),
            _ => self.back_off(0).unwrap_or_else(|| self.run(Task::Rest)),
        }
    }

    pub(super) fn heard_while_busy(&mut self, heard: Heard) -> Step {
        match heard {
            Heard::Grant { grant, .. } => {
                self.take(grant);
                if self.route == Route::Doubted {
                    self.route = Route::DoubtedInReach;
                }
                self.attempt()
            }
            Heard::Guarded => {
                self.route = Route::Trusted;
                self.attempt()
            }
            Heard::Answer(answer) => self
                .doubt_receipt()
                .unwrap_or_else(|| self.answered(answer)),
            Heard::Report(Progress::Running) => self.still_running(0),
            Heard::Report(Progress::Unsent | Progress::Resend) => self.rest(Status::Incomplete),
            Heard::Report(Progress::Done) => self.not_kept(),
            Heard::Report(Progress::Unknown) => self.rest(Status::Unknown),
            Heard::Refusal {
                problem,
                retry_after_ms,
            } => self.refused(&problem, retry_after_ms),
            Heard::Foreign(status) => self.foreign(status),
            Heard::Silence { offline: false } => {
                self.left_open();
                self.retry(0)
            }
            Heard::Silence { offline: true } => {
                self.left_open();
                self.status = Status::Offline;
                self.run(Task::Wait(OFFLINE_POLL_MS))
            }
        }
    }

    fn foreign(&mut self, status: u16) -> Step {
        let is_passing = matches!(status, 408 | 425 | 429 | 500..);
        let Task::Request(request) = self.task else {
            return Step::default();
        };
        if status == 413 {
            return self.too_large();
        }
        self.left_open();
        if request == Request::Submit {
            self.route = Route::Doubted;
        }
        match (request, status) {
            (Request::Probe, _) if !is_passing && !matches!(status, 401 | 403) => {
                match self.route {
                    Route::DoubtedInReach => {
                        self.route = Route::Doubted;
                        self.rest(Status::Misconfigured)
                    }
                    _ => self.fetch_token(),
                }
            }
            (Request::Token { .. }, 404) if !self.submission.may_have_run => {
                self.rest(Status::Misconfigured)
            }
            // Something in front of the guard said no, and would say it again.
            (_, 400..) if !is_passing && status != 404 => self.give_up(Status::NotSent),
            _ => self.retry(0),
        }
    }

    fn refused(&mut self, problem: &Problem, retry_after_ms: u32) -> Step {
        match problem.code {
            Code::InProgress => self.still_running(retry_after_ms),
            Code::TokenExpired if self.failures <= self.retries => {
                self.failures += 1;
                self.fetch_token()
            }
            Code::TokenExpired => self.give_up(Status::NotSent),
            Code::TokenLost => self.held(Status::Lost),
            Code::OutcomeUnknown => self.held(Status::Unknown),
            Code::ContentChanged => self.held(Status::Changed),
            Code::ResponseNotKept => self.not_kept(),
            Code::TokenInvalid if self.submission.may_have_run => self.rest(Status::Unknown),
            Code::TokenInvalid if !self.submission.replaced_token => {
                self.submission.replaced_token = true;
                self.submission.token = None;
                self.fetch_token()
            }
            Code::TokenInvalid if problem.cookie_missing => self.rest(Status::CookiesBlocked),
            Code::TokenInvalid => self.rest(Status::NotSent),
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
        self.submission.redirected = answer.redirect.is_some();
        let step = self.held(Status::of_answer(answer.status, answer.replayed));
        Step {
            answer: Some(answer),
            ..step
        }
    }

    fn not_kept(&mut self) -> Step {
        self.doubt_receipt()
            .unwrap_or_else(|| self.held(Status::NotKept))
    }

    /// A receipt doesn't say which content ran. Sending the content shows it, and runs nothing.
    fn doubt_receipt(&mut self) -> Option<Step> {
        if self.task != Task::Request(Request::Receipt) {
            return None;
        }
        if self.submission.sent.is_some() {
            self.submission.only_asks = false;
            return Some(self.attempt());
        }
        self.submission
            .shared
            .then(|| self.held(Status::Incomplete))
    }

    fn held(&mut self, status: Status) -> Step {
        self.submission.may_have_run = true;
        self.rest(status)
    }

    fn still_running(&mut self, retry_after_ms: u32) -> Step {
        self.submission.may_have_run = true;
        self.status = Status::Slow;
        self.failures = 0;
        self.run(Task::Wait(retry_after_ms.max(POLL_MS)))
    }

    fn too_large(&mut self) -> Step {
        // Every attempt with this content was as large, however it ended.
        self.rest(if self.submission.shared {
            Status::Unconfirmed
        } else {
            Status::TooLarge
        })
    }

    fn left_open(&mut self) {
        self.submission.may_have_run |= self.task == Task::Request(Request::Submit);
    }

    fn retry(&mut self, retry_after_ms: u32) -> Step {
        self.status = Status::Retrying;
        if self.route == Route::DoubtedInReach {
            self.route = Route::Doubted;
        }
        self.back_off(retry_after_ms)
            .unwrap_or_else(|| self.give_up(Status::NotSent))
    }

    fn back_off(&mut self, at_least_ms: u32) -> Option<Step> {
        let backoff = (FIRST_BACKOFF_MS << self.failures.min(16)).min(LONGEST_BACKOFF_MS);
        self.failures = self.failures.saturating_add(1);
        (self.failures <= self.retries).then(|| self.run(Task::Wait(backoff.max(at_least_ms))))
    }

    /// "Not sent" is said only of what can't have run.
    fn give_up(&mut self, if_never_run: Status) -> Step {
        self.rest(if self.submission.may_have_run {
            Status::Unconfirmed
        } else {
            if_never_run
        })
    }
}
