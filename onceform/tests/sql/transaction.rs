use std::{
    sync::atomic::{AtomicUsize, Ordering::SeqCst},
    time::Duration,
};

use onceform::sql::{self, Dedup, Error, Failure, Intent, Retry};
use sqlx::{Any, Executor, Transaction};
use testbed::Fault;
use tokio::sync::Barrier;

use crate::{database::Database, row_lock::WALLET, support::*};

on_databases!(
    a_refusal_rolls_back_and_is_not_retried,
    retries_end_at_their_bound
);
on_databases!(
    [postgres, mysql]
    the_victim_of_a_deadlock_starts_over,
    a_cancelled_begin_leaves_no_transaction_in_the_pool,
    a_lost_commit_is_uncertain_and_is_not_retried,
);
on_databases!(
    [postgres]
    a_serialisation_failure_starts_over,
    a_commit_that_a_constraint_refuses_is_certain,
    a_transaction_spoiled_by_an_ignored_error_does_not_pass_for_committed,
);
on_databases!([sqlite] a_begin_cancelled_while_it_waits_leaves_no_transaction_in_the_pool);

async fn a_refusal_rolls_back_and_is_not_retried(db: &Database) {
    let (pool, runs) = (db.pool().await, &AtomicUsize::new(0));
    let refused = sql::transaction(&pool, |tx| {
        Box::pin(async move {
            runs.fetch_add(1, SeqCst);
            effect(tx, "undone").await?;
            Err::<(), _>(Failure::Refused("empty"))
        })
    });
    assert!(matches!(refused.await, Err(Failure::Refused("empty"))));
    assert_eq!((runs.load(SeqCst), effects(&pool).await), (1, 0));
}

async fn retries_end_at_their_bound(db: &Database) {
    let (pool, runs) = (db.pool().await, &AtomicUsize::new(0));
    let failed = Retry::new().attempts(3).transaction(&pool, |tx| {
        Box::pin(async move {
            runs.fetch_add(1, SeqCst);
            effect(tx, "undone").await?;
            Err::<(), _>(Error::Contended(None))
        })
    });
    assert!(matches!(failed.await, Err(Error::Contended(_))));
    assert_eq!((runs.load(SeqCst), effects(&pool).await), (3, 0));
}

async fn the_victim_of_a_deadlock_starts_over(db: &Database) {
    let (pool, runs, each_holds_one) = (db.pool().await, &AtomicUsize::new(0), &Barrier::new(2));
    let transfer = |from: i64, to: i64| {
        sql::transaction(&pool, move |tx| {
            Box::pin(async move {
                effect(tx, "transfer").await?;
                let _: Option<(i64,)> = WALLET.lock(tx, &(from,)).await?;
                if runs.fetch_add(1, SeqCst) < 2 {
                    each_holds_one.wait().await;
                }
                WALLET.lock::<(i64,), _>(tx, &(to,)).await
            })
        })
    };
    tokio::try_join!(transfer(1, 2), transfer(2, 1)).unwrap();
    assert!(runs.load(SeqCst) >= 3);
    assert_eq!(effects(&pool).await, 2);
}

async fn a_serialisation_failure_starts_over(db: &Database) {
    let (pool, runs) = (&db.pool().await, &AtomicUsize::new(0));
    let debit = "UPDATE wallets SET cents = cents - 1";
    let run = sql::transaction(pool, |tx| {
        Box::pin(async move {
            tx.execute("SET TRANSACTION ISOLATION LEVEL SERIALIZABLE; SELECT * FROM wallets")
                .await?;
            if runs.fetch_add(1, SeqCst) == 0 {
                pool.execute(debit).await?;
            }
            Ok::<_, Error>(tx.execute(debit).await?)
        })
    });
    run.await.unwrap();
    assert_eq!((runs.load(SeqCst), balance(pool).await), (2, 998));
}

async fn a_cancelled_begin_leaves_no_transaction_in_the_pool(db: &Database) {
    let other = db.pool().await;
    let (proxy, url) = db.proxied().await;
    let pool = pool_of(1, &url).await;
    let begun = proxy.once(Fault::DelayReply(Duration::from_millis(500)), b"BEGIN");
    tokio::select! {
        biased;
        () = begun.sprung() => {}
        _ = sql::begin(&pool) => panic!("BEGIN was answered before it could be cancelled"),
    }
    pool.execute("INSERT INTO effects VALUES ('next')")
        .await
        .unwrap();
    assert_eq!(effects(&other).await, 1);
}

async fn a_begin_cancelled_while_it_waits_leaves_no_transaction_in_the_pool(db: &Database) {
    let (other, pool) = (db.pool().await, pool_of(1, &db.url).await);
    let holder = sql::begin(&other).await.unwrap();
    let waiting = tokio::time::timeout(Duration::from_millis(200), sql::begin(&pool));
    assert!(waiting.await.is_err());
    holder.rollback().await.unwrap();
    pool.execute("INSERT INTO effects VALUES ('next')")
        .await
        .unwrap();
    assert_eq!(effects(&other).await, 1);
}

async fn a_lost_commit_is_uncertain_and_is_not_retried(db: &Database) {
    let direct = db.pool().await;
    let (proxy, url) = db.proxied().await;
    let pool = pool_of(1, &url).await;
    for (fault, committed) in [(Fault::DropRequest, 0), (Fault::DropReply, 1)] {
        let _trap = proxy.once(fault, b"COMMIT");
        let lost = sql::transaction(&pool, |tx| Box::pin(effect(tx, "paid"))).await;
        assert!(matches!(lost, Err(Error::CommitUncertain(_))), "{lost:?}");
        assert_eq!(effects(&direct).await, committed);
    }
}

async fn a_commit_that_a_constraint_refuses_is_certain(db: &Database) {
    let pool = db.pool().await;
    pool.execute("ALTER TABLE effects ADD UNIQUE (name) INITIALLY DEFERRED")
        .await
        .unwrap();
    let mut tx = sql::begin(&pool).await.unwrap();
    tx.execute("INSERT INTO effects VALUES ('a'), ('a')")
        .await
        .unwrap();
    assert!(matches!(sql::commit(tx).await, Err(Error::Other(_))));
}

async fn a_transaction_spoiled_by_an_ignored_error_does_not_pass_for_committed(db: &Database) {
    async fn spoil(tx: &mut Transaction<'_, Any>) -> Result<(), Error> {
        effect(tx, "lost").await?;
        let _ = tx.execute("INSERT INTO wallets VALUES (1, 0, 0)").await;
        Ok(())
    }
    let (other, pool) = (db.pool().await, pool_of(1, &db.url).await);
    let run = sql::transaction(&pool, |tx| Box::pin(spoil(tx))).await;
    assert!(matches!(run, Err(Error::Other(_))), "{run:?}");
    let run = Dedup::new("spoiled").run(&pool, Intent::new("a", ""), |tx| Box::pin(spoil(tx)));
    assert!(matches!(run.await, Err(Error::Other(_))));
    let mut tx = sql::begin(&pool).await.unwrap();
    spoil(&mut tx).await.unwrap();
    assert!(matches!(sql::commit(tx).await, Err(Error::Other(_))));

    // The connection is left outside any transaction, after a commit too.
    sql::transaction(&pool, |tx| Box::pin(effect(tx, "kept")))
        .await
        .unwrap();
    pool.execute("INSERT INTO effects VALUES ('next')")
        .await
        .unwrap();
    assert_eq!(effects(&other).await, 2);
}
