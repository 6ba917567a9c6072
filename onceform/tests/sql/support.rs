//! The tables that the tests share, and a way to race.

use std::time::Duration;

use futures_util::future::join_all;
use onceform::sql::{self, Dialect, Error};
use sqlx::{Any, AnyPool, Executor, Transaction, any::AnyPoolOptions};
use testbed::Proxy;

use crate::database::Database;

pub const RIVALS: usize = 8;

const TABLES: &str = "
    CREATE TABLE effects (name VARCHAR(40) NOT NULL);
    CREATE TABLE wallets (id BIGINT PRIMARY KEY, cents BIGINT NOT NULL, version INTEGER NOT NULL);
    INSERT INTO wallets VALUES (1, 1000, 0), (2, 1000, 0);
    CREATE TABLE orders (
        number VARCHAR(40) NOT NULL,
        state VARCHAR(20) NOT NULL DEFAULT 'placed',
        CONSTRAINT one_per_number UNIQUE (number)
    );
";

impl Database {
    /// Creates the kit's tables and the tests' own.
    pub async fn pool(&self) -> AnyPool {
        let pool = pool_of(RIVALS as u32 + 2, &self.url).await;
        sql::migrate(&pool).await.unwrap();
        pool.execute(TABLES).await.unwrap();
        pool
    }

    /// A proxy to the database's server, and the URL that goes through it.
    pub async fn proxied(&self) -> (Proxy, String) {
        let address = self.url.split(['@', '/']).nth(3).unwrap();
        let proxy = Proxy::start(address.parse().unwrap()).await;
        let plain = match self.dialect {
            Dialect::MySql => "ssl-mode=disabled",
            _ => "sslmode=disable",
        };
        let url = self.url.replace(address, &proxy.addr().to_string());
        (proxy, format!("{url}?{plain}"))
    }
}

pub async fn pool_of(connections: u32, url: &str) -> AnyPool {
    AnyPoolOptions::new()
        .max_connections(connections)
        .connect(url)
        .await
        .unwrap()
}

/// Runs [`RIVALS`] tasks at once. Spawning them also proves that each guard's future is `Send`.
pub async fn race<T, F>(pool: &AnyPool, rival: impl Fn(AnyPool, usize) -> F) -> Vec<T>
where
    T: Send + 'static,
    F: Future<Output = T> + Send + 'static,
{
    let tasks = (0..RIVALS).map(|index| tokio::spawn(rival(pool.clone(), index)));
    join_all(tasks)
        .await
        .into_iter()
        .map(Result::unwrap)
        .collect()
}

/// Stands for slow work, during which rivals arrive. No test needs them to arrive in time.
pub async fn dawdle() {
    tokio::time::sleep(Duration::from_millis(20)).await;
}

/// Writes a row that no index guards.
pub async fn effect(tx: &mut Transaction<'_, Any>, name: &str) -> Result<(), Error> {
    let insert = Dialect::of_transaction(tx).sql("INSERT INTO effects VALUES (?)");
    sqlx::query(insert).bind(name).execute(&mut **tx).await?;
    Ok(())
}

pub async fn number(pool: &AnyPool, query: &'static str) -> i64 {
    sqlx::query_scalar(query).fetch_one(pool).await.unwrap()
}

pub async fn effects(pool: &AnyPool) -> i64 {
    number(pool, "SELECT COUNT(*) FROM effects").await
}

pub async fn balance(pool: &AnyPool) -> i64 {
    number(pool, "SELECT cents FROM wallets WHERE id = 1").await
}
