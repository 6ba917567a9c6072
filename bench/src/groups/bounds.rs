//! A capped server's peak memory under each kind of overload, at a usual size and ten times that.

use std::{cell::Cell, time::Duration};

use anyhow::{Result, ensure};
use tokio::time::sleep;

use crate::{
    load::{Load, Reply},
    report::Row,
    request::{JSON, Request, json_order},
    sampling::Bench,
    server::{Guard, ORDERS, SLOW, Settings, UPLOADS},
    trial::{CONNECTIONS, Store, Trial, token_request},
};

const CAP_MB: u64 = 1000;

async fn capped(guard: Guard, store: Store) -> Result<Trial> {
    let mut settings = Settings::new(guard);
    settings.memory_cap_mb = Some(CAP_MB);
    Trial::start(settings, store).await
}

/// Every reply must be a success, or a refusal that says when to come back.
async fn overload(trial: &Trial, name: &str, load: Load, request: &Request) -> Result<(Row, u64)> {
    let refused = Cell::new(0);
    let check = |reply: &Reply| match (reply.status, reply.header("retry-after")) {
        (409 | 429 | 503, Some(_)) => {
            refused.set(refused.get() + 1);
            Ok(())
        }
        _ => reply.succeeded(),
    };
    trial.measure(load, request, check).await?;
    let name = format!("memory-{}-{name}", load.count);
    let row = Row::within(&name, "MB", trial.server.peak_memory_mb()?, CAP_MB as f64);
    let refused = refused.get();
    Ok((
        row.against(&format!("the cap ({refused} refused)")),
        load.count - refused,
    ))
}

/// Redis's commands in the second second of a slow run, with those that it takes to count them.
async fn commands_mid_wait(trial: &Trial) -> Result<f64> {
    while trial.server.usage().await?.runs == 0 {
        sleep(Duration::from_millis(50)).await;
    }
    let in_a_second = async || {
        sleep(Duration::from_secs(1)).await;
        trial.redis_info("total_commands_processed").await
    };
    let before = in_a_second().await;
    Ok(in_a_second().await - before)
}

fn at_once(count: u64) -> Load {
    Load::of(count as usize, count)
}

pub async fn rows(_: &Bench) -> Result<Vec<Row>> {
    let slow = Request::post(&format!("{SLOW}/3000"), JSON, json_order(100));
    let mut rows = Vec::new();

    for count in [1_000, 10_000] {
        let trial = capped(Guard::Keys, Store::Redis).await?;
        let duplicates = slow.repeating_keys(0, 1);
        let ((row, _), commands) = tokio::try_join!(
            overload(&trial, "waiters", at_once(count), &duplicates),
            commands_mid_wait(&trial)
        )?;
        let runs = trial.server.usage().await?.runs;
        ensure!(runs == 1, "{runs} runs of one submission");
        let name = format!("redis-load-{count}-waiters");
        let load = Row::less(&name, "commands/s", commands, count as f64);
        rows.extend([row, load.against("each asking once a second")]);
    }
    for count in [1_000, 10_000] {
        let trial = capped(Guard::Keys, Store::Redis).await?;
        let (row, answered) =
            overload(&trial, "handlers", at_once(count), &slow.unique_keys(0)).await?;
        let runs = trial.server.usage().await?.runs;
        ensure!(runs == answered, "{runs} runs for {answered} successes");
        rows.push(row);
    }
    for count in [4, 40] {
        let trial = capped(Guard::Forms, Store::Redis).await?;
        let upload = Request::upload(UPLOADS, 25_000_000);
        let (upload, _) = trial.with_tokens(at_once(count), UPLOADS, &upload).await?;
        rows.push(
            overload(&trial, "uploads-25mb", at_once(count), &upload)
                .await?
                .0,
        );
    }
    for count in [100_000, 1_000_000] {
        let trial = capped(Guard::Forms, Store::Memory).await?;
        let load = Load::of(CONNECTIONS, count);
        rows.push(
            overload(&trial, "tokens", load, &token_request(ORDERS))
                .await?
                .0,
        );
    }
    Ok(rows)
}
