//! The SQL guards and the SQL store, on each database. Both sides of a row use `sqlx::Any`.

mod by_hand;
mod database;
mod flow;
mod guarded;

use std::{
    cell::{Cell, RefCell},
    time::Instant,
};

use anyhow::{Result, ensure};
use onceform::{
    Onceform, Secret,
    sql::Dialect,
    store::{MemoryStore, SqlStore},
};

use self::database::{DIALECTS, Database, WALLETS};
use super::run;
use crate::{
    report::Row,
    sampling::{Bench, percentile, rate},
};

const SAMPLE_SECONDS: f64 = 0.15;
const WRITERS: usize = 8;
/// Within a tenth of the other side's time.
const CLOSE: f64 = 0.91;

/// Each side's median microseconds. The sides take turns of two calls, and each call is numbered.
async fn alternate(
    bench: &Bench,
    ours: impl AsyncFn(i64) -> Result<()>,
    other: impl AsyncFn(i64) -> Result<()>,
) -> Result<(f64, f64)> {
    let count = Cell::new(0);
    let sample = async |(): &()| {
        let (started, mut micros) = (Instant::now(), [Vec::new(), Vec::new()]);
        while started.elapsed() < bench.seconds(SAMPLE_SECONDS) {
            // A connection's return to the pool is paid for by the next call, so only a call that
            // follows one of its own side is timed.
            for (side, timed) in [(0, false), (0, true), (1, false), (1, true)] {
                let (number, called) = (count.replace(count.get() + 1), Instant::now());
                if side == 0 {
                    ours(number).await?
                } else {
                    other(number).await?
                }
                if timed {
                    micros[side].push(called.elapsed().as_secs_f64() * 1e6);
                }
            }
        }
        Ok(micros.map(|side| percentile(side, 50)))
    };
    let [samples] = bench.interleave([()], sample).await?;
    Ok((
        samples.median_of(|sides| sides[0]),
        samples.median_of(|sides| sides[1]),
    ))
}

pub async fn guards(bench: &Bench) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for dialect in DIALECTS {
        let db = &Database::create(dialect, 1).await?;
        macro_rules! compare {
            ($name:literal, $guard:ident $(, $same:expr)?) => {
                let (ours, peer) = alternate(
                    bench,
                    async |number| guarded::$guard(db, number $(, $same)?).await,
                    async |number| by_hand::$guard(db, number $(, $same)?).await,
                )
                .await?;
                let row = Row::less(&format!("{}-{}", db.name, $name), "µs", ours, peer);
                rows.push(row.against("sqlx by hand").target(CLOSE));
            };
        }
        compare!("transaction", transaction);
        compare!("dedup", dedup, false);
        compare!("dedup-replay", dedup, true);
        compare!("unique", unique);
        compare!("row-lock", row_lock);
        compare!("version", version);
        compare!("state", state);
        if dialect == Dialect::Postgres {
            let (ours, plain) = alternate(
                bench,
                async |number| guarded::transaction(db, number).await,
                async |number| by_hand::unchecked_transaction(db, number).await,
            )
            .await?;
            let row = Row::less("postgres-commit-check", "µs", ours, plain);
            rows.push(row.against("a plain `COMMIT`, which hides a spoiled transaction"));
        }
    }
    Ok(rows)
}

/// A charge, a booking and a mail, with services that answer at once.
pub async fn payments(bench: &Bench) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for dialect in DIALECTS {
        let db = &Database::create(dialect, 1).await?;
        let payments = flow::Payments::start(db).await?;
        let (ours, peer) = alternate(
            bench,
            async |number| payments.by_flow(number).await,
            async |number| payments.by_hand(number).await,
        )
        .await?;
        payments.check().await?;
        let row = Row::less(&format!("{}-payment", db.name), "µs", ours, peer);
        rows.push(row.against("sqlx by hand").target(0.87));
    }
    Ok(rows)
}

/// Debits of a few wallets, by version and by row lock.
pub async fn contention(bench: &Bench) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for dialect in DIALECTS {
        let db = &Database::create(dialect, WRITERS as u32).await?;
        for wallets in [WALLETS, 8, 1] {
            let sample = async |&by_version: &bool| {
                let (before, millis) = (db.cents().await?, RefCell::new(Vec::new()));
                let debit = async |number| {
                    let wallet = (database::scatter(number as i64) >> 96) as i64 % wallets;
                    let called = Instant::now();
                    match by_version {
                        true => guarded::version(db, wallet).await?,
                        false => guarded::row_lock(db, wallet).await?,
                    }
                    millis
                        .borrow_mut()
                        .push(called.elapsed().as_secs_f64() * 1e3);
                    Ok(())
                };
                let per_second = rate(WRITERS, bench.seconds(2.0 * SAMPLE_SECONDS), debit).await?;
                let millis = millis.take();
                ensure!(
                    before - db.cents().await? == millis.len() as i64,
                    "a debit was lost"
                );
                Ok((per_second, percentile(millis, 99)))
            };
            let sides = bench.interleave([true, false], sample).await?;
            let name = format!("{}-version-{wallets}-rows", db.name);
            let [version, lock] = sides
                .each_ref()
                .map(|side| side.median_of(|sample| sample.0));
            rows.push(Row::more(&name, "debits/s", version, lock).against("the row lock"));
            let [version, lock] = sides
                .each_ref()
                .map(|side| side.median_of(|sample| sample.1));
            rows.push(
                Row::less(&format!("{name}-p99"), "ms", version, lock).against("the row lock"),
            );
        }
    }
    Ok(rows)
}

/// One table at two sizes. They can't alternate, so each is timed against a plain transaction.
pub async fn million(bench: &Bench) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for dialect in DIALECTS {
        let db = &Database::create(dialect, 1).await?;
        let cost_after_adding = async |added: i64| {
            db.fill_dedup(added).await?;
            let (dedup, plain) = alternate(
                bench,
                async |number| guarded::dedup(db, (added << 32) + number, false).await,
                async |number| guarded::transaction(db, number).await,
            )
            .await?;
            anyhow::Ok(dedup / plain)
        };
        let tenth = cost_after_adding(100_000).await?;
        let full = cost_after_adding(900_000).await?;
        let row = Row::less(
            &format!("{}-dedup-million", db.name),
            "plain transactions",
            full,
            tenth,
        );
        rows.push(row.against("100,000 rows").target(CLOSE));
    }
    Ok(rows)
}

pub async fn store(bench: &Bench) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for dialect in DIALECTS {
        let db = Database::create(dialect, 1).await?;
        let store = SqlStore::connect(&db.url).await?;
        store.migrate().await?;
        let sides = [
            Onceform::new(store, Secret::random()),
            Onceform::new(MemoryStore::new(), Secret::random()),
        ];
        let length = bench.seconds(2.0 * SAMPLE_SECONDS);
        let [ours, memory] = bench
            .interleave(sides, async |once| run::ours(once, length).await)
            .await?;
        let row = Row::more(
            &format!("{}-run", db.name),
            "messages/s",
            ours.median(),
            memory.median(),
        );
        rows.push(row.against("the memory store"));
    }
    Ok(rows)
}
