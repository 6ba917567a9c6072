//! Why a guard gave no outcome.

use sqlx::error::DatabaseError;

/// Why a guard gave no outcome. After any of these but `CommitUncertain`, a transaction that the
/// kit began has been rolled back. Roll back one that you began.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// There was no connection, or it broke.
    #[error(
        "the database can't be reached ({0}); check that it is running, that its URL is right \
         and that the pool has a connection to spare"
    )]
    Unreachable(#[source] sqlx::Error),
    /// A table doesn't exist.
    #[error(
        "a table is missing ({0}); run your migrations, and the kit's with \
         `onceform::sql::migrate`, `Flow::migrate` or `SqlStore::migrate`"
    )]
    MissingTable(#[source] sqlx::Error),
    /// A dedup id is empty or past 255 bytes.
    #[error("a dedup id has 1 to 255 bytes, and this one has {0}; use a hash of a longer one")]
    IdLength(usize),
    /// A value doesn't fit its column or index.
    #[error("a value is too long for its column or index ({0}); shorten it, or store its hash")]
    TooLong(#[source] sqlx::Error),
    /// Another transaction held a lock for longer than the wait limit.
    #[error("another transaction held the lock past the wait limit; try again, or wait longer")]
    Busy,
    /// A deadlock, a serialisation failure or a lost race, which another attempt may get past.
    #[error("other transactions kept getting in first; try again, or allow more attempts")]
    Contended(#[source] Option<sqlx::Error>),
    /// The answer to `COMMIT` never came.
    #[error(
        "the commit may or may not have taken effect ({0}); repeat the work only under a dedup \
         guard with the same id"
    )]
    CommitUncertain(#[source] sqlx::Error),
    /// The dedup id has already run, for other content or another caller.
    #[error("this id was already used for other content; send new content under a new id")]
    ContentChanged,
    /// The dedup id has already run, and its result can't be read as the type that was asked for.
    #[error(
        "this id has already run, but its kept result can't be read; keep the result's type able \
         to read its older forms, and run the same release of the kit on every server"
    )]
    ResultUnreadable,
    /// The work's result can't be kept, so the work was rolled back.
    #[error("the work's result can't be written as JSON ({0}); return a type that can")]
    ResultUnwritable(#[source] serde_json::Error),
    /// A flow has accepted the submission, and has no result yet.
    #[error(
        "the work is accepted and not yet finished; send the same submission again for its result"
    )]
    Unfinished,
    /// Any other error, as sqlx gave it.
    #[error(transparent)]
    Other(sqlx::Error),
}

impl Error {
    /// The database's own error, if it says that a unique index refused a row.
    pub(crate) fn unique_violation(&self) -> Option<&dyn DatabaseError> {
        let Self::Other(error) = self else {
            return None;
        };
        error
            .as_database_error()
            .filter(|error| error.is_unique_violation())
    }
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        use sqlx::Error::{Database, Io, PoolClosed, PoolTimedOut, Tls, WorkerCrashed};
        let kind = match &error {
            Io(_) | Tls(_) | PoolTimedOut | PoolClosed | WorkerCrashed => Self::Unreachable,
            Database(error) => kind_of(&**error),
            _ => Self::Other,
        };
        kind(error)
    }
}

type Kind = fn(sqlx::Error) -> Error;

const BUSY: Kind = |_| Error::Busy;
const CONTENDED: Kind = |error| Error::Contended(Some(error));

/// sqlx names only constraint errors, so the rest are told by each database's codes.
fn kind_of(error: &dyn DatabaseError) -> Kind {
    #[cfg(feature = "mysql")]
    if let Some(error) = error.try_downcast_ref::<sqlx::mysql::MySqlDatabaseError>() {
        return match error.number() {
            1020 | 1213 => CONTENDED,
            1205 | 1969 | 3024 | 3572 => BUSY,
            1146 => Error::MissingTable,
            1406 => Error::TooLong,
            1040 | 1044 | 1045 | 1049 | 1053 | 1927 | 4031 => Error::Unreachable,
            _ => Error::Other,
        };
    }
    // PostgreSQL's codes have five characters, and SQLite's are smaller numbers.
    match error.code().as_deref().unwrap_or_default() {
        "40001" | "40P01" | "517" => CONTENDED,
        "55P03" | "5" | "6" | "261" | "262" | "773" => BUSY,
        "42P01" => Error::MissingTable,
        "1" if error.message().starts_with("no such table") => Error::MissingTable,
        "22001" | "54000" | "18" => Error::TooLong,
        "28000" | "28P01" | "3D000" | "53300" | "14" => Error::Unreachable,
        code if code.starts_with("08") || code.starts_with("57P") => Error::Unreachable,
        _ => Error::Other,
    }
}

/// The error type of work that a guard runs. [`Error`] and [`Failure`] are ready-made.
pub trait WorkError: From<Error> + Send {
    /// The database's part in this error, from which a guard tells whether to try again.
    fn as_sql(&self) -> Option<&Error>;
}

impl WorkError for Error {
    fn as_sql(&self) -> Option<&Error> {
        Some(self)
    }
}

/// The error of work that may also refuse for a reason of its own, such as an empty wallet.
#[derive(Debug, thiserror::Error)]
pub enum Failure<R> {
    /// The database or a guard failed.
    #[error(transparent)]
    Sql(#[from] Error),
    /// The work refused, and is rolled back.
    #[error("{0}")]
    Refused(R),
}

impl<R> From<sqlx::Error> for Failure<R> {
    fn from(error: sqlx::Error) -> Self {
        Self::Sql(error.into())
    }
}

impl<R: Send> WorkError for Failure<R> {
    fn as_sql(&self) -> Option<&Error> {
        match self {
            Self::Sql(error) => Some(error),
            Self::Refused(_) => None,
        }
    }
}
