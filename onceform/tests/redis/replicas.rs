//! A primary with a replica: acknowledgement, demotion and failover.

use onceform::store::{Kind, RedisStore, Store, SwapOutcome};
use testbed::{Deployment, Layout, Pair, RedisOptions, eventually};

use crate::{connection::calls, records::*};

#[tokio::test]
async fn a_claim_counts_only_once_a_replica_has_it() {
    let pair = Pair::start().await;
    let store = RedisStore::connect(&pair.primary.url()).await.unwrap();
    let key = recovered(&store).await;
    let copy: String = pair.replica.command(&["GET", &format!("of:{key}")]).await;
    assert_eq!(copy, "claim");

    pair.replication.hang();
    let error = claim(&store).await.unwrap_err();
    assert!(
        error.to_string().contains("no Redis replica acknowledged"),
        "{error}"
    );
    let rewrite = swap(key, Some("claim"), "claim", Kind::Claim);
    assert!(store.swap(rewrite).await.is_err());

    // Receipts, replays and tokens go on.
    finish(&store, key).await;
    let replay = outcome(&store, swap(key, None, "claim", Kind::Claim)).await;
    assert_eq!(replay.unwrap(), SwapOutcome::Found(Some("receipt".into())));
    let token = outcome(&store, swap(new_key(), None, "token", Kind::Token)).await;
    assert_eq!(token.unwrap(), SwapOutcome::Done);

    pair.replication.heal();
    recovered(&store).await;
}

#[tokio::test]
async fn claims_queued_behind_a_stalled_replica_do_not_each_wait_for_it() {
    let pair = Pair::start().await;
    let store = RedisStore::connect(&pair.primary.url()).await.unwrap();
    pair.replication.hang();
    pair.primary.run(&["CONFIG", "RESETSTAT"]).await;
    let claims = futures_util::future::join_all((0..2000).map(|_| claim(&store))).await;
    assert!(claims.iter().all(Result::is_err));
    assert!(calls(&pair.primary, "wait").await <= 2);
}

#[tokio::test]
async fn a_primary_whose_replica_has_gone_takes_claims_again() {
    let mut pair = Pair::start().await;
    let store = RedisStore::connect(&pair.primary.url()).await.unwrap();
    pair.replica.stop();
    assert!(claim(&store).await.is_err());
    recovered(&store).await;
}

#[tokio::test]
async fn a_demoted_primary_leads_to_the_new_one_and_a_new_generation() {
    let pair = Pair::start().await;
    let store = RedisStore::connect(&pair.primary.url()).await.unwrap();
    let key = recovered(&store).await;
    let before = generation(&store, key).await;
    pair.swap_roles().await;
    recovered(&store).await;
    assert_ne!(generation(&store, key).await, before);
    finish(&store, key).await;

    let through_replica = RedisStore::connect(&pair.primary.url()).await.unwrap();
    recovered(&through_replica).await;
}

#[tokio::test]
async fn sentinels_lead_to_the_new_primary_when_the_old_one_hangs() {
    let redis = Deployment::start(Layout::Sentinel, RedisOptions::default()).await;
    let store = RedisStore::connect(&redis.url("")).await.unwrap();
    let key = recovered(&store).await;
    let before = generation(&store, key).await;
    await_replica_known(&redis).await;
    redis.servers[0].pause();
    redis.fail_over_to(&redis.servers[1]).await;
    // The new primary has no replica, so this also needs most Sentinels to agree.
    recovered(&store).await;
    assert_ne!(generation(&store, key).await, before);
    finish(&store, key).await;
}

#[tokio::test]
async fn a_replaced_primary_that_is_still_reachable_takes_no_claims() {
    let mut redis = Deployment::start(Layout::Sentinel, RedisOptions::default()).await;
    let store = RedisStore::connect(&redis.url("")).await.unwrap();
    recovered(&store).await;
    // This side of the partition is left with the old primary and one Sentinel.
    redis.sentinels.truncate(1);
    redis.servers[1].promote().await;
    let started = std::time::Instant::now();
    // Past the time after which a primary that no one disputes would do without its replica.
    while started.elapsed().as_secs() < 5 {
        assert!(claim(&store).await.is_err());
    }
}

async fn await_replica_known(redis: &Deployment) {
    for sentinel in &redis.sentinels {
        eventually("the Sentinel knows the replica", || async {
            let primary: String = sentinel.info("master0").await?;
            primary.contains("slaves=1").then_some(())
        })
        .await;
    }
}
