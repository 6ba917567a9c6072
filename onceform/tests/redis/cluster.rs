//! A cluster whose slots move and whose servers fail.

use onceform::store::{Key, RedisStore};
use testbed::{Deployment, Layout, RedisOptions, RedisServer, eventually};

use crate::records::*;

/// A new key in one of `server`'s slots, and that slot.
async fn key_at(server: &RedisServer) -> (Key, String) {
    loop {
        let key = new_key();
        let name = format!("of:{key}");
        if server.try_command::<()>(&["GET", &name]).await.is_ok() {
            let slot: u16 = server.command(&["CLUSTER", "KEYSLOT", &name]).await;
            return (key, slot.to_string());
        }
    }
}

async fn claim_at(store: &RedisStore, key: Key) {
    let write = swap(key, None, "claim", onceform::store::Kind::Claim);
    let attempt = || async { outcome(store, write.clone()).await.ok() };
    eventually("the key is claimed", attempt).await;
}

/// The steps of `redis-cli --cluster reshard` for one slot.
struct Move<'a> {
    slot: &'a str,
    from: &'a RedisServer,
    to: &'a RedisServer,
}

impl Move<'_> {
    async fn start(&self) {
        self.set(self.to, "IMPORTING", self.from).await;
        self.set(self.from, "MIGRATING", self.to).await;
    }

    async fn carry_keys(&self) {
        let list = ["CLUSTER", "GETKEYSINSLOT", self.slot, "100"];
        let port = self.to.addr().port().to_string();
        for key in self.from.command::<Vec<String>>(&list).await {
            self.from
                .run(&["MIGRATE", "127.0.0.1", &port, &key, "0", "10000"])
                .await;
        }
    }

    async fn end(&self) {
        self.set(self.to, "NODE", self.to).await;
        self.set(self.from, "NODE", self.to).await;
        // A server bumps its epoch on taking a slot only if it knows of a higher one.
        let epoch = |server, field| async move {
            let info: redis::InfoDict = RedisServer::command(server, &["CLUSTER", "INFO"]).await;
            info.get::<u64>(field)
        };
        eventually("the move is known", || async {
            let known = epoch(self.from, "cluster_current_epoch").await;
            (known >= epoch(self.to, "cluster_my_epoch").await).then_some(())
        })
        .await;
    }

    async fn set(&self, at: &RedisServer, state: &str, other: &RedisServer) {
        let other = other.cluster_id().await;
        at.run(&["CLUSTER", "SETSLOT", self.slot, state, &other])
            .await;
    }
}

#[tokio::test]
async fn a_record_follows_its_slot_and_its_generation_never_returns() {
    let redis = Deployment::start(Layout::Cluster, RedisOptions::default()).await;
    // A plain URL to any one server is enough.
    let store = RedisStore::connect(&redis.servers[0].url()).await.unwrap();
    let (from, to) = (&redis.servers[1], &redis.servers[2]);
    let ((key, slot), (bystander, _)) = (key_at(from).await, key_at(&redis.servers[0]).await);
    claim_at(&store, key).await;
    let mut seen = vec![generation(&store, key).await];
    let untouched = generation(&store, bystander).await;

    let away = Move {
        slot: &slot,
        from,
        to,
    };
    away.start().await;
    assert_eq!(generation(&store, key).await, seen[0]);
    away.carry_keys().await;
    finish(&store, key).await;
    seen.push(generation(&store, key).await);
    away.end().await;
    seen.push(generation(&store, key).await);

    let back = Move {
        slot: &slot,
        from: to,
        to: from,
    };
    back.start().await;
    back.carry_keys().await;
    back.end().await;
    seen.push(generation(&store, key).await);
    assert_eq!(value(&store, key).await.unwrap(), "receipt");

    from.run(&["FLUSHALL"]).await;
    seen.push(generation(&store, key).await);
    for (index, generation) in seen.iter().enumerate() {
        assert!(!seen[..index].contains(generation), "{seen:?}");
    }
    assert_eq!(generation(&store, bystander).await, untouched);
}

#[tokio::test]
async fn a_cluster_recovers_from_a_restart_and_from_a_failover() {
    let mut redis = Deployment::start(Layout::Cluster, RedisOptions::default()).await;
    let store = RedisStore::connect(&redis.url("")).await.unwrap();
    let (replicated, _) = key_at(&redis.servers[0]).await;
    let (restarted, _) = key_at(&redis.servers[1]).await;
    let (untouched, _) = key_at(&redis.servers[2]).await;

    let before = generation(&store, restarted).await;
    redis.servers[1].snapshot().await;
    redis.servers[1].stop();
    claim_at(&store, untouched).await;
    redis.servers[1].restart().await;
    assert_ne!(generation(&store, restarted).await, before);

    let before = generation(&store, replicated).await;
    claim_at(&store, replicated).await;
    redis.servers[0].stop();
    redis.servers[3]
        .run(&["CLUSTER", "FAILOVER", "TAKEOVER"])
        .await;
    assert_ne!(generation(&store, replicated).await, before);
    finish(&store, replicated).await;
}
