use onceform::sql::{self, Dialect, Error, Insert};
use sqlx::{Any, Row, any::AnyArguments, query::Query};

use crate::{database::Database, support::*};

pub fn order(dialect: Dialect, number: &str) -> Query<'static, Any, AnyArguments> {
    sqlx::query(dialect.sql("INSERT INTO orders (number) VALUES (?)")).bind(number.to_owned())
}

on_databases!(
    of_equal_keys_one_is_inserted_and_of_different_keys_all,
    a_duplicate_names_its_constraint_and_other_writes_still_commit,
    another_broken_constraint_is_an_error,
);
on_databases!([sqlite, postgres] returned_rows_reach_the_caller);

async fn of_equal_keys_one_is_inserted_and_of_different_keys_all(db: &Database) {
    let (pool, dialect) = (db.pool().await, db.dialect);
    for keys in [1, RIVALS] {
        let inserted = race(&pool, |pool, rival| async move {
            let number = &format!("{} of {keys}", rival % keys);
            let insert = sql::transaction(&pool, |tx| {
                Box::pin(async move {
                    let insert = sql::insert_unique(&mut *tx, order(dialect, number)).await?;
                    dawdle().await;
                    Ok::<_, Error>(matches!(insert, Insert::Inserted { .. }))
                })
            });
            insert.await.unwrap()
        })
        .await;
        assert_eq!(inserted.iter().filter(|inserted| **inserted).count(), keys);
    }
}

async fn a_duplicate_names_its_constraint_and_other_writes_still_commit(db: &Database) {
    let pool = db.pool().await;
    let order = || order(db.dialect, "x' for key 'other.é");
    let first = sql::insert_unique(&pool, order()).await.unwrap();
    assert!(matches!(first, Insert::Inserted { result, .. } if result.rows_affected() == 1));

    let mut tx = sql::begin(&pool).await.unwrap();
    effect(&mut tx, "before").await.unwrap();
    let Insert::Duplicate { constraint } = sql::insert_unique(&mut tx, order()).await.unwrap()
    else {
        panic!("inserted twice");
    };
    effect(&mut tx, "after").await.unwrap();
    sql::commit(tx).await.unwrap();

    let name = if db.dialect == Dialect::Sqlite {
        "orders.number"
    } else {
        "one_per_number"
    };
    assert_eq!((constraint.as_str(), effects(&pool).await), (name, 2));
}

async fn another_broken_constraint_is_an_error(db: &Database) {
    let pool = db.pool().await;
    let insert = sql::insert_unique(&pool, "INSERT INTO orders (number) VALUES (NULL)").await;
    assert!(matches!(insert, Err(Error::Other(_))), "{insert:?}");
}

async fn returned_rows_reach_the_caller(db: &Database) {
    let pool = db.pool().await;
    let insert = sqlx::query("INSERT INTO orders (number) VALUES ('a') RETURNING state");
    let Insert::Inserted { returned, .. } = sql::insert_unique(&pool, insert).await.unwrap() else {
        panic!("a first row was a duplicate");
    };
    assert_eq!(returned[0].get::<String, _>(0), "placed");
}
