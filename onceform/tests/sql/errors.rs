use std::{collections::HashMap, time::Duration};

use onceform::{
    sql::{self, Dedup, Dialect, Error, Intent},
    store::SqlStore,
};
use sqlx::{Executor, any::AnyPoolOptions};
use testbed::Fault;

use crate::{database::Database, dedup::pay, support::*, unique::order};

on_databases!(
    an_unreachable_database_says_so_without_its_password,
    a_missing_table_names_the_migration,
    an_empty_or_overlong_id_is_refused,
    a_result_that_cannot_be_kept_rolls_the_work_back,
);
on_databases!(
    [postgres, mysql]
    a_key_too_long_for_its_column_says_so,
    a_connection_lost_before_the_commit_leaves_nothing_half_written,
);

async fn an_unreachable_database_says_so_without_its_password(db: &Database) {
    let mut closed = None;
    let url = match db.dialect {
        Dialect::Sqlite => db.url.replace("test.db", "no/such/folder.db"),
        _ => {
            let (proxy, url) = closed.insert(db.proxied().await);
            proxy.refuse();
            url.replace('@', ":hunter2@")
        }
    };
    let pool = AnyPoolOptions::new().acquire_timeout(Duration::from_secs(2));
    let paid = pay(&pool.connect_lazy(&url).unwrap(), "a", 1).await;
    for error in [
        paid.unwrap_err(),
        SqlStore::connect(&url).await.unwrap_err(),
    ] {
        assert!(matches!(error, Error::Unreachable(_)), "{error:?}");
        assert!(!format!("{error} {error:?}").contains("hunter2"));
    }
}

async fn a_missing_table_names_the_migration(db: &Database) {
    let pool = db.pool().await;
    pool.execute("DROP TABLE onceform_dedup").await.unwrap();
    let error = pay(&pool, "a", 1).await.unwrap_err();
    assert!(matches!(error, Error::MissingTable(_)), "{error:?}");
    assert!(error.to_string().contains("onceform::sql::migrate"));
    assert_eq!(effects(&pool).await, 0);
}

async fn an_empty_or_overlong_id_is_refused(db: &Database) {
    let pool = db.pool().await;
    for length in [0, 256, 1 << 20] {
        let refused = pay(&pool, &"a".repeat(length), 1).await;
        assert!(matches!(refused, Err(Error::IdLength(told)) if told == length));
    }
    assert_eq!(effects(&pool).await, 0);
    for last in ["a", "b"] {
        assert!(
            !pay(&pool, &("a".repeat(254) + last), 1)
                .await
                .unwrap()
                .replayed
        );
    }
}

async fn a_result_that_cannot_be_kept_rolls_the_work_back(db: &Database) {
    let pool = db.pool().await;
    let run = Dedup::new("maps").run(&pool, Intent::new("a", ""), |tx| {
        Box::pin(async move {
            effect(tx, "undone").await?;
            Ok(HashMap::from([((1, 2), 3)]))
        })
    });
    assert!(matches!(run.await, Err(Error::ResultUnwritable(_))));
    assert_eq!(effects(&pool).await, 0);
}

async fn a_key_too_long_for_its_column_says_so(db: &Database) {
    let pool = db.pool().await;
    let insert = sql::insert_unique(&pool, order(db.dialect, &"a".repeat(41))).await;
    assert!(matches!(insert, Err(Error::TooLong(_))), "{insert:?}");
}

async fn a_connection_lost_before_the_commit_leaves_nothing_half_written(db: &Database) {
    let direct = db.pool().await;
    let (proxy, url) = db.proxied().await;
    let pool = pool_of(1, &url).await;
    let _trap = proxy.once(Fault::DropReply, b"UPDATE onceform_dedup");
    assert!(matches!(
        pay(&pool, "a", 1).await,
        Err(Error::Unreachable(_))
    ));
    assert_eq!(effects(&direct).await, 0);
    assert!(!pay(&pool, "a", 1).await.unwrap().replayed);
}

#[tokio::test]
async fn the_store_refuses_a_url_that_it_cannot_use_and_names_the_fix() {
    for (url, fix) in [
        ("oracle://me:hunter2@db", "`postgres:`"),
        ("", "`sqlite:`"),
        ("sqlite::memory:", "MemoryStore"),
    ] {
        let error = SqlStore::connect(url).await.unwrap_err().to_string();
        assert!(error.contains(fix) && !error.contains("hunter2"), "{error}");
    }
}
