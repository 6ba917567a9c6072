//! Submissions whose outcome is unknown: reporting, looking up and settling them.

use super::{
    Denied, Engine, Onceform, SubmissionId,
    record::Record,
    standing::{Seen, Standing},
};
use crate::{
    protocol::Progress,
    store::{Kind, Put, StoreError, Swap, SwapOutcome},
};

/// Why a submission was not settled.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SettleError {
    /// Only a claim whose lease has lapsed can be settled.
    #[error("the submission has no lapsed claim to settle; look it up again")]
    NotUnknown,
    /// The store gave no answer. Look the submission up, and try again.
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl Onceform {
    /// What has become of a submission, or `None` if the store has no record of it.
    pub async fn look_up(&self, id: SubmissionId) -> Result<Option<Progress>, StoreError> {
        let seen = Seen::from(self.engine.read(id.key()).await?);
        Ok(seen
            .value
            .is_some()
            .then(|| seen.standing(None).progress(false)))
    }
}

impl Engine {
    pub fn report(&self, id: SubmissionId, denied: &Denied) {
        if let Denied::Unknown = denied {
            tracing::error!(submission = %id, "the outcome of a submission is unknown");
            (self.settings.on_unknown)(id);
        }
    }

    /// Replaces a lapsed claim with a receipt for `result`, or with none frees it.
    pub async fn settle(
        &self,
        id: SubmissionId,
        result: Option<&[&[u8]]>,
    ) -> Result<(), SettleError> {
        let seen = Seen::from(self.read(id.key()).await?);
        let (Standing::Lapsed(content), Some((Record::Claim { from_token, .. }, _))) = (
            seen.standing(None),
            seen.value.as_ref().and_then(Record::decode),
        ) else {
            return Err(SettleError::NotUnknown);
        };
        let put = match result {
            Some(result) => Some(Put {
                value: Record::Receipt { content }.encode_with(result),
                ttl: self.settings.keep_receipts,
                kind: Kind::Receipt,
            }),
            None => seen.generation.filter(|_| from_token).map(|generation| {
                self.token_put(
                    Record::Token {
                        generation,
                        doubted: false,
                    }
                    .encode(),
                )
            }),
        };
        let swap = Swap {
            key: id.key(),
            expect: seen.value,
            put,
            wants_generation: false,
        };
        match self.swap(swap).await?.outcome {
            SwapOutcome::Done => Ok(()),
            SwapOutcome::Found(_) => Err(SettleError::NotUnknown),
        }
    }
}
