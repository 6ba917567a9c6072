//! A flow's settings and their defaults.

use std::{sync::Arc, time::Duration};

use sqlx::Pool;

use super::{
    Definition, Flow, Function, Halt, Hook, StepFailure, Steps, Stored, table::Rows, worker,
};
use crate::{Onceform, engine::Engine, sql::Database};

const WEEK: Duration = Duration::from_secs(7 * 24 * 60 * 60);

impl Onceform {
    /// Defines a [`Flow`], which keeps its progress in `pool`'s database.
    ///
    /// The name tells its rows from other flows', so keep it for as long as they last.
    ///
    /// # Panics
    /// If the name is past 64 bytes.
    pub fn flow<DB, I, O, F>(
        &self,
        name: &'static str,
        pool: &Pool<DB>,
        function: impl Fn(Steps<DB>, I) -> F + Send + Sync + 'static,
    ) -> FlowBuilder<DB, I, O>
    where
        DB: Database,
        F: Future<Output = Result<O, Halt>> + Send + 'static,
    {
        assert!(name.len() <= 64, "shorten the flow's name to 64 bytes");
        FlowBuilder {
            engine: self.engine.clone(),
            pool: pool.clone(),
            name,
            function: Box::new(move |steps, input| Box::pin(function(steps, input))),
            hook: None,
            version: 1,
            attempts: 30,
            first_pause: Duration::from_millis(250),
            timeout: Duration::from_secs(60),
            keep: WEEK,
        }
    }
}

/// Settings for a [`Flow`]. Made by [`Onceform::flow`].
#[must_use = "call `start`"]
pub struct FlowBuilder<DB: Database, I, O> {
    engine: Arc<Engine>,
    pool: Pool<DB>,
    name: &'static str,
    function: Function<DB, I, O>,
    hook: Option<Hook<DB, I, O>>,
    version: u32,
    attempts: u32,
    first_pause: Duration,
    timeout: Duration,
    keep: Duration,
}

impl<DB: Database, I: Stored, O: Stored> FlowBuilder<DB, I, O> {
    /// Raise it when servers that run the code before could not finish what this code starts. A
    /// server takes over only flows of its own version or a lower one. Default: 1.
    pub fn version(mut self, version: u32) -> Self {
        self.version = version;
        self
    }

    /// How many times a step is tried before the flow gives up. Default: 30, which takes about
    /// five hours. Stay within the time for which your services remember a key.
    pub fn attempts(mut self, attempts: u32) -> Self {
        self.attempts = attempts;
        self
    }

    /// The pause after a step's first failure. Each later one doubles, up to ten minutes, and a
    /// random part is added to each. Default: 250 milliseconds.
    pub fn first_pause(mut self, pause: Duration) -> Self {
        self.first_pause = pause;
        self
    }

    /// How long a call or a transaction may take before it counts as failed. Default: 60 seconds.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// How long a finished flow's result is kept, after which its id looks new. Default: 7 days.
    /// It is never less than [`keep_receipts`](crate::Builder::keep_receipts).
    pub fn keep(mut self, keep: Duration) -> Self {
        self.keep = keep;
        self
    }

    /// Runs when the flow gives up, to refund or otherwise settle it. Its steps are stored and
    /// retried as the flow's are.
    ///
    /// `Some` becomes the flow's result. `None` leaves the flow [stuck](Flow::stuck), for an
    /// operator who may run it on, so return that only if the hook has undone nothing.
    pub fn on_give_up<F>(
        mut self,
        hook: impl Fn(Steps<DB>, I, StepFailure) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Option<O>, Halt>> + Send + 'static,
    {
        self.hook = Some(Box::new(move |steps, input, failure| {
            Box::pin(hook(steps, input, failure))
        }));
        self
    }

    /// Makes the flow, and starts the task that finishes abandoned submissions. That task ends
    /// when the last clone of the flow is dropped, or on [`drain`](Onceform::drain).
    ///
    /// # Panics
    /// Outside a Tokio runtime.
    #[must_use = "abandoned submissions are finished only while the flow is kept"]
    pub fn start(self) -> Flow<DB, I, O> {
        let keep = self.keep.max(self.engine.settings.keep_receipts);
        let rows = Rows::new(
            self.engine.clone(),
            self.pool,
            self.name,
            self.version,
            keep,
        );
        let flow = Arc::new(Definition {
            rows: Arc::new(rows),
            function: self.function,
            hook: self.hook,
            attempts: self.attempts.into(),
            first_pause: self.first_pause,
            timeout: self.timeout,
        });
        let weak = Arc::downgrade(&flow);
        self.engine.finishers.lock().push(weak.clone());
        tokio::spawn(worker::work(weak));
        Flow(flow)
    }
}
