//! Runs under the SQL guards. A duplicate that a guard stops is given the run that won.

use std::time::Duration;

use onceform::{
    Submission,
    sql::{
        self, Advance, Dedup, Deduped, Error, Insert, Intent, RowLock, Save, StateMachine, Version,
    },
};
use sqlx::{AnyConnection, Row};

use super::{
    fields::Trial,
    runs::{PATIENT, Run, Runs},
};

const ROW: RowLock = RowLock::new("lab_trials", "version", "trial = ?");
const VERSION: Version = Version::new("lab_trials", "version", "trial = ?");
const STATE: StateMachine =
    StateMachine::new("lab_trials", "state", "trial = ?", &[("new", "ran")]);
const BY_TRIAL: Dedup = Dedup::new("lab-dedup").retry(PATIENT);
pub const BY_SUBMISSION: Dedup = Dedup::new("lab-resumable").retry(PATIENT);

pub const INSERT_ORDER: &str = "INSERT INTO lab_orders (trial) VALUES (?)";

type Ran = Result<Deduped<Run>, Error>;

pub async fn row_lock(runs: &Runs, trial: &Trial, wait: Duration) -> Ran {
    version_of_row(runs, trial).await?;
    let run = PATIENT.transaction(&runs.pool, |tx| {
        Box::pin(async move {
            let _: Option<(i64,)> = ROW.wait(wait).lock(tx, &(&trial.key,)).await?;
            if let Some(run) = runs.find(tx, trial).await? {
                return Ok(run.replayed());
            }
            trial.work().await;
            Ok(runs.write(tx, trial).await?.fresh())
        })
    });
    run.await
}

pub async fn version(runs: &Runs, trial: &Trial) -> Ran {
    let seen = version_of_row(runs, trial).await?;
    if let Some(run) = runs.find_alone(trial).await? {
        return Ok(run.replayed());
    }
    trial.work().await;
    let won = PATIENT.transaction(&runs.pool, |tx| {
        Box::pin(async move {
            match VERSION
                .save(&mut *tx, &(&trial.key,), seen, "state = 'ran'", &())
                .await?
            {
                Save::Saved { .. } => runs.write(tx, trial).await.map(Some),
                Save::Conflict { .. } | Save::Missing => Ok(None),
            }
        })
    });
    own_or_winners(runs, trial, won.await?).await
}

pub async fn state(runs: &Runs, trial: &Trial) -> Ran {
    version_of_row(runs, trial).await?;
    if let Some(run) = runs.find_alone(trial).await? {
        return Ok(run.replayed());
    }
    trial.work().await;
    let won = PATIENT.transaction(&runs.pool, |tx| {
        Box::pin(async move {
            match STATE.advance(&mut *tx, &(&trial.key,), "ran").await? {
                Advance::Advanced => runs.write(tx, trial).await.map(Some),
                Advance::AlreadyThere | Advance::NotAllowed { .. } | Advance::Missing => Ok(None),
            }
        })
    });
    own_or_winners(runs, trial, won.await?).await
}

pub async fn unique(runs: &Runs, trial: &Trial) -> Ran {
    let won = PATIENT.transaction(&runs.pool, |tx| {
        Box::pin(async move {
            match sql::insert_unique(&mut *tx, runs.query(INSERT_ORDER, trial)).await? {
                Insert::Inserted { .. } => write_then_work(runs, tx, trial).await.map(Some),
                Insert::Duplicate { .. } => Ok(None),
            }
        })
    });
    own_or_winners(runs, trial, won.await?).await
}

pub async fn dedup(runs: &Runs, trial: &Trial) -> Ran {
    let intent = Intent::new(&trial.key, "");
    BY_TRIAL
        .run(&runs.pool, intent, |tx| {
            Box::pin(write_then_work(runs, tx, trial))
        })
        .await
}

pub async fn resumable(runs: &Runs, trial: &Trial, submission: &Submission) -> Ran {
    BY_SUBMISSION
        .run(&runs.pool, submission, |tx| {
            Box::pin(write_then_work(runs, tx, trial))
        })
        .await
}

async fn write_then_work(runs: &Runs, tx: &mut AnyConnection, trial: &Trial) -> Result<Run, Error> {
    let run = runs.write(tx, trial).await?;
    trial.work().await;
    Ok(run)
}

async fn own_or_winners(runs: &Runs, trial: &Trial, own: Option<Run>) -> Ran {
    Ok(match own {
        Some(run) => run.fresh(),
        None => runs
            .find_alone(trial)
            .await?
            .ok_or(sqlx::Error::RowNotFound)?
            .replayed(),
    })
}

/// Makes the trial's row if it is missing. Whoever made it, all go on to the guard.
async fn version_of_row(runs: &Runs, trial: &Trial) -> Result<i64, Error> {
    let read = runs.query("SELECT version FROM lab_trials WHERE trial = ?", trial);
    if let Some(row) = read.fetch_optional(&runs.pool).await? {
        return Ok(row.try_get(0)?);
    }
    let insert = || runs.query("INSERT INTO lab_trials (trial) VALUES (?)", trial);
    let _ = PATIENT
        .transaction(&runs.pool, |tx| sql::insert_unique(tx, insert()))
        .await?;
    Ok(0)
}
