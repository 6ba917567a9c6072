//! Whether a press is a new submission, the same one again, or nothing.

use std::mem::{replace, take};

use super::{Content, Machine, Press, Stage, Status, Step, Submission, Tab};
use crate::client::status::Offer;

/// Presses closer together than this are one gesture. It is the usual double-click time.
const GESTURE_MS: f64 = 500.0;

impl Machine {
    pub(super) fn submit(&mut self, press: Press, tab: &mut Tab) -> Step {
        let same_gesture = self.now - replace(&mut self.last_press, self.now) < GESTURE_MS;
        let meant = take(&mut self.meant);
        let is_anothers_run = tab.run_at(self.now).is_some_and(|run| run.key != press.key);
        match self.stage {
            Stage::Busy => Step::default(),
            _ if meant => self.send_as_meant(press, tab),
            Stage::Held if is_anothers_run && self.may_yet_run() => self.block(),
            Stage::Held => self.send(press, tab),
            Stage::Idle if same_gesture && matches!(self.status, Status::Ready | Status::Done) => {
                Step::default()
            }
            Stage::Idle => self.submit_idle(press, tab),
            Stage::Spent(_) if self.rules.repeatable && !self.submission.redirected => {
                if same_gesture {
                    Step::default()
                } else {
                    self.send_new(press, tab)
                }
            }
            Stage::Spent(result) => self.submit_spent(press, result, tab),
        }
    }

    fn submit_idle(&mut self, press: Press, tab: &mut Tab) -> Step {
        let is_undone = |(spent, _): &mut (Submission, Status)| {
            !self.rules.repeatable && tab.is_latest(spent.serial) && spent.is_of(&press)
        };
        if let Some((spent, result)) = self.previous.take_if(is_undone) {
            self.next_token = replace(&mut self.submission, spent).token;
            return self.repeat_result(result);
        }
        // The run began on this form, on an earlier page. Its token leads to its result.
        let is_new_page = self.submission.sent.is_none() && self.last_busy.is_infinite();
        let run = tab.run_at(self.now).filter(|run| run.key == press.key);
        if let Some(token) = run.and_then(|run| run.token.clone())
            && is_new_page
            && !self.rules.repeatable
        {
            self.next_token = self.submission.token.replace(token);
            (self.submission.may_have_run, self.submission.borrowed) = (true, true);
            return self.send(press, tab);
        }
        self.send_new(press, tab)
    }

    fn submit_spent(&mut self, press: Press, result: Status, tab: &mut Tab) -> Step {
        let spent = &self.submission;
        let Some(sent) = spent.sent.as_ref().filter(|_| tab.is_latest(spent.serial)) else {
            return self.send_new(press, tab);
        };
        let Content { entered, hidden } = &press.content;
        if spent.native && sent.content == press.content && !press.button.is_empty() {
            return self.send(press, tab);
        }
        if spent.is_of(&press) {
            return self.repeat_result(result);
        }
        let by_person = sent.button != press.button
            || (spent.acted && sent.content.entered != *entered)
            || (spent.hidden_at_act.as_ref()).is_some_and(|before| before != hidden);
        if by_person {
            self.send_new(press, tab)
        } else {
            // Code changed a field, which may or may not have been the person's wish.
            self.rest(self.stage, Status::Changed)
        }
    }

    fn repeat_result(&mut self, result: Status) -> Step {
        let status = match result {
            Status::Done => Status::Replayed,
            other => other,
        };
        self.rest(Stage::Spent(result), status)
    }

    /// Sends a new submission, unless the press belongs to a run that has already sent one.
    fn send_new(&mut self, press: Press, tab: &mut Tab) -> Step {
        match tab.run_at(self.now) {
            Some(_) if !self.rules.repeatable => self.block(),
            Some(run) if run.key != press.key && self.now - run.sent_at < GESTURE_MS => {
                self.block()
            }
            _ => self.send_next(press, tab),
        }
    }

    fn block(&mut self) -> Step {
        self.status = Status::Blocked;
        Step::default()
    }

    /// Whether sending under the held token could still have an effect.
    fn may_yet_run(&self) -> bool {
        use Status::*;
        matches!(self.status, Unconfirmed | Incomplete | Blocked)
    }

    pub(super) fn press_status_button(&mut self, ticked: bool, tab: &Tab) -> Step {
        match self.line().offer {
            Offer::Nothing => Step::default(),
            Offer::Check => self.begin(),
            Offer::Again => {
                self.meant = ticked && !tab.is_where_ticked(self.now);
                self.reminds = !self.meant;
                Step {
                    submit: self.meant,
                    ..Step::default()
                }
            }
        }
    }

    fn send_as_meant(&mut self, press: Press, tab: &mut Tab) -> Step {
        match self.status {
            // The person has not been told that it repeats anything, so the server still checks.
            Status::Blocked => return self.send_next(press, tab),
            Status::Lost => self.submission.confirmed = true,
            _ if self.stage == Stage::Idle => {}
            _ => drop(self.next_submission()),
        }
        self.submission.again = true;
        self.send(press, tab)
    }

    fn send_next(&mut self, press: Press, tab: &mut Tab) -> Step {
        if let Stage::Spent(_) = self.stage {
            self.next_submission();
        }
        self.send(press, tab)
    }

    fn send(&mut self, press: Press, tab: &mut Tab) -> Step {
        self.key.clone_from(&press.key);
        let before = take(&mut self.submission);
        let is_same = before.is_of(&press) && !before.partial;
        self.submission = Submission {
            serial: tab.send(&press.key, self.now),
            shared: before.shared || (before.may_have_run && !is_same),
            sent: Some(press),
            token: before.token,
            may_have_run: before.may_have_run,
            unvouched: before.unvouched,
            again: before.again,
            confirmed: before.confirmed,
            borrowed: before.borrowed,
            ..Submission::default()
        };
        tab.note_token(&self.key, self.token());
        (self.previous, self.stored, self.left) = (None, None, false);
        if self.user.is_some() {
            self.unclaimed = None;
        }
        Step {
            capture: true,
            ..self.begin()
        }
    }

    pub(super) fn act(&mut self, content: Content) {
        self.last_press = f64::NEG_INFINITY;
        self.submission.acted = true;
        if let Stage::Spent(_) = self.stage {
            self.submission.hidden_at_act.get_or_insert(content.hidden);
        }
    }

    pub(super) fn edit(&mut self, content: Content) -> Step {
        let sent = self.submission.sent.as_ref();
        let differs = sent.is_none_or(|sent| sent.content.entered != content.entered);
        self.act(content);
        match (self.stage, self.status) {
            (Stage::Spent(result), _) if differs => {
                self.previous = Some((self.next_submission(), result));
                return self.rearm();
            }
            (Stage::Idle, Status::Failed | Status::Blocked) => self.status = Status::Ready,
            (Stage::Idle, Status::Done | Status::Replayed | Status::Edited) if differs => {
                self.status = Status::Ready;
            }
            _ => {}
        }
        Step::default()
    }

    /// Notes whether the form shows anything that was not sent. An app may remove its fields.
    pub(super) fn compare(&mut self, content: &Content) {
        if let Some(sent) = &self.submission.sent {
            let is_new = |line| !sent.content.entered.contains(line);
            self.submission.altered = content.entered.iter().any(is_new);
        }
    }

    pub(super) fn reset(&mut self) -> Step {
        match self.stage {
            Stage::Busy => self.submission.cleared = true,
            Stage::Idle => self.submission.again |= self.previous.take().is_some(),
            Stage::Spent(_) if !self.submission.redirected => {
                self.next_submission();
                self.submission.again = true;
                return self.rearm();
            }
            Stage::Spent(_) | Stage::Held => {}
        }
        Step::default()
    }

    pub(super) fn clear(&mut self) -> Step {
        let step = self.reset();
        self.status = Status::Done;
        step
    }

    fn rearm(&mut self) -> Step {
        self.rest(Stage::Idle, Status::Ready);
        self.fetch_token()
    }
}

impl Submission {
    fn is_of(&self, press: &Press) -> bool {
        let is_same = |sent: &Press| sent.content == press.content && sent.button == press.button;
        self.sent.as_ref().is_some_and(is_same)
    }
}
