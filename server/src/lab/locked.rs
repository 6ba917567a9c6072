//! Runs under a lock, alone and in the order flow.

use std::convert::Infallible;

use onceform::{
    lock::{LockError, LockGuard, Locks, Order, OrderError, Ordered},
    sql::{self, Deduped, Failure},
};
use sqlx::{Any, Transaction};

use super::{
    answer::Refusal,
    fields::Trial,
    runs::{Run, Runs},
    stored::INSERT_ORDER,
};

pub async fn lock(runs: &Runs, trial: &Trial, locks: &Locks) -> Result<Deduped<Run>, Refusal> {
    let guard = locks.lock(&format!("lab {}", trial.key)).await?;
    let run = match runs.find_alone(trial).await? {
        Some(run) => run.replayed(),
        None => {
            trial.work().await;
            if guard.is_lost() {
                return Err(LockError::Lost.into());
            }
            runs.write_alone(trial).await?.fresh()
        }
    };
    // The row is written by now, whatever the release says.
    let _ = guard.release().await;
    Ok(run)
}

pub async fn order_flow(
    runs: &Runs,
    trial: &Trial,
    locks: &Locks,
) -> Result<Deduped<Run>, Refusal> {
    match locks
        .place_order(&runs.pool, &TrialOrder { runs, trial })
        .await
    {
        Ok(Ordered::Placed(run)) => Ok(run.fresh()),
        Ok(Ordered::AlreadyPlaced(run)) => Ok(run.replayed()),
        Err(OrderError::Lock(error)) => Err(error.into()),
        Err(OrderError::Sql(error)) => Err(error.into()),
        Err(OrderError::NumberTaken) => Err(sql::Error::from(sqlx::Error::RowNotFound).into()),
    }
}

struct TrialOrder<'a> {
    runs: &'a Runs,
    trial: &'a Trial,
}

impl Order<Any> for TrialOrder<'_> {
    type Placed = Run;
    type Refusal = Infallible;

    fn number(&self) -> &str {
        &self.trial.key
    }

    fn validate(&self) -> Result<(), Infallible> {
        Ok(())
    }

    async fn find(
        &self,
        tx: &mut Transaction<'_, Any>,
    ) -> Result<Option<Run>, Failure<Infallible>> {
        Ok(self.runs.find(tx, self.trial).await?)
    }

    async fn work(
        &self,
        tx: &mut Transaction<'_, Any>,
        _: &LockGuard,
    ) -> Result<Run, Failure<Infallible>> {
        self.trial.work().await;
        Ok(self.runs.write(tx, self.trial).await?)
    }

    async fn insert(&self, tx: &mut Transaction<'_, Any>, _: &Run) -> Result<(), sqlx::Error> {
        let insert = self.runs.query(INSERT_ORDER, self.trial);
        insert.execute(&mut **tx).await.map(drop)
    }
}
