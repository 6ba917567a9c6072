//! Opens the store's own pool from a URL.

use std::{io, time::Duration};

use sqlx::{Connection, pool::PoolOptions};

use super::SqlStore;
use crate::sql::{Database, Dialect, Error};

pub(super) async fn by_scheme(url: &str) -> Result<SqlStore, Error> {
    let scheme = url.split(':').next().unwrap_or_default();
    match Dialect::of_scheme(&scheme.to_ascii_lowercase()) {
        #[cfg(feature = "sqlite")]
        Some(Dialect::Sqlite) => open::<sqlx::Sqlite>(file_beside(url)?).await,
        #[cfg(feature = "postgres")]
        Some(Dialect::Postgres) => open::<sqlx::Postgres>(url.parse()?).await,
        #[cfg(feature = "mysql")]
        Some(Dialect::MySql) => open::<sqlx::MySql>(url.parse()?).await,
        _ => Err(misconfigured(
            "start the URL with `sqlite:`, `postgres:` or `mysql:`, and turn on the feature of \
             onceform that has the same name",
        )),
    }
}

#[cfg_attr(
    not(any(feature = "sqlite", feature = "postgres", feature = "mysql")),
    expect(dead_code)
)]
async fn open<DB: Database>(
    options: <DB::Connection as Connection>::Options,
) -> Result<SqlStore, Error> {
    let pool = PoolOptions::<DB>::new()
        .max_connections(10)
        .acquire_timeout(Duration::from_secs(5))
        // A connection that has just been used is not worth a round trip to test.
        .test_before_acquire(false)
        .before_acquire(|connection, about| {
            Box::pin(async move {
                if about.idle_for > Duration::from_secs(1) {
                    let ping = tokio::time::timeout(Duration::from_millis(300), connection.ping());
                    ping.await.map_err(io::Error::from)??;
                }
                Ok(true)
            })
        });
    SqlStore::from_dedicated_pool(pool.connect_with(options).await?).await
}

#[cfg(feature = "sqlite")]
fn file_beside(url: &str) -> Result<sqlx::sqlite::SqliteConnectOptions, Error> {
    let options: sqlx::sqlite::SqliteConnectOptions = url.parse()?;
    let mut file = options.get_filename().as_os_str().to_owned();
    if file.is_empty() || url.contains(":memory:") || url.contains("mode=memory") {
        return Err(misconfigured("name a SQLite file, or use `MemoryStore`"));
    }
    file.push(".onceform");
    Ok(options.filename(file).create_if_missing(true))
}

fn misconfigured(fix: &str) -> Error {
    Error::Other(sqlx::Error::Configuration(fix.into()))
}
