//! A Redis primary and its replica, and the ways in which they lose writes.

use std::{mem, time::Duration};

use testbed::{Proxy, RedisServer, await_replica};
use tokio::time::sleep;

use crate::fleet::Server;

pub(crate) struct Storage {
    pub primary: RedisServer,
    replica: RedisServer,
    replication: Proxy,
}

impl Storage {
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

    /// Loses `span` of writes to a restart from a snapshot.
    pub async fn restore_snapshot(&mut self, span: Duration) {
        self.primary.snapshot().await;
        sleep(span).await;
        self.primary.restart().await;
        await_replica(&self.primary).await;
    }

    /// Loses `span` of writes, through which the primary still counts on its replica.
    pub async fn stall_replica(&self, span: Duration) {
        self.replication.hang();
        sleep(span).await;
    }

    /// Drops the replica for long enough that claims go on without it.
    pub async fn detach_replica(&self, span: Duration) {
        self.replication.refuse();
        sleep(span).await;
    }

    /// Promotes the replica. For `split`, one server still uses the old primary.
    pub async fn fail_over(&mut self, servers: &[Server], straggler: usize, split: Duration) {
        self.replica.promote().await;
        mem::swap(&mut self.primary, &mut self.replica);
        for (index, server) in servers.iter().enumerate() {
            if index != straggler {
                server.back.redirect(self.primary.addr());
            }
        }
        sleep(split).await;
        self.replication.redirect(self.primary.addr());
        self.replication.heal();
        self.replica.replicate(self.replication.addr()).await;
        await_replica(&self.primary).await;
        servers[straggler].back.redirect(self.primary.addr());
    }
}
