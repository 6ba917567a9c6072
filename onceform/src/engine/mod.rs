//! The state machine behind every door: claim, lease, wait, receipt and replay.

mod builder;
mod claim;
mod dedup_guard;
mod detach;
pub(crate) mod framing;
pub(crate) mod json;
mod lapsed;
mod lease;
mod notes;
mod quota;
mod record;
mod run;
mod secret;
mod standing;
mod submission;
pub(crate) mod telemetry;
pub(crate) mod token;
mod tokens;
mod unknown;
mod waiting;

use std::{
    fmt,
    sync::{Arc, Once, Weak, atomic::AtomicU64},
    time::{Duration, SystemTime},
};

use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio_util::task::TaskTracker;

pub use self::{
    builder::Builder,
    dedup_guard::DedupGuard,
    run::{Advice, Ran, RunError},
    secret::{Secret, SecretError},
    submission::{InvalidSubmissionId, Submission, SubmissionId},
    unknown::SettleError,
};
use self::{
    builder::Settings, quota::Quota, record::Record, secret::Keyring, telemetry::StoreCall,
    waiting::Watchers,
};
pub(crate) use self::{
    claim::{Attempt, Claimed, Denied, Door},
    dedup_guard::Resumable,
    detach::Detached,
    lapsed::Finisher,
    lease::Lease,
    standing::Standing,
    submission::Verdict,
};
use crate::store::{Key, Kind, Put, Snapshot, Store, StoreError, Swap, Swapped};

/// The guard: one store and its secrets, shared by every door. Clones are cheap and share it all.
///
/// | Door | The id comes from |
/// |---|---|
/// | [`forms`](Self::forms) | a token that the server signed |
/// | [`keys`](Self::keys) | the caller's `Idempotency-Key` |
/// | [`run`](Self::run) | you, such as a message's id |
#[derive(Clone)]
pub struct Onceform {
    pub(crate) engine: Arc<Engine>,
    pub(crate) mounts: Arc<crate::http::Mounts>,
}

impl Onceform {
    /// A guard with the default settings.
    pub fn new(store: impl Store, secret: Secret) -> Self {
        Self::builder(store, secret).build()
    }

    /// A guard with settings of your own.
    pub fn builder(store: impl Store, secret: Secret) -> Builder {
        Builder::new(Box::new(store), secret)
    }

    /// Checks that the store takes writes, for a readiness probe.
    pub async fn ready(&self) -> Result<(), StoreError> {
        // An empty note, written the way a claim is.
        let put = Put {
            value: Record::Note.encode(),
            ttl: Duration::from_secs(1),
            kind: Kind::Claim,
        };
        let probe = Swap {
            key: Key(rand::random()),
            expect: None,
            put: Some(put),
            wants_generation: true,
        };
        self.engine.swap(probe).await.map(drop)
    }

    /// Waits for every running handler to finish and its receipt to be written.
    ///
    /// Call it after the listener has closed and before the process ends. A handler whose client
    /// has left is unknown to the HTTP server, so a graceful shutdown alone would cut it short.
    pub async fn drain(&self) {
        self.engine.tasks.close();
        self.engine.tasks.wait().await;
    }
}

impl fmt::Debug for Onceform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Onceform").finish_non_exhaustive()
    }
}

pub(crate) struct Engine {
    store: Box<dyn Store>,
    pub keyring: Keyring,
    pub settings: Settings,
    pub tasks: TaskTracker,
    /// Bytes of request bodies in memory.
    pub buffered: Arc<Semaphore>,
    /// Bytes of request bodies on disk, in KiB.
    pub spooled: Arc<Semaphore>,
    running: Arc<Semaphore>,
    /// Given-up claims that are still being looked for.
    late_claims: Arc<Semaphore>,
    waiting: Semaphore,
    watchers: Watchers,
    live_tokens: Quota,
    note_kib: Quota,
    /// The generation last seen, or 0. Only ever a guess, which saves a round trip when right.
    likely_generation: AtomicU64,
    /// Whether the search for lapsed claims has begun.
    watching: Once,
    pub finishers: Mutex<Vec<Weak<dyn Finisher>>>,
}

impl Engine {
    fn swap(&self, swap: Swap) -> StoreCall<'_, Swapped> {
        StoreCall::new(self.store.swap(swap))
    }

    fn read(&self, key: Key) -> StoreCall<'_, Snapshot> {
        StoreCall::new(self.store.read(key))
    }

    /// Milliseconds since the Unix epoch. Leases never depend on it; only tokens and cookies do.
    pub fn now(&self) -> u64 {
        let now = (self.settings.clock)();
        millis(
            now.duration_since(SystemTime::UNIX_EPOCH)
                .unwrap_or_default(),
        )
    }
}

pub(crate) fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}
