//! One server: the links to it, and what is known about it.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    time::Duration,
};

use parking_lot::RwLock;
use redis::Value;
use tokio::{sync::Notify, time::Instant};

use super::{
    Ack, ConnectError, Listener, Topic, address::Endpoint, connection::Access, info::Info,
    link::Link,
};

/// How long claims still need a replica after the last one was seen. A primary that loses its
/// replica may have been replaced by it, and word of that takes a moment.
const REPLICA_GRACE: Duration = Duration::from_secs(3);
/// A flood of tokens could fill Redis between two inspections, so they also prompt their own.
const TOKENS_PER_MEMORY_CHECK: u32 = 128;

/// What all links to a deployment's servers share.
pub(super) struct Settings {
    pub access: Access,
    pub is_cluster: bool,
    /// The marker's key, or in a cluster the start of each slot's.
    pub marker: String,
    /// Told when the primaries may have changed.
    pub stale: Arc<Notify>,
}

/// What the last inspection of a server found.
#[derive(Clone, Copy)]
pub(crate) struct Facts {
    pub compares_natively: bool,
    pub needs_replica: bool,
    pub has_room_for_tokens: bool,
}

struct State {
    facts: Result<Facts, ConnectError>,
    replica_seen: Option<Instant>,
}

pub(super) struct Node {
    pub endpoint: Endpoint,
    pub plain: Link,
    /// `WAIT` holds up its whole connection, so writes that need it have their own.
    pub acknowledged: Link,
    /// Redis cuts off a subscriber with a large backlog of replies, so listeners have their own.
    pub listening: Link,
    state: RwLock<State>,
    tokens: AtomicU32,
}

impl Node {
    pub(super) fn new(endpoint: Endpoint, settings: &Arc<Settings>) -> Arc<Self> {
        let link = |ack| Link::new(endpoint.clone(), settings.clone(), ack);
        Arc::new(Self {
            plain: link(Ack::Primary),
            acknowledged: link(Ack::Replica),
            listening: link(Ack::Primary),
            endpoint,
            state: RwLock::new(State {
                facts: Err(ConnectError::NoPrimary("the server has not answered yet")),
                replica_seen: None,
            }),
            tokens: AtomicU32::new(0),
        })
    }

    pub(super) fn facts(&self) -> Result<Facts, ConnectError> {
        self.state.read().facts.clone()
    }

    pub(super) async fn ask(&self, words: &[&[u8]]) -> Result<Value, ConnectError> {
        let request = self.plain.send(false, [words]);
        Ok(request.answer().await?.reply)
    }

    pub(super) fn listen(&self, topic: Topic) -> Listener {
        Listener::new(&self.listening.mailbox, topic)
    }

    /// Refreshes the facts. A primary that is `disputed` may not do without a replica.
    pub(super) async fn inspect(&self, disputed: bool) -> Result<Info, ConnectError> {
        let info = Info::new(self.ask(&[b"INFO"]).await?)?;
        let mut state = self.state.write();
        if info.has_replica() {
            state.replica_seen = Some(Instant::now());
        }
        let replicated = state
            .replica_seen
            .is_some_and(|seen| seen.elapsed() < REPLICA_GRACE);
        if !replicated && state.replica_seen.take().is_some() && info.is_primary() {
            tracing::warn!(address = %self.endpoint, "the Redis primary has lost its last replica");
        }
        state.facts = info.check_fitness().map(|()| Facts {
            compares_natively: info.compares_natively(),
            needs_replica: replicated || disputed,
            has_room_for_tokens: info.has_room_for_tokens(),
        });
        state.facts.clone().and(Ok(info))
    }

    /// Counts a new token, and tells whether it is time to [`check_memory`](Self::check_memory).
    pub(super) fn count_token(&self) -> bool {
        (self.tokens.fetch_add(1, Relaxed).wrapping_add(1)).is_multiple_of(TOKENS_PER_MEMORY_CHECK)
    }

    pub(super) async fn check_memory(&self) -> Result<(), ConnectError> {
        let info = Info::new(self.ask(&[b"INFO", b"memory"]).await?)?;
        if let Ok(facts) = &mut self.state.write().facts {
            facts.has_room_for_tokens = info.has_room_for_tokens();
        }
        Ok(())
    }
}
