use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use onceform::sql::{self, Dedup, Deduped, Dialect, Error, Failure, Intent};
use sqlx::{AnyPool, Executor};
use tokio::sync::Barrier;

use crate::{database::Database, support::*};

const PAYMENTS: Dedup = Dedup::new("payments");

/// Has one effect, and returns `value`.
pub async fn pay(pool: &AnyPool, id: &str, value: usize) -> Result<Deduped<usize>, Error> {
    let paid = PAYMENTS.run(pool, Intent::new(id, "content"), |tx| {
        Box::pin(async move {
            effect(tx, "paid").await?;
            dawdle().await;
            Ok(value)
        })
    });
    paid.await
}

on_databases!(
    equal_ids_run_once_and_all_get_that_result,
    without_the_guard_the_same_race_runs_every_time,
    different_ids_each_run,
    ids_that_differ_in_case_accent_or_spacing_are_different,
    scopes_keep_equal_ids_apart,
    other_content_is_refused,
    when_the_first_run_fails_one_waiter_takes_over,
    a_panic_keeps_nothing,
    a_failure_inside_the_callers_transaction_undoes_only_itself,
    a_repeat_is_seen_from_a_transaction_that_began_earlier,
    a_result_that_cannot_be_read_does_not_run_again,
    a_large_result_is_kept_whole,
    purging_takes_only_the_old_rows_of_its_scope,
    servers_may_migrate_at_the_same_time,
);

async fn equal_ids_run_once_and_all_get_that_result(db: &Database) {
    let pool = db.pool().await;
    let paid = race(&pool, |pool, rival| async move {
        pay(&pool, "a", rival).await.unwrap()
    })
    .await;
    let first: Vec<_> = (0..RIVALS).filter(|&rival| !paid[rival].replayed).collect();
    assert_eq!(first.len(), 1);
    assert!(paid.iter().all(|paid| paid.value == first[0]));
    assert_eq!(effects(&pool).await, 1);
    let found = PAYMENTS.find(&pool, Intent::new("a", "content")).await;
    assert_eq!(found.unwrap(), Some(first[0]));
}

async fn without_the_guard_the_same_race_runs_every_time(db: &Database) {
    let pool = db.pool().await;
    race(&pool, |pool, _| async move {
        sql::transaction(&pool, |tx| Box::pin(effect(tx, "paid")))
            .await
            .unwrap();
    })
    .await;
    assert_eq!(effects(&pool).await, RIVALS as i64);
}

async fn different_ids_each_run(db: &Database) {
    let pool = db.pool().await;
    // SQLite has one writer. Elsewhere all must be inside their work at the same time.
    let together = Arc::new(Barrier::new(if db.dialect == Dialect::Sqlite {
        1
    } else {
        RIVALS
    }));
    race(&pool, |pool, rival| {
        let together = together.clone();
        async move {
            let together = &together;
            let run = PAYMENTS.run(&pool, Intent::new(rival.to_string(), ""), |tx| {
                Box::pin(async move {
                    together.wait().await;
                    effect(tx, "paid").await
                })
            });
            assert!(!run.await.unwrap().replayed);
        }
    })
    .await;
    assert_eq!(effects(&pool).await, RIVALS as i64);
}

async fn ids_that_differ_in_case_accent_or_spacing_are_different(db: &Database) {
    let pool = db.pool().await;
    let ids = [
        "cafe",
        "Cafe",
        "café",
        "cafe\u{301}",
        "cafe ",
        "cafe\0",
        "☕",
        "🍵",
        "'; --",
    ];
    for replayed in [false, true] {
        for (value, id) in ids.into_iter().enumerate() {
            assert_eq!(
                pay(&pool, id, value).await.unwrap(),
                Deduped { value, replayed }
            );
        }
    }
}

async fn scopes_keep_equal_ids_apart(db: &Database) {
    let pool = db.pool().await;
    pay(&pool, "a", 1).await.unwrap();
    let refund = Dedup::new("refunds").run(&pool, Intent::new("a", "other"), |tx| {
        Box::pin(effect(tx, "refund"))
    });
    assert!(!refund.await.unwrap().replayed);
}

async fn other_content_is_refused(db: &Database) {
    let pool = db.pool().await;
    pay(&pool, "a", 1).await.unwrap();
    let other = PAYMENTS.run(&pool, Intent::new("a", "other"), |tx| {
        Box::pin(effect(tx, "paid"))
    });
    assert!(matches!(other.await, Err(Error::ContentChanged)));
    assert_eq!(effects(&pool).await, 1);
}

async fn when_the_first_run_fails_one_waiter_takes_over(db: &Database) {
    let pool = db.pool().await;
    let runs = Arc::new(AtomicUsize::new(0));
    let outcomes = race(&pool, |pool, _| {
        let runs = runs.clone();
        async move {
            let runs = &runs;
            let run = PAYMENTS.run(&pool, Intent::new("a", ""), |tx| {
                Box::pin(async move {
                    effect(tx, "paid").await?;
                    dawdle().await;
                    match runs.fetch_add(1, SeqCst) {
                        0 => Err(Failure::Refused("declined")),
                        _ => Ok(()),
                    }
                })
            });
            run.await
        }
    })
    .await;
    let failures: Vec<_> = outcomes.into_iter().filter_map(Result::err).collect();
    assert!(
        matches!(failures[..], [Failure::Refused("declined")]),
        "{failures:?}"
    );
    assert_eq!((runs.load(SeqCst), effects(&pool).await), (2, 1));
}

async fn a_panic_keeps_nothing(db: &Database) {
    let pool = db.pool().await;
    let own = pool.clone();
    let panicked = tokio::spawn(async move {
        let run = PAYMENTS.run::<_, (), Error, _>(&own, Intent::new("a", "content"), |tx| {
            Box::pin(async move {
                effect(tx, "paid").await?;
                panic!("the work broke");
            })
        });
        run.await
    });
    assert!(panicked.await.unwrap_err().is_panic());
    assert!(!pay(&pool, "a", 1).await.unwrap().replayed);
    assert_eq!(effects(&pool).await, 1);
}

async fn a_failure_inside_the_callers_transaction_undoes_only_itself(db: &Database) {
    let pool = db.pool().await;
    let mut tx = sql::begin(&pool).await.unwrap();
    effect(&mut tx, "before").await.unwrap();
    let failed = PAYMENTS.run_in(&mut tx, Intent::new("outer", "content"), |tx| {
        Box::pin(async move {
            let inner = Intent::new("inner", "content");
            PAYMENTS
                .run_in(tx, inner, |tx| Box::pin(effect(tx, "undone")))
                .await?;
            tx.execute("SELECT * FROM nowhere").await?;
            Ok(())
        })
    });
    assert!(matches!(failed.await, Err(Error::MissingTable(_))));
    for replayed in [false, true] {
        let run = PAYMENTS.run_in(&mut tx, Intent::new("b", ""), |tx| {
            Box::pin(effect(tx, "kept"))
        });
        assert_eq!(run.await.unwrap().replayed, replayed);
    }
    sql::commit(tx).await.unwrap();
    assert_eq!(effects(&pool).await, 2);
    assert_eq!(
        number(&pool, "SELECT COUNT(*) FROM onceform_dedup").await,
        1
    );
}

async fn a_repeat_is_seen_from_a_transaction_that_began_earlier(db: &Database) {
    let pool = db.pool().await;
    let mut tx = pool.begin().await.unwrap();
    tx.execute("SELECT * FROM onceform_dedup").await.unwrap();
    pay(&pool, "a", 7).await.unwrap();
    let repeat = PAYMENTS.run_in(&mut tx, Intent::new("a", "content"), |_| {
        Box::pin(async { Ok(8) })
    });
    match repeat.await {
        Ok(repeat) => assert_eq!(
            repeat,
            Deduped {
                value: 7,
                replayed: true
            }
        ),
        // SQLite refuses any write from an old snapshot.
        Err(error) => assert!(matches!(
            (db.dialect, error),
            (Dialect::Sqlite, Error::Contended(_))
        )),
    }
}

async fn a_result_that_cannot_be_read_does_not_run_again(db: &Database) {
    let pool = db.pool().await;
    pay(&pool, "a", 1).await.unwrap();
    let other_type = PAYMENTS.run(&pool, Intent::new("a", "content"), |tx| {
        Box::pin(effect(tx, "paid"))
    });
    assert!(matches!(other_type.await, Err(Error::ResultUnreadable)));
    pool.execute("UPDATE onceform_dedup SET format = 2")
        .await
        .unwrap();
    assert!(matches!(
        pay(&pool, "a", 1).await,
        Err(Error::ResultUnreadable)
    ));
    assert_eq!(effects(&pool).await, 1);
}

async fn a_large_result_is_kept_whole(db: &Database) {
    let pool = db.pool().await;
    let text = &"注文\0🧾".repeat(100_000);
    for replayed in [false, true] {
        let run = PAYMENTS.run(&pool, Intent::new("a", ""), |_| {
            Box::pin(async { Ok::<_, Error>(text.clone()) })
        });
        assert!(
            run.await.unwrap()
                == Deduped {
                    value: text.clone(),
                    replayed
                }
        );
    }
}

async fn purging_takes_only_the_old_rows_of_its_scope(db: &Database) {
    let pool = db.pool().await;
    let mut tx = sql::begin(&pool).await.unwrap();
    let insert = db
        .dialect
        .sql("INSERT INTO onceform_dedup VALUES (?, ?, '', '', 1, '', 0)");
    for (scope, rows) in [("payments", 1001_u32), ("refunds", 1)] {
        for id in 0..rows {
            let row = sqlx::query(insert.clone())
                .bind(scope.as_bytes())
                .bind(id.to_be_bytes().to_vec());
            row.execute(&mut *tx).await.unwrap();
        }
    }
    tx.commit().await.unwrap();
    pay(&pool, "recent", 1).await.unwrap();

    assert_eq!(PAYMENTS.purge(&pool, Duration::MAX).await.unwrap(), 0);
    assert_eq!(
        PAYMENTS
            .purge(&pool, Duration::from_secs(3600))
            .await
            .unwrap(),
        1001
    );
    assert_eq!(
        number(&pool, "SELECT COUNT(*) FROM onceform_dedup").await,
        2
    );
    assert!(pay(&pool, "recent", 1).await.unwrap().replayed);
}

async fn servers_may_migrate_at_the_same_time(db: &Database) {
    let pool = pool_of(RIVALS as u32, &db.url).await;
    race(&pool, |pool, _| async move {
        sql::migrate(&pool).await.unwrap()
    })
    .await;
    assert_eq!(
        number(&pool, "SELECT COUNT(*) FROM onceform_dedup").await,
        0
    );
}
