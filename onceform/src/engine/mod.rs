//! The state machine behind every door: claim, lease, wait, receipt and replay.

pub(crate) mod budget;
mod builder;
mod claim;
mod dedup_guard;
mod detach;
pub(crate) mod framing;
mod generations;
pub(crate) mod json;
mod lapsed;
mod large;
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
    sync::{Arc, Once, Weak, atomic::AtomicBool},
    time::{Duration, SystemTime},
};

use parking_lot::Mutex;
use tokio::{sync::Semaphore, time::Instant};
use tokio_util::task::TaskTracker;

use self::{
    budget::Budget, builder::Settings, generations::Generations, quota::Quota, record::Record,
    secret::Keyring, telemetry::StoreCall, waiting::Watchers,
};
pub use self::{
    builder::Builder,
    dedup_guard::DedupGuard,
    run::{Advice, Ran, RunError},
    secret::{Secret, SecretError},
    submission::{InvalidSubmissionId, Submission, SubmissionId},
    unknown::SettleError,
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

const OVERLOAD_LASTS: Duration = Duration::from_secs(2);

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

    /// For a readiness probe. Checks that the store takes writes, and that no request with a good
    /// token or a key was refused in the last two seconds because a limit was reached.
    pub async fn ready(&self) -> Result<(), StoreError> {
        if let Some((at, limit)) = *self.engine.last_overload.lock()
            && at.elapsed() < OVERLOAD_LASTS
        {
            return Err(StoreError::unavailable(format!(
                "this server is at its `{limit}`"
            )));
        }
        // An empty note, written the way a claim is.
        let put = Put {
            value: Record::Note.encode(),
            ttl: Duration::from_secs(1),
            kind: Kind::Claim,
        };
        let key = Key(rand::random());
        let probe = Swap {
            key,
            expect: None,
            put: Some(put),
            wants_generation: true,
        };
        if let Some(generation) = self.engine.swap(probe).await?.generation {
            self.engine.note_generation(key, generation);
        }
        Ok(())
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
    /// What requests make the kit hold in memory.
    pub buffered: Arc<Budget>,
    /// Request bodies on disk.
    pub spooled: Arc<Budget>,
    /// Bytes of large results that are on their way from the store.
    large_reads: Semaphore,
    last_overload: Mutex<Option<(Instant, &'static str)>>,
    store_is_failing: AtomicBool,
    running: Arc<Semaphore>,
    /// Given-up claims that are still being looked for.
    late_claims: Arc<Semaphore>,
    waiting: Semaphore,
    watchers: Watchers,
    live_tokens: Quota,
    note_kib: Quota,
    generations: Generations,
    /// Whether the search for lapsed claims has begun.
    watching: Once,
    pub finishers: Mutex<Vec<Weak<dyn Finisher>>>,
}

impl Engine {
    fn swap(&self, swap: Swap) -> StoreCall<'_, Swapped> {
        StoreCall::new(self.store.swap(swap), &self.store_is_failing)
    }

    fn read(&self, key: Key) -> StoreCall<'_, Snapshot> {
        StoreCall::new(self.store.read(key), &self.store_is_failing)
    }

    /// A request that had the right to be served was refused, because this setting was reached.
    pub fn note_overload(&self, limit: &'static str) {
        *self.last_overload.lock() = Some((Instant::now(), limit));
        telemetry::overload(limit);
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
