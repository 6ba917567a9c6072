//! The task behind a link: it sends each batch and hands out the replies.

use std::{convert::Infallible, io, mem, sync::Arc, time::Duration};

use redis::{PushInfo, RedisError, Value};
use tokio::time::{MissedTickBehavior, interval, sleep};

use super::{
    Ack, Answer, Command, ConnectError,
    address::Endpoint,
    connection::Connection,
    error::{convert, failure, refusal},
    generation::{History, history_id},
    info::Info,
    link::Mailbox,
    node::Settings,
    queue::{Batch, Caller},
};

/// How long `WAIT` gives a replica, in milliseconds. It must end before silence means failure.
const REPLICA_PATIENCE: u32 = 500;
/// How often a link with listeners checks that it is alive.
const HEARTBEAT: Duration = Duration::from_secs(1);
/// How long a caller waits for a server that was silent when it was last tried.
const PATIENCE_WHEN_SILENT: Duration = Duration::from_millis(100);
const PING: Command = &[b"PING"];

pub(super) struct Driver {
    pub endpoint: Endpoint,
    pub settings: Arc<Settings>,
    pub ack: Ack,
    pub mailbox: Arc<Mailbox>,
}

impl Driver {
    pub(super) async fn run(self) {
        let mut silence = None;
        loop {
            while self.mailbox.queue.lock().callers.is_empty() {
                self.mailbox.work.notified().await;
            }
            let mut batch = Batch::default();
            let Err(error) = self.connect_and_serve(&mut batch, silence).await;
            let was_silent = error.is_timeout();
            let error = failure(&self.endpoint, error);
            silence = was_silent.then(|| error.clone());
            self.settings.stale.notify_one();
            // Those who queued behind the failure fail with it, or each would wait out its own.
            self.mailbox.listeners.lock().clear();
            self.fail(batch.callers, &error);
        }
    }

    /// Fails these callers, and those in the queue.
    fn fail(&self, callers: Vec<Caller>, error: &ConnectError) {
        let waiting = mem::take(&mut *self.mailbox.queue.lock());
        for caller in callers.into_iter().chain(waiting.callers) {
            let _ = caller.answer.send(Err(error.clone()));
        }
    }

    /// While a server that was silent is tried again, its callers don't wait that out.
    async fn fail_fast(&self, silence: Option<ConnectError>) -> Infallible {
        let Some(error) = silence else {
            return std::future::pending().await;
        };
        loop {
            sleep(PATIENCE_WHEN_SILENT).await;
            self.mailbox.listeners.lock().clear();
            self.fail(Vec::new(), &error);
        }
    }

    /// Runs until the connection fails, which leaves the unanswered callers in `batch`.
    async fn connect_and_serve(
        &self,
        batch: &mut Batch,
        silence: Option<ConnectError>,
    ) -> Result<Infallible, RedisError> {
        let mailbox = self.mailbox.clone();
        let pushes = move |push: PushInfo| {
            mailbox.listeners.lock().deliver(&push.kind, &push.data);
            Ok::<_, Infallible>(())
        };
        let access = &self.settings.access;
        let (connection, traffic) = tokio::select! {
            biased;
            opened = Connection::open(&self.endpoint, access, pushes) => opened?,
            never = self.fail_fast(silence) => match never {},
        };
        // Traffic goes first, so that bytes which have arrived count before a timer that is due.
        tokio::select! {
            biased;
            () = traffic => Err(io::Error::other("it closed the connection").into()),
            error = self.serve(connection, batch) => error,
        }
    }

    async fn serve(
        &self,
        mut connection: Connection,
        batch: &mut Batch,
    ) -> Result<Infallible, RedisError> {
        let mut heartbeat = interval(HEARTBEAT);
        heartbeat.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            let mut returning = 0;
            while self.take_next(batch, returning) {
                returning = batch.callers.len();
                self.exchange(&mut connection, batch).await?;
                // The callers just answered often have a next request: let them join a small batch.
                if !self.mailbox.queue.lock().is_ample() {
                    tokio::task::yield_now().await;
                    returning = 0;
                }
            }
            tokio::select! {
                biased;
                () = self.mailbox.work.notified() => {}
                _ = heartbeat.tick() => if !self.mailbox.listeners.lock().is_empty() {
                    self.mailbox.post(false, false, [PING]);
                },
            }
        }
    }

    fn take_next(&self, batch: &mut Batch, returning: usize) -> bool {
        self.mailbox.queue.lock().fill(batch, returning);
        !batch.callers.is_empty()
    }

    async fn exchange(
        &self,
        connection: &mut Connection,
        batch: &mut Batch,
    ) -> Result<(), RedisError> {
        let Batch { commands, callers } = batch;
        let requested = commands.len();
        let wants_history = callers.iter().any(|caller| caller.wants_history);
        let skips_wait = callers.iter().any(|caller| caller.skips_wait);
        let waits = self.ack == Ack::Replica && !skips_wait;
        if waits {
            commands.cmd("WAIT").arg(1).arg(REPLICA_PATIENCE);
        }
        if wants_history {
            commands.cmd("INFO").arg("replication");
            if self.settings.is_cluster {
                commands.cmd("CLUSTER").arg("INFO");
            } else {
                commands.cmd("GET").arg(&self.settings.marker);
            }
        }
        let mut replies = connection.send(commands).await?;
        commands.clear();
        let mut shared = Replies(replies.split_off(requested.min(replies.len())).into_iter());
        let mut replies = Replies(replies.into_iter());

        let mut acknowledged = Ok(!skips_wait);
        if waits {
            acknowledged = shared.next().map(|acks| acks != Value::Int(0));
            if !matches!(acknowledged, Ok(true)) {
                for queued in &mut self.mailbox.queue.lock().callers {
                    queued.skips_wait = true;
                }
            }
        }
        let acknowledged = acknowledged.map_err(after_the_request);
        let history = wants_history.then(|| self.history(shared).map_err(after_the_request));

        for caller in callers.drain(..) {
            let reads_marker = caller.wants_history && self.settings.is_cluster;
            let reply = replies.last_of(caller.commands - usize::from(reads_marker));
            let mut history = history.as_ref().filter(|_| caller.wants_history).cloned();
            if reads_marker {
                let marker = replies.next().and_then(convert).ok();
                history = history.map(|history| history.map(|it| History { marker, ..it }));
            }
            let _ = caller.answer.send(reply.and_then(|reply| {
                Ok(Answer {
                    reply,
                    history: history.transpose()?,
                    acknowledged: acknowledged.clone()?,
                })
            }));
        }
        Ok(())
    }

    fn history(&self, mut replies: Replies) -> Result<History, ConnectError> {
        let replication = Info::new(replies.next()?)?;
        if !replication.is_primary() {
            self.settings.stale.notify_one();
            return Err(ConnectError::NoPrimary("the server has become a replica"));
        }
        let (cluster, marker) = if self.settings.is_cluster {
            (Some(Info::new(replies.next()?)?), None)
        } else {
            (None, convert(replies.next()?)?)
        };
        let id = history_id(&replication, cluster.as_ref())?;
        Ok(History {
            id,
            marker,
            replicated: replication.has_had_replica(),
        })
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        self.mailbox.listeners.lock().clear();
        self.mailbox.queue.lock().close();
    }
}

struct Replies(std::vec::IntoIter<Value>);

impl Replies {
    fn next(&mut self) -> Result<Value, ConnectError> {
        match self.0.next() {
            Some(Value::ServerError(error)) => Err(refusal(error.code(), error.details())),
            Some(reply) => Ok(reply),
            None => Err(ConnectError::Garbled),
        }
    }

    /// Takes `count` replies, and gives the first error among them or else the last.
    fn last_of(&mut self, count: usize) -> Result<Value, ConnectError> {
        (1..count).fold(self.next(), |earlier, _| earlier.and(self.next()))
    }
}

/// A refusal promises that the request did nothing, so one that came after it must not pass as one.
fn after_the_request(error: ConnectError) -> ConnectError {
    match error {
        ConnectError::Refused { code, detail } => ConnectError::Refused {
            code: "ERR".into(),
            detail: format!("{code} {detail}"),
        },
        error => error,
    }
}
