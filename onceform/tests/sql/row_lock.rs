use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use onceform::sql::{self, Dialect, Error, Retry, RowLock};
use sqlx::{Any, Executor, any::AnyArguments, query::Query};
use tokio::sync::Barrier;

use crate::{database::Database, support::*};

pub const WALLET: RowLock = RowLock::new("wallets", "cents", "id = ?");

fn set_balance(dialect: Dialect, cents: i64) -> Query<'static, Any, AnyArguments> {
    sqlx::query(dialect.sql("UPDATE wallets SET cents = ? WHERE id = 1")).bind(cents)
}

on_databases!(
    no_debit_is_lost_under_the_lock,
    without_a_guard_the_same_debits_are_lost,
    a_missing_row_is_none,
    a_held_row_is_busy_after_the_wait_limit,
);
on_databases!([postgres, mysql] another_row_is_free_meanwhile);
on_databases!([sqlite] a_deferred_transaction_takes_the_write_lock);

async fn no_debit_is_lost_under_the_lock(db: &Database) {
    let (pool, dialect) = (db.pool().await, db.dialect);
    race(&pool, |pool, _| async move {
        let debit = sql::transaction(&pool, |tx| {
            Box::pin(async move {
                // On MySQL this read fixes a snapshot, which the lock must see past.
                tx.execute("SELECT * FROM wallets").await?;
                let (cents,): (i64,) = WALLET.lock(tx, &(1_i64,)).await?.unwrap();
                dawdle().await;
                set_balance(dialect, cents - 1).execute(&mut **tx).await?;
                Ok::<_, Error>(())
            })
        });
        debit.await.unwrap();
    })
    .await;
    assert_eq!(balance(&pool).await, 1000 - RIVALS as i64);
}

async fn without_a_guard_the_same_debits_are_lost(db: &Database) {
    let (pool, dialect) = (db.pool().await, db.dialect);
    let all_have_read = Arc::new(Barrier::new(RIVALS));
    race(&pool, |pool, _| {
        let all_have_read = all_have_read.clone();
        async move {
            let cents = balance(&pool).await;
            all_have_read.wait().await;
            set_balance(dialect, cents - 1)
                .execute(&pool)
                .await
                .unwrap();
        }
    })
    .await;
    assert_eq!(balance(&pool).await, 999);
}

async fn a_missing_row_is_none(db: &Database) {
    let mut tx = sql::begin(&db.pool().await).await.unwrap();
    assert_eq!(
        WALLET.lock(&mut tx, &(9_i64,)).await.unwrap(),
        None::<(i64,)>
    );
}

async fn a_held_row_is_busy_after_the_wait_limit(db: &Database) {
    let pool = db.pool().await;
    let mut holder = sql::begin(&pool).await.unwrap();
    let _: Option<(i64,)> = WALLET.lock(&mut holder, &(1_i64,)).await.unwrap();
    let lock = |wait| {
        Retry::new()
            .wait(wait)
            .transaction(&pool, move |tx| WALLET.wait(wait).lock(tx, &(1_i64,)))
    };
    // The repeat runs a statement that is already prepared.
    for wait in [0, 200, 200, 200].map(Duration::from_millis) {
        let started = Instant::now();
        let locked: Result<Option<(i64,)>, _> = lock(wait).await;
        assert!(matches!(locked, Err(Error::Busy)), "{locked:?}");
        // The databases' own limits are 5 seconds, 50 seconds and none.
        assert!((wait / 2..Duration::from_secs(4)).contains(&started.elapsed()));
    }
    holder.rollback().await.unwrap();
    assert_eq!(lock(Duration::MAX).await.unwrap(), Some((1000,)));
}

async fn another_row_is_free_meanwhile(db: &Database) {
    let pool = db.pool().await;
    let mut holders = Vec::new();
    for id in [1_i64, 2] {
        let mut tx = sql::begin(&pool).await.unwrap();
        let row = WALLET.wait(Duration::ZERO).lock(&mut tx, &(id,)).await;
        assert_eq!(row.unwrap(), Some((1000_i64,)));
        holders.push(tx);
    }
}

async fn a_deferred_transaction_takes_the_write_lock(db: &Database) {
    let pool = db.pool().await;
    let mut holder = pool.begin().await.unwrap();
    assert_eq!(
        WALLET.lock(&mut holder, &(1_i64,)).await.unwrap(),
        Some((1000_i64,))
    );
    let impatient = Retry::new().wait(Duration::from_millis(200));
    let rival = impatient
        .transaction(&pool, |tx| Box::pin(effect(tx, "rival")))
        .await;
    assert!(matches!(rival, Err(Error::Busy)));
}
