//! Keeps a large receipt or note under a key of its own, and a short reference in its place.
//!
//! Any claim or read may find a record, with no way to know its size first. With references, the
//! replies in one batch stay small, and a large value is read only once there is room for it.
//!
//! A reference is a record's tail: the bytes `\0ref`, the format 1, the key, and the length in
//! eight bytes. That key holds the whole record.

use bytes::Bytes;
use tokio::time::{Instant, sleep};

use super::{
    Engine,
    budget::{ALLOWANCE, Reservation, STALL},
    record::Record,
};
use crate::store::{Key, Put, StoreError, Swap};

const REFERENCE: &[u8] = b"\0ref\x01";
/// How many bytes of large values one server asks its store for at a time.
pub(super) const READ_AT_ONCE: u32 = 8 << 20;

pub(super) fn is_large(put: &Put) -> bool {
    put.value.len() > ALLOWANCE
}

/// Bytes that count against the memory budget for as long as any part of them is held.
struct Counted(
    Bytes,
    #[expect(dead_code, reason = "held for its drop")] Reservation,
);

impl AsRef<[u8]> for Counted {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Engine {
    /// Stores a large record apart, and gives the record to write in its place.
    pub(super) async fn store_apart(&self, put: Put) -> Put {
        let _held = Reservation::overdraw(&self.buffered, put.value.len(), None);
        let key = Key(rand::random());
        let swap = Swap {
            key,
            expect: None,
            put: Some(put.clone()),
            wants_generation: false,
        };
        match (self.swap(swap).await, Record::decode(&put.value)) {
            (Ok(_), Some((record, _))) => {
                let length = (put.value.len() as u64).to_le_bytes();
                let value = record.encode_with(&[REFERENCE, &key.0, &length]);
                Put { value, ..put }
            }
            // A receipt must not be lost to one failed write, so it is written whole.
            _ => put,
        }
    }

    /// What a record's tail refers to, or else the tail. Empty if the store has lost it.
    pub(super) async fn resolve(&self, tail: Bytes) -> Result<Bytes, StoreError> {
        match parse(&tail) {
            Some((key, length)) => Box::pin(self.read_apart(key, length)).await,
            None => Ok(tail),
        }
    }

    async fn read_apart(&self, key: Key, length: usize) -> Result<Bytes, StoreError> {
        let no_room = || StoreError::unavailable("there is no room to read a large result");
        let deadline = Instant::now() + self.settings.wait;
        let share = u32::try_from(length).map_or(READ_AT_ONCE, |it| it.min(READ_AT_ONCE));
        let turn = tokio::time::timeout_at(deadline, self.large_reads.acquire_many(share));
        let _turn = turn.await.map_err(|_| no_room())?;
        let mut reservation = Reservation::default();
        // Slow readers of other results give way once they count as stalled.
        while reservation.resize(&self.buffered, length, None).is_err() {
            if Instant::now() >= deadline {
                self.note_overload("max_buffered");
                return Err(no_room());
            }
            sleep(STALL / 10).await;
        }
        let record = self.read(key).await?.record;
        let tail = record.and_then(|(value, _)| Some(Record::decode(&value)?.1));
        Ok(Bytes::from_owner(Counted(
            tail.unwrap_or_default(),
            reservation,
        )))
    }
}

fn parse(tail: &[u8]) -> Option<(Key, usize)> {
    let (key, length) = tail.strip_prefix(REFERENCE)?.split_first_chunk()?;
    let length = u64::from_le_bytes(length.try_into().ok()?);
    Some((Key(*key), length.try_into().ok()?))
}
