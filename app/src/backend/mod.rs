//! The shop's data, and the guards on each change to it. One SQL serves all three databases.

mod account;
mod checkout;
mod input;
mod orders;
mod wallet;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use onceform::lock::Locks;
use onceform::sql::{self, Dedup, Dialect};
use sqlx::{AnyPool, AssertSqlSafe};

use crate::model::{Draft, ShopError};

const TABLES: [&str; 2] = [include_str!("wallets.sql"), include_str!("orders.sql")];

/// Keeps the result of each change to an order, by its submission id.
pub const CHANGES: Dedup = Dedup::new("shop-changes");

/// The database and the locks.
#[derive(Clone)]
pub struct Shop {
    pool: AnyPool,
    dialect: Dialect,
    locks: Locks,
}

/// The shop, for one request of one visitor.
#[derive(Clone)]
pub struct Customer {
    shop: Shop,
    visitor: String,
    sent: Arc<OnceLock<Sent>>,
}

/// What a request asked for, whether or not that was done.
#[derive(Clone)]
pub enum Sent {
    Checkout(Draft),
    /// A note or a cancel.
    Change {
        number: String,
    },
}

impl Customer {
    /// `None` unless the request got past its guard.
    pub fn sent(&self) -> Option<Sent> {
        self.sent.get().cloned()
    }

    fn record(&self, sent: Sent) {
        self.sent.get_or_init(|| sent);
    }
}

/// A request extension that makes an order take longer. The lab sets it.
#[derive(Clone, Copy)]
pub struct Delay(pub Duration);

impl Shop {
    /// Creates the tables that are missing.
    pub async fn open(pool: AnyPool, locks: Locks) -> Result<Self, sql::Error> {
        sql::migrate(&pool).await?;
        let dialect = Dialect::of(&pool);
        let options = if dialect == Dialect::MySql {
            "CHARACTER SET utf8mb4"
        } else {
            ""
        };
        for table in TABLES {
            let create =
                || sqlx::raw_sql(AssertSqlSafe(format!("{table} {options}"))).execute(&pool);
            // When two servers start together, PostgreSQL fails one despite IF NOT EXISTS.
            if create().await.is_err() {
                create().await?;
            }
        }
        Ok(Self {
            pool,
            dialect,
            locks,
        })
    }

    pub fn customer(&self, visitor: String) -> Customer {
        Customer {
            shop: self.clone(),
            visitor,
            sent: Arc::default(),
        }
    }

    /// Deletes old dedup rows. A copy later than that still meets the index, version or state.
    pub async fn purge(&self) -> Result<u64, sql::Error> {
        CHANGES
            .purge(&self.pool, Duration::from_secs(30 * 24 * 60 * 60))
            .await
    }
}

impl From<sql::Error> for ShopError {
    fn from(error: sql::Error) -> Self {
        tracing::error!(%error, "a database call failed");
        match error {
            sql::Error::ContentChanged => Self::conflict(
                "This was already sent with other details. Reload the page to see your orders.",
            ),
            _ => Self::unavailable(
                "The shop's database is busy or out of reach. Please try again in a moment.",
            ),
        }
    }
}

impl From<sqlx::Error> for ShopError {
    fn from(error: sqlx::Error) -> Self {
        sql::Error::from(error).into()
    }
}
