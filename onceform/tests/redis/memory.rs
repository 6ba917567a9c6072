//! A Redis that may evict, is filling up, or is full.

use std::time::Duration;

use futures_util::StreamExt;
use onceform::{
    Onceform,
    redis::{ConnectError, Redis},
    store::{Kind, RedisStore, Store, StoreError, SwapOutcome},
};
use testbed::{Flavour, RedisOptions, RedisServer, eventually};

use crate::{records::*, site::secret};

#[tokio::test]
async fn a_redis_that_may_evict_is_refused_even_where_config_is_denied() {
    for policy in ["allkeys-lru", "volatile-ttl"] {
        let config =
            format!("maxmemory 100mb\nmaxmemory-policy {policy}\nrename-command CONFIG \"\"");
        let redis = RedisServer::with_config(&config).await;
        let error = Redis::connect(&redis.url()).await.unwrap_err();
        assert!(matches!(error, ConnectError::MayEvict { .. }));
        let message = error.to_string();
        assert!(message.contains(policy) && message.contains("set maxmemory-policy to noeviction"));
    }
}

#[tokio::test]
async fn a_redis_that_starts_evicting_is_refused_until_it_stops() {
    let redis = RedisServer::start().await;
    let store = RedisStore::connect(&redis.url()).await.unwrap();
    redis
        .run(&["CONFIG", "SET", "maxmemory-policy", "allkeys-lru"])
        .await;
    let error = eventually("claims are refused", || async { claim(&store).await.err() }).await;
    assert!(error.to_string().contains("noeviction"));
    redis
        .run(&["CONFIG", "SET", "maxmemory-policy", "noeviction"])
        .await;
    recovered(&store).await;
}

#[tokio::test]
async fn a_full_redis_starts_nothing_and_still_finishes_and_replays() {
    for flavour in [Flavour::Redis, Flavour::Redis7, Flavour::Valkey] {
        let redis = RedisServer::with_options(RedisOptions {
            flavour,
            ..Default::default()
        })
        .await;
        let store = RedisStore::connect(&redis.url()).await.unwrap();
        let (running, open) = (claim(&store).await.unwrap(), new_key());
        store
            .swap(swap(open, None, "token", Kind::Token))
            .await
            .unwrap();
        redis.run(&["CONFIG", "SET", "maxmemory", "1"]).await;

        assert!(matches!(claim(&store).await, Err(StoreError::Full)));
        let submit = swap(open, Some("token"), "claim", Kind::Claim);
        assert!(matches!(store.swap(submit).await, Err(StoreError::Full)));
        assert_eq!(value(&store, open).await.unwrap(), "token");

        let renewal = swap(running, Some("claim"), "claim", Kind::Claim);
        assert_eq!(outcome(&store, renewal).await.unwrap(), SwapOutcome::Done);
        finish(&store, running).await;
        let replay = outcome(&store, swap(running, None, "claim", Kind::Claim)).await;
        assert_eq!(replay.unwrap(), SwapOutcome::Found(Some("receipt".into())));
    }
}

#[tokio::test]
async fn memory_falls_back_once_receipts_expire() {
    const KEYS: u32 = 20_000;
    let redis = RedisServer::with_config("hz 100").await;
    let store = RedisStore::connect(&redis.url()).await.unwrap();
    let once = Onceform::builder(store, secret())
        .keep_receipts(Duration::from_secs(1))
        .build();
    let used = async || redis.info::<u64>("used_memory_dataset").await.unwrap();
    let before = used().await;
    let run = async |key: u32| {
        let work = |_| async { Ok::<_, std::io::Error>("x".repeat(1000)) };
        once.run("orders", &key.to_string(), &key, work)
            .await
            .unwrap();
    };
    futures_util::stream::iter(0..KEYS)
        .for_each_concurrent(100, run)
        .await;
    assert!(used().await > before + 1_000_000);
    eventually("the receipts have expired", || async {
        (redis.command::<u32>(&["DBSIZE"]).await == 0).then_some(())
    })
    .await;
    assert!(used().await < before + 500_000);
}
