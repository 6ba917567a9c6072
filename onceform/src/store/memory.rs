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
    sync::watch,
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
    started: Instant,
    sweeper: Once,
}

/// Nanoseconds since the store was made, in half the room of an `Instant`.
type Moment = u64;

#[derive(Default)]
struct Shard {
    records: HashMap<Key, Kept, foldhash::fast::RandomState>,
    /// Kept apart, as few records have any. Each is dropped when its record changes.
    watchers: HashMap<Key, watch::Sender<()>>,
    /// No record expires before this.
    next_expiry: Option<Moment>,
}

struct Kept {
    value: Arc<[u8]>,
    expires: Moment,
}

impl Kept {
    fn bytes(&self) -> Bytes {
        Bytes::from_owner(self.value.clone())
    }

    /// The memory it takes. Small ones cost alike, so a token always has room for its claim.
    fn cost(&self) -> usize {
        128 + self.value.len().max(64)
    }
}

fn nanos(duration: Duration) -> u64 {
    duration.as_nanos().try_into().unwrap_or(u64::MAX)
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
            started: Instant::now(),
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

    fn now(&self) -> Moment {
        nanos(self.started.elapsed())
    }

    fn swap(&self, swap: &Swap) -> Result<SwapOutcome, StoreError> {
        let now = self.now();
        let new = swap.put.as_ref().map(|put| {
            let kept = Kept {
                value: put.value[..].into(),
                expires: now.saturating_add(nanos(put.ttl)),
            };
            (kept, put.kind)
        });
        let shard = &mut *self.shard(swap.key).lock();
        let entry = shard.records.entry(swap.key);
        let old = match &entry {
            Entry::Occupied(entry) => Some(entry.get()),
            Entry::Vacant(_) => None,
        };
        let live = old.filter(|kept| kept.expires > now);
        if live.map(|kept| &*kept.value) != swap.expect.as_deref() {
            return Ok(SwapOutcome::Found(live.map(Kept::bytes)));
        }
        let freed = old.map_or(0, Kept::cost);
        match (new, entry) {
            (Some((kept, kind)), entry) => {
                self.resize(freed, kept.cost(), kind)?;
                shard.next_expiry =
                    Some(kept.expires.min(shard.next_expiry.unwrap_or(Moment::MAX)));
                entry.insert_entry(kept);
            }
            (None, Entry::Occupied(entry)) => {
                entry.remove();
                self.used.fetch_sub(freed, Relaxed);
            }
            (None, Entry::Vacant(_)) => {}
        }
        if !shard.watchers.is_empty() {
            shard.watchers.remove(&swap.key);
        }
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
    fn sweep(&self, shard: &Mutex<Shard>, now: Moment) -> Option<Moment> {
        let shard = &mut *shard.lock();
        if shard.next_expiry? <= now {
            for (key, expired) in shard.records.extract_if(|_, kept| kept.expires <= now) {
                self.used.fetch_sub(expired.cost(), Relaxed);
                shard.watchers.remove(&key);
            }
            shard.next_expiry = shard.records.values().map(|kept| kept.expires).min();
            shard.records.shrink_to(shard.records.len() * 2);
        }
        shard.next_expiry
    }
}

async fn sweep_while_used(store: Weak<Shared>) {
    while let Some(store) = store.upgrade() {
        let now = store.now();
        let mut pause = LATEST_SWEEP;
        for shard in &store.shards {
            if let Some(next) = store.sweep(shard, now) {
                pause = pause.min(Duration::from_nanos(next.saturating_sub(now)));
                tokio::task::yield_now().await;
            }
        }
        drop(store);
        time::sleep(pause.max(SOONEST_SWEEP)).await;
    }
}

impl Store for MemoryStore {
    fn swap(&self, swap: Swap) -> StoreFuture<'_, Swapped> {
        self.0
            .sweeper
            .call_once(|| drop(tokio::spawn(sweep_while_used(Arc::downgrade(&self.0)))));
        let generation = Some(self.0.generation);
        Box::pin(ready(self.0.swap(&swap).map(|outcome| Swapped {
            outcome,
            generation,
        })))
    }

    fn read(&self, key: Key) -> StoreFuture<'_, Snapshot> {
        let shard = self.0.shard(key).lock();
        let now = self.0.now();
        let live = shard.records.get(&key).filter(|kept| kept.expires > now);
        let record = live.map(|kept| (kept.bytes(), Duration::from_nanos(kept.expires - now)));
        Box::pin(ready(Ok(Snapshot {
            replicated: false,
            record,
            generation: self.0.generation,
        })))
    }

    fn watch(&self, key: Key, current: Bytes, limit: Duration) -> StoreFuture<'_, ()> {
        let shard = &mut *self.0.shard(key).lock();
        let unchanged = shard
            .records
            .get(&key)
            .filter(|kept| *kept.value == *current);
        let change = unchanged.map(|kept| {
            let left = Duration::from_nanos(kept.expires.saturating_sub(self.0.now()));
            let watchers = shard.watchers.entry(key).or_default();
            (Instant::now() + left.min(limit), watchers.subscribe())
        });
        Box::pin(async move {
            if let Some((until, mut change)) = change {
                let _ = time::timeout_at(until, change.changed()).await;
            }
            Ok(())
        })
    }

    fn scan(&self, prefix: &'static [u8]) -> Option<StoreFuture<'_, Vec<Key>>> {
        Some(Box::pin(async move {
            let (mut keys, now) = (Vec::new(), self.0.now());
            let matches = |kept: &Kept| kept.expires > now && kept.value.starts_with(prefix);
            for shard in &self.0.shards {
                keys.extend(
                    (shard.lock().records.iter())
                        .filter_map(|(key, kept)| matches(kept).then_some(*key)),
                );
                tokio::task::yield_now().await;
            }
            Ok(keys)
        }))
    }
}
