//! What only Redis does: losing its data, filling up, and delivering a request late.

use std::time::Duration;

use onceform::{
    lock::{LockError, Locks},
    redis::Redis,
};
use testbed::{Fault, Proxy, RedisServer, eventually};

use crate::support::{SHORT_LEASE, connect, promptly};

async fn start() -> (RedisServer, Locks) {
    let server = RedisServer::start().await;
    let locks = connect(&server.url()).await;
    locks.ready().await.unwrap();
    (server, locks)
}

async fn fence(locks: &Locks) -> i64 {
    let guard = eventually("it is taken", || async { locks.lock("key").await.ok() }).await;
    let fence = guard.fence();
    guard.release().await.unwrap();
    fence
}

async fn keys(server: &RedisServer, pattern: &str) -> Vec<String> {
    server.command(&["KEYS", pattern]).await
}

/// The scripts that have run since the statistics were reset.
async fn scripts_run(server: &RedisServer) -> u64 {
    let stats: String = server.command(&["INFO", "commandstats"]).await;
    let calls = stats.lines().filter(|line| line.contains("cmdstat_eval"));
    let count = |line: &str| {
        line.split(['=', ','])
            .nth(1)
            .unwrap()
            .parse::<u64>()
            .unwrap()
    };
    calls.map(count).sum()
}

async fn until_one_waits(server: &RedisServer) {
    eventually("one waits", || async { keys(server, "*:line").await.pop() }).await;
}

#[tokio::test]
async fn fences_rise_through_a_flush_an_empty_restart_and_an_old_snapshot() {
    let (mut server, locks) = start().await;
    let mut fences = vec![fence(&locks).await];
    server.command::<()>(&["FLUSHALL"]).await;
    fences.push(fence(&locks).await);
    server.restart().await;
    fences.push(fence(&connect(&server.url()).await).await);
    server.snapshot().await;
    fences.push(fence(&locks).await);
    server.restart().await;
    fences.push(fence(&locks).await);
    assert!(fences.is_sorted_by(|a, b| a < b), "{fences:?}");
}

#[tokio::test]
async fn fences_rise_while_the_clock_is_behind_them() {
    let (server, locks) = start().await;
    let an_hour_ahead = fence(&locks).await + 3_600_000_000;
    for counter in keys(&server, "*fence").await {
        let set = ["SET", &counter, &an_hour_ahead.to_string()];
        server.command::<()>(&set).await;
    }
    assert_eq!(fence(&locks).await, an_hour_ahead + 1);
    assert_eq!(fence(&locks).await, an_hour_ahead + 2);
}

#[tokio::test]
async fn a_wiped_holder_is_told_and_its_waiter_joins_again() {
    let (server, locks) = start().await;
    let locks = locks.lease(SHORT_LEASE);
    let old = locks.lock("key").await.unwrap();
    let (new, ()) = tokio::join!(locks.lock("key"), async {
        until_one_waits(&server).await;
        server.command::<()>(&["FLUSHALL"]).await;
        promptly(old.lost()).await;
    });
    let new = new.unwrap();
    assert!(new.fence() > old.fence());
    assert!(matches!(old.release().await, Err(LockError::Lost)));
    new.release().await.unwrap();
}

#[tokio::test]
async fn a_free_lock_costs_one_script_to_take_and_one_to_release() {
    let (server, locks) = start().await;
    server.command::<()>(&["CONFIG", "RESETSTAT"]).await;
    let guard = locks.lock("key").await.unwrap();
    assert_eq!(scripts_run(&server).await, 1);
    guard.release().await.unwrap();
    assert_eq!(scripts_run(&server).await, 2);
}

#[tokio::test]
async fn a_waiter_is_handed_the_lock_without_asking_again() {
    let (server, locks) = start().await;
    let others = connect(&server.url()).await;
    others.ready().await.unwrap();
    let holder = locks.lock("key").await.unwrap();
    server.command::<()>(&["CONFIG", "RESETSTAT"]).await;
    let (guard, ()) = tokio::join!(promptly(others.lock("key")), async {
        until_one_waits(&server).await;
        holder.release().await.unwrap();
    });
    assert_eq!(scripts_run(&server).await, 2, "a join and a release");
    guard.unwrap().release().await.unwrap();
}

#[tokio::test]
async fn a_waiter_that_missed_its_notification_asks_when_it_reconnects() {
    let (server, locks) = start().await;
    let proxy = Proxy::start(server.addr()).await;
    let others = connect(&proxy.redis_url()).await;
    others.ready().await.unwrap();
    let holder = locks.lock("key").await.unwrap();
    let retrying = eventually("it is taken", || async { others.lock("key").await.ok() });
    let (guard, ()) = tokio::join!(promptly(retrying), async {
        until_one_waits(&server).await;
        proxy.hang();
        holder.release().await.unwrap();
        proxy.cut();
        proxy.heal();
    });
    guard.release().await.unwrap();
}

#[tokio::test]
async fn a_request_that_arrives_after_its_caller_gave_up_takes_nothing() {
    let (server, locks) = start().await;
    let proxy = Proxy::start(server.addr()).await;
    let late = connect(&proxy.redis_url()).await;
    late.ready().await.unwrap();
    server.command::<()>(&["CONFIG", "RESETSTAT"]).await;

    let _trap = proxy.once(Fault::DelayRequest(Duration::from_secs(4)), b"lock");
    let tried = late.lock("key").await;
    assert!(matches!(tried, Err(LockError::Unavailable(_))), "{tried:?}");
    eventually("the release and the late request have run", || async {
        (scripts_run(&server).await >= 2).then_some(())
    })
    .await;
    let guard = locks.wait(Duration::ZERO).lock("key").await.unwrap();
    guard.release().await.unwrap();
}

#[tokio::test]
async fn a_dropped_guard_stops_renewing_and_leaves_only_a_shared_counter() {
    let (server, locks) = start().await;
    let lease = Duration::from_secs(2);
    drop(locks.lease(lease).lock("key").await.unwrap());
    eventually("the line is gone", || async {
        let keys = keys(&server, "*lock*").await;
        keys.iter().all(|key| key.ends_with("fence")).then_some(())
    })
    .await;
    server.command::<()>(&["CONFIG", "RESETSTAT"]).await;
    tokio::time::sleep(lease / 2).await;
    assert_eq!(scripts_run(&server).await, 0);
}

#[tokio::test]
async fn a_full_redis_gives_no_new_locks_and_lets_holders_release() {
    let (server, locks) = start().await;
    let guard = locks.lock("held").await.unwrap();
    server
        .command::<()>(&["CONFIG", "SET", "maxmemory", "1"])
        .await;
    let tried = locks.lock("free").await;
    assert!(matches!(tried, Err(LockError::Unavailable(_))), "{tried:?}");
    guard.release().await.unwrap();
}

#[tokio::test]
async fn apps_with_different_prefixes_have_different_locks() {
    let (server, locks) = start().await;
    let _held = locks.lock("key").await.unwrap();
    let redis = Redis::connect_with_prefix(&server.url(), "other:").await;
    let others = Locks::redis(redis.unwrap()).wait(Duration::ZERO);
    others.lock("key").await.unwrap().release().await.unwrap();
}

#[tokio::test]
async fn a_dead_process_costs_one_lease_however_many_waiters_it_had() {
    let (server, locks) = start().await;
    let proxy = Proxy::start(server.addr()).await;
    let dying = connect(&proxy.redis_url()).await.lease(SHORT_LEASE);
    let holder = locks.lock("key").await.unwrap();
    let waiters = futures_util::future::join_all((0..20).map(|_| dying.lock("key")));
    let all_wait = eventually("all wait", || async {
        let line = keys(&server, "*:line").await.pop()?;
        (server.command::<usize>(&["LLEN", &line]).await == 20).then(|| proxy.refuse())
    });
    tokio::join!(waiters, all_wait);

    holder.release().await.unwrap();
    let guard = promptly(locks.lock("key")).await.unwrap();
    guard.release().await.unwrap();
    assert_eq!(keys(&server, "*:line").await, [""; 0]);
}
