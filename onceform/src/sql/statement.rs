//! One statement, built and run the same way on every driver.

use futures_util::TryStreamExt;
use sqlx::{Either, Execute, SqlStr, error::BoxDynError};

use super::{Database, Dialect, Error, Params};

pub(crate) struct Statement<DB: Database> {
    sql: SqlStr,
    /// `None` sends the text unprepared. An encoding error waits here until the statement runs.
    arguments: Result<Option<DB::Arguments>, BoxDynError>,
}

impl<DB: Database> Statement<DB> {
    pub fn new(sql: SqlStr) -> Self {
        let arguments = Ok(Some(DB::Arguments::default()));
        Self { sql, arguments }
    }

    /// A statement put together from constants, with `?` for each parameter.
    pub fn spelled(dialect: Dialect, sql: String) -> Self {
        Self::new(dialect.spell(sql))
    }

    pub fn of<'q>(mut query: impl Execute<'q, DB>) -> Self {
        let arguments = query.take_arguments();
        let sql = query.sql();
        Self { sql, arguments }
    }

    pub fn int(self, value: i64) -> Self {
        self.bind(|arguments| DB::bind_int(arguments, value))
    }

    pub fn bytes(self, value: &[u8]) -> Self {
        self.bind(|arguments| DB::bind_bytes(arguments, value))
    }

    pub fn params(self, values: &dyn Params<DB>) -> Self {
        self.bind(|arguments| values.bind(arguments))
    }

    fn bind(mut self, add: impl FnOnce(&mut DB::Arguments) -> Result<(), BoxDynError>) -> Self {
        if let Ok(Some(arguments)) = &mut self.arguments
            && let Err(error) = add(arguments)
        {
            self.arguments = Err(error);
        }
        self
    }

    pub async fn run(
        self,
        connection: &mut DB::Connection,
    ) -> Result<(DB::QueryResult, Vec<DB::Row>), Error> {
        let arguments = self.arguments.map_err(sqlx::Error::Encode)?;
        let mut replies = DB::send(connection, self.sql, arguments);
        let (mut result, mut rows) = (DB::QueryResult::default(), Vec::new());
        while let Some(reply) = replies.try_next().await? {
            match reply {
                Either::Left(part) => result.extend([part]),
                Either::Right(row) => rows.push(row),
            }
        }
        Ok((result, rows))
    }

    /// Gives the number of rows that the statement matched.
    pub async fn execute(self, connection: &mut DB::Connection) -> Result<u64, Error> {
        Ok(DB::rows_affected(&self.run(connection).await?.0))
    }

    pub async fn row(self, connection: &mut DB::Connection) -> Result<Option<DB::Row>, Error> {
        Ok(self.run(connection).await?.1.into_iter().next())
    }

    /// Runs an `INSERT` that ends in [`Dialect::unless_present`], and tells whether it inserted.
    pub async fn insert(self, connection: &mut DB::Connection) -> Result<bool, Error> {
        match self.execute(connection).await {
            Err(error) if error.unique_violation().is_some() => Ok(false),
            other => Ok(other? > 0),
        }
    }
}
