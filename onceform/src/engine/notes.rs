//! Short-lived data that a door keeps beside a submission. Losing a note never causes a second
//! run of a token.

use std::time::Duration;

use bytes::Bytes;

use super::{Denied, Engine, record::Record};
use crate::store::{Key, Kind, Put, StoreError, Swap, SwapOutcome};

/// A note counts against the token limit as one token for each this many bytes.
const BYTES_PER_TOKEN: usize = 128;

impl Engine {
    /// Writes a note over any other, for as long as a token lives.
    pub async fn write_note(&self, key: Key, note: &[u8]) -> Result<(), Denied> {
        let now = self.now();
        let weight = note.len() / BYTES_PER_TOKEN;
        let limit = self.settings.max_tokens.saturating_mul(2);
        if weight > 0 && !self.live_tokens.take(weight, self.expiry(now), now, limit) {
            return Err(Denied::TooManyTokens);
        }
        let put = self.token_put(Record::Note.encode_with(&[note]));
        let mut expect = None;
        loop {
            let swap = Swap {
                key,
                expect,
                put: Some(put.clone()),
                wants_generation: false,
            };
            match self.swap(swap).await?.outcome {
                SwapOutcome::Done => return Ok(()),
                SwapOutcome::Found(found) => expect = found,
            }
        }
    }

    pub async fn read_note(&self, key: Key) -> Result<Option<Bytes>, StoreError> {
        Ok(self
            .read(key)
            .await?
            .record
            .and_then(|(value, _)| open(&value)))
    }

    pub async fn erase_note(&self, key: Key, note: &[u8]) -> Result<(), StoreError> {
        let expect = Some(Record::Note.encode_with(&[note]));
        self.swap(Swap {
            key,
            expect,
            put: None,
            wants_generation: false,
        })
        .await
        .map(drop)
    }

    /// Writes an empty note the way a claim is written.
    pub(super) async fn probe(&self) -> Result<(), StoreError> {
        let put = Put {
            value: Record::Note.encode(),
            ttl: Duration::from_secs(1),
            kind: Kind::Claim,
        };
        let key = Key(rand::random());
        self.swap(Swap {
            key,
            expect: None,
            put: Some(put),
            wants_generation: true,
        })
        .await
        .map(drop)
    }
}

fn open(value: &Bytes) -> Option<Bytes> {
    Record::decode(value).and_then(|(record, note)| (record == Record::Note).then_some(note))
}
