//! A row that one transaction at a time may read and then change.

use std::time::Duration;

use sqlx::{FromRow, Transaction};

use super::{Database, Dialect, Params, Work, statement::Statement};

/// Reads a row and holds it until the transaction ends.
///
/// A row that doesn't exist can't be held: guard its creation with
/// [`insert_unique`](super::insert_unique).
#[derive(Clone, Copy, Debug)]
pub struct RowLock {
    table: &'static str,
    columns: &'static str,
    filter: &'static str,
    wait: Duration,
}

impl RowLock {
    /// Locks as `SELECT columns FROM table WHERE filter FOR UPDATE`. The filter names one row, with
    /// `?` for each part of its key.
    pub const fn new(table: &'static str, columns: &'static str, filter: &'static str) -> Self {
        Self {
            table,
            columns,
            filter,
            wait: Duration::from_secs(10),
        }
    }

    /// How long to wait for another holder, before [`Error::Busy`](super::Error::Busy). The
    /// default is 10 seconds.
    ///
    /// On PostgreSQL it stays the transaction's `lock_timeout`. SQLite has one lock, for the whole
    /// database, which is waited for as the transaction begins: see [`Retry::wait`](super::Retry::wait).
    pub const fn wait(mut self, wait: Duration) -> Self {
        self.wait = wait;
        self
    }

    /// Locks the row and gives its newest committed columns, or `None` if there is no such row.
    pub fn lock<'a, R, DB>(
        &self,
        tx: &'a mut Transaction<'_, DB>,
        key: &dyn Params<DB>,
    ) -> Work<'a, Option<R>>
    where
        DB: Database,
        R: for<'r> FromRow<'r, DB::Row>,
    {
        let dialect = Dialect::of_transaction(tx);
        let lock = Statement::<DB>::spelled(dialect, self.sql(dialect)).params(key);
        let connection = &mut **tx;
        Box::pin(async move {
            let row = lock.row(connection).await?;
            Ok(row.as_ref().map(R::from_row).transpose()?)
        })
    }

    /// The limit travels inside the statement, so that it costs no round trip.
    fn sql(&self, dialect: Dialect) -> String {
        let Self {
            table,
            columns,
            filter,
            ..
        } = self;
        let row = format_args!("{columns} FROM {table} WHERE {filter}");
        let millis = self.wait.as_millis().min(i32::MAX as u128);
        match dialect {
            // The empty write takes the lock in a transaction that didn't begin with it.
            Dialect::Sqlite => format!("DELETE FROM {table} WHERE 0; SELECT {row}"),
            _ if millis == 0 => format!("SELECT {row} FOR UPDATE NOWAIT"),
            Dialect::Postgres => format!(
                "SELECT * FROM (SELECT {row} FOR UPDATE) AS locked \
                 WHERE (SELECT set_config('lock_timeout', '{millis}', true)) IS NOT NULL"
            ),
            // MariaDB reads the first comment, and MySQL the second.
            Dialect::MySql => format!(
                "/*M! SET STATEMENT max_statement_time = {}.{:03} FOR */ \
                 SELECT /*+ MAX_EXECUTION_TIME({millis}) */ {row} FOR UPDATE",
                millis / 1000,
                millis % 1000,
            ),
        }
    }
}
