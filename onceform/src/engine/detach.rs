//! Work that outlives whoever awaits it.

use std::{
    pin::Pin,
    task::{Context, Poll},
};

use tokio::runtime::Handle;
use tokio_util::task::task_tracker::TaskTrackerToken;
use tracing::{Instrument, Span, instrument::Instrumented};

use super::{Engine, Submission, telemetry};

impl Submission {
    /// Runs `work` to its end in this submission's span, and has shutdown wait for it.
    ///
    /// It is polled in place, and moves to a task of its own only if it is dropped unfinished, as
    /// when a client disconnects. So the usual request pays for no task.
    ///
    /// Keep `work` small by boxing what it seldom awaits: it is allocated for every request, and
    /// allocators are quickest below a kilobyte.
    #[inline]
    pub(crate) fn detached<F>(self, work: impl FnOnce(Self) -> F) -> Detached<F>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        let (span, delays_shutdown) =
            (telemetry::span(self.attempt()), self.engine().tasks.token());
        let work = Box::pin(work(self)).instrument(span);
        Detached(Some((work, delays_shutdown)))
    }
}

impl Engine {
    /// The same for work that has no submission yet.
    pub fn detached<F>(&self, work: F) -> Detached<F>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        let work = Box::pin(work).instrument(Span::current());
        Detached(Some((work, self.tasks.token())))
    }
}

pub(crate) struct Detached<F: Future<Output: Send> + Send + 'static>(
    Option<(Instrumented<Pin<Box<F>>>, TaskTrackerToken)>,
);

impl<F: Future<Output: Send> + Send + 'static> Detached<F> {
    /// Drops the work where it stands.
    pub fn cancel(&mut self) {
        self.0 = None;
    }
}

impl<F: Future<Output: Send> + Send + 'static> Future for Detached<F> {
    type Output = F::Output;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        // Taken out while it is polled, so that work that panics is not moved on.
        let mut running = self.0.take().expect("polled after it finished");
        let poll = Pin::new(&mut running.0).poll(cx);
        self.0 = poll.is_pending().then_some(running);
        poll
    }
}

impl<F: Future<Output: Send> + Send + 'static> Drop for Detached<F> {
    fn drop(&mut self) {
        if let Some((work, delays_shutdown)) = self.0.take()
            && let Ok(runtime) = Handle::try_current()
        {
            runtime.spawn(async move {
                work.await;
                drop(delays_shutdown);
            });
        }
    }
}
