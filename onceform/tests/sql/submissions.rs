//! Dedup on a submission's id, where the store has forgotten the submission.

use onceform::{
    Onceform, RunError, Secret,
    sql::{Dedup, Error},
    store::MemoryStore,
};
use sqlx::{AnyPool, Executor};

use crate::{database::Database, support::*};

on_databases!(
    the_row_outlives_the_store_and_a_change_of_secret,
    the_row_refuses_other_content_and_another_caller,
    a_refused_copy_does_not_hide_the_committed_run,
    a_commit_after_a_failed_try_is_kept,
    a_rollback_frees_a_submission_only_if_it_gave_out_no_key,
    a_resumed_run_whose_work_can_never_succeed_ends_in_that_error,
);

fn secret(byte: u8) -> Secret {
    Secret::new([byte; 32]).unwrap()
}

fn with_empty_store() -> Onceform {
    Onceform::new(MemoryStore::new(), secret(1))
}

/// Tells whether the dedup guard replayed, or what it refused with.
async fn deliver(once: Onceform, pool: &AnyPool, content: &str) -> Result<bool, String> {
    let pool = pool.clone();
    let ran = once.run_resumable(
        Dedup::new("orders"),
        "orders",
        "message 1",
        content,
        |submission| async move {
            let run =
                Dedup::new("orders").run(&pool, &submission, |tx| Box::pin(effect(tx, "order")));
            run.await.map(|deduped| deduped.replayed)
        },
    );
    ran.await
        .map(|ran| ran.value)
        .map_err(|error| error.to_string())
}

async fn the_row_outlives_the_store_and_a_change_of_secret(db: &Database) {
    let pool = db.pool().await;
    assert_eq!(deliver(with_empty_store(), &pool, "a").await, Ok(false));
    assert_eq!(deliver(with_empty_store(), &pool, "a").await, Ok(true));
    let rotated = Onceform::builder(MemoryStore::new(), secret(2)).previous_secret(secret(1));
    assert_eq!(deliver(rotated.build(), &pool, "a").await, Ok(true));
    assert_eq!(effects(&pool).await, 1);
}

async fn the_row_refuses_other_content_and_another_caller(db: &Database) {
    let (pool, refusal) = (
        db.pool().await,
        RunError::<Error>::ContentChanged.to_string(),
    );
    deliver(with_empty_store(), &pool, "a").await.unwrap();
    assert!(
        deliver(with_empty_store(), &pool, "b")
            .await
            .unwrap_err()
            .contains(&refusal)
    );
    pool.execute("UPDATE onceform_dedup SET caller = scope")
        .await
        .unwrap();
    assert!(
        deliver(with_empty_store(), &pool, "a")
            .await
            .unwrap_err()
            .contains(&refusal)
    );
    assert_eq!(effects(&pool).await, 1);
}

async fn a_resumed_run_whose_work_can_never_succeed_ends_in_that_error(db: &Database) {
    let (pool, once) = (db.pool().await, with_empty_store());
    let lost = once.run_resumable(
        Dedup::new("orders"),
        "orders",
        "message 1",
        "a",
        |submission| async move {
            submission.uncertain();
            Ok::<_, Error>(())
        },
    );
    assert!(lost.await.is_err());
    let resumed = once.run_resumable(
        Dedup::new("orders"),
        "orders",
        "message 1",
        "a",
        |submission| async move {
            assert!(submission.is_resumed());
            let run = Dedup::new("orders").run(&pool, &submission, |tx| {
                Box::pin(async move { Ok(tx.execute("SELECT * FROM nowhere").await.map(drop)?) })
            });
            run.await.map(|deduped| deduped.value)
        },
    );
    assert!(matches!(
        resumed.await,
        Err(RunError::DidNothing(Error::MissingTable(_)))
    ));
}

async fn a_refused_copy_does_not_hide_the_committed_run(db: &Database) {
    let (pool, emptied) = (db.pool().await, with_empty_store());
    deliver(with_empty_store(), &pool, "a").await.unwrap();
    deliver(emptied.clone(), &pool, "b").await.unwrap_err();
    assert_eq!(deliver(emptied, &pool, "a").await, Ok(true));
}

async fn a_commit_after_a_failed_try_is_kept(db: &Database) {
    let (pool, once) = (db.pool().await, with_empty_store());
    let twice = once.run("orders", "message 1", "a", |submission| async move {
        let failed = Dedup::new("orders").run(&pool, &submission, |tx| {
            Box::pin(
                async move { Ok::<_, Error>(tx.execute("SELECT * FROM nowhere").await.map(drop)?) },
            )
        });
        assert!(failed.await.is_err());
        let run = Dedup::new("orders").run(&pool, &submission, |tx| Box::pin(effect(tx, "order")));
        run.await.map(|_| submission.id().to_string())
    });
    let id = twice.await.unwrap().value.parse().unwrap();
    assert_eq!(
        once.look_up(id).await.unwrap(),
        Some(onceform::protocol::Progress::Done)
    );
}

async fn a_rollback_frees_a_submission_only_if_it_gave_out_no_key(db: &Database) {
    let (pool, once, dedup) = (db.pool().await, with_empty_store(), Dedup::new("orders"));
    let book = |id, seats: u8, busy| {
        let pool = pool.clone();
        once.run_resumable(dedup, "orders", id, &seats, move |submission| async move {
            let key = (id == "paid").then(|| submission.outgoing_key("charge"));
            let run = dedup.run(&pool, &submission, |tx| {
                Box::pin(async move {
                    effect(tx, "order").await?;
                    if busy { Err(Error::Busy) } else { Ok(()) }
                })
            });
            run.await.map(|_| key)
        })
    };
    assert!(matches!(
        book("free", 1, true).await,
        Err(RunError::DidNothing(_))
    ));
    assert!(book("free", 4, false).await.is_ok());

    assert!(matches!(
        book("paid", 1, true).await,
        Err(RunError::Unavailable(_))
    ));
    assert!(matches!(
        book("paid", 4, false).await,
        Err(RunError::ContentChanged)
    ));
    assert!(book("paid", 1, false).await.is_ok());
    assert_eq!(effects(&pool).await, 2);
}
