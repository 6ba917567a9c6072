//! The order flow: a lock spares the work, and a unique index has the last word.

use std::sync::atomic::{AtomicBool, Ordering};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use sqlx::{Pool, Transaction};

use super::{LockError, LockGuard, Locks};
use crate::{
    Submission,
    engine::Verdict,
    sql::{self, Database, Dedup, Failure, Work, WorkError},
};

/// Your steps of the order flow, which [`Locks::place_order`] runs. Write them as `async fn`s.
///
/// The last three share one transaction, which is run again after a deadlock.
pub trait Order<DB: Database>: Sync {
    /// A placed order, as the caller is told of it.
    type Placed: Send;
    /// Why an order may be refused, such as an empty wallet.
    type Refusal: Send;

    /// The order's number: the value under the unique index.
    fn number(&self) -> &str;

    /// Checks what needs no database, before anything is locked.
    fn validate(&self) -> Result<(), Self::Refusal>;

    /// Reads the order with this number, if there is one. Refuse here if it is someone else's.
    fn find(
        &self,
        tx: &mut Transaction<'_, DB>,
    ) -> impl Future<Output = Result<Option<Self::Placed>, Failure<Self::Refusal>>> + Send;

    /// Does the work, such as debiting a wallet.
    fn work(
        &self,
        tx: &mut Transaction<'_, DB>,
        lock: &LockGuard,
    ) -> impl Future<Output = Result<Self::Placed, Failure<Self::Refusal>>> + Send;

    /// Runs a plain `INSERT` of the order, into a table with a unique index on its number.
    fn insert(
        &self,
        tx: &mut Transaction<'_, DB>,
        placed: &Self::Placed,
    ) -> impl Future<Output = Result<(), sqlx::Error>> + Send;
}

/// An order that is in the database.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ordered<T> {
    /// This call, or an earlier run of its submission, placed it.
    Placed(T),
    /// Another placed it, and this call changed nothing.
    AlreadyPlaced(T),
}

impl<T> Ordered<T> {
    /// The order, whoever placed it.
    pub fn into_inner(self) -> T {
        match self {
            Self::Placed(order) | Self::AlreadyPlaced(order) => order,
        }
    }
}

/// Why there is no order. Nothing is committed, unless it is [`sql::Error::CommitUncertain`].
#[derive(Debug, thiserror::Error)]
pub enum OrderError<R> {
    /// One of your steps refused.
    #[error("{0}")]
    Refused(R),
    /// The lock was not taken. [`LockError::Busy`] means that the order is in progress.
    #[error(transparent)]
    Lock(#[from] LockError),
    /// The database failed.
    #[error(transparent)]
    Sql(#[from] sql::Error),
    /// A unique index refused the order, and [`Order::find`] doesn't see the row that it met.
    #[error("a unique index refused the order, but `find` sees no such order; use another number")]
    NumberTaken,
}

impl<R> From<Failure<R>> for OrderError<R> {
    fn from(failure: Failure<R>) -> Self {
        match failure {
            Failure::Sql(error) => Self::Sql(error),
            Failure::Refused(refusal) => Self::Refused(refusal),
        }
    }
}

impl<R: Send> WorkError for OrderError<R> {
    fn as_sql(&self) -> Option<&sql::Error> {
        match self {
            Self::Sql(error) => Some(error),
            Self::Refused(_) | Self::Lock(_) | Self::NumberTaken => None,
        }
    }
}

type Placing<'a, DB, O> =
    Work<'a, Ordered<<O as Order<DB>>::Placed>, OrderError<<O as Order<DB>>::Refusal>>;

impl Locks {
    /// Validates, locks the order's number, reads its state, does the work, inserts under the
    /// unique index, commits and unlocks.
    ///
    /// With the lock in place, duplicates wait and never reach the work. If the lock is lost, the
    /// index still keeps one order, and the loser's transaction is rolled back.
    pub fn place_order<'a, DB: Database, O: Order<DB>>(
        &'a self,
        pool: &'a Pool<DB>,
        order: &'a O,
    ) -> Placing<'a, DB, O> {
        Box::pin(async move {
            let locked = Locked::new(self, order).await?;
            let steps = &locked;
            let outcome = sql::transaction(pool, |tx| Box::pin(steps.run(tx))).await;
            locked.release().await;
            outcome
        })
    }

    /// Like [`place_order`](Self::place_order), with `dedup` on the submission's id in the same
    /// transaction. That makes the route fit to be resumable.
    ///
    /// When the lock or the database fails it tells the submission so, as [`Dedup::run`] does. A
    /// refusal is your answer, and is kept unless you call [`Submission::did_nothing`].
    pub fn place_order_once<'a, DB, O>(
        &'a self,
        pool: &'a Pool<DB>,
        dedup: Dedup,
        submission: &'a Submission,
        order: &'a O,
    ) -> Placing<'a, DB, O>
    where
        DB: Database,
        O: Order<DB, Placed: Serialize + DeserializeOwned>,
    {
        Box::pin(async move {
            // A run that died after its commit may have left its lock behind.
            let committed = dedup.find(pool, submission).await;
            if let Ok(Some(ordered)) = committed {
                return Ok(ordered);
            }
            let locked = Locked::new(self, order).await;
            let locked = locked.inspect_err(|error| match error {
                // An earlier run may yet commit, so "nothing happened" could be untrue.
                OrderError::Lock(_) if submission.is_resumed() => submission.uncertain(),
                OrderError::Lock(_) => submission.dedup_ended(Verdict::DidNothing),
                _ => {}
            })?;
            let steps = &locked;
            let outcome = dedup.run(pool, submission, |tx| Box::pin(steps.run(tx)));
            let outcome = outcome.await.map(|deduped| deduped.value);
            locked.release().await;
            outcome
        })
    }
}

/// A valid order whose number is locked.
struct Locked<'a, O> {
    order: &'a O,
    guard: LockGuard,
    met_duplicate: AtomicBool,
}

impl<'a, O> Locked<'a, O> {
    async fn new<DB: Database>(locks: &Locks, order: &'a O) -> Result<Self, OrderError<O::Refusal>>
    where
        O: Order<DB>,
    {
        order.validate().map_err(OrderError::Refused)?;
        Ok(Self {
            order,
            guard: locks.lock(&format!("order {}", order.number())).await?,
            met_duplicate: AtomicBool::new(false),
        })
    }

    async fn run<DB: Database>(
        &self,
        tx: &mut Transaction<'_, DB>,
    ) -> Result<Ordered<O::Placed>, OrderError<O::Refusal>>
    where
        O: Order<DB>,
    {
        if let Some(placed) = self.order.find(tx).await? {
            return Ok(Ordered::AlreadyPlaced(placed));
        }
        if self.met_duplicate.load(Ordering::Relaxed) {
            return Err(OrderError::NumberTaken);
        }
        let placed = self.order.work(tx, &self.guard).await?;
        let inserted = self.order.insert(tx, &placed).await;
        match inserted.map_err(sql::Error::from) {
            Ok(()) => Ok(Ordered::Placed(placed)),
            Err(error) if error.unique_violation().is_some() => {
                // This rolls the work back. The next attempt only reads the winner's order.
                self.met_duplicate.store(true, Ordering::Relaxed);
                Err(sql::Error::Contended(None).into())
            }
            Err(error) => Err(error.into()),
        }
    }

    /// The database has decided by now, so a lock that turns out lost changes nothing.
    async fn release(self) {
        let _ = self.guard.release().await;
    }
}
