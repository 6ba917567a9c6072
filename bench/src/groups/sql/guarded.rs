//! One use of each guard.

use anyhow::{Result, ensure};
use onceform::sql::{
    self, Advance, Dedup, Error, Insert, Intent, Retry, RowLock, StateMachine, Version,
};

use super::database::{Database, WALLETS, scatter};

const ORDERS: Dedup = Dedup::new("orders");
const WALLET: RowLock = RowLock::new("wallets", "cents", "id = ?");
const VERSION: Version =
    Version::new("wallets", "version", "id = ?").retry(Retry::new().attempts(1000));
const STATE: StateMachine = StateMachine::new(
    "wallets",
    "state",
    "id = ?",
    &[("open", "frozen"), ("frozen", "open")],
);

pub async fn transaction(db: &Database, number: i64) -> Result<()> {
    let run = sql::transaction(&db.pool, |tx| {
        Box::pin(
            async move { Ok::<_, Error>(db.set_cents(number, number).execute(&mut **tx).await?) },
        )
    });
    Ok(run.await.map(drop)?)
}

/// A `repeat` uses the id of the first call there was.
pub async fn dedup(db: &Database, number: i64, repeat: bool) -> Result<()> {
    let id = scatter(if repeat { 0 } else { number }).to_be_bytes();
    let run = ORDERS.run(&db.pool, Intent::new(id, "content"), |tx| {
        Box::pin(async move {
            db.set_cents(number, number).execute(&mut **tx).await?;
            Ok::<_, Error>(number)
        })
    });
    ensure!(run.await?.replayed == repeat);
    Ok(())
}

pub async fn unique(db: &Database, number: i64) -> Result<()> {
    let insert = sql::transaction(&db.pool, |tx| {
        sql::insert_unique(tx, db.insert_order(number))
    });
    ensure!(matches!(insert.await?, Insert::Inserted { .. }));
    Ok(())
}

pub async fn row_lock(db: &Database, number: i64) -> Result<()> {
    let debit = sql::transaction(&db.pool, |tx| {
        Box::pin(async move {
            let row = WALLET.lock(tx, &(number % WALLETS,)).await?;
            let (cents,): (i64,) = row.ok_or(sqlx::Error::RowNotFound)?;
            Ok::<_, Error>(db.set_cents(number, cents - 1).execute(&mut **tx).await?)
        })
    });
    Ok(debit.await.map(drop)?)
}

pub async fn version(db: &Database, number: i64) -> Result<()> {
    let debit = |(cents,): (i64,)| async move { Ok::<_, Error>((cents - 1,)) };
    ensure!(
        VERSION
            .update(&db.pool, &(number % WALLETS,), &["cents"], debit)
            .await?
            .is_some()
    );
    Ok(())
}

pub async fn state(db: &Database, number: i64) -> Result<()> {
    let to = ["frozen", "open"][(number / WALLETS % 2) as usize];
    ensure!(STATE.advance(&db.pool, &(number % WALLETS,), to).await? == Advance::Advanced);
    Ok(())
}
