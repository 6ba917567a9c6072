//! The locks and the order flow, against real Redis, ZooKeeper and databases.

#![cfg(all(
    feature = "mysql",
    feature = "postgres",
    feature = "redis",
    feature = "sqlite",
    feature = "testing",
    feature = "zookeeper"
))]

mod faults;
mod order;
mod processes;
mod redis;
mod released;
mod shop;
mod support;

use std::time::Duration;

use onceform::lock::{Locks, check_lock};
use support::Store;

#[tokio::test]
async fn local_locks_keep_the_contract() {
    let locks = Locks::local();
    check_lock(locks.clone(), locks).await;
}

#[tokio::test]
async fn redis_locks_keep_the_contract() {
    let store = Store::redis().await;
    check_lock(store.locks().await, store.locks().await).await;
}

#[tokio::test]
async fn zookeeper_locks_keep_the_contract() {
    let store = Store::zookeeper();
    check_lock(store.locks().await, store.locks().await).await;
}

#[tokio::test]
#[should_panic(expected = "a held lock must")]
async fn the_contract_catches_locks_that_do_not_exclude_each_other() {
    check_lock(Locks::local(), Locks::local()).await;
}

#[tokio::test]
async fn a_wait_or_lease_of_any_length_is_taken() {
    for length in [Duration::ZERO, Duration::MAX] {
        let locks = Locks::local().wait(length).lease(length);
        locks.ready().await.unwrap();
    }
}

#[tokio::test]
async fn local_fences_keep_rising_across_a_restart() {
    let before = Locks::local().lock("key").await.unwrap().fence();
    let after = Locks::local().lock("key").await.unwrap().fence();
    assert!(after > before);
}
