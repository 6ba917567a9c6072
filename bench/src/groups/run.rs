//! The engine and its stores alone, as a queue consumer uses them.

use std::{convert::Infallible, time::Duration};

use anyhow::{Result, ensure};
use idempotent::{ExecutionOutcome, IdempotencyKey, IdempotencyStore, valkey::ValkeyStore};
use testbed::RedisServer;

use super::PEER;
use crate::{
    report::Row,
    request::{json_order, key},
    sampling::{Bench, rate},
    server::{Guard, RECEIPT, onceform},
    trial::{CONNECTIONS, Store},
};

const SAMPLE_SECONDS: f64 = 0.3;
const LEASE: Duration = Duration::from_secs(30);
const DAY: Duration = Duration::from_secs(24 * 60 * 60);

/// Messages per second through `once`.
pub async fn ours(once: &onceform::Onceform, length: Duration) -> Result<f64> {
    static NEXT: std::sync::atomic::AtomicU32 = std::sync::atomic::AtomicU32::new(0);
    let series = NEXT.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
    let content = String::from_utf8(json_order(100))?;
    rate(CONNECTIONS, length, async |number| {
        let id = key(series, number).to_string();
        let work = async |_| Ok::<_, Infallible>(RECEIPT.to_owned());
        let outcome = once.run("orders", &id, &content, work).await?;
        ensure!(!outcome.replayed, "a new message did not run");
        Ok(())
    })
    .await
}

async fn peer(store: impl IdempotencyStore, length: Duration) -> Result<f64> {
    let content = json_order(100);
    rate(CONNECTIONS, length, async |number| {
        let key = IdempotencyKey::new(key(0, number).to_string())?;
        let claim = store
            .claim(&key, LEASE)
            .fingerprint("orders", &content)
            .json();
        let outcome = claim
            .execute_or_replay(DAY, |_| async { Ok(RECEIPT.to_owned()) })
            .await;
        ensure!(
            matches!(outcome, Ok(ExecutionOutcome::Executed(_))),
            "a new message did not run"
        );
        Ok(())
    })
    .await
}

pub async fn rows(bench: &Bench) -> Result<Vec<Row>> {
    let length = bench.seconds(SAMPLE_SECONDS);
    let mut rows = Vec::new();
    for store in [Store::Redis, Store::Memory] {
        let sample = async |&guard: &Guard| {
            let redis = match store {
                Store::Redis => Some(RedisServer::start().await),
                Store::Memory => None,
            };
            let url = redis.as_ref().map(RedisServer::url);
            match (guard, url) {
                (Guard::Peer, Some(url)) => {
                    peer(ValkeyStore::with_url(url).try_build().await?, length).await
                }
                (Guard::Peer, None) => {
                    peer(
                        idempotent::memory::MemoryStore::builder().try_build()?,
                        length,
                    )
                    .await
                }
                (_, url) => ours(&onceform(url.as_deref()).await?, length).await,
            }
        };
        let [ours, peer] = bench.interleave([Guard::Keys, Guard::Peer], sample).await?;
        let name = format!("{}-run", store.name());
        rows.push(
            Row::more(&name, "messages/s", ours.median(), peer.median())
                .against(PEER)
                .target(1.0),
        );
    }
    Ok(rows)
}
