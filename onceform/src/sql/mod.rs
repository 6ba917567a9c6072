//! Guards that live in the database, for SQLite, PostgreSQL and MySQL or MariaDB.
//!
//! You keep your own SQL, pool and transaction. Each guard works with sqlx's three drivers and
//! with [`sqlx::Any`].
//!
//! ```no_run
//! use onceform::sql::{self, Dedup, Dialect, Intent};
//!
//! const REFUNDS: Dedup = Dedup::new("refunds");
//!
//! async fn refund(pool: &sqlx::AnyPool, id: &str, cents: i64) -> Result<i64, sql::Error> {
//!     let dialect = Dialect::of(pool);
//!     let intent = Intent::new(id, cents.to_be_bytes());
//!     let refunded = REFUNDS.run(pool, intent, |tx| {
//!         Box::pin(async move {
//!             let credit = dialect.sql("UPDATE wallets SET cents = cents + ? WHERE id = 1");
//!             sqlx::query(credit).bind(cents).execute(&mut **tx).await?;
//!             Ok::<_, sql::Error>(cents)
//!         })
//!     });
//!     Ok(refunded.await?.value)
//! }
//! ```

mod dedup;
mod dialect;
mod driver;
mod error;
mod flow;
mod intent;
mod keyed_row;
mod params;
mod row_lock;
pub(crate) mod schema;
mod state;
pub(crate) mod statement;
mod transaction;
mod unique;
mod version;

pub use self::{
    dedup::{Dedup, Deduped, migrate},
    dialect::Dialect,
    driver::Database,
    error::{Error, Failure, WorkError},
    flow::{Flow, FlowBuilder, Halt, StepFailure, Steps, Stored, Stuck},
    intent::Intent,
    params::Params,
    row_lock::RowLock,
    state::{Advance, StateMachine, Timing},
    transaction::{Retry, begin, commit, transaction},
    unique::{Insert, insert_unique},
    version::{Save, Version},
};

/// What a guard returns, and what your work returns to it: `Box::pin(async move { .. })`.
///
/// The box lets work borrow the transaction and its surroundings, and still be `Send`.
pub type Work<'a, T, E = Error> = futures_util::future::BoxFuture<'a, Result<T, E>>;
