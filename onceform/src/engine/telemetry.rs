//! Every span and metric. None holds a token, a key or any content.

use std::time::Instant;

use tracing::Span;

use super::SubmissionId;
use crate::store::StoreError;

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

pub(super) fn store_call(started: Instant, error: Option<&StoreError>) {
    metrics::histogram!("onceform_store_seconds").record(started.elapsed());
    if let Some(error) = error {
        tracing::warn!(%error, "a store call failed");
        metrics::counter!("onceform_store_errors_total").increment(1);
    }
}

pub(super) fn lease_lost(id: SubmissionId) {
    tracing::error!(submission = %id, "a handler finished, and its receipt could not be written");
    metrics::counter!("onceform_leases_lost_total").increment(1);
}
