//! A payment: a charge at a stand-in bank, a delay, and then the run.

use onceform::{
    Onceform,
    sql::{self, Error, Flow, Halt, Steps},
};
use sqlx::Any;

use super::{
    fields::Trial,
    runs::{PATIENT, Run, Runs},
};

pub type Payments = Flow<Any, Trial, Run>;

pub async fn start(once: &Onceform, runs: &Runs) -> Result<Payments, Error> {
    let shared = runs.clone();
    let pay = move |steps, trial| pay(steps, trial, shared.clone());
    let payments = once.flow("lab-payment", &runs.pool, pay).start();
    payments.migrate().await?;
    Ok(payments)
}

async fn pay(mut steps: Steps<Any>, trial: Trial, runs: Runs) -> Result<Run, Halt> {
    let (trial, runs) = (&trial, &runs);
    steps.call("charge", |key| charge(runs, trial, key)).await?;
    trial.work().await;
    steps
        .transaction("run", |tx| Box::pin(runs.write(tx, trial)))
        .await
}

/// The bank commits by itself, as another company's database would.
async fn charge(runs: &Runs, trial: &Trial, key: String) -> Result<(), Error> {
    const INSERT: &str = "INSERT INTO lab_charges (trial, charge_key) VALUES (?, ?)";
    let insert = || runs.query(INSERT, trial).bind(key.clone());
    let charged = PATIENT.transaction(&runs.pool, |tx| sql::insert_unique(tx, insert()));
    charged.await.map(drop)
}
