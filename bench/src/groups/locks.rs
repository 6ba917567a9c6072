//! Each lock with nobody else wanting it, against the plainest other way to take one.

use std::{fmt, time::Duration};

use anyhow::{Context, Result};
use onceform::{lock::Locks, redis::Redis};
use rslock::LockManager;
use testbed::RedisServer;
use zookeeper_client::{Acls, Client, CreateMode, LockOptions, LockPrefix};

use crate::{
    report::Row,
    sampling::{Bench, rate},
};

const SAMPLE_SECONDS: f64 = 0.3;
const LEASE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy)]
pub enum Kind {
    Ours,
    Rslock { retry_millis: u64 },
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ours => write!(f, "Onceform"),
            Self::Rslock { retry_millis } => write!(f, "`rslock`, {retry_millis} ms retry delay"),
        }
    }
}

pub enum Contender {
    Ours(Locks),
    Rslock(LockManager),
    Mutex(tokio::sync::Mutex<()>),
    ZooKeeper(Client),
}

impl Contender {
    /// On Redis, connected and with its scripts loaded.
    pub async fn connect(kind: Kind, url: &str) -> Result<Self> {
        let contender = match kind {
            Kind::Ours => Self::Ours(Locks::redis(Redis::connect(url).await?).lease(LEASE)),
            Kind::Rslock { retry_millis } => {
                let mut manager = LockManager::new(vec![url]);
                // `acquire` starts over when the tries run out, so one try means no sleep.
                let tries = if retry_millis == 0 { 1 } else { u32::MAX };
                manager.set_retry(tries, Duration::from_millis(retry_millis));
                Self::Rslock(manager)
            }
        };
        contender.hold("warm-up", async { Ok(()) }).await?;
        Ok(contender)
    }

    pub async fn hold(&self, key: &str, work: impl Future<Output = Result<()>>) -> Result<()> {
        match self {
            Self::Ours(locks) => {
                let guard = locks.lock(key).await?;
                work.await?;
                guard.release().await?;
            }
            Self::Rslock(manager) => {
                let guard = manager.acquire(key, LEASE).await?;
                work.await?;
                guard.release().await;
            }
            Self::Mutex(mutex) => {
                let _guard = mutex.lock().await;
                work.await?;
            }
            Self::ZooKeeper(client) => {
                let folder = format!("/bench/{key}");
                let container = CreateMode::Container.with_acls(Acls::anyone_all());
                let options =
                    LockOptions::new(Acls::anyone_all()).with_ancestor_options(container)?;
                let lock = client
                    .lock(LockPrefix::new_curator(&folder, "lock-")?, &[], options)
                    .await?;
                work.await?;
                // Its drop doesn't wait for the release, and the other sides do.
                client.delete(lock.lock_path(), None).await?;
            }
        }
        Ok(())
    }
}

async fn compare(bench: &Bench, name: &str, tasks: usize, sides: [&Contender; 2]) -> Result<Row> {
    let sample = async |contender: &&Contender| {
        let cycle = async |n: u64| {
            contender
                .hold(&(n % 256).to_string(), async { Ok(()) })
                .await
        };
        rate(tasks, bench.seconds(SAMPLE_SECONDS), cycle).await
    };
    let [ours, peer] = bench.interleave(sides, sample).await?;
    Ok(Row::more(name, "locks/s", ours.median(), peer.median()))
}

pub async fn rows(bench: &Bench) -> Result<Vec<Row>> {
    let local = [
        &Contender::Ours(Locks::local()),
        &Contender::Mutex(Default::default()),
    ];
    let local = compare(bench, "local-lock", 1, local).await?;

    let redis = RedisServer::start().await;
    let ours = Contender::connect(Kind::Ours, &redis.url()).await?;
    let rslock = Contender::connect(Kind::Rslock { retry_millis: 1 }, &redis.url()).await?;
    let one = compare(bench, "redis-lock", 1, [&ours, &rslock]).await?;
    let many = compare(bench, "redis-lock-64-keys", 64, [&ours, &rslock]).await?;

    let address =
        std::env::var("ONCEFORM_TEST_ZOOKEEPER").context("run this with scripts/bench")?;
    let recipe = Contender::ZooKeeper(Client::connect(&address).await?);
    let ours = Contender::Ours(Locks::zookeeper(address));
    let zookeeper = compare(bench, "zookeeper-lock", 1, [&ours, &recipe]).await?;
    Ok(vec![
        local.against("one `tokio` mutex, with no keys"),
        one.against("`rslock`").target(1.0),
        many.against("`rslock`").target(1.0),
        zookeeper.against("`zookeeper-client`'s lock"),
    ])
}
