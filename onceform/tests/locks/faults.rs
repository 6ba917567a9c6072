//! Broken links between a process and its store.

use std::time::Duration;

use onceform::lock::{LockError, LockGuard, Locks};
use sqlx::{Connection, SqliteConnection};
use testbed::{Fault, eventually, free_address};

use crate::support::{SHORT_LEASE, Store, new_key, on_each_store, promptly};

on_each_store!(
    a_cut_off_holder_is_told_before_another_holds_and_can_harm_nobody,
    a_store_that_is_down_is_neither_taken_nor_busy,
    a_store_that_dies_during_the_wait_is_not_busy,
    a_lost_reply_leaves_no_place_behind,
    a_release_that_fails_is_finished_in_the_background,
    a_broken_connection_does_not_cost_the_lock,
);

async fn fenced_write(db: &mut SqliteConnection, guard: &LockGuard) -> bool {
    let write = sqlx::query("UPDATE report SET fence = ?1 WHERE fence <= ?1").bind(guard.fence());
    write.execute(db).await.unwrap().rows_affected() == 1
}

async fn a_cut_off_holder_is_told_before_another_holds_and_can_harm_nobody(store: Store) {
    let mut db = SqliteConnection::connect("sqlite::memory:").await.unwrap();
    let table = sqlx::query("CREATE TABLE report AS SELECT 0 AS fence");
    table.execute(&mut db).await.unwrap();
    let key = new_key();
    let (cut_off, proxy) = store.locks_behind_proxy().await;
    let others = store.locks().await;
    let old = cut_off.lease(SHORT_LEASE).lock(&key).await.unwrap();
    assert!(fenced_write(&mut db, &old).await);

    proxy.hang();
    let mut waiting = std::pin::pin!(others.lock(&key));
    tokio::select! {
        biased;
        () = old.lost() => assert!(old.is_lost()),
        new = &mut waiting => panic!("{new:?} holds, and the old holder has not been told"),
    }
    let new = promptly(waiting).await.unwrap();
    assert!(fenced_write(&mut db, &new).await);

    proxy.heal();
    eventually("the link works", || async { cut_off.ready().await.ok() }).await;
    assert!(!fenced_write(&mut db, &old).await);
    assert!(matches!(old.release().await, Err(LockError::Lost)));
    let tried = cut_off.wait(Duration::ZERO).lock(&key).await;
    assert!(matches!(tried, Err(LockError::Busy)), "{tried:?}");
    new.release().await.unwrap();
}

fn assert_unavailable(tried: Result<LockGuard, LockError>) {
    assert!(matches!(tried, Err(LockError::Unavailable(_))), "{tried:?}");
}

async fn a_store_that_is_down_is_neither_taken_nor_busy(store: Store) {
    let (held, free) = (new_key(), new_key());
    let _holder = store.locks().await.lock(&held).await.unwrap();
    let (locks, proxy) = store.locks_behind_proxy().await;
    let once = locks.wait(Duration::ZERO);

    proxy.refuse();
    assert_unavailable(once.lock(&free).await);
    proxy.heal();
    eventually("the link works", || async { locks.ready().await.ok() }).await;

    proxy.hang();
    let tries = tokio::join!(once.lock(&held), once.lock(&free), locks.lock(&held));
    <[_; 3]>::from(tries)
        .into_iter()
        .for_each(assert_unavailable);
    proxy.heal();
    let taken = eventually("it recovers", || async { once.lock(&free).await.ok() });
    promptly(taken).await.release().await.unwrap();
}

async fn a_store_that_dies_during_the_wait_is_not_busy(store: Store) {
    let key = new_key();
    let _holder = store.locks().await.lock(&key).await.unwrap();
    let (locks, proxy) = store.locks_behind_proxy().await;
    locks.ready().await.unwrap();
    let locks = locks.wait(Duration::from_secs(2));
    let (tried, ()) = tokio::join!(locks.lock(&key), async {
        tokio::time::sleep(Duration::from_millis(200)).await;
        proxy.refuse();
    });
    assert_unavailable(tried);
}

async fn a_lost_reply_leaves_no_place_behind(store: Store) {
    let key = new_key();
    let (locks, proxy) = store.locks_behind_proxy().await;
    locks.ready().await.unwrap();
    let others = store.locks().await;
    let holder = others.lock(&key).await.unwrap();

    let trap = proxy.once(Fault::DropReply, b"lock");
    assert_unavailable(locks.lock(&key).await);
    trap.sprung().await;
    holder.release().await.unwrap();
    let taken = promptly(others.lock(&key)).await.unwrap();
    taken.release().await.unwrap();
}

async fn a_release_that_fails_is_finished_in_the_background(store: Store) {
    let key = new_key();
    let (locks, proxy) = store.locks_behind_proxy().await;
    let guard = locks.lock(&key).await.unwrap();

    let trap = proxy.once(Fault::DropRequest, b"lock");
    let released = guard.release().await;
    assert!(matches!(released, Err(LockError::Unavailable(_))));
    trap.sprung().await;
    let taken = promptly(store.locks().await.lock(&key)).await.unwrap();
    taken.release().await.unwrap();
}

async fn a_broken_connection_does_not_cost_the_lock(store: Store) {
    let key = new_key();
    let (locks, proxy) = store.locks_behind_proxy().await;
    let guard = locks.lease(SHORT_LEASE * 2).lock(&key).await.unwrap();

    let renewal = proxy.once(Fault::DropRequest, b"lock");
    renewal.sprung().await;
    let first_lease_over = tokio::time::timeout(SHORT_LEASE * 5 / 4, guard.lost()).await;
    assert!(first_lease_over.is_err(), "the renewal is tried again");
    guard.release().await.unwrap();
}

#[tokio::test]
async fn a_wrong_zookeeper_address_is_named() {
    let rootless = format!("{}/missing", Store::zookeeper().url());
    for (address, advice) in [
        (free_address().to_string(), "ZooKeeper"),
        (String::new(), "ZooKeeper"),
        (rootless, "create the root"),
    ] {
        let error = Locks::zookeeper(address).ready().await.unwrap_err();
        assert!(error.to_string().contains(advice), "{error}");
    }
}
