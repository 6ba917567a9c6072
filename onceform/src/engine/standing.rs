//! What a record, or the lack of one, says about a submission. No I/O happens here.

use std::time::Duration;

use bytes::Bytes;

use super::{
    record::{Fingerprint, Record},
    token::Token,
};
use crate::{protocol::Progress, store::Snapshot};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Standing {
    /// It has never run.
    Unsent,
    /// It has never run here. But its route is resumable, so a replica that was promoted beside
    /// this primary would have run it.
    UnsentHere,
    /// It may have run before a loss, and has been armed again.
    Rearmed,
    /// The store can't tell whether it ran.
    Lost,
    /// It has a claim, whose lease has this long left.
    Running(Fingerprint, Duration),
    /// It has a claim whose server has gone silent.
    Lapsed(Fingerprint),
    /// It ran, with this result, which is empty if it was not kept.
    Done(Fingerprint, Bytes),
    /// It has a record that this version can't read.
    Unreadable,
}

/// What the store was seen to hold, or is guessed to.
#[derive(Clone)]
pub(super) struct Seen {
    pub value: Option<Bytes>,
    /// The record's time left. A swap doesn't tell it.
    pub left: Option<Duration>,
    pub generation: Option<u64>,
    /// Only a read tells this.
    pub replicated: bool,
}

impl From<Snapshot> for Seen {
    fn from(snapshot: Snapshot) -> Self {
        let (value, left) = snapshot.record.unzip();
        Self {
            value,
            left,
            generation: Some(snapshot.generation.0),
            replicated: snapshot.replicated,
        }
    }
}

impl Seen {
    /// `token` comes with the time now. Without one, a submission with no record is new.
    pub fn standing(&self, token: Option<(&Token, u64)>) -> Standing {
        let unsent = match token {
            Some((token, _)) if token.action.resumable && self.replicated => Standing::UnsentHere,
            _ => Standing::Unsent,
        };
        let Some(value) = &self.value else {
            return match token {
                Some((token, now)) if !self.proves_unsent(token, now) => Standing::Lost,
                _ => unsent,
            };
        };
        match Record::decode(value) {
            Some((Record::Token { generation, .. }, _)) if Some(generation) != self.generation => {
                Standing::Lost
            }
            Some((Record::Token { doubted: true, .. }, _)) => Standing::Rearmed,
            Some((Record::Token { doubted: false, .. }, _)) => unsent,
            Some((
                Record::Claim {
                    content,
                    outlives_lease_ms,
                    ..
                },
                _,
            )) => {
                let left = self.left.unwrap_or(Duration::MAX);
                match left.saturating_sub(Duration::from_millis(outlives_lease_ms)) {
                    Duration::ZERO => Standing::Lapsed(content),
                    lease => Standing::Running(content, lease),
                }
            }
            Some((Record::Receipt { content }, result)) => Standing::Done(content, result),
            Some((Record::Note, _)) | None => Standing::Unreadable,
        }
    }

    /// A missing record shows that a token never ran only if its own record has expired or was never
    /// written, a receipt would still be there, and the store has lost nothing.
    fn proves_unsent(&self, token: &Token, now: u64) -> bool {
        (!token.is_stored || now >= token.expires_at)
            && now < token.trusted_until
            && self.generation == Some(token.generation)
            && !token.doubted
    }
}

impl Standing {
    pub fn content(&self) -> Option<&Fingerprint> {
        match self {
            Self::Running(content, _) | Self::Lapsed(content) | Self::Done(content, _) => {
                Some(content)
            }
            Self::Unsent | Self::UnsentHere | Self::Rearmed | Self::Lost | Self::Unreadable => None,
        }
    }

    /// Whether it may run again although it may have run. The SQL guard's row, which makes that
    /// safe, is only sure to be there for as long as a receipt would be.
    pub fn may_resume(&self, resumable: bool, token: Option<(&Token, u64)>) -> bool {
        let too_old = token.is_some_and(|(token, now)| now >= token.trusted_until);
        resumable && !(*self == Self::Lost && too_old)
    }

    pub fn progress(&self, may_resume: bool) -> Progress {
        match self {
            Self::Unsent => Progress::Unsent,
            Self::Running(..) => Progress::Running,
            Self::Done(..) => Progress::Done,
            Self::UnsentHere | Self::Rearmed => Progress::Resend,
            Self::Lost | Self::Lapsed(_) if may_resume => Progress::Resend,
            Self::Lost | Self::Lapsed(_) | Self::Unreadable => Progress::Unknown,
        }
    }
}
