//! What a dedup guard knows a piece of work by.

use super::Error;
use crate::{Submission, engine::Verdict};

/// The width of the id's column, in bytes.
const MAX_ID: usize = 255;

/// An id and the content that goes with it: your own, or a `&Submission`'s.
#[derive(Clone)]
pub struct Intent {
    id: Vec<u8>,
    pub(super) caller: Vec<u8>,
    pub(super) content: Vec<u8>,
    pub(super) submission: Option<Submission>,
}

impl Intent {
    /// An id has 1 to 255 bytes. Ids and content are compared byte for byte, and only a hash of the
    /// content is stored.
    pub fn new(id: impl AsRef<[u8]>, content: impl AsRef<[u8]>) -> Self {
        Self {
            id: id.as_ref().to_vec(),
            caller: Vec::new(),
            content: blake3::hash(content.as_ref()).as_bytes().to_vec(),
            submission: None,
        }
    }

    pub(super) fn id(&self) -> Result<&[u8], Error> {
        match self.id.len() {
            1..=MAX_ID => Ok(&self.id),
            length => Err(Error::IdLength(length)),
        }
    }

    /// Whether a row with this caller and content hash was written for the same intent.
    pub(super) fn matches(&self, caller: &[u8], content: &[u8]) -> bool {
        caller == self.caller
            && match &self.submission {
                Some(submission) => submission.has_content(content),
                None => content == self.content,
            }
    }

    /// Keeps a failure from becoming the submission's receipt, and from being shown as one while
    /// an earlier run may have committed. Reaching the work proves that none had.
    pub(super) fn report(&self, error: &Error, reached_work: bool) {
        let Some(submission) = &self.submission else {
            return;
        };
        let passing = matches!(
            error,
            Error::Unreachable(_) | Error::Busy | Error::Contended(_)
        );
        submission.dedup_ended(match error {
            Error::ContentChanged => Verdict::ContentChanged,
            Error::CommitUncertain(_) | Error::ResultUnreadable => Verdict::Uncertain,
            _ if submission.is_resumed() && (passing || !reached_work) => Verdict::Uncertain,
            _ => Verdict::DidNothing,
        });
    }

    pub(super) fn report_success(&self) {
        if let Some(submission) = &self.submission {
            submission.dedup_ended(Verdict::Ran);
        }
    }
}

impl From<&Submission> for Intent {
    fn from(submission: &Submission) -> Self {
        Self {
            id: submission.id().to_string().into_bytes(),
            caller: submission.caller().to_vec(),
            content: submission.content_hash(),
            submission: Some(submission.clone()),
        }
    }
}
