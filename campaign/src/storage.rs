//! The ways in which a Redis primary and its replica lose writes.

use std::{mem, time::Duration};

use testbed::{Pair, await_replica};
use tokio::time::sleep;

use crate::fleet::Server;

/// Loses `span` of writes to a restart from a snapshot.
pub(crate) async fn restore_snapshot(redis: &mut Pair, span: Duration) {
    redis.primary.snapshot().await;
    sleep(span).await;
    redis.primary.restart().await;
    await_replica(&redis.primary).await;
}

/// Promotes the replica with whatever it has. For `split`, one server still uses the old primary.
pub(crate) async fn fail_over(
    redis: &mut Pair,
    servers: &[Server],
    straggler: usize,
    split: Duration,
) {
    redis.replica.promote().await;
    mem::swap(&mut redis.primary, &mut redis.replica);
    let primary = redis.primary.addr();
    for (index, server) in servers.iter().enumerate() {
        if index != straggler {
            server.back.redirect(primary);
        }
    }
    sleep(split).await;
    redis.replication.redirect(primary);
    redis.replication.heal();
    redis.replica.replicate(redis.replication.addr()).await;
    await_replica(&redis.primary).await;
    servers[straggler].back.redirect(primary);
}
