//! An operator's answer to an unknown outcome.

use bytes::Bytes;

use super::kept;
use crate::{Onceform, SettleError, SubmissionId};

/// What someone found when they checked a submission whose outcome was unknown.
#[derive(Debug)]
pub enum Settlement {
    /// It had no effect, and may run again.
    DidNothing,
    /// It took effect, and its retries get this response. To [`Onceform::run`] it is done, with
    /// its result not kept.
    Ran(http::Response<Bytes>),
}

impl Onceform {
    /// Ends an unknown outcome with what really happened. Be sure that the server which ran the
    /// submission is gone, since one that was only paused may still do the work.
    pub async fn settle(
        &self,
        id: SubmissionId,
        settlement: Settlement,
    ) -> Result<(), SettleError> {
        match settlement {
            Settlement::DidNothing => self.engine.settle(id, None).await,
            Settlement::Ran(response) => {
                let (head, body) = response.into_parts();
                let head = kept::encode_head(&self.engine, &head, None);
                self.engine.settle(id, Some(&[&head, &body])).await
            }
        }
    }
}
