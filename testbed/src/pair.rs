//! Replication that a test can stall or cut.

use crate::{Proxy, RedisServer, await_replica};

/// A primary, its replica, and the proxy through which they replicate.
pub struct Pair {
    /// The primary.
    pub primary: RedisServer,
    /// Its replica.
    pub replica: RedisServer,
    /// The link between them.
    pub replication: Proxy,
}

impl Pair {
    /// Starts them, and waits until the replica acknowledges writes.
    pub async fn start() -> Self {
        let (primary, replica) = tokio::join!(RedisServer::start(), RedisServer::start());
        let replication = Proxy::start(primary.addr()).await;
        replica.replicate(replication.addr()).await;
        await_replica(&primary).await;
        Self {
            primary,
            replica,
            replication,
        }
    }

    /// Promotes the replica with whatever it has, and demotes the primary.
    pub async fn swap_roles(&self) {
        self.replica.promote().await;
        self.primary.replicate(self.replica.addr()).await;
    }
}
