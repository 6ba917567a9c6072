//! Work that commits together with the record that it was done.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
    time::Duration,
};

use serde::{Serialize, de::DeserializeOwned};
use sqlx::{Acquire, AssertSqlSafe, Pool, Transaction};

use super::{
    Database, Dialect, Error, Intent, Retry, Work, WorkError,
    schema::{self, Table},
    statement::Statement,
    transaction::commit_sound,
};

const TABLE: Table = Table {
    name: "onceform_dedup",
    key: "scope, id",
    sqlite: include_str!("schema/dedup.sqlite.sql"),
    postgres: include_str!("schema/dedup.postgres.sql"),
    mysql: include_str!("schema/dedup.mysql.sql"),
};

/// A row of this format holds its result as JSON.
const FORMAT: i64 = 1;

/// Creates the table `onceform_dedup` if it is missing, and turns on SQLite's write-ahead log.
///
/// Every server may call it on every start.
pub fn migrate<DB: Database>(pool: &Pool<DB>) -> Work<'_, ()> {
    Box::pin(TABLE.create(pool))
}

/// Does work once per id, and gives every repeat the first result.
#[derive(Clone, Copy, Debug)]
pub struct Dedup {
    scope: &'static str,
    retry: Retry,
}

/// The result of work under a [`Dedup`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Deduped<T> {
    /// What the work returned, the one time that it committed.
    pub value: T,
    /// Whether that was in an earlier call.
    pub replayed: bool,
}

impl Dedup {
    /// Names a kind of work. Equal ids in different scopes have nothing to do with each other.
    ///
    /// # Panics
    /// If the name is past 64 bytes. In a `const` that is a compile error.
    pub const fn new(scope: &'static str) -> Self {
        assert!(scope.len() <= 64, "shorten the dedup scope to 64 bytes");
        Self {
            scope,
            retry: Retry::new(),
        }
    }

    /// Sets the bounds of [`Self::run`]'s transaction.
    pub const fn retry(mut self, retry: Retry) -> Self {
        self.retry = retry;
        self
    }

    /// Inserts the id, runs `work` and keeps its result, in one [`transaction`](super::transaction).
    ///
    /// A repeat waits for a run that is under way. An `Err` keeps nothing, so a repeat runs anew.
    ///
    /// Given a `&Submission`, it takes the work to be the handler's only effect. When the database
    /// fails, it marks the submission as having done nothing, or as uncertain if this run or an
    /// earlier one may have committed.
    pub fn run<'a, DB, T, E, F>(
        self,
        pool: &'a Pool<DB>,
        intent: impl Into<Intent>,
        work: F,
    ) -> Work<'a, Deduped<T>, E>
    where
        DB: Database,
        T: Serialize + DeserializeOwned + Send + 'a,
        E: WorkError + 'a,
        F: for<'t> FnMut(&'t mut Transaction<'a, DB>) -> Work<'t, T, E> + Send + 'a,
    {
        let shared = Arc::new((intent.into(), AtomicBool::new(false)));
        let state = (shared.clone(), work);
        let run =
            (self.retry).transaction_with(pool, commit_sound, state, move |tx, (shared, work)| {
                let (intent, reached_work) = &**shared;
                Box::pin(self.once(tx, intent, |tx| {
                    reached_work.store(true, Ordering::Relaxed);
                    work(tx)
                }))
            });
        Box::pin(async move {
            let (intent, reached_work) = &*shared;
            intent.id()?;
            run.await
                .inspect(|_| intent.report_success())
                .inspect_err(|error| {
                    if let Some(error) = error.as_sql() {
                        intent.report(error, reached_work.load(Ordering::Relaxed));
                    }
                })
        })
    }

    /// Like [`Self::run`], inside your transaction, where an `Err` undoes this call alone.
    ///
    /// The commit is yours, and so are retries and telling a submission what became of it.
    pub fn run_in<'a, 'c, DB, T, E, F>(
        self,
        tx: &'a mut Transaction<'c, DB>,
        intent: impl Into<Intent>,
        work: F,
    ) -> Work<'a, Deduped<T>, E>
    where
        DB: Database,
        T: Serialize + DeserializeOwned + Send + 'a,
        E: WorkError + 'a,
        F: for<'t> FnOnce(&'t mut Transaction<'c, DB>) -> Work<'t, T, E> + Send + 'a,
    {
        // MySQL forgets a savepoint whose name is used again, as a nested call would.
        static SAVEPOINTS: AtomicU64 = AtomicU64::new(0);
        let number = SAVEPOINTS.fetch_add(1, Ordering::Relaxed);
        let savepoint = move |verb: &str| {
            Statement::<DB>::of(AssertSqlSafe(format!("{verb}SAVEPOINT onceform_{number}")))
        };
        let intent = intent.into();
        Box::pin(async move {
            savepoint("").execute(tx).await?;
            let outcome = self.once(tx, &intent, work).await;
            // If this fails, the database has rolled back the whole transaction.
            if outcome.is_err() && savepoint("ROLLBACK TO ").execute(tx).await.is_err() {
                return outcome;
            }
            savepoint("RELEASE ").execute(tx).await?;
            outcome
        })
    }

    /// Gives the committed result for an intent, without running anything or waiting for a run.
    pub fn find<'a, T: DeserializeOwned, DB: Database>(
        self,
        db: impl Acquire<'a, Database = DB, Connection: 'a>,
        intent: impl Into<Intent>,
    ) -> Work<'a, Option<T>> {
        let (connection, intent) = (db.acquire(), intent.into());
        Box::pin(async move {
            let mut connection = connection.await?;
            self.read::<T, DB>(&mut connection, &intent, "").await
        })
    }

    /// Deletes this scope's rows past an age, a batch at a time, and counts them.
    ///
    /// A purged id looks new, so keep rows for longer than a repeat can take to arrive.
    pub fn purge<DB: Database>(self, pool: &Pool<DB>, older_than: Duration) -> Work<'_, u64> {
        let old = format!("scope = ? AND created_at < {} - ?", Dialect::of(pool).now());
        Box::pin(async move {
            let bind = |batch: Statement<DB>| {
                (batch.bytes(self.scope.as_bytes())).int(schema::millis(older_than))
            };
            TABLE.purge(pool, &old, bind).await
        })
    }

    async fn once<'c, DB, T, E>(
        self,
        tx: &mut Transaction<'c, DB>,
        intent: &Intent,
        work: impl for<'t> FnOnce(&'t mut Transaction<'c, DB>) -> Work<'t, T, E>,
    ) -> Result<Deduped<T>, E>
    where
        DB: Database,
        T: Serialize + DeserializeOwned,
        E: From<Error>,
    {
        let dialect = Dialect::of_transaction(tx);
        let insert = format!(
            "INSERT INTO onceform_dedup (scope, id, caller, content, format, result, created_at) \
             VALUES (?, ?, ?, ?, {FORMAT}, ?, {}){}",
            dialect.now(),
            dialect.unless_present(),
        );
        let insert = self.keyed(Statement::<DB>::spelled(dialect, insert), intent)?;
        let insert = insert
            .bytes(&intent.caller)
            .bytes(&intent.content)
            .bytes(&[]);
        if !insert.insert(tx).await? {
            let value = self.read::<T, DB>(tx, intent, dialect.newest()).await?;
            // The row can be purged between the two statements.
            let value = value.ok_or(Error::Contended(None))?;
            return Ok(Deduped {
                value,
                replayed: true,
            });
        }

        let value = work(tx).await?;
        let result = serde_json::to_vec(&value).map_err(Error::ResultUnwritable)?;
        let keep = dialect.sql("UPDATE onceform_dedup SET result = ? WHERE scope = ? AND id = ?");
        let keep = self.keyed(Statement::<DB>::new(keep).bytes(&result), intent)?;
        if keep.execute(tx).await? == 0 {
            // The work swallowed a deadlock, on which MySQL rolled back the row.
            return Err(Error::Other(sqlx::Error::RowNotFound).into());
        }
        Ok(Deduped {
            value,
            replayed: false,
        })
    }

    async fn read<T: DeserializeOwned, DB: Database>(
        self,
        connection: &mut DB::Connection,
        intent: &Intent,
        ending: &str,
    ) -> Result<Option<T>, Error> {
        let read = format!(
            "SELECT format, caller, content, result FROM onceform_dedup \
             WHERE scope = ? AND id = ?{ending}"
        );
        let read = self.keyed(
            Statement::<DB>::spelled(DB::dialect(connection), read),
            intent,
        )?;
        let Some(row) = read.row(connection).await? else {
            return Ok(None);
        };
        if DB::int(&row, 0)? != FORMAT {
            return Err(Error::ResultUnreadable);
        }
        if !intent.matches(&DB::bytes(&row, 1)?, &DB::bytes(&row, 2)?) {
            return Err(Error::ContentChanged);
        }
        // serde's own message is dropped, since it quotes the result.
        (serde_json::from_slice(&DB::bytes(&row, 3)?).map(Some))
            .map_err(|_| Error::ResultUnreadable)
    }

    fn keyed<DB: Database>(
        self,
        statement: Statement<DB>,
        intent: &Intent,
    ) -> Result<Statement<DB>, Error> {
        if let Some(submission) = &intent.submission {
            submission.enter_dedup(self.scope);
        }
        Ok(statement.bytes(self.scope.as_bytes()).bytes(intent.id()?))
    }
}

impl crate::DedupGuard for Dedup {
    fn has_guarded(&self, submission: &crate::Submission) -> bool {
        submission.has_entered_dedup(self.scope)
    }
}
