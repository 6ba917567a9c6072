//! The order flow on each database, and each half of it alone.

use std::{sync::Arc, time::Duration};

use futures_util::future::join_all;
use onceform::{
    Onceform, RunError, Secret, Submission,
    lock::{LockError, Locks, OrderError, Ordered},
    sql::{self, Dedup},
    store::MemoryStore,
};
use testbed::RedisServer;
use tokio::sync::Barrier;

use crate::{
    shop::{Database, Index, Refusal, Shop},
    support::{Store, connect},
};

const DUPLICATES: usize = 8;
const ORDERS: Dedup = Dedup::new("orders");
const DATABASES: [Database; 3] = [Database::Sqlite, Database::Postgres, Database::MySql];
/// SQLite lets only one transaction write at a time, so two can't be in the work at once.
const SERVERS: [Database; 2] = [Database::Postgres, Database::MySql];

fn placed<T, R: std::fmt::Debug>(outcomes: Vec<Result<Ordered<T>, OrderError<R>>>) -> usize {
    let ordered = outcomes.into_iter().map(Result::unwrap);
    ordered
        .filter(|it| matches!(it, Ordered::Placed(_)))
        .count()
}

#[tokio::test]
async fn with_any_lock_and_no_index_duplicates_never_reach_the_work() {
    let (redis, zookeeper) = (Store::redis().await, Store::zookeeper());
    for locks in [Locks::local(), redis.locks().await, zookeeper.locks().await] {
        for database in DATABASES {
            let shop = Shop::open(database, Index::None).await;
            let order =
                shop.order(|| async { tokio::time::sleep(Duration::from_millis(50)).await });
            let duplicates = (0..DUPLICATES).map(|_| locks.place_order(&shop.pool, &order));
            assert_eq!(placed(join_all(duplicates).await), 1);
            assert_eq!((shop.reached_work(), shop.rows().await), (1, [1, 1]));
        }
    }
}

/// Each duplicate has a lock of its own, and none finishes its work before all have begun.
async fn race_without_a_lock(shop: &Shop) -> usize {
    let all_working = Barrier::new(DUPLICATES);
    let order = shop.order(|| async { _ = all_working.wait().await });
    let place = async |_| Locks::local().place_order(&shop.pool, &order).await;
    placed(join_all((0..DUPLICATES).map(place)).await)
}

#[tokio::test]
async fn with_the_index_and_no_lock_one_order_is_kept() {
    for database in SERVERS {
        let shop = Shop::open(database, Index::Unique).await;
        assert_eq!(race_without_a_lock(&shop).await, 1);
        assert_eq!(
            (shop.reached_work(), shop.rows().await),
            (DUPLICATES, [1, 1])
        );
    }
}

#[tokio::test]
async fn with_neither_every_duplicate_is_an_order() {
    for database in SERVERS {
        let shop = Shop::open(database, Index::None).await;
        assert_eq!(race_without_a_lock(&shop).await, DUPLICATES);
        assert_eq!(shop.rows().await, [DUPLICATES as i64; 2]);
    }
}

#[tokio::test]
async fn with_the_lock_wiped_mid_run_the_index_keeps_one_order() {
    let redis = RedisServer::start().await;
    let locks = connect(&redis.url()).await;
    for database in SERVERS {
        let shop = Shop::open(database, Index::Unique).await;
        let rival = shop.order(|| async {});
        let overtaken = shop.order(|| async {
            redis.command::<()>(&["FLUSHALL"]).await;
            let placed = locks.place_order(&shop.pool, &rival).await.unwrap();
            assert!(matches!(placed, Ordered::Placed(_)));
        });
        let outcome = locks.place_order(&shop.pool, &overtaken).await.unwrap();
        assert!(matches!(outcome, Ordered::AlreadyPlaced(_)));
        assert_eq!((shop.reached_work(), shop.rows().await), (2, [1, 1]));
    }
}

#[tokio::test]
async fn the_lock_is_held_through_a_slow_commit() {
    let shop = Shop::open(Database::Postgres, Index::None).await;
    shop.slow_down_commits().await;
    let store = Store::redis().await;
    let (one, other) = (store.locks().await, store.locks().await);
    let order = shop.order(|| async {});
    let rivals = [&one, &other].map(|locks| locks.place_order(&shop.pool, &order));
    assert_eq!(placed(join_all(rivals).await), 1);
    assert_eq!((shop.reached_work(), shop.rows().await), (1, [1, 1]));
}

#[tokio::test]
async fn an_invalid_order_is_refused_before_the_lock_and_a_locked_one_is_in_progress() {
    let shop = Shop::open(Database::Sqlite, Index::Unique).await;
    let locks = Locks::local().wait(Duration::ZERO);
    let mut invalid = shop.order(|| async {});
    invalid.refusal = Some(Refusal::Invalid);
    let duplicate = shop.order(|| async {});
    let order = shop.order(|| async {
        let refused = locks.place_order(&shop.pool, &invalid).await;
        assert!(matches!(
            refused,
            Err(OrderError::Refused(Refusal::Invalid))
        ));
        let busy = locks.place_order(&shop.pool, &duplicate).await;
        assert!(matches!(busy, Err(OrderError::Lock(LockError::Busy))));
    });
    locks.place_order(&shop.pool, &order).await.unwrap();
    assert_eq!((shop.reached_work(), shop.rows().await), (1, [1, 1]));
}

#[tokio::test]
async fn refused_work_is_rolled_back_and_frees_the_number() {
    for database in DATABASES {
        let shop = Shop::open(database, Index::Unique).await;
        let locks = Locks::local().wait(Duration::ZERO);
        let mut order = shop.order(|| async {});
        order.refusal = Some(Refusal::EmptyWallet);
        let refused = locks.place_order(&shop.pool, &order).await;
        assert!(matches!(
            refused,
            Err(OrderError::Refused(Refusal::EmptyWallet))
        ));
        assert_eq!(shop.rows().await, [0, 0]);

        order.refusal = None;
        locks.place_order(&shop.pool, &order).await.unwrap();
        assert_eq!(shop.rows().await, [1, 1]);
    }
}

#[tokio::test]
async fn a_number_that_find_cannot_see_is_taken_and_costs_the_work_once() {
    for database in DATABASES {
        let shop = Shop::open(database, Index::Unique).await;
        let mut order = shop.order(|| async {});
        order.is_blind = true;
        let locks = Locks::local();
        locks.place_order(&shop.pool, &order).await.unwrap();
        let taken = locks.place_order(&shop.pool, &order).await;
        assert!(matches!(taken, Err(OrderError::NumberTaken)));
        assert_eq!((shop.reached_work(), shop.rows().await), (2, [1, 1]));
    }
}

/// The same submission, as a server with an empty store gets it.
async fn submission(shop: &Shop) -> Submission {
    let once = Onceform::new(MemoryStore::new(), Secret::new([7; 32]).unwrap());
    let (send, receive) = tokio::sync::oneshot::channel();
    let keep = async |submission| send.send(submission).map_err(|_| "not received");
    once.run("orders", &shop.name, &"content", keep)
        .await
        .unwrap();
    receive.await.unwrap()
}

#[tokio::test]
async fn a_resumed_submission_gets_its_order_whatever_its_number_and_whoever_holds_the_lock() {
    for database in DATABASES {
        let shop = Shop::open(database, Index::None).await;
        sql::migrate(&shop.pool).await.unwrap();
        let submission = submission(&shop).await;
        let mut order = shop.order(|| async {});
        let locks = Locks::local();
        let first = locks.place_order_once(&shop.pool, ORDERS, &submission, &order);
        let first = first.await.unwrap();

        order.number = "another".into();
        let down = Locks::zookeeper(testbed::free_address().to_string());
        for locks in [locks, down] {
            let again = locks.place_order_once(&shop.pool, ORDERS, &submission, &order);
            assert_eq!(again.await.unwrap(), first);
        }
        assert_eq!((shop.reached_work(), shop.rows().await), (1, [1, 1]));
    }
}

#[tokio::test]
async fn a_lock_that_is_down_did_nothing_unless_an_earlier_run_may_have() {
    let shop = Arc::new(Shop::open(Database::Sqlite, Index::Unique).await);
    sql::migrate(&shop.pool).await.unwrap();
    let once = Onceform::new(MemoryStore::new(), Secret::random());
    let place = |locks: Locks| {
        let shop = shop.clone();
        once.run_resumable(ORDERS, "orders", "id", &(), async move |submission| {
            let order = shop.order(|| async {});
            let placed = locks.place_order_once(&shop.pool, ORDERS, &submission, &order);
            placed.await.map_err(|error| format!("{error:?}"))
        })
    };
    let down = Locks::zookeeper(testbed::free_address().to_string());
    assert!(matches!(
        place(down.clone()).await,
        Err(RunError::DidNothing(_))
    ));

    let lose_a_commit = once.run_resumable(ORDERS, "orders", "id", &(), async |submission| {
        submission.uncertain();
        Err::<(), _>("no reply")
    });
    lose_a_commit.await.unwrap_err();
    assert!(matches!(place(down).await, Err(RunError::Unavailable(_))));
    place(Locks::local()).await.unwrap();
    assert_eq!(shop.rows().await, [1, 1]);
}
