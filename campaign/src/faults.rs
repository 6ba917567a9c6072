//! The faults, their seeded order, and how each is inflicted.

use std::time::Duration;

use futures_util::future::join_all;
use rand::{RngExt, rngs::StdRng, seq::SliceRandom};
use testbed::{
    Fault::{DelayReply, DelayRequest, DropReply, DropRequest},
    Pair, Proxy,
};
use tokio::time::sleep;

use crate::{
    fleet::Server,
    storage::{fail_over, restore_snapshot},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Server(ServerFault),
    Redis(RedisFault),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ServerFault {
    Kill,
    Pause,
    Drain,
    SkewClock,
    Http(Network),
    RedisLink(Network),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Network {
    DropRequests,
    DropReplies,
    DelayRequests,
    DelayReplies,
    Partition,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RedisFault {
    Pause,
    Flush,
    OldSnapshot,
    FailOverToStalledReplica,
    FailOverToDetachedReplica,
}

/// One of each fault, and a second old snapshot: that is what brings spent tokens back.
pub fn deck() -> Vec<Fault> {
    use {Network::*, RedisFault::*, ServerFault::*};
    let network = [
        DropRequests,
        DropReplies,
        DelayRequests,
        DelayReplies,
        Partition,
    ];
    let processes = [Kill, ServerFault::Pause, Drain, SkewClock].into_iter();
    let servers = processes
        .chain(network.map(Http))
        .chain(network.map(RedisLink));
    let redis = [
        RedisFault::Pause,
        Flush,
        OldSnapshot,
        OldSnapshot,
        FailOverToStalledReplica,
        FailOverToDetachedReplica,
    ];
    servers
        .map(Fault::Server)
        .chain(redis.map(Fault::Redis))
        .collect()
}

/// Deals `count` faults from one shuffled deck after another.
pub fn deal(count: usize, rng: &mut StdRng) -> Vec<Fault> {
    let shuffled = std::iter::repeat_with(|| {
        let mut deck = deck();
        deck.shuffle(rng);
        deck
    });
    shuffled.flatten().take(count).collect()
}

fn span(rng: &mut StdRng, milliseconds: std::ops::Range<u64>) -> Duration {
    Duration::from_millis(rng.random_range(milliseconds))
}

impl ServerFault {
    pub(crate) async fn inflict(self, server: &Server, rng: &mut StdRng) {
        // Some are shorter than the lease and the timeouts, and some longer.
        let span = span(rng, 100..2500);
        match self {
            Self::Kill => {
                server.kill();
                sleep(span / 4).await;
                server.restart(0).await;
            }
            Self::Pause => {
                server.signal("STOP");
                sleep(span).await;
                server.signal("CONT");
            }
            Self::Drain => {
                server.terminate().await;
                server.restart(0).await;
            }
            Self::SkewClock => {
                let sign = if rng.random() { 1 } else { -1 };
                server.restart(sign * rng.random_range(10..600)).await;
            }
            Self::Http(fault) => fault.inflict(&server.front, "POST", 16, span).await,
            // One Redis request is a whole batch.
            Self::RedisLink(fault) => fault.inflict(&server.back, "SET", 2, span).await,
        }
    }
}

impl Network {
    async fn inflict(self, proxy: &Proxy, pattern: &str, requests: usize, span: Duration) {
        let fault = match self {
            Self::DropRequests => DropRequest,
            Self::DropReplies => DropReply,
            Self::DelayRequests => DelayRequest(span),
            Self::DelayReplies => DelayReply(span),
            Self::Partition => {
                proxy.hang();
                sleep(span).await;
                return proxy.heal();
            }
        };
        let traps = (0..requests).map(|_| proxy.once(fault, pattern.as_bytes()).sprung());
        join_all(traps).await;
    }
}

impl RedisFault {
    pub(crate) async fn inflict(self, redis: &mut Pair, servers: &[Server], rng: &mut StdRng) {
        let (straggler, short) = (rng.random_range(0..servers.len()), span(rng, 300..700));
        match self {
            Self::Pause => {
                redis.primary.pause();
                sleep(span(rng, 100..2000)).await;
                redis.primary.resume();
            }
            Self::Flush => redis.primary.run(&["FLUSHALL", "ASYNC"]).await,
            Self::OldSnapshot => restore_snapshot(redis, short).await,
            Self::FailOverToStalledReplica => {
                redis.replication.hang();
                sleep(short).await;
                fail_over(redis, servers, straggler, short).await;
            }
            Self::FailOverToDetachedReplica => {
                // For long enough that claims go on without it.
                redis.replication.refuse();
                sleep(span(rng, 3500..4500)).await;
                fail_over(redis, servers, straggler, short).await;
            }
        }
    }
}
