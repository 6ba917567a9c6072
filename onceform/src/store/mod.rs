//! Where tokens, claims and receipts are kept.
//!
//! A submission has one record, under one [`Key`]. It is a token, then a claim, then a receipt, and
//! each step is one atomic [`Store::swap`]. A store never interprets a record.

mod memory;
#[cfg(feature = "redis")]
mod redis;
#[cfg(feature = "sql")]
mod sql;

use std::{error::Error, fmt, future::Future, pin::Pin, sync::Arc, time::Duration};

use base64::{display::Base64Display, engine::general_purpose::URL_SAFE_NO_PAD};
pub use bytes::Bytes;

pub use self::memory::MemoryStore;
#[cfg(feature = "redis")]
pub use self::redis::*;
#[cfg(feature = "sql")]
pub use self::sql::*;

/// What a store's operations return.
pub type StoreFuture<'a, T> = Pin<Box<dyn Future<Output = Result<T, StoreError>> + Send + 'a>>;

/// Atomic operations on records that expire.
///
/// Every operation ends by itself: with an error, and within about a second, when the store can't
/// be reached. An operation that fails may still have taken effect. A live record is never dropped.
pub trait Store: Send + Sync + 'static {
    /// Replaces the record if it is the expected one, in one atomic step.
    fn swap(&self, swap: Swap) -> StoreFuture<'_, Swapped>;

    /// Reads a record, with the time it has left by the store's own clock.
    fn read(&self, key: Key) -> StoreFuture<'_, Snapshot>;

    /// Waits until the record may no longer be `current`, and for `limit` at most.
    ///
    /// Returning early is allowed. Missing a change is not, even one made before the call.
    fn watch(&self, key: Key, current: Bytes, limit: Duration) -> StoreFuture<'_, ()>;

    /// Lists the keys of the live records that start with `prefix`, in any order.
    ///
    /// It is optional, and finds the runs that a crash cut short when no sender retries. It runs in
    /// the background and may be slow, but must not start before it is polled or hold up other
    /// operations. A record that changes meanwhile may be listed or not.
    fn scan(&self, prefix: &'static [u8]) -> Option<StoreFuture<'_, Vec<Key>>> {
        let _ = prefix;
        None
    }

    /// Where a key lives, if not all keys share one [`Generation`]. Keys of one place do. It is
    /// called often, and must give the same answer each time. There may be up to 16,384 places.
    fn place(&self, key: Key) -> u32 {
        let _ = key;
        0
    }
}

impl<S: Store + ?Sized> Store for Arc<S> {
    fn swap(&self, swap: Swap) -> StoreFuture<'_, Swapped> {
        (**self).swap(swap)
    }

    fn read(&self, key: Key) -> StoreFuture<'_, Snapshot> {
        (**self).read(key)
    }

    fn watch(&self, key: Key, current: Bytes, limit: Duration) -> StoreFuture<'_, ()> {
        (**self).watch(key, current, limit)
    }

    fn scan(&self, prefix: &'static [u8]) -> Option<StoreFuture<'_, Vec<Key>>> {
        (**self).scan(prefix)
    }

    fn place(&self, key: Key) -> u32 {
        (**self).place(key)
    }
}

/// Names a record. The bytes are evenly spread, and display as 22 characters of URL-safe base64.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Key(pub [u8; 16]);

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Base64Display::new(&self.0, &URL_SAFE_NO_PAD).fmt(f)
    }
}

/// One unbroken history of the place where a key lives.
///
/// It changes, never to return, whenever writes may have been lost: on a failover, a restart or a
/// flush. A token is honoured only by the generation that it was issued in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Generation(pub u64);

/// A compare-and-set on one record.
#[derive(Clone, Debug)]
pub struct Swap {
    /// The record's key.
    pub key: Key,
    /// The value that must be there, or `None` if nothing may be.
    pub expect: Option<Bytes>,
    /// What to leave in its place, or `None` to delete it.
    pub put: Option<Put>,
    /// Whether the answer must name the generation, which may cost the store more.
    pub wants_generation: bool,
}

/// A record to write.
#[derive(Clone, Debug)]
pub struct Put {
    /// Any bytes, never empty.
    pub value: Bytes,
    /// How long it lives from now, by the store's clock, to the millisecond.
    pub ttl: Duration,
    /// What the record is for.
    pub kind: Kind,
}

/// What a record is for, which tells a store how much care it needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Anyone can ask for one, so a store that is filling up refuses these first.
    Token,
    /// A handler runs on the strength of it, so a replica, if there is one, must have it first.
    Claim,
    /// A kept answer.
    Receipt,
}

/// The answer to a [`Swap`].
#[derive(Clone, Debug)]
pub struct Swapped {
    /// Whether the swap took place.
    pub outcome: SwapOutcome,
    /// The generation at the swap or just after it, never from before. Present if it was wanted.
    pub generation: Option<Generation>,
}

/// Whether a [`Swap`] took place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SwapOutcome {
    /// The expected record was there, and is replaced.
    Done,
    /// Nothing changed, because this was there instead.
    Found(Option<Bytes>),
}

/// The answer to [`Store::read`].
#[derive(Clone, Debug)]
pub struct Snapshot {
    /// The value and the time it has left, read in one atomic step.
    pub record: Option<(Bytes, Duration)>,
    /// The generation at the read or just after it, never from before.
    pub generation: Generation,
    /// Whether this generation has had a replica, which may since have been promoted beside it.
    pub replicated: bool,
}

/// Why a store gave no answer.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    /// There is no room for the record, and nothing was written.
    #[error("the store is full; give it more memory, or keep receipts for less long")]
    Full,
    /// The operation may or may not have taken effect.
    #[error("the store is unavailable: {0}")]
    Unavailable(#[source] Arc<dyn Error + Send + Sync>),
}

impl StoreError {
    /// Wraps a back end's own error, whose text must not hold a record or a password.
    pub fn unavailable(cause: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self::Unavailable(cause.into().into())
    }
}
