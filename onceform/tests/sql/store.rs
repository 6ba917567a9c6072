use std::time::Duration;

use futures_util::future::join_all;
use onceform::{
    sql,
    store::{Generation, Key, Kind, Put, SqlStore, Store, StoreError, Swap, SwapOutcome},
};
use sqlx::{AnyPool, Executor};
use testbed::eventually;

use crate::{database::Database, support::*};

const HOUR: Duration = Duration::from_secs(3600);

pub async fn open(url: &str) -> SqlStore {
    let store = SqlStore::connect(url).await.unwrap();
    store.migrate().await.unwrap();
    store
}

/// A pool on the database that holds the store's table.
async fn behind(db: &Database) -> AnyPool {
    pool_of(1, &db.url.replace("test.db", "test.db.onceform")).await
}

async fn put(
    store: &SqlStore,
    key: u128,
    kind: Kind,
    ttl: Duration,
) -> Result<SwapOutcome, StoreError> {
    let put = Some(Put {
        value: "record".into(),
        ttl,
        kind,
    });
    let swap = Swap {
        key: Key(key.to_le_bytes()),
        expect: None,
        put,
        wants_generation: true,
    };
    Ok(store.swap(swap).await?.outcome)
}

async fn generation(store: &SqlStore) -> Generation {
    store.read(Key([0; 16])).await.unwrap().generation
}

on_databases!(
    it_keeps_the_store_contract,
    records_and_the_generation_survive_a_restart,
    the_generation_changes_when_the_table_is_emptied_or_recreated,
    a_table_of_a_newer_format_is_refused,
    a_store_that_was_not_migrated_names_the_fix,
    handlers_that_hold_every_connection_and_the_write_lock_do_not_stall_it,
    a_change_made_by_another_server_ends_a_watch,
    purging_takes_only_expired_rows,
    a_flood_of_tokens_is_refused_while_claims_are_not,
);
on_databases!(
    [postgres, mysql]
    the_generation_changes_when_another_server_has_taken_over,
    a_silent_database_is_an_error_and_the_store_recovers_by_itself,
);

async fn records_and_the_generation_survive_a_restart(db: &Database) {
    let store = open(&db.url).await;
    put(&store, 0, Kind::Receipt, HOUR).await.unwrap();
    let before = generation(&store).await;
    drop(store);
    let after = open(&db.url).await.read(Key([0; 16])).await.unwrap();
    assert_eq!(
        (after.record.unwrap().0, after.generation),
        ("record".into(), before)
    );
}

async fn the_generation_changes_when_the_table_is_emptied_or_recreated(db: &Database) {
    let (store, pool) = (open(&db.url).await, behind(db).await);
    let mut seen = vec![generation(&store).await];
    for loss in ["DELETE FROM onceform_store", "DROP TABLE onceform_store"] {
        pool.execute(loss).await.unwrap();
        store.migrate().await.unwrap();
        let rivals = join_all((0..4).map(|_| generation(&store))).await;
        assert!(
            rivals
                .iter()
                .all(|rival| *rival == rivals[0] && !seen.contains(rival))
        );
        seen.push(rivals[0]);
    }
}

async fn set_marker(db: &Database, marker: &[u8]) {
    let update = db.dialect.sql("UPDATE onceform_store SET value = ?");
    sqlx::query(update)
        .bind(marker)
        .execute(&behind(db).await)
        .await
        .unwrap();
}

async fn the_generation_changes_when_another_server_has_taken_over(db: &Database) {
    let store = open(&db.url).await;
    let old = generation(&store).await;
    set_marker(
        db,
        &[&[1], &old.0.to_be_bytes()[..], b"the old primary"].concat(),
    )
    .await;
    let new = generation(&store).await;
    assert_ne!(new, old);
    assert_eq!(generation(&store).await, new);
}

async fn a_table_of_a_newer_format_is_refused(db: &Database) {
    let store = open(&db.url).await;
    generation(&store).await;
    set_marker(db, &[2; 9]).await;
    let error = store.read(Key([0; 16])).await.unwrap_err();
    assert!(error.to_string().contains("upgrade"), "{error}");
}

async fn a_store_that_was_not_migrated_names_the_fix(db: &Database) {
    let store = SqlStore::connect(&db.url).await.unwrap();
    let error = put(&store, 0, Kind::Claim, HOUR).await.unwrap_err();
    assert!(error.to_string().contains("SqlStore::migrate"), "{error}");
}

async fn handlers_that_hold_every_connection_and_the_write_lock_do_not_stall_it(db: &Database) {
    db.pool().await;
    let (store, pool) = (open(&db.url).await, pool_of(1, &db.url).await);
    let mut handler = sql::begin(&pool).await.unwrap();
    effect(&mut handler, "slow").await.unwrap();
    assert_eq!(
        put(&store, 0, Kind::Claim, HOUR).await.unwrap(),
        SwapOutcome::Done
    );
}

async fn a_change_made_by_another_server_ends_a_watch(db: &Database) {
    let (store, other) = (open(&db.url).await, open(&db.url).await);
    put(&store, 0, Kind::Claim, HOUR).await.unwrap();
    let key = Key([0; 16]);
    let mut watch = store.watch(key, "record".into(), HOUR);
    assert!(
        tokio::time::timeout(Duration::from_millis(100), &mut watch)
            .await
            .is_err()
    );
    let delete = Swap {
        key,
        expect: Some("record".into()),
        put: None,
        wants_generation: false,
    };
    other.swap(delete).await.unwrap();
    tokio::time::timeout(Duration::from_secs(30), watch)
        .await
        .unwrap()
        .unwrap();
}

async fn purging_takes_only_expired_rows(db: &Database) {
    let store = &open(&db.url).await;
    put(store, 0, Kind::Receipt, HOUR).await.unwrap();
    let before = generation(store).await;
    for (key, kind) in [(1, Kind::Token), (2, Kind::Claim), (3, Kind::Receipt)] {
        put(store, key, kind, Duration::from_millis(1))
            .await
            .unwrap();
    }
    let pool = &behind(db).await;
    eventually(
        "only the live record and the marker are left",
        || async move {
            store.purge().await.unwrap();
            (number(pool, "SELECT COUNT(*) FROM onceform_store").await == 2).then_some(())
        },
    )
    .await;
    let after = store.read(Key([0; 16])).await.unwrap();
    assert!(after.record.is_some() && after.generation == before);
}

async fn a_flood_of_tokens_is_refused_while_claims_are_not(db: &Database) {
    let store = &open(&db.url).await.max_tokens(2);
    for key in 0..2 {
        put(store, key, Kind::Token, Duration::from_millis(1))
            .await
            .unwrap();
    }
    assert!(matches!(
        put(store, 2, Kind::Token, HOUR).await,
        Err(StoreError::Full)
    ));
    put(store, 3, Kind::Claim, HOUR).await.unwrap();
    eventually("expired tokens make room", || async move {
        store.purge().await.unwrap();
        put(store, 2, Kind::Token, HOUR).await.ok()
    })
    .await;
}

async fn a_silent_database_is_an_error_and_the_store_recovers_by_itself(db: &Database) {
    let (proxy, url) = db.proxied().await;
    let store = &open(&url).await;
    let fill_the_pool = || join_all((0..20).map(|key| put(store, key, Kind::Claim, HOUR)));
    fill_the_pool().await;
    proxy.hang();
    let unanswered = fill_the_pool().await;
    assert!(
        unanswered
            .iter()
            .all(|swap| matches!(swap, Err(StoreError::Unavailable(_))))
    );
    proxy.strand();
    proxy.heal();
    eventually("the store answers", || async move {
        store.read(Key([0; 16])).await.ok()
    })
    .await;
}

async fn it_keeps_the_store_contract(db: &Database) {
    onceform::testing::check_store(open(&db.url).await).await;
}

#[tokio::test]
async fn it_purges_by_itself() {
    let db = Database::sqlite().await;
    let (store, pool) = (open(&db.url).await, &behind(&db).await);
    put(&store, 0, Kind::Receipt, Duration::from_millis(1))
        .await
        .unwrap();
    eventually("only the marker is left", || async move {
        tokio::time::pause();
        tokio::time::advance(Duration::from_secs(1)).await;
        tokio::time::resume();
        (number(pool, "SELECT COUNT(*) FROM onceform_store").await == 1).then_some(())
    })
    .await;
}
