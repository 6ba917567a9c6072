//! What an app has said about one guarded route.

use std::sync::Arc;

use http::StatusCode;

use crate::{DedupGuard, Submission, engine::Resumable};

#[derive(Clone, Default)]
pub(super) struct RouteOptions {
    resumable: Option<Arc<Resumable>>,
    pub did_nothing_on: Vec<StatusCode>,
    /// Leptos sets a server function's status outside its guard, which sees every `Err` as a 500.
    pub is_server_fn: bool,
    pub repeatable: bool,
    pub ignored_fields: Vec<String>,
}

impl RouteOptions {
    pub fn resume_with(&mut self, dedup: impl DedupGuard) {
        self.resumable = Some(Arc::new(Resumable::new(dedup)));
    }

    pub fn may_resume(&self) -> bool {
        self.resumable.as_deref().is_some_and(Resumable::may_resume)
    }

    /// `own` is the handler's status and `sent` the one that left the app's layers, which may give
    /// a named status after the handler has had its effect.
    pub fn note_did_nothing(&self, submission: &Submission, own: StatusCode, sent: StatusCode) {
        let meant = match self.is_server_fn && !own.is_success() {
            true => sent,
            false => own,
        };
        if self.did_nothing_on.contains(&meant) {
            submission.did_nothing();
        }
    }

    /// Checks that a resumable route's success was inside its dedup guard.
    pub fn check_dedup(&self, submission: &Submission, status: StatusCode) {
        if let Some(resumable) = self.resumable.as_ref().filter(|_| status.as_u16() < 400) {
            resumable.check(submission);
        }
    }
}
