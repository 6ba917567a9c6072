//! One operation's way to the primary that owns its key.

use std::{sync::Arc, time::Duration};

use tokio::time::{sleep, timeout};

use super::{
    Ack, Answer, Command, ConnectError, Listener, Pending, Script, Topic,
    generation::slot_marker,
    node::{Facts, Node},
    topology::Topology,
};

const MOST_DETOURS: u8 = 4;
/// How long an operation that met a replica waits to learn of the new primary, per detour.
const NEWS_PATIENCE: Duration = Duration::from_millis(150);
const MIGRATION_PAUSE: Duration = Duration::from_millis(20);

pub(crate) struct Route<'a> {
    topology: &'a Topology,
    slot: u16,
    pub(super) node: Arc<Node>,
    pub facts: Facts,
    /// Whether the key's slot is on its way to this server.
    pub importing: bool,
    detours: u8,
}

impl<'a> Route<'a> {
    pub(super) fn new(topology: &'a Topology, slot: u16) -> Result<Self, ConnectError> {
        let node = topology.primary_of(slot)?;
        Ok(Self {
            topology,
            slot,
            facts: node.facts()?,
            node,
            importing: false,
            detours: 0,
        })
    }

    /// Queues a command.
    pub(crate) fn send(&self, ack: Ack, wants_history: bool, command: Command) -> Pending {
        let link = match ack {
            Ack::Replica | Ack::ReplicaUrgently if self.facts.needs_replica => {
                &self.node.acknowledged
            }
            _ => &self.node.plain,
        };
        let marker = (wants_history && self.topology.settings.is_cluster).then(|| self.marker());
        let get_marker = marker.as_ref().map(|marker| [b"GET", marker.as_bytes()]);
        let commands = [
            self.asking(),
            Some(command),
            get_marker.as_ref().map(|it| &it[..]),
        ];
        let commands = commands.into_iter().flatten();
        match ack {
            Ack::ReplicaUrgently => link.send_first(wants_history, commands),
            Ack::Primary | Ack::Replica => link.send(wants_history, commands),
        }
    }

    /// Runs a script.
    pub(crate) async fn run(
        &self,
        script: &Script,
        ack: Ack,
        wants_history: bool,
        keys: &[&[u8]],
        args: &[&[u8]],
    ) -> Result<Answer, ConnectError> {
        let send = |name: &[u8], body: &str| {
            let mut count = itoa::Buffer::new();
            let count = count.format(keys.len()).as_bytes();
            let command = [&[name, body.as_bytes(), count], keys, args].concat();
            self.send(ack, wants_history, &command).answer()
        };
        match send(b"EVALSHA", script.hash()).await {
            Err(error) if error.has_code("NOSCRIPT") => send(b"EVAL", script.source).await,
            answer => answer,
        }
    }

    /// Hears of changes to `key`, once it is read by [`send_listening`](Self::send_listening).
    pub(crate) fn listen_for(&self, key: &[u8]) -> Listener {
        self.node.listen(Topic::Key(key.into()))
    }

    /// Queues a command on the link that listeners use.
    pub(crate) fn send_listening(&self, command: Command) -> Pending {
        let commands = self.asking().into_iter().chain([command]);
        self.node.listening.send(false, commands)
    }

    /// The marker key that goes with this route's key.
    pub(super) fn marker(&self) -> String {
        let settings = &self.topology.settings;
        if settings.is_cluster {
            slot_marker(&settings.marker, self.slot)
        } else {
            settings.marker.clone()
        }
    }

    /// Counts a new token against Redis's memory, and tells whether there is room for it.
    pub(crate) async fn admits_token(&self) -> Result<bool, ConnectError> {
        if self.node.count_token() {
            self.node.check_memory().await?;
        }
        Ok(self.facts.has_room_for_tokens)
    }

    /// What must come before each command.
    fn asking<'c>(&self) -> Option<Command<'c>> {
        self.importing.then_some(&[b"ASKING"])
    }

    /// Changes course if `error` says that the request did nothing and belongs elsewhere.
    /// Otherwise gives the error back.
    pub(crate) async fn follow(&mut self, error: ConnectError) -> Result<(), ConnectError> {
        self.detours += 1;
        let ConnectError::Refused { code, detail } = &error else {
            return Err(error);
        };
        let topology = self.topology;
        let stale = &topology.settings.stale;
        self.node = match code.as_str() {
            _ if self.detours > MOST_DETOURS => return Err(error),
            "MOVED" | "ASK" => {
                if code == "MOVED" {
                    stale.notify_one();
                }
                let address = detail.split_once(' ').and_then(|it| it.1.rsplit_once(':'));
                let (host, port) = address.ok_or(ConnectError::Garbled)?;
                let port = port.parse().or(Err(ConnectError::Garbled))?;
                let node = topology.node(&self.node.endpoint.neighbour(host, port));
                if node.facts().is_err() {
                    node.inspect(false).await?;
                }
                node
            }
            "READONLY" | "MASTERDOWN" | "REDIRECT" => {
                let news = topology.refreshed.notified();
                stale.notify_one();
                let _ = timeout(NEWS_PATIENCE, news).await;
                topology.primary_of(self.slot)?
            }
            "TRYAGAIN" => {
                sleep(MIGRATION_PAUSE).await;
                topology.primary_of(self.slot)?
            }
            _ => return Err(error),
        };
        self.importing = code == "ASK";
        self.facts = self.node.facts()?;
        Ok(())
    }
}
