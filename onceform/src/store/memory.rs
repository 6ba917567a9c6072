//! A store in this process's memory.

use std::{
    collections::{HashMap, hash_map::Entry},
    future::ready,
    sync::{
        Arc, Once, Weak,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use parking_lot::Mutex;
use tokio::{
    sync::Notify,
    time::{self, Instant},
};

use super::{
    Bytes, Generation, Key, Kind, Snapshot, Store, StoreError, StoreFuture, Swap, SwapOutcome,
    Swapped,
};

const SHARDS: usize = 128;
/// Sweeps come when a record is due to expire, but within these times of each other.
const SOONEST_SWEEP: Duration = Duration::from_secs(1);
const LATEST_SWEEP: Duration = Duration::from_secs(15);

/// Keeps records in this process, for one server that may forget them when it restarts.
///
/// After a restart its open forms are `token-lost`, and API keys and message ids look new. When it
/// is full it refuses new records, tokens first, and never drops a live one.
#[derive(Clone)]
pub struct MemoryStore(Arc<Shared>);

struct Shared {
    shards: Box<[Mutex<Shard>]>,
    used: AtomicUsize,
    capacity: usize,
    generation: Generation,
    sweeper: Once,
}

#[derive(Default)]
struct Shard {
    records: HashMap<Key, Kept, foldhash::fast::RandomState>,
    /// No record expires before this.
    next_expiry: Option<Instant>,
}

struct Kept {
    value: Bytes,
    expires: Instant,
    watchers: Option<Arc<Notify>>,
}

impl Drop for Kept {
    fn drop(&mut self) {
        if let Some(watchers) = &self.watchers {
            watchers.notify_waiters();
        }
    }
}

/// The memory a record takes. Small ones cost alike, so a token always has room for its claim.
fn cost(value: &Bytes) -> usize {
    128 + value.len().max(64)
}

impl MemoryStore {
    /// A store of at most 1 GiB, which holds about four million small receipts.
    pub fn new() -> Self {
        Self::with_capacity(1 << 30)
    }

    /// A store of at most this many bytes.
    pub fn with_capacity(bytes: usize) -> Self {
        Self(Arc::new(Shared {
            shards: (0..SHARDS).map(|_| Mutex::default()).collect(),
            used: AtomicUsize::new(0),
            capacity: bytes,
            generation: Generation(rand::random()),
            sweeper: Once::new(),
        }))
    }

    /// The bytes that count against the capacity.
    pub fn used(&self) -> usize {
        self.0.used.load(Relaxed)
    }
}

impl Default for MemoryStore {
    fn default() -> Self {
        Self::new()
    }
}

impl Shared {
    fn shard(&self, key: Key) -> &Mutex<Shard> {
        &self.shards[usize::from(key.0[0]) % SHARDS]
    }

    fn swap(
        &self,
        Swap {
            key, expect, put, ..
        }: Swap,
    ) -> Result<SwapOutcome, StoreError> {
        let now = Instant::now();
        let shard = &mut *self.shard(key).lock();
        let entry = shard.records.entry(key);
        let old = match &entry {
            Entry::Occupied(entry) => Some(entry.get()),
            Entry::Vacant(_) => None,
        };
        let live = old
            .filter(|kept| kept.expires > now)
            .map(|kept| &kept.value);
        if live != expect.as_ref() {
            return Ok(SwapOutcome::Found(live.cloned()));
        }
        let freed = old.map_or(0, |kept| cost(&kept.value));
        let Some(put) = put else {
            if let Entry::Occupied(entry) = entry {
                entry.remove();
                self.used.fetch_sub(freed, Relaxed);
            }
            return Ok(SwapOutcome::Done);
        };
        self.resize(freed, cost(&put.value), put.kind)?;
        let expires = now + put.ttl;
        entry.insert_entry(Kept {
            value: put.value,
            expires,
            watchers: None,
        });
        shard.next_expiry = Some(shard.next_expiry.map_or(expires, |next| next.min(expires)));
        Ok(SwapOutcome::Done)
    }

    fn resize(&self, freed: usize, taken: usize, kind: Kind) -> Result<(), StoreError> {
        let limit = match kind {
            Kind::Token => self.capacity / 4 * 3,
            Kind::Claim => self.capacity / 16 * 15,
            Kind::Receipt => self.capacity,
        };
        let resized =
            |used: usize| Some(used - freed + taken).filter(|&after| after <= used.max(limit));
        self.used
            .fetch_update(Relaxed, Relaxed, resized)
            .map(drop)
            .map_err(|_| StoreError::Full)
    }

    /// Returns when the shard's next record expires.
    fn sweep(&self, shard: &Mutex<Shard>, now: Instant) -> Option<Instant> {
        let shard = &mut *shard.lock();
        if shard.next_expiry? <= now {
            let expired = shard.records.extract_if(|_, kept| kept.expires <= now);
            self.used
                .fetch_sub(expired.map(|(_, kept)| cost(&kept.value)).sum(), Relaxed);
            shard.next_expiry = shard.records.values().map(|kept| kept.expires).min();
            shard.records.shrink_to(shard.records.len() * 2);
        }
        shard.next_expiry
    }
}

async fn sweep_while_used(store: Weak<Shared>) {
    while let Some(store) = store.upgrade() {
        let now = Instant::now();
        let mut due = now + LATEST_SWEEP;
        for shard in &store.shards {
            if let Some(next) = store.sweep(shard, now) {
                due = due.min(next);
                tokio::task::yield_now().await;
            }
        }
        drop(store);
        time::sleep_until(due.max(Instant::now() + SOONEST_SWEEP)).await;
    }
}

impl Store for MemoryStore {
    fn swap(&self, swap: Swap) -> StoreFuture<'_, Swapped> {
        self.0
            .sweeper
            .call_once(|| drop(tokio::spawn(sweep_while_used(Arc::downgrade(&self.0)))));
        let generation = Some(self.0.generation);
        Box::pin(ready(self.0.swap(swap).map(|outcome| Swapped {
            outcome,
            generation,
        })))
    }

    fn read(&self, key: Key) -> StoreFuture<'_, Snapshot> {
        let shard = self.0.shard(key).lock();
        let now = Instant::now();
        let live = shard.records.get(&key).filter(|kept| kept.expires > now);
        let record = live.map(|kept| (kept.value.clone(), kept.expires - now));
        Box::pin(ready(Ok(Snapshot {
            replicated: false,
            record,
            generation: self.0.generation,
        })))
    }

    fn watch(&self, key: Key, current: Bytes, limit: Duration) -> StoreFuture<'_, ()> {
        let mut shard = self.0.shard(key).lock();
        let unchanged = shard
            .records
            .get_mut(&key)
            .filter(|kept| kept.value == current);
        let change = unchanged.map(|kept| {
            let until = kept.expires.min(Instant::now() + limit);
            (
                until,
                kept.watchers
                    .get_or_insert_default()
                    .clone()
                    .notified_owned(),
            )
        });
        Box::pin(async move {
            if let Some((until, change)) = change {
                let _ = time::timeout_at(until, change).await;
            }
            Ok(())
        })
    }
}
