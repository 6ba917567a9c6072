//! Work that outlives whoever awaits it.

use std::{
    future::Future,
    pin::Pin,
    task::{Context, Poll},
};

use tokio::runtime::Handle;
use tokio_util::task::task_tracker::TrackedFuture;
use tracing::{Instrument, Span, instrument::Instrumented};

use super::Engine;

impl Engine {
    /// Runs `work` to its end, and has shutdown wait for it.
    ///
    /// It is polled in place, and moves to a task of its own only if it is dropped unfinished, as
    /// when a client disconnects. So the usual request pays for no task.
    ///
    /// Keep `work` small by boxing what it seldom awaits: it is allocated for every request, and
    /// allocators are quickest below a kilobyte.
    #[inline]
    pub fn detached<F>(&self, span: Span, work: F) -> Detached<F>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        Detached(Some(
            self.tasks.track_future(Box::pin(work).instrument(span)),
        ))
    }
}

pub(crate) struct Detached<F: Future<Output: Send> + Send + 'static>(
    Option<TrackedFuture<Instrumented<Pin<Box<F>>>>>,
);

impl<F: Future<Output: Send> + Send + 'static> Future for Detached<F> {
    type Output = F::Output;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        // Taken out while it is polled, so that work that panics is not moved on.
        let mut work = self.0.take().expect("polled after it finished");
        let poll = Pin::new(&mut work).poll(cx);
        self.0 = poll.is_pending().then_some(work);
        poll
    }
}

impl<F: Future<Output: Send> + Send + 'static> Drop for Detached<F> {
    fn drop(&mut self) {
        if let Some(work) = self.0.take()
            && let Ok(runtime) = Handle::try_current()
        {
            runtime.spawn(work);
        }
    }
}
