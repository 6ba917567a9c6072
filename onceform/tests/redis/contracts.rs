//! The store's and the lock's contracts, on each kind of deployment and each server program.

use std::sync::Arc;

use futures_util::future::join_all;
use onceform::{
    lock::{Locks, check_lock},
    redis::Redis,
    store::RedisStore,
    testing::check_store,
};
use testbed::{Certificates, Deployment, Flavour, Layout, RedisOptions};

use crate::records::recovered;

/// The least privileged user that the manual gives, so that the manual is tested too.
fn documented_user() -> String {
    let manual = include_str!("../../../docs/redis.md");
    let rule = manual
        .lines()
        .find_map(|line| line.strip_prefix("ACL SETUSER "));
    format!("user {}", rule.expect("the manual has an ACL rule"))
}

/// Each layout meets each program, and one of the three with TLS.
async fn check(layout: Layout, with_tls: Flavour) {
    let one = async |flavour| {
        let options = RedisOptions {
            flavour,
            config: documented_user(),
            password: Some("administrator".into()),
            tls: (flavour == with_tls).then(|| Arc::new(Certificates::generate())),
            ..Default::default()
        };
        let deployment = Deployment::start(layout, options).await;
        let url = deployment.url("onceform:PASSWORD@");
        let connect = async || Redis::connect(&url).await.unwrap();
        let store = RedisStore::new(connect().await);
        recovered(&store).await;
        let locks = check_lock(Locks::redis(connect().await), Locks::redis(connect().await));
        tokio::join!(check_store(store), locks);
        for server in &deployment.servers {
            let denials: Vec<redis::Value> = server.command(&["ACL", "LOG"]).await;
            assert_eq!(denials, [], "{flavour:?}");
        }
    };
    join_all([Flavour::Redis, Flavour::Redis7, Flavour::Valkey].map(one)).await;
}

#[tokio::test]
async fn a_single_server_keeps_both_contracts() {
    check(Layout::Single, Flavour::Redis7).await;
}

#[tokio::test]
async fn a_primary_behind_sentinels_keeps_both_contracts() {
    check(Layout::Sentinel, Flavour::Valkey).await;
}

#[tokio::test]
async fn a_cluster_keeps_both_contracts() {
    check(Layout::Cluster, Flavour::Redis).await;
}
