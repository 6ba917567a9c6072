//! Creating and purging the kit's own tables.

use std::time::Duration;

use sqlx::Pool;

use super::{Database, Dialect, Error, Retry, statement::Statement};

/// How many rows a purge deletes at a time, so that it never holds a lock for long.
const BATCH: u64 = 1000;

pub(crate) struct Table {
    pub name: &'static str,
    pub key: &'static str,
    pub sqlite: &'static str,
    pub postgres: &'static str,
    pub mysql: &'static str,
}

impl Table {
    pub async fn create<DB: Database>(&self, pool: &Pool<DB>) -> Result<(), Error> {
        let schema = match Dialect::of(pool) {
            Dialect::Sqlite => self.sqlite,
            Dialect::Postgres => self.postgres,
            Dialect::MySql => self.mysql,
        };
        let mut connection = pool.acquire().await?;
        let mut attempts = Retry::new().start();
        loop {
            // SQLite doesn't wait for a lock when it changes its journal mode.
            match Statement::<DB>::of(schema).execute(&mut connection).await {
                Err(Error::Busy | Error::Contended(_)) if attempts.pause().await => {}
                other => return other.map(drop),
            }
        }
    }

    /// Deletes the rows that match `filter`, whose parameters `bind` supplies, and counts them.
    pub async fn purge<DB: Database>(
        &self,
        pool: &Pool<DB>,
        filter: &str,
        bind: impl Fn(Statement<DB>) -> Statement<DB>,
    ) -> Result<u64, Error> {
        let Self { name, key, .. } = self;
        let dialect = Dialect::of(pool);
        let batch = format!("FROM {name} WHERE {filter} LIMIT {BATCH}");
        let delete = dialect.spell(match dialect {
            Dialect::Sqlite => format!("DELETE FROM {name} WHERE ({key}) IN (SELECT {key} {batch})"),
            // The lock makes PostgreSQL check the filter again on a row that has just changed.
            Dialect::Postgres => format!(
                "DELETE FROM {name} WHERE ctid = ANY (ARRAY (SELECT ctid {batch} FOR UPDATE SKIP LOCKED))"
            ),
            Dialect::MySql => format!("DELETE {batch}"),
        });
        let mut attempts = Retry::new().start();
        let mut total = 0;
        loop {
            let started = tokio::time::Instant::now();
            let delete = bind(Statement::new(delete.clone()));
            let deleted = delete.execute(&mut *pool.acquire().await?).await;
            match deleted {
                Ok(BATCH) => total += BATCH,
                Ok(last) => return Ok(total + last),
                Err(Error::Contended(_)) if attempts.pause().await => {}
                Err(error) => return Err(error),
            }
            // SQLite's writers poll for its lock, and would starve behind back-to-back batches.
            tokio::time::sleep(started.elapsed()).await;
        }
    }
}

/// Milliseconds that can be added to the clock, or taken from it, without overflow.
pub(crate) fn millis(duration: Duration) -> i64 {
    duration.as_millis().min(1 << 62) as i64
}
