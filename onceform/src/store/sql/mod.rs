//! A store in a SQL table, for apps that have no Redis.

mod backend;
mod connect;
mod generation;
mod records;
mod writer;

use std::{
    fmt,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use sqlx::Pool;
use tokio::{sync::Notify, time};

use self::backend::{Backend, Pooled};
use super::{
    Bytes, Key, Kind, Snapshot, Store, StoreError, StoreFuture, Swap, SwapOutcome, Swapped,
};
use crate::sql::{Database, Error};

/// Leaves time to refuse a request within two seconds.
const DEADLINE: Duration = Duration::from_millis(1500);
const SWEEP_EVERY: Duration = Duration::from_secs(30);
/// Another server's change is seen by polling, which starts fast and slows to this.
const SLOWEST_POLL: Duration = Duration::from_millis(50);

/// Keeps tokens, claims and receipts in the table `onceform_store`, by the database's clock.
///
/// It forgets nothing on a restart, and purges expired rows by itself.
#[derive(Clone)]
pub struct SqlStore {
    shared: Arc<Shared>,
    max_tokens: u64,
}

struct Shared {
    backend: Box<dyn Backend>,
    /// Live tokens at the last sweep, and those that this process has stored since.
    tokens: AtomicU64,
    /// Wakes this process's watchers, by the first byte of their key.
    changes: [Notify; 256],
}

impl SqlStore {
    /// Connects to a `sqlite:`, `postgres:` or `mysql:` URL, which may be the app's own.
    ///
    /// A lease must be renewed while its handler holds a transaction. So the store has a pool to
    /// itself, and on SQLite a file too: the URL's, with `.onceform` added.
    pub async fn connect(url: &str) -> Result<Self, Error> {
        connect::by_scheme(url).await
    }

    /// Uses a pool with settings of your own. Handlers must share neither the pool nor, on SQLite,
    /// its file: a claim whose lease can't be renewed ends as unknown.
    pub async fn from_dedicated_pool<DB: Database>(pool: Pool<DB>) -> Result<Self, Error> {
        let shared = Arc::new(Shared {
            backend: Box::new(Pooled::new(pool).await?),
            tokens: AtomicU64::new(0),
            changes: std::array::from_fn(|_| Notify::new()),
        });
        let weak = Arc::downgrade(&shared);
        tokio::spawn(async move {
            loop {
                time::sleep(SWEEP_EVERY).await;
                let Some(shared) = weak.upgrade() else { return };
                if let Err(error) = shared.sweep().await {
                    tracing::warn!(%error, "expired records were not purged");
                }
            }
        });
        Ok(Self {
            shared,
            max_tokens: 3_000_000,
        })
    }

    /// Sets about how many tokens may be live, from all servers, before more are refused. The
    /// default of three million leaves room for renewals past the engine's own limit.
    pub fn max_tokens(mut self, max_tokens: u64) -> Self {
        self.max_tokens = max_tokens;
        self
    }

    /// Creates the table if it is missing. Every server may call it on every start.
    pub async fn migrate(&self) -> Result<(), Error> {
        self.shared.backend.migrate().await
    }

    /// Deletes expired rows now, as the store does every 30 seconds, and counts them.
    pub async fn purge(&self) -> Result<u64, Error> {
        self.shared.sweep().await
    }
}

impl Shared {
    async fn sweep(&self) -> Result<u64, Error> {
        let purged = self.backend.purge().await?;
        self.tokens
            .store(self.backend.count_tokens().await?, Ordering::Relaxed);
        Ok(purged)
    }

    fn changes(&self, key: Key) -> &Notify {
        &self.changes[usize::from(key.0[0])]
    }
}

impl Store for SqlStore {
    fn swap(&self, swap: Swap) -> StoreFuture<'_, Swapped> {
        Box::pin(async move {
            let Shared {
                backend, tokens, ..
            } = &*self.shared;
            let key = swap.key;
            let new_token = swap.expect.is_none()
                && (swap.put.as_ref()).is_some_and(|put| put.kind == Kind::Token);
            if new_token && tokens.load(Ordering::Relaxed) >= self.max_tokens {
                return Err(StoreError::Full);
            }
            let swapped = in_time(backend.swap(swap)).await?;
            if swapped.outcome == SwapOutcome::Done {
                tokens.fetch_add(new_token.into(), Ordering::Relaxed);
                self.shared.changes(key).notify_waiters();
            }
            Ok(swapped)
        })
    }

    fn read(&self, key: Key) -> StoreFuture<'_, Snapshot> {
        Box::pin(in_time(self.shared.backend.read(key)))
    }

    fn watch(&self, key: Key, current: Bytes, limit: Duration) -> StoreFuture<'_, ()> {
        Box::pin(async move {
            let started = time::Instant::now();
            loop {
                let changed = self.shared.changes(key).notified();
                let value = in_time(self.shared.backend.value(key)).await?;
                let waited = started.elapsed();
                if value.as_ref() != Some(&current) || waited >= limit {
                    return Ok(());
                }
                let pause = (waited / 4).clamp(Duration::from_millis(2), SLOWEST_POLL);
                let _ = time::timeout(pause.min(limit - waited), changed).await;
            }
        })
    }

    fn scan(&self, prefix: &'static [u8]) -> Option<StoreFuture<'_, Vec<Key>>> {
        Some(Box::pin(async move {
            let (mut keys, mut after) = (Vec::new(), Vec::new());
            loop {
                let page = in_time(self.shared.backend.page(&after, prefix)).await?;
                let Some((last, _)) = page.last() else {
                    return Ok(keys);
                };
                after = last.clone();
                let matching = page.into_iter().filter(|(_, matches)| *matches);
                keys.extend(matching.filter_map(|(id, _)| id.try_into().ok().map(Key)));
            }
        }))
    }
}

async fn in_time<T>(operation: StoreFuture<'_, T>) -> Result<T, StoreError> {
    let late = |_| {
        Err(StoreError::unavailable(
            "the database gave no answer in time",
        ))
    };
    time::timeout(DEADLINE, operation)
        .await
        .unwrap_or_else(late)
}

impl fmt::Debug for SqlStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SqlStore").finish_non_exhaustive()
    }
}
