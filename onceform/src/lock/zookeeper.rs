//! Lines in ZooKeeper: a container node for each key, and an ephemeral child for each place.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures_util::{FutureExt, future::BoxFuture};
use parking_lot::Mutex;
use zookeeper_client::{Acls, CheckWriteError, Client, CreateMode, Error};

use super::{
    LONGEST_WAIT, LockError,
    line::{Answer, Lines, Place, Position, Turn},
    unique_name,
};
use crate::store::Key;

/// The last segment is the layout's version.
const ROOT: &str = "/onceform/locks/v1";

pub(super) struct ZooKeeperLines(Arc<Sessions>);

impl ZooKeeperLines {
    pub fn new(servers: String) -> Self {
        Self(Arc::new(Sessions {
            servers,
            by_seconds: tokio::sync::Mutex::default(),
        }))
    }
}

impl Lines for ZooKeeperLines {
    fn place(&self, key: Key, lease: Duration) -> Arc<dyn Place> {
        Arc::new(ZooKeeperPlace {
            sessions: self.0.clone(),
            lease,
            folder: format!("{ROOT}/{key}"),
            stem: format!("{}.", unique_name()),
            joined: Mutex::default(),
        })
    }
}

/// A node lasts as long as its session, so each length of lease has a session of its own.
struct Sessions {
    servers: String,
    by_seconds: tokio::sync::Mutex<HashMap<u64, Client>>,
}

impl Sessions {
    async fn live(&self, lease: Duration) -> Result<Client, Error> {
        let seconds = lease.as_secs().max(1);
        let mut sessions = self.by_seconds.lock().await;
        if let Some(client) = sessions.get(&seconds).filter(|client| is_live(client)) {
            return Ok(client.clone());
        }
        let client = Client::connector()
            .with_session_timeout(Duration::from_secs(seconds))
            .with_fail_eagerly()
            .connect(&self.servers)
            .await?;
        sessions.insert(seconds, client.clone());
        Ok(client)
    }
}

fn is_live(client: &Client) -> bool {
    !client.state().is_terminated()
}

struct ZooKeeperPlace {
    sessions: Arc<Sessions>,
    lease: Duration,
    folder: String,
    /// Starts the node's name, so that it can be found when the reply to its creation is lost.
    stem: String,
    joined: Mutex<Option<Joined>>,
}

#[derive(Clone)]
struct Joined {
    client: Client,
    /// `None` while its creation is unanswered.
    node: Option<Node>,
}

#[derive(Clone)]
struct Node {
    name: String,
    fence: i64,
}

impl ZooKeeperPlace {
    fn path(&self, name: &str) -> String {
        format!("{}/{name}", self.folder)
    }

    fn in_live_session(&self) -> Option<Joined> {
        let joined = self.joined.lock().clone();
        joined.filter(|joined| is_live(&joined.client))
    }

    fn node(&self) -> Option<(Client, Node)> {
        let Joined { client, node } = self.in_live_session()?;
        Some((client, node?))
    }

    async fn join(&self) -> Result<(Client, Node), Error> {
        let client = self.sessions.live(self.lease).await?;
        let remember = |node| {
            let client = client.clone();
            *self.joined.lock() = Some(Joined { client, node });
        };
        remember(None);
        let path = self.path(&self.stem);
        let place = CreateMode::EphemeralSequential.with_acls(Acls::anyone_all());
        // ZooKeeper removes a container once it is empty, which may be between these two steps.
        let folder = CreateMode::Container.with_acls(Acls::anyone_all());
        let (stat, sequence) = loop {
            match client.create(&path, &[], &place).await {
                Err(Error::NoNode) => client.mkdir(&self.folder, &folder).await?,
                created => break created?,
            }
        };
        let node = Node {
            name: format!("{}{sequence}", self.stem),
            fence: stat.czxid,
        };
        remember(Some(node.clone()));
        Ok((client, node))
    }

    /// A check goes through the leader, which renews the session. A follower that is cut off from
    /// the leader would still answer a read.
    async fn renewed(&self) -> Result<Option<(Client, Node)>, Error> {
        let Some((client, node)) = self.node() else {
            return Ok(None);
        };
        let check = client.new_check_writer(&self.path(&node.name), None)?;
        let checked = check.commit().await;
        match checked {
            Ok(_) => Ok(Some((client, node))),
            Err(CheckWriteError::CheckFailed { .. }) => Ok(None),
            Err(CheckWriteError::RequestFailed { source })
            | Err(CheckWriteError::OperationFailed { source, .. }) => Err(source),
        }
    }

    /// The name of the node just before this one.
    async fn ahead(&self, client: &Client, node: &Node) -> Result<Option<String>, Error> {
        let names = client.list_children(&self.folder).await?;
        let own = sequence(&node.name)
            .filter(|_| names.contains(&node.name))
            .ok_or(Error::NoNode)?;
        let earlier = names.into_iter().filter_map(|name| {
            let distance = own.wrapping_sub(sequence(&name)?);
            (distance > 0).then_some((distance, name))
        });
        Ok(earlier.min().map(|(_, name)| name))
    }

    async fn position(&self) -> Result<Position, Error> {
        let (client, node) = match self.renewed().await? {
            Some(joined) => joined,
            None => self.join().await?,
        };
        Ok(Position {
            fence: node.fence,
            // ZooKeeper tells of a lapsed node as it does of a deleted one.
            ahead: self.ahead(&client, &node).await?.map(|_| LONGEST_WAIT),
            lease: Some(client.session_timeout()),
        })
    }

    /// Each waiter watches only the node before its own, so a release wakes one.
    async fn become_first(&self) -> Result<(), Error> {
        let (client, node) = self.node().ok_or(Error::SessionExpired)?;
        while let Some(ahead) = self.ahead(&client, &node).await? {
            match client.get_and_watch_data(&self.path(&ahead)).await {
                Ok((_, _, watcher)) => drop(watcher.changed().await),
                Err(Error::NoNode) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    async fn delete(&self) -> Result<(), Error> {
        let Joined { client, node } = self.in_live_session().ok_or(Error::NoNode)?;
        let name = match node {
            Some(node) => node.name,
            None => {
                client.sync(&self.folder).await?;
                let mut names = client.list_children(&self.folder).await?.into_iter();
                let own = names.find(|name| name.starts_with(&self.stem));
                own.ok_or(Error::NoNode)?
            }
        };
        client.delete(&self.path(&name), None).await
    }
}

fn sequence(name: &str) -> Option<i32> {
    name.rsplit_once('.')?.1.parse().ok()
}

fn unavailable(error: Error) -> LockError {
    match error {
        Error::NoNode => LockError::unavailable(
            "a ZooKeeper node is missing; create the root that its address names",
        ),
        error => LockError::unavailable(format!("ZooKeeper: {error}")),
    }
}

impl Place for ZooKeeperPlace {
    fn ask(&self) -> Answer<'_, Position> {
        async { self.position().await.map_err(unavailable) }.boxed()
    }

    fn turn(&self) -> BoxFuture<'_, Turn> {
        self.become_first()
            .map(|first| first.map_or(Turn::Unsure, |()| Turn::Come))
            .boxed()
    }

    fn renew(&self) -> Answer<'_, bool> {
        async { Ok(self.renewed().await.map_err(unavailable)?.is_some()) }.boxed()
    }

    fn leave(&self) -> Answer<'_, bool> {
        self.delete()
            .map(|deleted| match deleted {
                Ok(()) => Ok(true),
                Err(Error::NoNode | Error::SessionExpired) => Ok(false),
                Err(error) => Err(unavailable(error)),
            })
            .boxed()
    }

    fn abandon(&self) -> bool {
        self.in_live_session().is_some()
    }
}
