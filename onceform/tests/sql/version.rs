use onceform::sql::{Error, Retry, Save, Version};
use sqlx::Executor;

use crate::{database::Database, support::*};

pub const VERSION: Version = Version::new("wallets", "version", "id = ?");

on_databases!(
    of_saves_from_one_version_one_wins,
    saves_to_different_rows_do_not_conflict,
    a_missing_row_is_not_a_conflict,
    updates_retry_until_no_debit_is_lost,
    an_update_that_always_loses_gives_up_at_its_bound,
);
on_databases!([postgres, mysql] a_conflict_tells_the_newest_version_inside_an_older_transaction);

async fn of_saves_from_one_version_one_wins(db: &Database) {
    let pool = db.pool().await;
    let saves = race(&pool, |pool, rival| async move {
        VERSION
            .save(&pool, &(1_i64,), 0, "cents = ?", &(rival as i64,))
            .await
            .unwrap()
    })
    .await;
    let winner = balance(&pool).await as usize;
    let mut expected = vec![Save::Conflict { current: 1 }; RIVALS];
    expected[winner] = Save::Saved { version: 1 };
    assert_eq!(saves, expected);
}

async fn saves_to_different_rows_do_not_conflict(db: &Database) {
    let pool = db.pool().await;
    for id in [1_i64, 2] {
        let unchanged = VERSION.save(&pool, &(id,), 0, "cents = cents", &()).await;
        assert_eq!(unchanged.unwrap(), Save::Saved { version: 1 });
    }
}

async fn a_missing_row_is_not_a_conflict(db: &Database) {
    let pool = db.pool().await;
    let save = VERSION.save(&pool, &(9_i64,), 0, "cents = 0", &()).await;
    assert_eq!(save.unwrap(), Save::Missing);
    let update = VERSION.update(&pool, &(9_i64,), &["cents"], |row: (i64,)| async move {
        Ok::<_, Error>(row)
    });
    assert_eq!(update.await.unwrap(), None);
}

async fn updates_retry_until_no_debit_is_lost(db: &Database) {
    let pool = db.pool().await;
    let mut left = race(&pool, |pool, _| async move {
        let debit = VERSION.update(
            &pool,
            &(1_i64,),
            &["cents"],
            |(cents,): (i64,)| async move {
                dawdle().await;
                Ok::<_, Error>((cents - 1,))
            },
        );
        debit.await.unwrap().unwrap().0
    })
    .await;
    left.sort();
    assert_eq!(left, (1000 - RIVALS as i64..1000).collect::<Vec<_>>());
    assert_eq!(balance(&pool).await, left[0]);
}

async fn an_update_that_always_loses_gives_up_at_its_bound(db: &Database) {
    let pool = &db.pool().await;
    let version = VERSION.retry(Retry::new().attempts(3));
    let update = version.update(pool, &(1_i64,), &["cents"], |_: (i64,)| async move {
        pool.execute("UPDATE wallets SET version = version + 1")
            .await?;
        Ok((0_i64,))
    });
    assert!(matches!(update.await, Err(Error::Contended(_))));
    assert_eq!(number(pool, "SELECT MAX(version) FROM wallets").await, 3);
    assert_eq!(balance(pool).await, 1000);
}

async fn a_conflict_tells_the_newest_version_inside_an_older_transaction(db: &Database) {
    let pool = db.pool().await;
    let mut tx = pool.begin().await.unwrap();
    tx.execute("SELECT * FROM wallets").await.unwrap();
    pool.execute("UPDATE wallets SET version = 5")
        .await
        .unwrap();
    let save = VERSION.save(&mut tx, &(1_i64,), 0, "cents = 0", &()).await;
    assert_eq!(save.unwrap(), Save::Conflict { current: 5 });
}
