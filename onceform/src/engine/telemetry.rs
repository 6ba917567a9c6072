//! Every span and metric. None holds a token, a key or any content.

use std::{
    pin::Pin,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    task::{Context, Poll},
    time::{Duration, Instant},
};

use metrics::IntoF64;
use tracing::Span;

use super::{Attempt, SubmissionId};
use crate::store::{StoreError, StoreFuture};

pub(crate) fn span(attempt: &Attempt) -> Span {
    tracing::info_span!("onceform", door = attempt.door.name(), submission = %attempt.id)
}

/// `outcome` is `ran`, `replayed`, `did-nothing`, or a refusal's code.
pub(crate) fn outcome(door: &'static str, outcome: &'static str) {
    tracing::debug!(door, outcome, "answered");
    // Constant labels are built and hashed once, where computed ones would be on every request.
    macro_rules! count {
        ($($door:literal $outcome:literal),*) => {
            match (door, outcome) {
                $(($door, $outcome) => {
                    metrics::counter!("onceform_outcomes_total", "door" => $door, "outcome" => $outcome)
                })*
                _ => metrics::counter!("onceform_outcomes_total", "door" => door, "outcome" => outcome),
            }
        };
    }
    count!("form" "ran", "form" "replayed", "key" "ran", "key" "replayed").increment(1);
}

/// Only a call that has to wait is timed, so a store in memory never reads the clock for this.
pub(super) struct StoreCall<'a, T> {
    call: StoreFuture<'a, T>,
    started: Option<Instant>,
    /// Whether the store's last answer was a failure, so that an outage is logged once.
    is_failing: &'a AtomicBool,
}

impl<'a, T> StoreCall<'a, T> {
    pub fn new(call: StoreFuture<'a, T>, is_failing: &'a AtomicBool) -> Self {
        Self {
            call,
            started: None,
            is_failing,
        }
    }

    pub fn elapsed(&self) -> Duration {
        self.started.map_or(Duration::ZERO, |at| at.elapsed())
    }
}

/// Reads the clock only if there is a recorder.
impl<T> IntoF64 for &StoreCall<'_, T> {
    fn into_f64(self) -> f64 {
        self.elapsed().as_secs_f64()
    }
}

impl<T> Future for StoreCall<'_, T> {
    type Output = Result<T, StoreError>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let answer = self.call.as_mut().poll(cx);
        if answer.is_pending() {
            self.started.get_or_insert_with(Instant::now);
        } else if self.started.is_some() {
            metrics::histogram!("onceform_store_seconds").record(&*self);
        }
        match &answer {
            Poll::Ready(Err(error)) => {
                if !self.is_failing.swap(true, Relaxed) {
                    tracing::warn!(%error, "store calls are failing");
                }
                metrics::counter!("onceform_store_errors_total").increment(1);
            }
            Poll::Ready(Ok(_)) if self.is_failing.load(Relaxed) => {
                self.is_failing.store(false, Relaxed);
                tracing::info!("the store answers again");
            }
            Poll::Ready(Ok(_)) | Poll::Pending => {}
        }
        answer
    }
}

pub(super) fn held(limit: &'static str, bytes: u64) {
    metrics::gauge!("onceform_held_bytes", "limit" => limit).set(bytes as f64);
}

pub(super) fn transfer_dropped(limit: &'static str) {
    metrics::counter!("onceform_transfers_dropped_total", "limit" => limit).increment(1);
}

pub(super) fn overload(limit: &'static str) {
    metrics::counter!("onceform_overloads_total", "limit" => limit).increment(1);
}

pub(super) fn lease_lost(id: SubmissionId) {
    tracing::error!(submission = %id, "a handler finished, and its receipt could not be written");
    metrics::counter!("onceform_leases_lost_total").increment(1);
}

pub(super) fn cut_short() {
    metrics::counter!("onceform_runs_cut_short_total").increment(1);
}

#[cfg(feature = "sql")]
pub(crate) use self::flows::*;

/// A step's error may quote what was submitted, so only the step's name is logged.
#[cfg(feature = "sql")]
mod flows {
    use super::SubmissionId;

    fn count(flow: &'static str, event: &'static str) {
        metrics::counter!("onceform_flow_events_total", "flow" => flow, "event" => event)
            .increment(1);
    }

    pub fn flow_resumed(flow: &'static str, id: SubmissionId) {
        tracing::info!(flow, submission = %id, "resuming a flow without its sender");
        count(flow, "resumed");
    }

    pub fn step_failed(flow: &'static str, id: SubmissionId, step: &str) {
        tracing::warn!(flow, submission = %id, step, "a step failed, and will be tried again");
        count(flow, "step-failed");
    }

    pub fn step_skipped(flow: &'static str, id: SubmissionId, step: &str) {
        tracing::warn!(flow, submission = %id, step, "an at-most-once step may have had no effect");
        count(flow, "step-skipped");
    }

    pub fn flow_gave_up(flow: &'static str, id: SubmissionId, step: &str) {
        tracing::error!(flow, submission = %id, step, "a flow gave up");
        count(flow, "gave-up");
    }

    pub fn flow_stuck(flow: &'static str, id: SubmissionId) {
        tracing::error!(flow, submission = %id, "a flow is stuck; see `Flow::stuck`, then retry or settle it");
        count(flow, "stuck");
    }
}
