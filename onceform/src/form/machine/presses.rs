//! Whether a press is a new submission, the same one again, or nothing.

use super::{Machine, Press, Stage, Status, Step, Submission};

/// Presses closer together than this are one gesture. It is the usual double-click time.
const GESTURE_MS: f64 = 500.0;

impl Machine {
    pub(super) fn submit(&mut self, press: Press, now: f64) -> Step {
        let same_gesture = now - std::mem::replace(&mut self.last_press, now) < GESTURE_MS;
        match self.stage() {
            Stage::Busy => Step::default(),
            Stage::Idle if same_gesture && self.status == Status::Ready => Step::default(),
            Stage::Idle | Stage::Held => self.send(press),
            Stage::Spent => self.submit_spent(press, same_gesture),
        }
    }

    fn submit_spent(&mut self, press: Press, same_gesture: bool) -> Step {
        let Submission {
            sent,
            edited,
            redirected,
            ..
        } = &self.submission;
        match sent {
            _ if *redirected && same_gesture => Step::default(),
            _ if self.repeatable && !redirected => {
                if same_gesture {
                    Step::default()
                } else {
                    self.send_as_new(press)
                }
            }
            // An earlier page sent it, so only the server can compare the content.
            None => self.send(press),
            Some(sent) if *sent == press => {
                if self.status == Status::Done {
                    self.status = Status::Replayed;
                }
                Step::default()
            }
            Some(sent) if *edited || sent.button != press.button => self.send_as_new(press),
            // Code changed a field, which may or may not have been the person's wish.
            Some(_) if same_gesture => Step::default(),
            Some(_) => self.rest(Status::Changed),
        }
    }

    pub(super) fn again(&mut self, press: Press, now: f64) -> Step {
        // A quick answer puts the same button back under the second click of a double click.
        if now - std::mem::replace(&mut self.last_again, now) < GESTURE_MS {
            return Step::default();
        }
        match self.status {
            Status::Lost => {
                self.submission.confirmed = true;
                self.send(press)
            }
            Status::Unconfirmed | Status::Incomplete => self.send(press),
            _ => self.send_as_new(press),
        }
    }

    fn send_as_new(&mut self, press: Press) -> Step {
        self.next_submission();
        self.send(press)
    }

    fn send(&mut self, press: Press) -> Step {
        let submission = &mut self.submission;
        submission.shared |= submission.may_have_run && submission.sent.as_ref() != Some(&press);
        submission.sent = Some(press);
        submission.edited = false;
        submission.only_asks = false;
        submission.replaced_token = false;
        Step {
            capture: true,
            ..self.begin()
        }
    }
}
