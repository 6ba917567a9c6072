//! What an app has said about one guarded route.

use std::sync::Arc;

use http::StatusCode;

use crate::{DedupGuard, Submission, engine::Resumable};

#[derive(Clone, Default)]
pub(super) struct RouteOptions {
    resumable: Option<Arc<Resumable>>,
    pub did_nothing_on: Vec<StatusCode>,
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

    /// Applies what the answer's status means on this route.
    pub fn judge(&self, submission: &Submission, status: StatusCode) {
        if self.did_nothing_on.contains(&status) {
            submission.did_nothing();
        }
        if let Some(resumable) = self.resumable.as_ref().filter(|_| status.as_u16() < 400) {
            resumable.check(submission);
        }
    }
}
