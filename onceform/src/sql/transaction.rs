//! Transactions that begin safely, retry deadlocks and own up to a lost commit.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use sqlx::{
    Pool, Transaction,
    error::{DatabaseError, ErrorKind},
};

use super::{Database, Dialect, Error, Work, WorkError, statement::Statement};

/// Begins a transaction that will write, waiting up to 10 seconds for SQLite's write lock.
///
/// Unlike `Pool::begin`, it takes that lock at once, and may be cancelled on MySQL.
pub fn begin<DB: Database>(pool: &Pool<DB>) -> Work<'_, Transaction<'static, DB>> {
    Box::pin(Retry::new().begin(pool))
}

/// Commits, and tells [`Error::CommitUncertain`] from the errors that mean a rollback.
///
/// Unlike `Transaction::commit`, it fails if an ignored error has spoiled a PostgreSQL transaction.
pub fn commit<DB: Database>(mut tx: Transaction<'_, DB>) -> Work<'_, ()> {
    Box::pin(async move {
        if Dialect::of_transaction(&tx) == Dialect::Postgres {
            Statement::<DB>::of("SELECT").execute(&mut tx).await?;
        }
        commit_sound(tx).await
    })
}

/// Commits a transaction whose last statement succeeded, which shows that nothing spoiled it.
pub(super) fn commit_sound<DB: Database>(tx: Transaction<'_, DB>) -> Work<'_, ()> {
    Box::pin(async move { tx.commit().await.map_err(|error| of_commit(error.into())) })
}

/// Like [`commit`] in one round trip, for a transaction that is known not to be a savepoint.
fn commit_outermost<DB: Database>(mut tx: Transaction<'_, DB>) -> Work<'_, ()> {
    if Dialect::of_transaction(&tx) != Dialect::Postgres {
        return commit_sound(tx);
    }
    // A spoiled transaction answers COMMIT alone with success, but refuses the statement before it.
    // The chain leaves an empty transaction for the drop of `tx` to roll back.
    let commit = Statement::<DB>::of("SAVEPOINT onceform; COMMIT AND CHAIN");
    Box::pin(async move { commit.execute(&mut tx).await.map(drop).map_err(of_commit) })
}

fn of_commit(error: Error) -> Error {
    let spoiled_or_refused = |error: &dyn DatabaseError| {
        error.kind() != ErrorKind::Other || error.code().as_deref() == Some("25P02")
    };
    match error {
        Error::Other(error) if error.as_database_error().is_some_and(spoiled_or_refused) => {
            Error::Other(error)
        }
        Error::Other(error) | Error::Unreachable(error) => Error::CommitUncertain(error),
        rolled_back => rolled_back,
    }
}

/// Runs `work` in a transaction: commits on `Ok`, rolls back on `Err`, and starts over after a
/// deadlock or a serialisation failure, within the bounds of [`Retry::new`].
///
/// `work` may be called several times, so it should have no effect outside the transaction.
pub fn transaction<'a, DB, T, E, F>(pool: &'a Pool<DB>, work: F) -> Work<'a, T, E>
where
    DB: Database,
    T: Send + 'a,
    E: WorkError + 'a,
    F: for<'t> FnMut(&'t mut Transaction<'a, DB>) -> Work<'t, T, E> + Send + 'a,
{
    Retry::new().transaction(pool, work)
}

/// How hard to try.
#[derive(Clone, Copy, Debug)]
pub struct Retry {
    attempts: usize,
    wait: Duration,
}

impl Default for Retry {
    fn default() -> Self {
        Self::new()
    }
}

impl Retry {
    /// Twelve attempts, with random pauses that grow from 1 ms to at most half a second.
    pub const fn new() -> Self {
        Self {
            attempts: 12,
            wait: Duration::from_secs(10),
        }
    }

    /// How many attempts to make in all, before [`Error::Contended`].
    pub const fn attempts(mut self, attempts: usize) -> Self {
        self.attempts = attempts;
        self
    }

    /// How long a transaction waits for SQLite's write lock, before [`Error::Busy`]. The default
    /// is 10 seconds.
    pub const fn wait(mut self, wait: Duration) -> Self {
        self.wait = wait;
        self
    }

    /// Like [`transaction`], within these bounds.
    pub fn transaction<'a, DB, T, E, F>(self, pool: &'a Pool<DB>, mut work: F) -> Work<'a, T, E>
    where
        DB: Database,
        T: Send + 'a,
        E: WorkError + 'a,
        F: for<'t> FnMut(&'t mut Transaction<'a, DB>) -> Work<'t, T, E> + Send + 'a,
    {
        self.transaction_with(pool, commit_outermost, (), move |tx, ()| work(tx))
    }

    /// Lends each attempt the same `state`, which a closure's own captures can't do.
    pub(super) fn transaction_with<'a, DB, S, T, E, F>(
        self,
        pool: &'a Pool<DB>,
        commit: fn(Transaction<'a, DB>) -> Work<'a, ()>,
        mut state: S,
        mut work: F,
    ) -> Work<'a, T, E>
    where
        DB: Database,
        S: Send + 'a,
        T: Send + 'a,
        E: WorkError + 'a,
        F: for<'t> FnMut(&'t mut Transaction<'a, DB>, &'t mut S) -> Work<'t, T, E> + Send + 'a,
    {
        Box::pin(async move {
            let mut attempts = self.start();
            loop {
                let mut tx: Transaction<'a, DB> = self.begin(pool).await?;
                let error = match work(&mut tx, &mut state).await {
                    Ok(value) => match commit(tx).await {
                        Ok(()) => return Ok(value),
                        Err(error) => error.into(),
                    },
                    Err(error) => {
                        // If this fails the connection is gone, and the transaction with it.
                        let _ = tx.rollback().await;
                        error
                    }
                };
                let contended = matches!(error.as_sql(), Some(Error::Contended(_)));
                if !(contended && attempts.pause().await) {
                    return Err(error);
                }
            }
        })
    }

    pub(crate) fn start(self) -> Attempts {
        Attempts {
            retry: self,
            pauses: None,
        }
    }

    async fn begin<DB: Database>(self, pool: &Pool<DB>) -> Result<Transaction<'static, DB>, Error> {
        match Dialect::of(pool) {
            Dialect::Sqlite => tokio::time::timeout(self.wait, begin_immediate(pool))
                .await
                .unwrap_or(Err(Error::Busy)),
            Dialect::Postgres => Ok(pool.begin().await?),
            Dialect::MySql => {
                let pool = pool.clone();
                let begin = Box::pin(async move { Ok(pool.begin().await?) });
                FinishOnDrop(Some(begin)).finish().await
            }
        }
    }
}

/// The attempts that a [`Retry`] has left.
pub(crate) struct Attempts {
    retry: Retry,
    pauses: Option<backon::ExponentialBackoff>,
}

impl Attempts {
    /// Waits for the next attempt's turn, or returns false at once if there is none.
    pub async fn pause(&mut self) -> bool {
        let pauses = self.pauses.get_or_insert_with(|| {
            ExponentialBuilder::new()
                .with_min_delay(Duration::from_millis(1))
                .with_max_delay(Duration::from_millis(250))
                .with_max_times(self.retry.attempts.saturating_sub(1))
                .with_jitter()
                .build()
        });
        let Some(pause) = pauses.next() else {
            return false;
        };
        tokio::time::sleep(pause).await;
        true
    }
}

/// Outlasts the connection's own busy timeout, so that the caller's limit is the one that counts.
async fn begin_immediate<DB: Database>(pool: &Pool<DB>) -> Result<Transaction<'static, DB>, Error> {
    let mut attempts = Retry::new().attempts(usize::MAX).start();
    loop {
        match (pool.begin_with("BEGIN IMMEDIATE").await).map_err(Error::from) {
            Err(Error::Busy) => attempts.pause().await,
            other => return other,
        };
    }
}

/// sqlx's MySQL driver returns a connection to the pool inside a transaction if its `BEGIN` is
/// cancelled, and later writes on it are never committed. Left to finish, it rolls back.
struct FinishOnDrop<DB: Database>(Option<Work<'static, Transaction<'static, DB>>>);

impl<DB: Database> FinishOnDrop<DB> {
    async fn finish(mut self) -> Result<Transaction<'static, DB>, Error> {
        let begun = self.0.as_mut().expect("only `drop` takes it").await;
        self.0 = None;
        begun
    }
}

impl<DB: Database> Drop for FinishOnDrop<DB> {
    fn drop(&mut self) {
        if let Some(begin) = self.0.take()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            runtime.spawn(begin);
        }
    }
}
