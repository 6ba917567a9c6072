//! The same work in plain sqlx, with no retries, wait limits or hashing.

use anyhow::{Result, ensure};
use onceform::sql::Dialect::{MySql, Postgres, Sqlite};
use sqlx::{Any, Connection, Executor, Row, Transaction};

use super::database::{Database, WALLETS, scatter};

const SCOPE: &[u8] = b"orders";

async fn begin(db: &Database) -> sqlx::Result<Transaction<'static, Any>> {
    match db.dialect {
        Sqlite => db.pool.begin_with("BEGIN IMMEDIATE").await,
        Postgres | MySql => db.pool.begin().await,
    }
}

/// As in the kit, it fails on a PostgreSQL transaction that an ignored error has spoiled.
async fn commit(db: &Database, mut tx: Transaction<'_, Any>) -> Result<()> {
    match db.dialect {
        Postgres => _ = tx.execute("SAVEPOINT sound; COMMIT AND CHAIN").await?,
        Sqlite | MySql => tx.commit().await?,
    }
    Ok(())
}

pub async fn transaction(db: &Database, number: i64) -> Result<()> {
    let mut tx = begin(db).await?;
    db.set_cents(number, number).execute(&mut *tx).await?;
    commit(db, tx).await
}

pub async fn unchecked_transaction(db: &Database, number: i64) -> Result<()> {
    let mut tx = begin(db).await?;
    db.set_cents(number, number).execute(&mut *tx).await?;
    Ok(tx.commit().await?)
}

pub async fn dedup(db: &Database, number: i64, repeat: bool) -> Result<()> {
    let id = &scatter(if repeat { 0 } else { number }).to_be_bytes()[..];
    let now = std::time::UNIX_EPOCH.elapsed()?.as_millis() as i64;
    let insert = sqlx::query(match db.dialect {
        Sqlite | Postgres => {
            "INSERT INTO onceform_dedup VALUES ($1, $2, '', $3, 1, '', $4) ON CONFLICT DO NOTHING"
        }
        MySql => "INSERT IGNORE INTO onceform_dedup VALUES (?, ?, '', ?, 1, '', ?)",
    });
    let mut tx = begin(db).await?;
    let inserted = insert
        .bind(SCOPE)
        .bind(id)
        .bind(&[0; 32][..])
        .bind(now)
        .execute(&mut *tx)
        .await?;
    ensure!((inserted.rows_affected() == 0) == repeat);
    if repeat {
        let read = sqlx::query(match db.dialect {
            Sqlite | Postgres => {
                "SELECT format, caller, content, result FROM onceform_dedup WHERE scope = $1 AND id = $2"
            }
            MySql => {
                "SELECT format, caller, content, result FROM onceform_dedup WHERE scope = ? AND id = ? LOCK IN SHARE MODE"
            }
        });
        let row = read.bind(SCOPE).bind(id).fetch_one(&mut *tx).await?;
        serde_json::from_slice::<i64>(row.try_get(3)?)?;
    } else {
        db.set_cents(number, number).execute(&mut *tx).await?;
        let keep = db.query(
            "UPDATE onceform_dedup SET result = ? WHERE scope = ? AND id = ?",
            "UPDATE onceform_dedup SET result = $1 WHERE scope = $2 AND id = $3",
        );
        keep.bind(serde_json::to_vec(&number)?)
            .bind(SCOPE)
            .bind(id)
            .execute(&mut *tx)
            .await?;
    }
    Ok(tx.commit().await?)
}

pub async fn unique(db: &Database, number: i64) -> Result<()> {
    let mut tx = begin(db).await?;
    if db.dialect == Postgres {
        let mut savepoint = Connection::begin(&mut *tx).await?;
        db.insert_order(number).execute(&mut *savepoint).await?;
        savepoint.commit().await?;
    } else {
        db.insert_order(number).execute(&mut *tx).await?;
    }
    commit(db, tx).await
}

pub async fn row_lock(db: &Database, number: i64) -> Result<()> {
    let lock = sqlx::query_scalar(match db.dialect {
        Sqlite => "SELECT cents FROM wallets WHERE id = ?",
        Postgres => "SELECT cents FROM wallets WHERE id = $1 FOR UPDATE",
        MySql => "SELECT cents FROM wallets WHERE id = ? FOR UPDATE",
    });
    let mut tx = begin(db).await?;
    let cents: i64 = lock.bind(number % WALLETS).fetch_one(&mut *tx).await?;
    db.set_cents(number, cents - 1).execute(&mut *tx).await?;
    commit(db, tx).await
}

pub async fn version(db: &Database, number: i64) -> Result<()> {
    let read = db.query(
        "SELECT cents, version FROM wallets WHERE id = ?",
        "SELECT cents, version FROM wallets WHERE id = $1",
    );
    let row = read.bind(number % WALLETS).fetch_one(&db.pool).await?;
    let (cents, version): (i64, i64) = (row.try_get(0)?, row.try_get(1)?);
    let save = db.query(
        "UPDATE wallets SET cents = ?, version = version + 1 WHERE id = ? AND version = ?",
        "UPDATE wallets SET cents = $1, version = version + 1 WHERE id = $2 AND version = $3",
    );
    let saved = save
        .bind(cents - 1)
        .bind(number % WALLETS)
        .bind(version)
        .execute(&db.pool)
        .await?;
    ensure!(saved.rows_affected() == 1);
    Ok(())
}

pub async fn state(db: &Database, number: i64) -> Result<()> {
    let step = match number / WALLETS % 2 {
        0 => db.query(
            "UPDATE wallets SET state = 'frozen' WHERE id = ? AND state = 'open'",
            "UPDATE wallets SET state = 'frozen' WHERE id = $1 AND state = 'open'",
        ),
        _ => db.query(
            "UPDATE wallets SET state = 'open' WHERE id = ? AND state = 'frozen'",
            "UPDATE wallets SET state = 'open' WHERE id = $1 AND state = 'frozen'",
        ),
    };
    ensure!(
        step.bind(number % WALLETS)
            .execute(&db.pool)
            .await?
            .rows_affected()
            == 1
    );
    Ok(())
}
