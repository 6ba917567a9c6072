//! An insert that a unique index may refuse.

use std::fmt;

use sqlx::{Acquire, Connection, Execute, error::DatabaseError};

use super::{Database, Dialect, Work, statement::Statement};

/// What became of an [`insert_unique`].
#[must_use]
pub enum Insert<DB: Database> {
    /// The row is in.
    Inserted {
        /// What sqlx's `execute` gives, such as the last insert id.
        result: DB::QueryResult,
        /// The rows of a `RETURNING` clause.
        returned: Vec<DB::Row>,
    },
    /// A unique index refused the row, and nothing was written.
    Duplicate {
        /// The constraint's or index's name. SQLite gives its columns instead: `orders.number`.
        constraint: String,
    },
}

impl<DB: Database> fmt::Debug for Insert<DB> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Inserted { .. } => f.write_str("Inserted"),
            Self::Duplicate { constraint } => f.debug_tuple("Duplicate").field(constraint).finish(),
        }
    }
}

/// Runs your plain `INSERT` on a pool, a connection or a transaction, which stays usable after a
/// duplicate. A rival that has not committed yet is waited for.
pub fn insert_unique<'a, 'q, DB: Database>(
    db: impl Acquire<'a, Database = DB, Connection: 'a>,
    insert: impl Execute<'q, DB>,
) -> Work<'a, Insert<DB>> {
    let (connection, insert) = (db.acquire(), Statement::of(insert));
    Box::pin(async move {
        let mut connection = connection.await?;
        let dialect = DB::dialect(&connection);
        // On PostgreSQL alone an error spoils the whole transaction, unless a savepoint takes it.
        let inserted = if dialect == Dialect::Postgres && connection.is_in_transaction() {
            let mut savepoint = Connection::begin(&mut *connection).await?;
            let inserted = insert.run(&mut savepoint).await;
            match inserted {
                Ok(_) => savepoint.commit().await?,
                Err(_) => savepoint.rollback().await?,
            }
            inserted
        } else {
            insert.run(&mut connection).await
        };
        match inserted {
            Ok((result, returned)) => Ok(Insert::Inserted { result, returned }),
            Err(error) => match error.unique_violation() {
                Some(violation) => Ok(Insert::Duplicate {
                    constraint: constraint(dialect, violation).to_owned(),
                }),
                None => Err(error),
            },
        }
    })
}

/// MySQL's message quotes the refused value before the key's name, so it is read from the end.
fn constraint(dialect: Dialect, violation: &dyn DatabaseError) -> &str {
    let message = violation.message();
    let name = match dialect {
        Dialect::Postgres => violation.constraint(),
        Dialect::MySql => (message.rsplit('\'').nth(1)).and_then(|key| key.rsplit('.').next()),
        Dialect::Sqlite => (message.split_once(": "))
            .map(|(_, name)| name.trim_start_matches("index '").trim_end_matches('\'')),
    };
    name.unwrap_or_default()
}
