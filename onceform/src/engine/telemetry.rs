//! Every span and metric. None holds a token, a key or any content.

use std::{future::poll_fn, task::Poll, time::Instant};

use tracing::Span;

use super::SubmissionId;
use crate::store::{StoreError, StoreFuture};

pub(crate) fn span(door: &'static str, id: SubmissionId) -> Span {
    tracing::info_span!("onceform", door, submission = %id)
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
pub(super) fn store_call<T>(
    mut call: StoreFuture<'_, T>,
) -> impl Future<Output = Result<T, StoreError>> {
    let mut started = None;
    poll_fn(move |cx| {
        let Poll::Ready(answer) = call.as_mut().poll(cx) else {
            started.get_or_insert_with(Instant::now);
            return Poll::Pending;
        };
        if let Some(started) = started {
            metrics::histogram!("onceform_store_seconds").record(started.elapsed());
        }
        if let Err(error) = &answer {
            tracing::warn!(%error, "a store call failed");
            metrics::counter!("onceform_store_errors_total").increment(1);
        }
        Poll::Ready(answer)
    })
}

pub(super) fn lease_lost(id: SubmissionId) {
    tracing::error!(submission = %id, "a handler finished, and its receipt could not be written");
    metrics::counter!("onceform_leases_lost_total").increment(1);
}
