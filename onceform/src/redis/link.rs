//! A connection that many callers share.
//!
//! One batch is in flight at a time, and requests made meanwhile form the next. So a lone request
//! leaves at once, and under load many share each write, read, `INFO` and `WAIT`.

use std::sync::Arc;

use futures_util::TryFutureExt;
use parking_lot::Mutex;
use redis::Value;
use tokio::sync::{Notify, oneshot};
use tokio_util::task::AbortOnDropHandle;

use super::{
    Command, ConnectError, address::Endpoint, driver::Driver, generation::History,
    listeners::Listeners, node::Settings, queue::Queue,
};

/// Whether a write must have reached a replica before it counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ack {
    Primary,
    /// The same as `Primary` where there are no replicas.
    Replica,
    /// As `Replica`, and ahead of the queue: a lease that lapsed there would pass for a crash.
    ReplicaUrgently,
}

/// The answer to a request that Redis did not refuse.
pub(crate) struct Answer {
    /// The reply to its last command.
    pub reply: Value,
    /// Present if it was wanted.
    pub history: Option<History>,
    /// False if a replica should have confirmed the request's writes, and none did.
    pub acknowledged: bool,
}

/// What a link's callers and its driver share.
#[derive(Default)]
pub(super) struct Mailbox {
    pub queue: Mutex<Queue>,
    pub work: Notify,
    pub listeners: Mutex<Listeners>,
}

impl Mailbox {
    pub(super) fn post<'a>(
        &self,
        wants_history: bool,
        is_urgent: bool,
        commands: impl IntoIterator<Item = Command<'a>>,
    ) -> oneshot::Receiver<Result<Answer, ConnectError>> {
        let (answer, receiver) = oneshot::channel();
        let mut queue = self.queue.lock();
        let was_idle = queue.callers.is_empty();
        queue.push(wants_history, is_urgent, commands, answer);
        drop(queue);
        if was_idle {
            self.work.notify_one();
        }
        receiver
    }
}

/// Connects when first used, and again after any failure. It never resends a request.
pub(super) struct Link {
    pub mailbox: Arc<Mailbox>,
    _driver: AbortOnDropHandle<()>,
}

impl Link {
    pub(super) fn new(endpoint: Endpoint, settings: Arc<Settings>, ack: Ack) -> Self {
        let mailbox = Arc::<Mailbox>::default();
        let driver = Driver {
            endpoint,
            settings,
            ack,
            mailbox: mailbox.clone(),
        };
        Self {
            mailbox,
            _driver: AbortOnDropHandle::new(tokio::spawn(driver.run())),
        }
    }

    /// Queues a request at once. It fails with the first error among its commands' replies.
    /// In a cluster, one that wants its history must end by reading its slot's marker.
    pub(super) fn send<'a>(
        &self,
        wants_history: bool,
        commands: impl IntoIterator<Item = Command<'a>>,
    ) -> Pending {
        Pending(self.mailbox.post(wants_history, false, commands))
    }

    /// The same, ahead of the requests that are waiting.
    pub(super) fn send_first<'a>(
        &self,
        wants_history: bool,
        commands: impl IntoIterator<Item = Command<'a>>,
    ) -> Pending {
        Pending(self.mailbox.post(wants_history, true, commands))
    }
}

/// A request that has been queued.
pub(crate) struct Pending(oneshot::Receiver<Result<Answer, ConnectError>>);

impl Pending {
    pub(crate) fn answer(self) -> impl Future<Output = Result<Answer, ConnectError>> {
        self.0.unwrap_or_else(|_| {
            Err(ConnectError::NoPrimary(
                "the Tokio runtime that connected to Redis has shut down",
            ))
        })
    }
}
