//! One Redis, and what can go wrong on the way to it.

use std::time::Duration;

use futures_util::{
    StreamExt,
    future::{join_all, ready},
};
use onceform::{
    redis::{ConnectError, Redis},
    store::{Bytes, Kind, RedisStore, Store, StoreError, SwapOutcome},
};
use testbed::{Fault, Flavour, Proxy, RedisOptions, RedisServer, eventually};

use crate::records::*;

pub async fn behind_proxy() -> (RedisServer, Proxy, RedisStore) {
    let redis = RedisServer::start().await;
    let proxy = Proxy::start(redis.addr()).await;
    let store = RedisStore::connect(&proxy.redis_url()).await.unwrap();
    (redis, proxy, store)
}

#[tokio::test]
async fn an_absent_redis_is_named_and_its_password_is_not() {
    let address = testbed::free_address();
    let error = Redis::connect(&format!("redis://:hunter2@{address}"))
        .await
        .unwrap_err();
    assert!(matches!(error, ConnectError::Unreachable { .. }));
    assert!(error.to_string().contains(&address.to_string()));
    assert!(format!("{error:?}").contains("check the URL"));
    assert!(!format!("{error} {error:?}").contains("hunter2"));
}

#[tokio::test]
async fn every_operation_on_a_hung_link_fails_and_the_store_recovers() {
    let (_redis, proxy, store) = behind_proxy().await;
    proxy.hang();
    for result in join_all((0..1000).map(|_| claim(&store))).await {
        assert!(matches!(result, Err(StoreError::Unavailable(_))));
    }
    assert!(store.read(new_key()).await.is_err());
    assert!(
        store
            .watch(new_key(), "claim".into(), MINUTE)
            .await
            .is_err()
    );
    proxy.heal();
    recovered(&store).await;
    proxy.strand();
    recovered(&store).await;
}

#[tokio::test]
async fn once_redis_is_known_to_be_silent_a_caller_does_not_wait_that_out() {
    let (_redis, proxy, store) = behind_proxy().await;
    proxy.hang();
    assert!(claim(&store).await.is_err());
    // The clock now moves only by the timers that a caller waits for.
    tokio::time::pause();
    let began = tokio::time::Instant::now();
    for _ in 0..20 {
        assert!(claim(&store).await.is_err());
    }
    assert!(began.elapsed() < 20 * Duration::from_millis(110));
    tokio::time::resume();
    proxy.heal();
    recovered(&store).await;
}

#[tokio::test]
async fn a_write_whose_reply_is_lost_is_reported_and_not_resent() {
    let (_redis, proxy, store) = behind_proxy().await;
    for fault in [Fault::DropReply, Fault::HangReply] {
        let write = swap(new_key(), None, "claim", Kind::Claim);
        let trap = proxy.once(fault, b"claim");
        assert!(store.swap(write.clone()).await.is_err());
        trap.sprung().await;
        let found = SwapOutcome::Found(Some("claim".into()));
        assert_eq!(outcome(&store, write).await.unwrap(), found);
    }
}

#[tokio::test]
async fn large_values_on_a_slow_link_are_not_mistaken_for_a_hang() {
    let (_redis, proxy, store) = behind_proxy().await;
    // The proxy moves 64 KB per delay, so each batch takes well over a second.
    proxy.delay(Duration::from_millis(5));
    let value = Bytes::from(vec![b'\n'; 1 << 20]);
    let keys: Vec<_> = (0..24).map(|_| new_key()).collect();
    let write = |&key| outcome(&store, swap(key, None, value.clone(), Kind::Receipt));
    for expected in [SwapOutcome::Done, SwapOutcome::Found(Some(value.clone()))] {
        for outcome in join_all(keys.iter().map(write)).await {
            assert!(outcome.unwrap() == expected);
        }
    }
}

#[tokio::test]
async fn concurrent_swaps_share_their_reads_of_the_generation() {
    let redis = RedisServer::start().await;
    let store = RedisStore::connect(&redis.url()).await.unwrap();
    generation(&store, new_key()).await;
    redis.run(&["CONFIG", "RESETSTAT"]).await;
    let issue = |_| {
        let mut token = swap(new_key(), None, "token", Kind::Token);
        token.wants_generation = true;
        store.swap(token)
    };
    for swapped in join_all((0..100).map(issue)).await {
        assert!(swapped.unwrap().generation.is_some());
    }
    // So many callers go as two batches.
    assert_eq!(
        (calls(&redis, "set").await, calls(&redis, "get").await),
        (100, 2)
    );
}

/// How often the server has run a command.
pub async fn calls(redis: &RedisServer, command: &str) -> u64 {
    let stats: Option<String> = redis.info(&format!("cmdstat_{command}")).await;
    stats.map_or(0, |stats| {
        stats.split(['=', ',']).nth(1).unwrap().parse().unwrap()
    })
}

#[tokio::test]
async fn forgotten_scripts_are_sent_again() {
    let flavour = Flavour::Redis7;
    let redis = RedisServer::with_options(RedisOptions {
        flavour,
        ..Default::default()
    })
    .await;
    let store = RedisStore::connect(&redis.url()).await.unwrap();
    for _ in 0..2 {
        finish(&store, claim(&store).await.unwrap()).await;
        redis.run(&["SCRIPT", "FLUSH"]).await;
    }
    assert_eq!(calls(&redis, "eval").await, 2);
}

#[tokio::test]
async fn prefixes_and_databases_keep_apps_apart() {
    let redis = RedisServer::start().await;
    let (url, key, long) = (redis.url(), new_key(), "é \r\n*".repeat(20));
    for connection in [
        Redis::connect(&url).await,
        Redis::connect(&format!("{url}/1")).await,
        Redis::connect(&format!("{url}?prefix=shop:")).await,
        Redis::connect_with_prefix(&url, &long).await,
    ] {
        let store = RedisStore::new(connection.unwrap());
        let first = outcome(&store, swap(key, None, "claim", Kind::Claim)).await;
        assert_eq!(first.unwrap(), SwapOutcome::Done);
    }
    let mut names: Vec<String> = redis.command(&["KEYS", "*"]).await;
    names.sort();
    assert_eq!(
        names,
        ["of:", "shop:", &long].map(|prefix| format!("{prefix}{key}"))
    );
    let braces = Redis::connect_with_prefix(&url, "{shop}").await;
    assert!(matches!(braces, Err(ConnectError::InvalidUrl(_))));
}

#[tokio::test]
async fn dropping_the_last_handle_closes_its_connections() {
    let redis = RedisServer::start().await;
    let store = RedisStore::connect(&redis.url()).await.unwrap();
    store
        .watch(new_key(), "claim".into(), MINUTE)
        .await
        .unwrap();
    drop(store);
    let alone = || async { (redis.info("connected_clients").await == Some(1)).then_some(()) };
    eventually("only the test is connected", alone).await;
}

#[tokio::test]
async fn a_store_whose_runtime_is_gone_says_so() {
    let redis = RedisServer::start().await;
    let url = redis.url();
    let connect_and_shut_down = move || {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        runtime.block_on(RedisStore::connect(&url)).unwrap()
    };
    let store = std::thread::spawn(connect_and_shut_down).join().unwrap();
    let answer = tokio::time::timeout(Duration::from_secs(30), claim(&store)).await;
    let error = answer.expect("it must not hang").unwrap_err();
    assert!(error.to_string().contains("runtime"), "{error}");
}

#[tokio::test]
async fn a_dead_server_in_the_url_does_not_hurry_discovery() {
    let redis = RedisServer::start().await;
    let url = format!("redis://{},{}", testbed::free_address(), redis.addr());
    let started = std::time::Instant::now();
    let _store = RedisStore::connect(&url).await.unwrap();
    let mut monitor = redis::Client::open(redis.url())
        .unwrap()
        .get_async_monitor()
        .await
        .unwrap();
    let asked = monitor
        .on_message::<String>()
        .filter(|line| ready(line.ends_with(r#""INFO""#)));
    asked.take(3).count().await;
    assert!(started.elapsed() > Duration::from_secs(2));
}
