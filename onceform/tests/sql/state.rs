use onceform::sql::{self, Advance, Dialect, Error, StateMachine, Timing};
use sqlx::Executor;

use crate::{database::Database, support::*, unique::order};

const STEPS: &[(&str, &str)] = &[
    ("placed", "paid"),
    ("paid", "shipped"),
    ("shipped", "delivered"),
    ("placed", "cancelled"),
    ("paid", "cancelled"),
];
pub const ORDER: StateMachine = StateMachine::new("orders", "state", "number = ?", STEPS);

on_databases!(
    of_rival_events_one_advances_and_refunds,
    events_for_different_rows_all_advance,
    events_out_of_order_never_move_a_row_back,
    an_enum_column_works,
);

async fn of_rival_events_one_advances_and_refunds(db: &Database) {
    let pool = db.pool().await;
    order(db.dialect, "a").execute(&pool).await.unwrap();
    let steps = race(&pool, |pool, _| async move {
        let cancel = sql::transaction(&pool, |tx| {
            Box::pin(async move {
                // On MySQL this read fixes a snapshot, which the guard must see past.
                tx.execute("SELECT * FROM orders").await?;
                let step = ORDER.advance(&mut *tx, &("a",), "cancelled").await?;
                if step == Advance::Advanced {
                    dawdle().await;
                    effect(tx, "refund").await?;
                }
                Ok::<_, Error>(step)
            })
        });
        cancel.await.unwrap()
    })
    .await;
    let repeats = steps.iter().filter(|step| **step == Advance::AlreadyThere);
    assert_eq!((repeats.count(), effects(&pool).await), (RIVALS - 1, 1));
}

async fn events_for_different_rows_all_advance(db: &Database) {
    let (pool, dialect) = (db.pool().await, db.dialect);
    let steps = race(&pool, |pool, rival| async move {
        let number = rival.to_string();
        order(dialect, &number).execute(&pool).await.unwrap();
        ORDER.advance(&pool, &(&number,), "paid").await.unwrap()
    })
    .await;
    assert_eq!(steps, vec![Advance::Advanced; RIVALS]);
}

async fn events_out_of_order_never_move_a_row_back(db: &Database) {
    let pool = db.pool().await;
    assert_eq!(
        ORDER.advance(&pool, &("a",), "paid").await.unwrap(),
        Advance::Missing
    );
    order(db.dialect, "a").execute(&pool).await.unwrap();
    let refused = |current: &str, timing| Advance::NotAllowed {
        current: current.into(),
        timing,
    };
    for (event, outcome) in [
        ("delivered", refused("placed", Timing::Early)),
        ("placed", Advance::AlreadyThere),
        ("paid", Advance::Advanced),
        ("paid", Advance::AlreadyThere),
        ("shipped", Advance::Advanced),
        ("paid", refused("shipped", Timing::Late)),
        ("placed", refused("shipped", Timing::Late)),
        ("cancelled", refused("shipped", Timing::Never)),
        ("it's undeclared?", refused("shipped", Timing::Never)),
        ("delivered", Advance::Advanced),
    ] {
        assert_eq!(
            ORDER.advance(&pool, &("a",), event).await.unwrap(),
            outcome,
            "{event}"
        );
    }
}

async fn an_enum_column_works(db: &Database) {
    const DOOR: StateMachine = StateMachine::new("doors", "state", "id = ?", &[("shut", "open")]);
    let pool = db.pool().await;
    let table = match db.dialect {
        Dialect::Sqlite => {
            "CREATE TABLE doors (id BIGINT, state CHECK (state IN ('shut', 'open')))"
        }
        Dialect::Postgres => {
            "CREATE TYPE door AS ENUM ('shut', 'open'); CREATE TABLE doors (id BIGINT, state door)"
        }
        Dialect::MySql => "CREATE TABLE doors (id BIGINT, state ENUM ('shut', 'open'))",
    };
    pool.execute(table).await.unwrap();
    pool.execute("INSERT INTO doors VALUES (1, 'shut')")
        .await
        .unwrap();
    for outcome in [Advance::Advanced, Advance::AlreadyThere] {
        assert_eq!(
            DOOR.advance(&pool, &(1_i64,), "open").await.unwrap(),
            outcome
        );
    }
}
