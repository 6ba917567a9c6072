//! What the guards need of a sqlx driver, so that their own bounds stay one word long.

use futures_util::stream::BoxStream;
use sqlx::{Arguments, Either, Executor, Pool, Row, SqlStr, error::BoxDynError};

use super::Dialect;

/// A sqlx driver that the guards work with: `Sqlite`, `Postgres`, `MySql` or `Any`.
pub trait Database: Driver {}

/// Unnameable outside the crate, which seals [`Database`].
pub trait Driver: sqlx::Database {
    fn dialect(connection: &Self::Connection) -> Dialect;
    fn dialect_of_pool(pool: &Pool<Self>) -> Dialect;
    fn send(
        connection: &mut Self::Connection,
        sql: SqlStr,
        arguments: Option<Self::Arguments>,
    ) -> Replies<'_, Self>;
    fn rows_affected(result: &Self::QueryResult) -> u64;
    fn bind_int(arguments: &mut Self::Arguments, value: i64) -> Result<(), BoxDynError>;
    fn bind_bytes(arguments: &mut Self::Arguments, value: &[u8]) -> Result<(), BoxDynError>;
    fn int(row: &Self::Row, column: usize) -> sqlx::Result<i64>;
    fn bytes(row: &Self::Row, column: usize) -> sqlx::Result<Vec<u8>>;
    fn text(row: &Self::Row, column: usize) -> sqlx::Result<Option<String>>;
}

type Reply<DB> = Either<<DB as sqlx::Database>::QueryResult, <DB as sqlx::Database>::Row>;
type Replies<'c, DB> = BoxStream<'c, sqlx::Result<Reply<DB>>>;

macro_rules! driver {
    ($db:ty, $dialect:expr) => {
        driver!($db, |_connection| $dialect, |_pool| $dialect);
    };
    ($db:ty, |$connection:ident| $of_connection:expr, |$pool:ident| $of_pool:expr) => {
        impl Database for $db {}

        impl Driver for $db {
            fn dialect($connection: &Self::Connection) -> Dialect {
                $of_connection
            }

            fn dialect_of_pool($pool: &Pool<Self>) -> Dialect {
                $of_pool
            }

            fn send(
                connection: &mut Self::Connection,
                sql: SqlStr,
                arguments: Option<Self::Arguments>,
            ) -> Replies<'_, Self> {
                connection.fetch_many((sql, arguments))
            }

            fn rows_affected(result: &Self::QueryResult) -> u64 {
                result.rows_affected()
            }

            fn bind_int(arguments: &mut Self::Arguments, value: i64) -> Result<(), BoxDynError> {
                arguments.add(value)
            }

            fn bind_bytes(
                arguments: &mut Self::Arguments,
                value: &[u8],
            ) -> Result<(), BoxDynError> {
                arguments.add(value)
            }

            fn int(row: &Self::Row, column: usize) -> sqlx::Result<i64> {
                // PostgreSQL decodes a column only at its declared width.
                (row.try_get(column)).or_else(|_| row.try_get::<i32, _>(column).map(i64::from))
            }

            fn bytes(row: &Self::Row, column: usize) -> sqlx::Result<Vec<u8>> {
                row.try_get(column)
            }

            fn text(row: &Self::Row, column: usize) -> sqlx::Result<Option<String>> {
                row.try_get(column)
            }
        }
    };
}

#[cfg(feature = "sqlite")]
driver!(sqlx::Sqlite, Dialect::Sqlite);
#[cfg(feature = "postgres")]
driver!(sqlx::Postgres, Dialect::Postgres);
#[cfg(feature = "mysql")]
driver!(sqlx::MySql, Dialect::MySql);
driver!(
    sqlx::Any,
    |connection| match connection.backend_name() {
        "SQLite" => Dialect::Sqlite,
        "MySQL" => Dialect::MySql,
        _ => Dialect::Postgres,
    },
    |pool| Dialect::of_scheme(pool.connect_options().database_url.scheme())
        .unwrap_or(Dialect::Postgres)
);
