//! A fresh database with a thousand wallets.

use anyhow::{Context, Result};
use onceform::sql::{self, Dialect};
use sqlx::{
    Any, AnyConnection, AnyPool, AssertSqlSafe, Connection, Executor,
    any::{AnyArguments, AnyPoolOptions},
    query::Query,
};
use tempfile::TempDir;

pub const DIALECTS: [Dialect; 3] = [Dialect::Sqlite, Dialect::Postgres, Dialect::MySql];
pub const WALLETS: i64 = 1000;

const TABLES: &str = "
    CREATE TABLE orders (number BIGINT PRIMARY KEY);
    CREATE TABLE wallets (
        id BIGINT PRIMARY KEY,
        cents BIGINT NOT NULL DEFAULT 0,
        version BIGINT NOT NULL DEFAULT 0,
        state VARCHAR(8) NOT NULL DEFAULT 'open'
    );
";

pub struct Database {
    pub name: &'static str,
    pub dialect: Dialect,
    pub url: String,
    pub pool: AnyPool,
    _folder: TempDir,
}

impl Database {
    pub async fn create(dialect: Dialect, connections: u32) -> Result<Self> {
        sqlx::any::install_default_drivers();
        let folder = TempDir::new()?;
        let (name, url) = match dialect {
            Dialect::Sqlite => (
                "sqlite",
                format!("sqlite:{}/bench.db?mode=rwc", folder.path().display()),
            ),
            Dialect::Postgres => ("postgres", on_server("ONCEFORM_TEST_POSTGRES_URL").await?),
            Dialect::MySql => ("mysql", on_server("ONCEFORM_TEST_MYSQL_URL").await?),
        };
        let options = AnyPoolOptions::new()
            .max_connections(connections)
            .test_before_acquire(false);
        // Waiting for the disk would hide a guard's cost. The two servers don't wait either.
        let options = options.after_connect(move |connection, _| {
            Box::pin(async move {
                if dialect == Dialect::Sqlite {
                    connection.execute("PRAGMA synchronous = OFF").await?;
                }
                Ok(())
            })
        });
        let pool = options.connect(&url).await?;
        sql::migrate(&pool).await?;
        pool.execute(TABLES).await?;
        let ids = (0..WALLETS)
            .map(|id| format!("({id})"))
            .collect::<Vec<_>>()
            .join(", ");
        pool.execute(AssertSqlSafe(format!(
            "INSERT INTO wallets (id) VALUES {ids}"
        )))
        .await?;
        Ok(Self {
            name,
            dialect,
            url,
            pool,
            _folder: folder,
        })
    }

    /// A query that is spelled for each database beforehand, as one written by hand would be.
    pub fn query(
        &self,
        plain: &'static str,
        postgres: &'static str,
    ) -> Query<'static, Any, AnyArguments> {
        sqlx::query(if self.dialect == Dialect::Postgres {
            postgres
        } else {
            plain
        })
    }

    /// The work that both sides do.
    pub fn set_cents(&self, wallet: i64, cents: i64) -> Query<'static, Any, AnyArguments> {
        let update = self.query(
            "UPDATE wallets SET cents = ? WHERE id = ?",
            "UPDATE wallets SET cents = $1 WHERE id = $2",
        );
        update.bind(cents).bind(wallet % WALLETS)
    }

    pub fn insert_order(&self, number: i64) -> Query<'static, Any, AnyArguments> {
        self.query(
            "INSERT INTO orders VALUES (?)",
            "INSERT INTO orders VALUES ($1)",
        )
        .bind(number)
    }

    pub async fn cents(&self) -> Result<i64> {
        let all = sqlx::query_scalar::<_, i64>("SELECT cents FROM wallets").fetch_all(&self.pool);
        Ok(all.await?.iter().sum())
    }

    /// Adds rows with random ids, which are the hardest on an index.
    pub async fn fill_dedup(&self, rows: i64) -> Result<()> {
        let id = match self.dialect {
            Dialect::Sqlite => "randomblob(16)",
            Dialect::Postgres => "decode(md5(random()::text), 'hex')",
            Dialect::MySql => "RANDOM_BYTES(16)",
        };
        let fill = format!(
            "INSERT INTO onceform_dedup SELECT ?, {id}, '', '{:032}', 1, '125000', 0 \
             FROM wallets AS a, wallets AS b WHERE a.id < {}",
            0,
            rows / WALLETS,
        );
        let fill = if self.dialect == Dialect::Postgres {
            fill.replace('?', "$1")
        } else {
            fill
        };
        sqlx::query(AssertSqlSafe(fill))
            .bind(&b"orders"[..])
            .execute(&self.pool)
            .await?;
        Ok(())
    }
}

async fn on_server(variable: &str) -> Result<String> {
    let server = std::env::var(variable).context("run this with scripts/bench")?;
    let name = format!("bench_{}", std::time::UNIX_EPOCH.elapsed()?.as_micros());
    let mut admin = AnyConnection::connect(&server).await?;
    admin
        .execute(AssertSqlSafe(format!("CREATE DATABASE {name}")))
        .await?;
    Ok(format!(
        "{}/{name}",
        server.rsplit_once('/').context("a URL with no database")?.0
    ))
}

/// Spreads counted numbers over all ids.
pub fn scatter(number: i64) -> u128 {
    (number as u128).wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835)
}
