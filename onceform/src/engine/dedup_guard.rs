//! What makes it safe to run a submission again.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::{Submission, Verdict};

/// A guard that keeps a submission's effect to one however often its handler runs, because it
/// stores the submission's id in the same transaction as the effect.
///
/// A route can be made resumable only with one. `sql::Dedup` is the kit's. Implement this for a
/// table of your own, in a database that sqlx doesn't reach.
///
/// ```compile_fail,E0061
/// # fn routes(once: onceform::Onceform) -> axum::Router {
/// once.route("/pay", async || "paid").resumable().into()
/// # }
/// ```
/// ```compile_fail,E0061
/// # fn layers(once: onceform::Onceform) {
/// once.keys(|_| None).resumable();
/// # }
/// ```
/// ```compile_fail,E0277
/// # fn routes(once: onceform::Onceform) -> axum::Router {
/// once.route("/pay", async || "paid").resumable(true).into()
/// # }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a dedup guard",
    note = "pass the `onceform::sql::Dedup` that the handler does its work in"
)]
pub trait DedupGuard: Send + Sync + 'static {
    /// Whether the run that has just succeeded did its work inside this guard. It must not block.
    fn has_guarded(&self, submission: &Submission) -> bool;
}

/// A route's dedup guard, and whether its handler really uses it.
pub(crate) struct Resumable {
    guard: Box<dyn DedupGuard>,
    bypassed: AtomicBool,
}

impl Resumable {
    pub fn new(guard: impl DedupGuard) -> Self {
        Self {
            guard: Box::new(guard),
            bypassed: AtomicBool::new(false),
        }
    }

    /// False while the latest success went round the guard, since a rerun would repeat its effect.
    pub fn may_resume(&self) -> bool {
        !self.bypassed.load(Relaxed)
    }

    /// Takes note of a run that succeeded.
    pub fn check(&self, submission: &Submission) {
        if submission.verdict() != Verdict::Ran {
            return;
        }
        let bypassed = !self.guard.has_guarded(submission);
        self.bypassed.store(bypassed, Relaxed);
        if bypassed {
            tracing::error!(
                submission = %submission.id(),
                "resumable work succeeded outside its dedup guard; give the guard its `Submission`, \
                 or call `did_nothing` where there is no effect"
            );
        }
    }
}
