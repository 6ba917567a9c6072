//! Waiting for a record to change.

use std::time::Duration;

use onceform::store::{Key, RedisStore, Store};
use testbed::{RedisServer, eventually};
use tokio::task::JoinHandle;

use crate::{
    connection::{behind_proxy, calls},
    records::*,
};

/// A watch that has read its record, and that only a change or a fault can end.
pub struct Watch(JoinHandle<()>);

impl Watch {
    pub async fn start(store: &RedisStore, key: Key, redis: &RedisServer) -> Self {
        let (store, before) = (store.clone(), calls(redis, "getrange").await);
        let task = tokio::spawn(async move {
            let _ = store.watch(key, "claim".into(), 60 * MINUTE).await;
        });
        let looked = || async { (calls(redis, "getrange").await > before).then_some(()) };
        eventually("the watch has read its record", looked).await;
        assert!(!task.is_finished());
        Self(task)
    }

    /// Allows less time than the record has to live, so that its expiry can't be the cause.
    pub async fn ends(self) {
        let end = tokio::time::timeout(MINUTE / 2, self.0).await;
        end.expect("the watch missed its change").unwrap();
    }
}

#[tokio::test]
async fn a_watch_hears_another_server_without_polling() {
    let (redis, _proxy, store) = behind_proxy().await;
    let other = RedisStore::connect(&redis.url()).await.unwrap();
    let key = claim(&other).await.unwrap();
    let watch = Watch::start(&store, key, &redis).await;
    // Long enough for a heartbeat, and for any polling to show.
    tokio::time::sleep(Duration::from_millis(1200)).await;
    assert_eq!(calls(&redis, "getrange").await, 1);
    finish(&other, key).await;
    watch.ends().await;
}

#[tokio::test]
async fn a_watch_ends_on_a_flush_and_on_a_dead_link() {
    let (redis, proxy, store) = behind_proxy().await;
    let watch = Watch::start(&store, recovered(&store).await, &redis).await;
    redis.run(&["FLUSHALL"]).await;
    watch.ends().await;

    let watch = Watch::start(&store, recovered(&store).await, &redis).await;
    proxy.cut();
    watch.ends().await;

    let watch = Watch::start(&store, recovered(&store).await, &redis).await;
    proxy.strand();
    watch.ends().await;
}

#[tokio::test]
async fn a_watch_works_where_tracking_is_denied() {
    let redis = RedisServer::with_config("user default on nopass ~* &* +@all -client").await;
    let store = RedisStore::connect(&redis.url()).await.unwrap();
    let key = claim(&store).await.unwrap();
    let watch = Watch::start(&store, key, &redis).await;
    finish(&store, key).await;
    watch.ends().await;
}
