//! Forms through the real layer while Redis fails.

use std::time::Duration;

use futures_util::future::join_all;
use onceform::protocol::{Code, Progress};
use testbed::{
    Deployment, Fault, Layout, Pair, Proxy, RedisOptions, RedisServer, await_replica, eventually,
};

use crate::site::{Site, retried};

fn run(number: usize) -> Result<String, Code> {
    Ok(format!("run {number}"))
}

#[tokio::test]
async fn without_the_guard_a_resent_form_runs_again() {
    let redis = RedisServer::start().await;
    let site = Site::on(&redis.url()).await;
    assert_eq!(site.submit_unguarded().await, run(1));
    assert_eq!(site.submit_unguarded().await, run(2));
}

#[tokio::test]
async fn a_lost_claim_or_receipt_or_reply_to_either_still_runs_once() {
    let redis = RedisServer::start().await;
    let proxy = Proxy::start(redis.addr()).await;
    let site = Site::on(&proxy.redis_url()).await;
    let late = Fault::DelayRequest(Duration::from_secs(1));
    let mut runs = 0;
    for fault in [Fault::DropReply, Fault::DropRequest, Fault::HangReply, late] {
        // The claim is the first write to name a record, and the receipt is the second.
        for earlier_writes in [0, 1] {
            let token = site.token().await;
            let trap = proxy.after(earlier_writes, fault, b"\nof:");
            runs += 1;
            assert_eq!(site.deliver(&token).await, run(runs), "{fault:?}");
            trap.sprung().await;
            assert_eq!(site.deliver(&token).await, run(runs), "{fault:?}");
        }
    }
    assert_eq!(site.runs(), runs);
}

#[tokio::test]
async fn nothing_runs_while_redis_is_out_of_reach_and_the_token_stays_good() {
    let redis = RedisServer::start().await;
    let proxy = Proxy::start(redis.addr()).await;
    let site = Site::on(&proxy.redis_url()).await;
    for (runs, outage) in [Proxy::refuse, Proxy::hang].into_iter().enumerate() {
        let token = site.token().await;
        outage(&proxy);
        assert_eq!(site.submit(&token).await, Err(Code::StoreUnavailable));
        assert_eq!(site.runs(), runs);
        proxy.heal();
        assert_eq!(site.deliver(&token).await, run(runs + 1));
    }
}

#[tokio::test]
async fn after_a_demotion_receipts_replay_and_new_forms_run() {
    let pair = Pair::start().await;
    let site = Site::on(&pair.primary.url()).await;
    let spent = site.token().await;
    assert_eq!(site.deliver(&spent).await, run(1));
    // The next claim is acknowledged after the first receipt.
    assert_eq!(site.deliver(&site.token().await).await, run(2));
    pair.swap_roles().await;
    assert_eq!(site.deliver(&spent).await, run(1));
    assert_eq!(site.deliver(&site.token().await).await, run(3));
}

#[tokio::test]
async fn a_form_does_not_run_while_its_claim_cannot_reach_the_replica() {
    let pair = Pair::start().await;
    let site = Site::on(&pair.primary.url()).await;
    let token = site.token().await;
    pair.replication.hang();
    assert_eq!(site.submit(&token).await, Err(Code::StoreUnavailable));
    assert_eq!(site.runs(), 0);
    pair.replication.heal();
    assert_eq!(site.deliver(&token).await, run(1));
}

#[tokio::test]
async fn a_token_that_a_failover_brings_back_does_not_run_again() {
    let pair = Pair::start().await;
    let site = Site::on(&pair.primary.url()).await;
    let token = site.token().await;
    // The token and the marker.
    let copied = || async { (pair.replica.command::<u32>(&["DBSIZE"]).await == 2).then_some(()) };
    eventually("the replica has the token", copied).await;
    pair.replication.refuse();
    assert_eq!(site.deliver(&token).await, run(1));

    pair.swap_roles().await;
    await_replica(&pair.replica).await;
    assert_eq!(site.deliver(&token).await, Err(Code::TokenLost));
    assert_eq!(site.runs(), 1);
}

#[tokio::test]
async fn a_token_that_a_snapshot_brings_back_neither_renews_nor_runs_again() {
    let mut redis = RedisServer::start().await;
    let site = Site::on(&redis.url()).await;
    let token = site.token().await;
    redis.snapshot().await;
    assert_eq!(site.deliver(&token).await, run(1));
    redis.restart().await;
    assert_eq!(redis.command::<u32>(&["DBSIZE"]).await, 2);

    assert_eq!(
        retried(|| site.try_token(Some(&token))).await,
        Err(Code::TokenLost)
    );
    assert_eq!(site.deliver(&token).await, Err(Code::TokenLost));
    assert_eq!(site.deliver(&site.token().await).await, run(2));
}

#[tokio::test]
async fn a_spent_token_is_lost_and_not_unsent_after_a_flush() {
    let redis = RedisServer::start().await;
    let site = Site::on(&redis.url()).await;
    let token = site.token().await;
    assert_eq!(site.deliver(&token).await, run(1));
    redis.run(&["FLUSHALL"]).await;
    assert_eq!(
        retried(|| site.try_token(Some(&token))).await,
        Err(Code::TokenLost)
    );
    assert_eq!(site.deliver(&token).await, Err(Code::TokenLost));
    assert_eq!(site.runs(), 1);
}

#[tokio::test]
async fn forms_on_a_cluster_run_once_through_a_server_restarting_from_a_snapshot() {
    let mut redis = Deployment::start(Layout::Cluster, RedisOptions::default()).await;
    let site = Site::on(&redis.url("")).await;
    let mut tokens = vec![site.token().await];
    tokens.extend(join_all((1..60).map(|_| site.token())).await);
    redis.servers[1].snapshot().await;
    let first = join_all(tokens.iter().map(|token| site.deliver(token))).await;
    assert_eq!(site.runs(), 60);

    redis.servers[1].restart().await;
    let again = join_all(tokens.iter().map(|token| site.deliver(token))).await;
    let lost = again
        .iter()
        .filter(|it| **it == Err(Code::TokenLost))
        .count();
    let replayed = first.iter().zip(&again).filter(|(a, b)| a == b).count();
    assert!(lost > 0 && replayed > 0 && lost + replayed == 60);
    assert_eq!(site.deliver(&site.token().await).await, run(61));
}

#[tokio::test]
async fn a_full_redis_runs_nothing_and_still_replays() {
    let redis = RedisServer::start().await;
    let site = Site::on(&redis.url()).await;
    let (spent, open) = (site.token().await, site.token().await);
    assert_eq!(site.deliver(&spent).await, run(1));
    redis.run(&["CONFIG", "SET", "maxmemory", "1"]).await;
    assert_eq!(site.submit(&open).await, Err(Code::StoreUnavailable));
    assert_eq!(site.deliver(&spent).await, run(1));
    redis.run(&["CONFIG", "SET", "maxmemory", "0"]).await;
    assert_eq!(site.deliver(&open).await, run(2));
}

#[tokio::test]
async fn a_flood_of_tokens_keeps_no_one_from_sending() {
    let redis = RedisServer::start().await;
    let site = Site::on(&redis.url()).await;
    let (spent, open) = (site.token().await, site.token().await);
    assert_eq!(site.deliver(&spent).await, run(1));
    let used = async || redis.info::<u64>("used_memory").await.unwrap();
    let limit = used().await * 8 / 5;
    redis
        .run(&["CONFIG", "SET", "maxmemory", &limit.to_string()])
        .await;

    let mut unstored = 0;
    for round in 1..1000 {
        let flood = join_all((0..100).map(|_| site.try_token(None))).await;
        assert!(flood.iter().all(Result::is_ok));
        unstored = (round * 100_u32).saturating_sub(redis.command(&["DBSIZE"]).await);
        if unstored > 1000 {
            break;
        }
    }
    assert!(unstored > 1000 && used().await < limit);
    assert_eq!(site.deliver(&spent).await, run(1));
    assert_eq!(site.deliver(&open).await, run(2));
    assert_eq!(site.deliver(&site.token().await).await, run(3));
}

#[tokio::test]
async fn pages_store_nothing_and_their_tokens_run_once_on_every_layout() {
    for layout in [Layout::Single, Layout::Sentinel, Layout::Cluster] {
        let redis = Deployment::start(layout, RedisOptions::default()).await;
        let site = Site::on(&redis.url("")).await;
        // A new deployment's generation changes as its replicas attach.
        let all_known = || async {
            let tokens = join_all((0..200).map(|_| site.page_token())).await;
            let states = join_all(tokens.iter().map(|token| site.state(token))).await;
            let is_unsent = |state: &_| *state == Ok(Progress::Unsent);
            states.iter().all(is_unsent).then_some(tokens)
        };
        site.page_token().await;
        let tokens = eventually("every page's token is unsent", all_known).await;
        for server in &redis.servers {
            let keys: Vec<String> = server.command(&["KEYS", "*"]).await;
            assert!(keys.iter().all(|key| key.starts_with("of:generation")));
        }
        let twice = tokens.iter().chain(&tokens);
        let answers = join_all(twice.map(|token| site.deliver(token))).await;
        assert!(answers.iter().all(Result::is_ok) && site.runs() == 200);
    }
}

#[tokio::test]
async fn a_pages_token_does_not_run_again_after_a_flush_an_old_snapshot_or_a_failover() {
    let spend = async |site: &Site| {
        let attempt = || async {
            let token = site.page_token().await;
            site.deliver(&token).await.is_ok().then_some(token)
        };
        eventually("a page's token runs", attempt).await
    };
    let mut redis = RedisServer::start().await;
    let site = Site::on(&redis.url()).await;
    let token = spend(&site).await;
    redis.run(&["FLUSHALL"]).await;
    assert_eq!(site.deliver(&token).await, Err(Code::TokenLost));

    site.token().await;
    redis.snapshot().await;
    let token = spend(&site).await;
    redis.restart().await;
    assert_eq!(site.deliver(&token).await, Err(Code::TokenLost));
    assert_eq!(site.runs(), 2);

    let pair = Pair::start().await;
    let site = Site::on(&pair.primary.url()).await;
    site.token().await;
    pair.replication.refuse();
    let token = spend(&site).await;
    pair.swap_roles().await;
    await_replica(&pair.replica).await;
    assert_eq!(site.deliver(&token).await, Err(Code::TokenLost));
    assert_eq!(site.runs(), 1);
}
