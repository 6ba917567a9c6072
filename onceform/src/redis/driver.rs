//! The task behind a link: it sends each batch and hands out the replies.

use std::{io, mem, sync::Arc, time::Duration};

use redis::{PushKind, Value};
use tokio::time::{MissedTickBehavior, interval};

use super::{
    Ack, Answer, ConnectError,
    address::Endpoint,
    error::{convert, refusal},
    generation::{History, history_id},
    info::Info,
    link::{Batch, Mailbox},
    node::Settings,
    socket::Socket,
};

/// How long `WAIT` gives a replica, in milliseconds. It must end before silence means failure.
const REPLICA_PATIENCE: &[u8] = b"500";
/// How often a link with listeners checks that it is alive.
const HEARTBEAT: Duration = Duration::from_secs(1);

type Reply = Result<Value, ConnectError>;

pub(super) struct Driver {
    pub endpoint: Endpoint,
    pub settings: Arc<Settings>,
    pub ack: Ack,
    pub mailbox: Arc<Mailbox>,
}

impl Driver {
    pub(super) async fn run(self) {
        loop {
            while self.mailbox.queue.lock().waiting.is_empty() {
                self.mailbox.work.notified().await;
            }
            let mut batch = Batch::default();
            let error = match Socket::open(&self.endpoint, &self.settings.access).await {
                Ok(Ok(mut socket)) => {
                    let Err(cause) = self.serve(&mut socket, &mut batch).await;
                    self.unreachable(cause)
                }
                Ok(Err(refusal)) => refusal,
                Err(cause) => self.unreachable(cause),
            };
            // Those who queued behind the failure fail with it, or each would wait out its own.
            self.mailbox.listeners.lock().clear();
            let waiting = mem::take(&mut self.mailbox.queue.lock().waiting);
            for caller in waiting.into_iter().chain([batch]).flat_map(|it| it.callers) {
                let _ = caller.answer.send(Err(error.clone()));
            }
            self.settings.stale.notify_one();
        }
    }

    fn unreachable(&self, cause: io::Error) -> ConnectError {
        ConnectError::Unreachable {
            address: self.endpoint.to_string(),
            cause: cause.into(),
        }
    }

    /// Runs until the connection fails, which leaves the unanswered callers in `batch`.
    async fn serve(
        &self,
        socket: &mut Socket,
        batch: &mut Batch,
    ) -> io::Result<std::convert::Infallible> {
        let mut heartbeat = interval(HEARTBEAT);
        heartbeat.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut replies = Vec::new();
        loop {
            while self.take_next(batch) {
                self.exchange(socket, batch, &mut replies).await?;
                // The callers just answered often have a next request: let them join this batch.
                tokio::task::yield_now().await;
            }
            tokio::select! {
                biased;
                () = self.mailbox.work.notified() => {}
                push = socket.idle() => if self.divert_push(push?).is_some() {
                    return Err(io::Error::other("it sent a reply that nothing asked for"));
                },
                _ = heartbeat.tick() => if !self.mailbox.listeners.lock().is_empty() {
                    self.mailbox.post(false, |commands| _ = commands.add(&[b"PING"]));
                },
            }
        }
    }

    fn take_next(&self, batch: &mut Batch) -> bool {
        let mut queue = self.mailbox.queue.lock();
        let Some(next) = queue.waiting.pop_front() else {
            return false;
        };
        queue.spare = Some(mem::replace(batch, next));
        true
    }

    async fn exchange(
        &self,
        socket: &mut Socket,
        batch: &mut Batch,
        replies: &mut Vec<(Reply, Option<u64>)>,
    ) -> io::Result<()> {
        let Batch {
            commands,
            callers,
            skips_wait,
        } = batch;
        let wants_history = callers.iter().any(|caller| caller.wants_history);
        let waits = self.ack == Ack::Replica && !*skips_wait;
        if waits {
            commands.add(&[b"WAIT", b"1", REPLICA_PATIENCE]);
        }
        if wants_history {
            commands.add(&[b"INFO", b"replication"]);
            if self.settings.is_cluster {
                commands.add(&[b"CLUSTER", b"INFO"]);
            } else {
                commands.add(&[b"GET", self.settings.marker.as_bytes()]);
            }
        }
        socket.send(commands).await?;
        commands.clear();

        for caller in callers.iter() {
            let mut reply = Ok(Value::Nil);
            let reads_marker = caller.wants_history && self.settings.is_cluster;
            for _ in usize::from(reads_marker)..caller.commands {
                reply = reply.and(self.reply(socket).await?);
            }
            let mut marker = None;
            if reads_marker {
                marker = self.reply(socket).await?.and_then(convert).ok();
            }
            replies.push((reply, marker));
        }
        let mut acknowledged = Ok(!mem::take(skips_wait));
        if waits {
            acknowledged = self.reply(socket).await?.map(|acks| acks != Value::Int(0));
            if !matches!(acknowledged, Ok(true)) {
                for queued in &mut self.mailbox.queue.lock().waiting {
                    queued.skips_wait = true;
                }
            }
        }
        let mut history = None;
        if wants_history {
            let (replication, rest) = (self.reply(socket).await?, self.reply(socket).await?);
            history = Some(self.history(replication, rest));
        }

        for (caller, (reply, slot_marker)) in callers.drain(..).zip(replies.drain(..)) {
            let history = caller.wants_history.then(|| history.clone()).flatten();
            let _ = caller.answer.send(reply.and_then(|reply| {
                let history = history.transpose().map_err(after_the_request)?;
                Ok(Answer {
                    reply,
                    history: history.map(|History { id, marker }| History {
                        id,
                        marker: marker.or(slot_marker),
                    }),
                    acknowledged: acknowledged.clone().map_err(after_the_request)?,
                })
            }));
        }
        Ok(())
    }

    fn history(&self, replication: Reply, rest: Reply) -> Result<History, ConnectError> {
        let replication = Info::new(replication?)?;
        if !replication.is_primary() {
            self.settings.stale.notify_one();
            return Err(ConnectError::NoPrimary("the server has become a replica"));
        }
        let (cluster, marker) = if self.settings.is_cluster {
            (Some(Info::new(rest?)?), None)
        } else {
            (None, convert(rest?)?)
        };
        let id = history_id(&replication, cluster.as_ref())?;
        Ok(History { id, marker })
    }

    async fn reply(&self, socket: &mut Socket) -> io::Result<Reply> {
        loop {
            match self.divert_push(socket.receive().await?) {
                Some(Value::ServerError(error)) => return Ok(Err(refusal(&error))),
                Some(reply) => return Ok(Ok(reply)),
                None => {}
            }
        }
    }

    /// Gives a push to the listeners, and anything that answers a command back.
    fn divert_push(&self, value: Value) -> Option<Value> {
        match value {
            Value::Push {
                kind: PushKind::Subscribe | PushKind::Unsubscribe,
                ..
            } => Some(Value::Okay),
            Value::Push { kind, data } => {
                self.mailbox.listeners.lock().deliver(&kind, &data);
                None
            }
            reply => Some(reply),
        }
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        self.mailbox.listeners.lock().clear();
        self.mailbox.queue.lock().waiting.clear();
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
