//! A payment as a flow, and as the same statements in plain sqlx, with no encryption or retries.
//! Both run under `run` on the memory store, which gives them their submission.

use std::{cell::Cell, convert::Infallible, sync::Arc};

use anyhow::{Result, anyhow, ensure};
use onceform::{
    Onceform, Secret, Submission,
    sql::{Dialect, Flow, Halt, Steps},
    store::MemoryStore,
};
use serde::{Deserialize, Serialize};
use sqlx::{Any, AnyPool, AssertSqlSafe, SqlSafeStr, SqlStr};

use super::database::Database;

const NAME: &str = "checkout";

#[derive(Serialize, Deserialize)]
struct Order {
    number: i64,
    card: String,
    email: String,
}

/// Each statement, spelled beforehand.
struct Statements {
    pool: AnyPool,
    begin: &'static str,
    book: SqlStr,
    accept: SqlStr,
    save: SqlStr,
    finish: SqlStr,
}

pub struct Payments {
    once: Onceform,
    flow: Flow<Any, Order, i64>,
    statements: Arc<Statements>,
    made: Cell<i64>,
}

impl Payments {
    pub async fn start(db: &Database) -> Result<Self> {
        let once = Onceform::new(MemoryStore::new(), Secret::random());
        let statements = Arc::new(Statements::new(db));
        let shared = statements.clone();
        let checkout = move |steps, order| checkout(steps, order, shared.clone());
        let flow = once.flow(NAME, &db.pool, checkout).start();
        flow.migrate().await?;
        let made = Cell::new(0);
        Ok(Self {
            once,
            flow,
            statements,
            made,
        })
    }

    pub async fn by_flow(&self, number: i64) -> Result<()> {
        let flow = self.flow.clone();
        let pay = async move |submission, order| Ok(flow.run(&submission, order).await?);
        self.pay(number, pay).await
    }

    pub async fn by_hand(&self, number: i64) -> Result<()> {
        let statements = self.statements.clone();
        let pay = move |submission, order| by_hand(statements, submission, order);
        self.pay(number, pay).await
    }

    async fn pay<F: Future<Output = Result<i64>> + Send + 'static>(
        &self,
        number: i64,
        pay: impl FnOnce(Submission, Order) -> F + Send + 'static,
    ) -> Result<()> {
        let (card, email) = (
            "pm_1Q0PsIJvEtkwdCNYMSaVuRz6".into(),
            "ada@example.com".into(),
        );
        let order = Order {
            number,
            card,
            email,
        };
        let paid = self
            .once
            .run(NAME, &number.to_string(), &number, |submission| {
                pay(submission, order)
            });
        ensure!(paid.await.map_err(|error| anyhow!("{error}"))?.value == number);
        self.made.set(self.made.get() + 1);
        Ok(())
    }

    /// Every payment of either side has its order and its finished row.
    pub async fn check(&self) -> Result<()> {
        for count in [
            "SELECT COUNT(*) FROM orders",
            "SELECT COUNT(*) FROM onceform_flows WHERE state = 4",
        ] {
            let rows: i64 = sqlx::query_scalar(count)
                .fetch_one(&self.statements.pool)
                .await?;
            ensure!(rows == self.made.get());
        }
        Ok(())
    }
}

async fn service(key: String) -> Result<String, Infallible> {
    Ok(key)
}

async fn checkout(mut steps: Steps<Any>, order: Order, sql: Arc<Statements>) -> Result<i64, Halt> {
    let (number, sql) = (order.number, &sql);
    steps.call("charge", service).await?;
    let book = steps.transaction("book", |tx| {
        Box::pin(async move {
            sqlx::query(sql.book.clone())
                .bind(number)
                .execute(&mut **tx)
                .await?;
            Ok(number)
        })
    });
    book.await?;
    steps.at_least_once("mail", || service(order.email)).await?;
    Ok(number)
}

async fn by_hand(sql: Arc<Statements>, submission: Submission, order: Order) -> Result<i64> {
    let (id, owner) = (submission.id(), order.number + 1);
    let save = |revision: i64, steps: Vec<u8>| {
        let save = sqlx::query(sql.save.clone()).bind(steps).bind(revision);
        save.bind(NAME.as_bytes())
            .bind(&id.as_bytes()[..])
            .bind(owner)
            .bind(revision)
    };
    let accept = sqlx::query(sql.accept.clone())
        .bind(&submission.caller()[..])
        .bind(submission.content_hash())
        .bind(serde_json::to_vec(&order)?)
        .bind(NAME.as_bytes())
        .bind(&id.as_bytes()[..])
        .bind(owner);
    ensure!(accept.execute(&sql.pool).await?.rows_affected() == 1);

    let charge = service(submission.outgoing_key("charge")).await?;
    let saved = save(1, serde_json::to_vec(&charge)?)
        .execute(&sql.pool)
        .await?;
    ensure!(saved.rows_affected() == 1);

    let mut tx = sql.pool.begin_with(sql.begin).await?;
    sqlx::query(sql.book.clone())
        .bind(order.number)
        .execute(&mut *tx)
        .await?;
    let saved = save(2, serde_json::to_vec(&(&charge, order.number))?);
    ensure!(saved.execute(&mut *tx).await?.rows_affected() == 1);
    tx.commit().await?;

    let mail = service(order.email).await?;
    let saved = save(3, serde_json::to_vec(&(&charge, order.number, mail))?);
    ensure!(saved.execute(&sql.pool).await?.rows_affected() == 1);

    let finish = sqlx::query(sql.finish.clone())
        .bind(serde_json::to_vec(&order.number)?)
        .bind(NAME.as_bytes())
        .bind(&id.as_bytes()[..])
        .bind(owner);
    ensure!(finish.execute(&sql.pool).await?.rows_affected() == 1);
    Ok(order.number)
}

impl Statements {
    fn new(db: &Database) -> Self {
        let (begin, empty, conflict, now) = match db.dialect {
            Dialect::Sqlite => (
                "BEGIN IMMEDIATE",
                "x''",
                "ON CONFLICT DO NOTHING",
                "CAST(round(unixepoch('subsec') * 1000) AS INTEGER)",
            ),
            Dialect::Postgres => (
                "BEGIN",
                "''",
                "ON CONFLICT DO NOTHING",
                "CAST(extract(epoch FROM statement_timestamp()) * 1000 AS BIGINT)",
            ),
            Dialect::MySql => (
                "BEGIN",
                "''",
                "",
                "(TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(3)) DIV 1000)",
            ),
        };
        let spell = |template: &'static str| {
            let spelled = db.dialect.sql(template).as_str().replace("NOW", now);
            AssertSqlSafe(spelled.replace("EMPTY", empty).replace("IF_NEW", conflict))
                .into_sql_str()
        };
        Self {
            pool: db.pool.clone(),
            begin,
            book: spell("INSERT INTO orders VALUES (?)"),
            accept: spell(
                "INSERT INTO onceform_flows (caller, content, input, name, id, owner, format, \
                 version, state, revision, tries, due_at, steps, failure, result) \
                 VALUES (?, ?, ?, ?, ?, ?, 1, 1, 0, 0, 1, NOW + 30000, EMPTY, EMPTY, EMPTY) IF_NEW",
            ),
            save: spell(
                "UPDATE onceform_flows SET steps = ?, revision = ?, tries = 1, due_at = NOW + 30000 \
                 WHERE name = ? AND id = ? AND owner = ? AND revision <= ?",
            ),
            finish: spell(
                "UPDATE onceform_flows SET state = 4, result = ?, owner = 0, input = EMPTY, \
                 steps = EMPTY, failure = EMPTY, due_at = NOW + 604800000 \
                 WHERE name = ? AND id = ? AND owner = ?",
            ),
        }
    }
}
