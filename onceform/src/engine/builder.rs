//! Settings and their defaults.

use std::{
    sync::{Arc, Once},
    time::{Duration, SystemTime},
};

use tokio::sync::Semaphore;

use super::{
    Engine, Keyring, Onceform, Secret, SubmissionId, budget::Budget, generations::Generations,
    large,
};
use crate::store::Store;

const MIB: usize = 1 << 20;

pub(crate) struct Settings {
    pub token_ttl: Duration,
    pub lease: Duration,
    pub wait: Duration,
    pub keep_receipts: Duration,
    pub max_body: usize,
    pub max_upload: usize,
    pub max_result: usize,
    pub max_tokens: usize,
    max_running: usize,
    max_waiting: usize,
    max_buffered: usize,
    max_spooled: u64,
    pub on_unknown: Box<dyn Fn(SubmissionId) + Send + Sync>,
    pub clock: Box<dyn Fn() -> SystemTime + Send + Sync>,
}

/// Settings for an [`Onceform`]. Limits count per process.
#[must_use]
pub struct Builder {
    store: Box<dyn Store>,
    keyring: Keyring,
    settings: Settings,
}

impl Builder {
    pub(super) fn new(store: Box<dyn Store>, secret: Secret) -> Self {
        let settings = Settings {
            token_ttl: Duration::from_secs(15 * 60),
            lease: Duration::from_secs(30),
            wait: Duration::from_secs(10),
            keep_receipts: Duration::from_secs(24 * 60 * 60),
            max_body: 2 * MIB,
            max_upload: 64 * MIB,
            max_result: 4 * MIB,
            max_tokens: 1_000_000,
            max_running: 10_000,
            max_waiting: 10_000,
            max_buffered: 256 * MIB,
            max_spooled: 8 << 30,
            on_unknown: Box::new(|_| {}),
            clock: Box::new(SystemTime::now),
        };
        Self {
            store,
            keyring: Keyring::new(secret),
            settings,
        }
    }

    /// Also accepts what this secret signed. Keep a retired one for as long as receipts are kept.
    pub fn previous_secret(mut self, secret: Secret) -> Self {
        self.keyring.accept(secret);
        self
    }

    /// How long a token is good before it must be renewed. Default: 15 minutes.
    pub fn token_ttl(mut self, ttl: Duration) -> Self {
        self.settings.token_ttl = ttl;
        self
    }

    /// How long a silent server keeps its claim. It is renewed while the handler runs.
    /// Default: 30 seconds.
    pub fn lease(mut self, lease: Duration) -> Self {
        self.settings.lease = lease;
        self
    }

    /// How long a duplicate waits for the first result. Zero refuses at once. Default: 10 seconds.
    pub fn wait(mut self, wait: Duration) -> Self {
        self.settings.wait = wait;
        self
    }

    /// How long a result is replayed. After that a key or message id looks new. Default: 24 hours.
    pub fn keep_receipts(mut self, keep: Duration) -> Self {
        self.settings.keep_receipts = keep;
        self
    }

    /// The largest request body, in bytes, not counting a multipart body's files. It also becomes
    /// the limit of axum's extractors on guarded routes. Default: 2 MiB, as in axum.
    pub fn max_body(mut self, bytes: usize) -> Self {
        self.settings.max_body = bytes;
        self
    }

    /// The largest multipart body, in bytes. Files wait on disk. Default: 64 MiB.
    pub fn max_upload(mut self, bytes: usize) -> Self {
        self.settings.max_upload = bytes;
        self
    }

    /// The largest result kept for replay, in bytes. A larger one is delivered once.
    /// Default: 4 MiB.
    pub fn max_result(mut self, bytes: usize) -> Self {
        self.settings.max_result = bytes;
        self
    }

    /// How many unspent tokens may be in the store. Past that, tokens are only signed, as a page's
    /// are. Default: 1,000,000.
    pub fn max_tokens(mut self, tokens: usize) -> Self {
        self.settings.max_tokens = tokens;
        self
    }

    /// How many handlers may run at once. Default: 10,000.
    pub fn max_running(mut self, handlers: usize) -> Self {
        self.settings.max_running = handlers;
        self
    }

    /// How many duplicates may wait at once. Default: 10,000.
    pub fn max_waiting(mut self, duplicates: usize) -> Self {
        self.settings.max_waiting = duplicates;
        self
    }

    /// How many bytes requests may make the kit hold in memory, in all: bodies and their fields, its
    /// own pages, and results that are being read or sent. Each has 32 KiB besides. Default: 256 MiB.
    pub fn max_buffered(mut self, bytes: usize) -> Self {
        self.settings.max_buffered = bytes;
        self
    }

    /// How many bytes of request bodies may be held in temporary files, in all. Default: 8 GiB.
    pub fn max_spooled(mut self, bytes: u64) -> Self {
        self.settings.max_spooled = bytes;
        self
    }

    /// Called for a run that was cut short, so that someone can check and
    /// [`settle`](Onceform::settle) it: when a server finds it in the store, and each time that a
    /// sender is told that its outcome is unknown. It must not block.
    pub fn on_unknown(mut self, hook: impl Fn(SubmissionId) + Send + Sync + 'static) -> Self {
        self.settings.on_unknown = Box::new(hook);
        self
    }

    /// Replaces the clock by which tokens expire.
    #[cfg(feature = "testing")]
    pub fn clock(mut self, clock: impl Fn() -> SystemTime + Send + Sync + 'static) -> Self {
        self.settings.clock = Box::new(clock);
        self
    }

    /// Makes the guard.
    ///
    /// # Panics
    /// If `token_ttl`, `lease` or `keep_receipts` is zero, or any time is over ten years.
    pub fn build(self) -> Onceform {
        let Self {
            store,
            keyring,
            settings,
        } = self;
        let shortest = Duration::from_millis(1);
        let longest = Duration::from_secs(10 * 366 * 24 * 60 * 60);
        for (name, time) in [
            ("token_ttl", settings.token_ttl),
            ("lease", settings.lease),
            ("keep_receipts", settings.keep_receipts),
            ("wait", settings.wait.max(shortest)),
        ] {
            assert!(
                (shortest..=longest).contains(&time),
                "Onceform's `{name}` is {time:?}; set it between a millisecond and ten years"
            );
        }
        let permits = |count: usize| Semaphore::new(count.min(Semaphore::MAX_PERMITS));
        let engine = Engine {
            generations: Generations::new(|key| store.place(key)),
            store,
            keyring,
            tasks: Default::default(),
            buffered: Budget::new("max_buffered", settings.max_buffered as u64),
            spooled: Budget::new("max_spooled", settings.max_spooled),
            large_reads: permits(large::READ_AT_ONCE as usize),
            last_overload: Default::default(),
            store_is_failing: Default::default(),
            running: Arc::new(permits(settings.max_running)),
            late_claims: Arc::new(permits(settings.max_running)),
            waiting: permits(settings.max_waiting),
            watchers: Default::default(),
            live_tokens: Default::default(),
            note_kib: Default::default(),
            watching: Once::new(),
            finishers: Default::default(),
            settings,
        };
        let engine = Arc::new(engine);
        engine.watch_for_lapses();
        Onceform {
            engine,
            mounts: Arc::default(),
        }
    }
}
