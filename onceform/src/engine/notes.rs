//! Short-lived data that a door keeps beside a submission. Losing a note never causes a second
//! run of a token.

use std::time::Duration;

use bytes::Bytes;

use super::{Denied, Engine, large::is_large, record::Record};
use crate::store::{Key, Kind, Put, StoreError, Swap, SwapOutcome};

/// How much of the store one server's notes may take.
const MAX_NOTE_KIB: usize = 256 << 10;

impl Engine {
    /// Writes a note over any other, for as long as a token lives.
    pub async fn write_note(&self, key: Key, note: &[u8]) -> Result<(), Denied> {
        let mut put = self.token_put(Record::Note.encode_with(&[note]));
        // A note is counted by what it adds, so that writing it again in place costs nothing.
        let mut expect = None;
        if note.len() >= 1024 {
            expect = self.read(key).await?.record.map(|(value, _)| value);
            let added = note
                .len()
                .saturating_sub(expect.as_ref().map_or(0, Bytes::len));
            let now = self.now();
            if !self
                .note_kib
                .take(added / 1024, self.expiry(now), now, MAX_NOTE_KIB)
            {
                return Err(Denied::TooManyTokens);
            }
        }
        if is_large(&put) {
            put = Box::pin(self.store_apart(put)).await;
        }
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
        let record = self.read(key).await?.record;
        match record.and_then(|(value, _)| open(&value)) {
            Some(note) => self.resolve(note).await.map(Some),
            None => Ok(None),
        }
    }

    /// Replaces the note `expect` with `note`, or gives the one that is there instead.
    pub async fn swap_note(
        &self,
        key: Key,
        expect: Option<&[u8]>,
        note: Option<&[u8]>,
        ttl: Duration,
    ) -> Result<SwapOutcome, StoreError> {
        let record = |note| Record::Note.encode_with(&[note]);
        let put = note.map(|note| Put {
            value: record(note),
            ttl,
            // It is written only under a claim, so a flood of tokens must not crowd it out.
            kind: Kind::Receipt,
        });
        let swap = Swap {
            key,
            expect: expect.map(record),
            put,
            wants_generation: false,
        };
        Ok(match self.swap(swap).await?.outcome {
            SwapOutcome::Found(Some(value)) => {
                let unreadable = || StoreError::unavailable("a note is of a later format");
                SwapOutcome::Found(Some(open(&value).ok_or_else(unreadable)?))
            }
            outcome => outcome,
        })
    }
}

fn open(value: &Bytes) -> Option<Bytes> {
    Record::decode(value).and_then(|(record, note)| (record == Record::Note).then_some(note))
}
