//! A write that takes effect only if the row is still as it was read.

use sqlx::{Acquire, FromRow, Pool};

use super::{
    Database, Dialect, Error, Params, Retry, Work, keyed_row::KeyedRow, statement::Statement,
};

/// Compare-and-set on an integer column that every write raises by one.
#[derive(Clone, Copy, Debug)]
pub struct Version {
    row: KeyedRow,
    column: &'static str,
    retry: Retry,
}

/// What became of a [`Version::save`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Save {
    /// The row is changed.
    Saved {
        /// Its version now.
        version: i64,
    },
    /// Someone else changed the row first, and nothing was written.
    Conflict {
        /// Its version now.
        current: i64,
    },
    /// There is no such row.
    Missing,
}

impl Version {
    /// The version is in `column`, which is never null. The filter names one row, with `?` for
    /// each part of its key.
    pub const fn new(table: &'static str, column: &'static str, filter: &'static str) -> Self {
        Self {
            row: KeyedRow { table, filter },
            column,
            retry: Retry::new(),
        }
    }

    /// Sets how often [`Self::update`] tries.
    pub const fn retry(mut self, retry: Retry) -> Self {
        self.retry = retry;
        self
    }

    /// Applies `set`, such as `"note = ?"`, if the row still has the version that was `seen`.
    pub fn save<'a, DB: Database>(
        self,
        db: impl Acquire<'a, Database = DB, Connection: 'a>,
        key: &'a dyn Params<DB>,
        seen: i64,
        set: &'static str,
        values: &'a dyn Params<DB>,
    ) -> Work<'a, Save> {
        let connection = db.acquire();
        Box::pin(async move {
            let mut connection = connection.await?;
            let dialect = DB::dialect(&connection);
            let swap = self.swap(dialect, key, seen, set, values);
            if swap.execute(&mut connection).await? > 0 {
                let version = seen.saturating_add(1);
                return Ok(Save::Saved { version });
            }
            let read = self.row.select(self.column) + dialect.newest();
            let read = Statement::<DB>::spelled(dialect, read).params(key);
            Ok(match read.row(&mut connection).await? {
                Some(row) => Save::Conflict {
                    current: DB::int(&row, 0)?,
                },
                None => Save::Missing,
            })
        })
    }

    /// Reads `columns`, asks `change` for their new values, and saves those. After a conflict it
    /// pauses and starts over, until [`Error::Contended`].
    ///
    /// Gives the values that were saved, or `None` if there is no such row. It holds no lock and no
    /// connection while `change` runs.
    pub fn update<'a, DB, R, P, E, F>(
        self,
        pool: &'a Pool<DB>,
        key: &'a dyn Params<DB>,
        columns: &[&'static str],
        mut change: impl FnMut(R) -> F + Send + 'a,
    ) -> Work<'a, Option<P>, E>
    where
        DB: Database,
        R: for<'r> FromRow<'r, DB::Row> + Send,
        P: Params<DB> + Send,
        E: From<Error> + Send,
        F: Future<Output = Result<P, E>> + Send,
    {
        let dialect = Dialect::of(pool);
        let (count, set) = (columns.len(), columns.join(" = ?, ") + " = ?");
        let with_version = [columns, &[self.column]].concat().join(", ");
        let read = dialect.spell(self.row.select(&with_version));
        Box::pin(async move {
            let mut attempts = self.retry.start();
            loop {
                let read = Statement::<DB>::new(read.clone()).params(key);
                let Some(row) = read.row(&mut *acquire(pool).await?).await? else {
                    return Ok(None);
                };
                let seen = DB::int(&row, count).map_err(Error::from)?;
                let old = R::from_row(&row).map_err(Error::from)?;
                let new = change(old).await?;
                let swap = self.swap(dialect, key, seen, &set, &new);
                let swapped = swap.execute(&mut *acquire(pool).await?).await;
                match swapped {
                    Ok(0) | Err(Error::Contended(_)) if attempts.pause().await => {}
                    Ok(0) => return Err(Error::Contended(None).into()),
                    Ok(_) => return Ok(Some(new)),
                    Err(error) => return Err(error.into()),
                }
            }
        })
    }

    fn swap<DB: Database>(
        &self,
        dialect: Dialect,
        key: &dyn Params<DB>,
        seen: i64,
        set: &str,
        values: &dyn Params<DB>,
    ) -> Statement<DB> {
        let column = self.column;
        let set = format!("{set}, {column} = {column} + 1");
        let sql = self.row.update_if(&set, &format!("{column} = ?"));
        (Statement::spelled(dialect, sql).params(values).params(key)).int(seen)
    }
}

async fn acquire<DB: Database>(pool: &Pool<DB>) -> Result<sqlx::pool::PoolConnection<DB>, Error> {
    Ok(pool.acquire().await?)
}
