//! The other tests go through `sqlx::Any`. These put every guard on each driver's own pool.

use std::time::Duration;

use onceform::sql::{self, Advance, Dedup, Dialect, Error, Insert, Intent, Save};

use crate::{database::Database, row_lock::WALLET, state::ORDER, support::*, version::VERSION};

macro_rules! every_guard_works_on {
    ($test:ident, $database:ident, $driver:ty) => {
        #[tokio::test]
        async fn $test() {
            const CHECKOUT: Dedup = Dedup::new("checkout");
            let db = Database::$database().await;
            let other = db.pool().await;
            let pool = sqlx::Pool::<$driver>::connect(&db.url).await.unwrap();
            let dialect = Dialect::of(&pool);
            assert_eq!(dialect, db.dialect);

            let number = &String::from("a");
            let order =
                || sqlx::query(dialect.sql("INSERT INTO orders (number) VALUES (?)")).bind(number);
            for replayed in [false, true] {
                let run = CHECKOUT.run(&pool, Intent::new(number, ""), |tx| {
                    Box::pin(async move {
                        let (cents,): (i64,) = WALLET.lock(tx, &(1_i64,)).await?.unwrap();
                        for outcome in [Save::Saved { version: 1 }, Save::Conflict { current: 1 }] {
                            let save = VERSION
                                .save(&mut *tx, &(1_i64,), 0, "cents = ?", &(cents - 1,))
                                .await?;
                            assert_eq!(save, outcome);
                        }
                        for duplicate in [false, true] {
                            let insert = sql::insert_unique(&mut *tx, order()).await?;
                            assert_eq!(matches!(insert, Insert::Duplicate { .. }), duplicate);
                        }
                        for outcome in [Advance::Advanced, Advance::AlreadyThere] {
                            assert_eq!(ORDER.advance(&mut *tx, &(number,), "paid").await?, outcome);
                        }
                        Ok::<_, Error>(cents)
                    })
                });
                assert_eq!(
                    run.await.unwrap(),
                    sql::Deduped {
                        value: 1000,
                        replayed
                    }
                );
            }
            assert_eq!(balance(&other).await, 999);
            assert_eq!(
                CHECKOUT
                    .purge(&pool, Duration::from_secs(3600))
                    .await
                    .unwrap(),
                0
            );
        }
    };
}

every_guard_works_on!(every_guard_works_on_a_sqlite_pool, sqlite, sqlx::Sqlite);
every_guard_works_on!(
    every_guard_works_on_a_postgres_pool,
    postgres,
    sqlx::Postgres
);
every_guard_works_on!(every_guard_works_on_a_mysql_pool, mysql, sqlx::MySql);
