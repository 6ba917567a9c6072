//! The store's statements. A row past `expires_at` counts as absent, purged or not.

use std::time::Duration;

use sqlx::Pool;

use crate::{
    sql::{
        Database, Dialect, Error,
        schema::{Table, millis},
        statement::Statement,
    },
    store::{Bytes, Key, Kind, Put, Swap, SwapOutcome},
};

pub(super) const TABLE: Table = Table {
    name: "onceform_store",
    key: "id",
    sqlite: include_str!("schema/sqlite.sql"),
    postgres: include_str!("schema/postgres.sql"),
    mysql: include_str!("schema/mysql.sql"),
};

pub(super) async fn swap<DB: Database>(
    connection: &mut DB::Connection,
    swap: &Swap,
) -> Result<SwapOutcome, Error> {
    // A write that matched nothing doesn't say what is there, which may change before it is read.
    for _ in 0..16 {
        if write::<DB>(connection, swap).await? {
            return Ok(SwapOutcome::Done);
        }
        match (value::<DB>(connection, swap.key).await?, &swap.put) {
            (found, _) if found != swap.expect => return Ok(SwapOutcome::Found(found)),
            (None, None) => return Ok(SwapOutcome::Done),
            (None, Some(_)) => delete_expired::<DB>(connection, swap.key).await?,
            (Some(_), _) => {}
        }
    }
    Err(Error::Contended(None))
}

async fn write<DB: Database>(connection: &mut DB::Connection, swap: &Swap) -> Result<bool, Error> {
    let dialect = DB::dialect(connection);
    let now = dialect.now();
    let put_with = |sql, put: &Put| {
        let statement = Statement::<DB>::spelled(dialect, sql).bytes(&put.value);
        (statement.int((put.kind == Kind::Token).into())).int(millis(put.ttl))
    };
    let Some(expected) = &swap.expect else {
        let Some(put) = &swap.put else {
            return Ok(false);
        };
        let insert = format!(
            "INSERT INTO onceform_store (value, is_token, expires_at, id) \
             VALUES (?, ?, {now} + ?, ?){}",
            dialect.unless_present(),
        );
        return put_with(insert, put)
            .bytes(&swap.key.0)
            .insert(connection)
            .await;
    };
    let matching = format!("WHERE id = ? AND value = ? AND expires_at > {now}");
    let change = match &swap.put {
        Some(put) => put_with(
            format!(
                "UPDATE onceform_store SET value = ?, is_token = ?, expires_at = {now} + ? {matching}"
            ),
            put,
        ),
        None => Statement::spelled(dialect, format!("DELETE FROM onceform_store {matching}")),
    };
    Ok(change
        .bytes(&swap.key.0)
        .bytes(expected)
        .execute(connection)
        .await?
        > 0)
}

async fn delete_expired<DB: Database>(
    connection: &mut DB::Connection,
    key: Key,
) -> Result<(), Error> {
    let dialect = DB::dialect(connection);
    let delete = format!(
        "DELETE FROM onceform_store WHERE id = ? AND expires_at <= {}",
        dialect.now()
    );
    let delete = Statement::<DB>::spelled(dialect, delete).bytes(&key.0);
    delete.execute(connection).await.map(drop)
}

pub(super) async fn read<DB: Database>(
    connection: &mut DB::Connection,
    key: Key,
) -> Result<Option<(Bytes, Duration)>, Error> {
    let dialect = DB::dialect(connection);
    let read = format!(
        "SELECT value, expires_at - {} FROM onceform_store WHERE id = ?",
        dialect.now()
    );
    let read = Statement::<DB>::spelled(dialect, read).bytes(&key.0);
    let Some(row) = read.row(connection).await? else {
        return Ok(None);
    };
    Ok(match u64::try_from(DB::int(&row, 1)?) {
        Ok(left @ 1..) => Some((DB::bytes(&row, 0)?.into(), Duration::from_millis(left))),
        _ => None,
    })
}

pub(super) async fn value<DB: Database>(
    connection: &mut DB::Connection,
    key: Key,
) -> Result<Option<Bytes>, Error> {
    Ok(read::<DB>(connection, key).await?.map(|(value, _)| value))
}

/// Ids in order, each with whether its record is live and has the prefix.
pub(super) type Page = Vec<(Vec<u8>, bool)>;

/// Filtering in the database would read the whole table in one statement when few rows match.
pub(super) async fn page<DB: Database>(
    connection: &mut DB::Connection,
    after: &[u8],
    prefix: &[u8],
) -> Result<Page, Error> {
    let dialect = DB::dialect(connection);
    let page = format!(
        "SELECT id, CASE WHEN substr(value, 1, {}) = ? THEN expires_at - {} ELSE 0 END \
         FROM onceform_store WHERE id > ? ORDER BY id LIMIT 1000",
        prefix.len(),
        dialect.now(),
    );
    let page = Statement::<DB>::spelled(dialect, page)
        .bytes(prefix)
        .bytes(after);
    let (_, rows) = page.run(connection).await?;
    let entry = |row| Ok((DB::bytes(row, 0)?, DB::int(row, 1)? > 0));
    rows.iter().map(entry).collect()
}

pub(super) async fn purge<DB: Database>(pool: &Pool<DB>) -> Result<u64, Error> {
    // Naming both kinds lets the one index serve this and the count of tokens.
    let expired = format!(
        "is_token IN (0, 1) AND expires_at <= {}",
        Dialect::of(pool).now()
    );
    TABLE.purge(pool, &expired, |batch| batch).await
}

pub(super) async fn count_tokens<DB: Database>(pool: &Pool<DB>) -> Result<u64, Error> {
    let count = Statement::<DB>::of("SELECT COUNT(*) FROM onceform_store WHERE is_token = 1");
    let row = count.row(&mut *pool.acquire().await?).await?;
    Ok(DB::int(&row.ok_or(sqlx::Error::RowNotFound)?, 0)?.unsigned_abs())
}
