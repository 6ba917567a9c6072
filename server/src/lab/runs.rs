//! The table that counts runs. No index guards it, so a second run always shows.

use std::time::Duration;

use onceform::sql::{self, Deduped, Dialect, Error, Retry};
use serde::{Deserialize, Serialize};
use sqlx::{Any, AnyConnection, AnyPool, Executor, any::AnyArguments, query::Query};

use super::fields::Trial;

/// On SQLite every write waits behind any other trial's, so this outlasts the longest delay.
pub const PATIENT: Retry = Retry::new().wait(Duration::from_secs(35));

#[derive(Serialize, Deserialize)]
pub struct Run {
    pub id: String,
    pub status: u16,
}

impl Run {
    pub fn fresh(self) -> Deduped<Self> {
        Deduped {
            value: self,
            replayed: false,
        }
    }

    pub fn replayed(self) -> Deduped<Self> {
        Deduped {
            value: self,
            replayed: true,
        }
    }
}

#[derive(Clone)]
pub struct Runs {
    pub pool: AnyPool,
    dialect: Dialect,
}

impl Runs {
    pub async fn open(pool: AnyPool) -> Result<Self, Error> {
        sql::migrate(&pool).await?;
        let dialect = Dialect::of(&pool);
        let mut tx = sql::begin(&pool).await?;
        if dialect == Dialect::Postgres {
            // IF NOT EXISTS alone fails when two servers start at once.
            tx.execute("SELECT pg_advisory_xact_lock(hashtext('lab_runs'))")
                .await?;
        }
        tx.execute(include_str!("tables.sql")).await?;
        sql::commit(tx).await?;
        Ok(Self { pool, dialect })
    }

    /// A query whose first parameter is the trial.
    pub fn query(&self, sql: &'static str, trial: &Trial) -> Query<'static, Any, AnyArguments> {
        sqlx::query(self.dialect.sql(sql)).bind(trial.key.clone())
    }

    pub async fn count(&self, key: &str) -> Result<i64, Error> {
        self.count_by("SELECT COUNT(*) FROM lab_runs WHERE trial = ?", key)
            .await
    }

    pub async fn count_charges(&self, key: &str) -> Result<i64, Error> {
        self.count_by("SELECT COUNT(*) FROM lab_charges WHERE trial = ?", key)
            .await
    }

    async fn count_by(&self, query: &'static str, key: &str) -> Result<i64, Error> {
        Ok(sqlx::query_scalar(self.dialect.sql(query))
            .bind(key)
            .fetch_one(&self.pool)
            .await?)
    }

    /// The trial's run, if it has had one.
    pub async fn find(
        &self,
        connection: &mut AnyConnection,
        trial: &Trial,
    ) -> Result<Option<Run>, Error> {
        let find = self
            .dialect
            .sql("SELECT run, status FROM lab_runs WHERE trial = ? ORDER BY run LIMIT 1");
        let row = sqlx::query_as(find)
            .bind(&trial.key)
            .fetch_optional(connection)
            .await?;
        Ok(row.map(|(id, status): (String, i32)| Run {
            id,
            status: status as u16,
        }))
    }

    pub async fn find_alone(&self, trial: &Trial) -> Result<Option<Run>, Error> {
        self.find(&mut *self.pool.acquire().await?, trial).await
    }

    pub async fn write(&self, connection: &mut AnyConnection, trial: &Trial) -> Result<Run, Error> {
        let run = Run {
            id: format!("{:032x}", rand::random::<u128>()),
            status: trial.status,
        };
        let insert = self.query(
            "INSERT INTO lab_runs (trial, run, status) VALUES (?, ?, ?)",
            trial,
        );
        insert
            .bind(run.id.clone())
            .bind(i32::from(run.status))
            .execute(connection)
            .await?;
        Ok(run)
    }

    pub async fn write_alone(&self, trial: &Trial) -> Result<Run, Error> {
        PATIENT
            .transaction(&self.pool, |tx| Box::pin(self.write(tx, trial)))
            .await
    }
}
