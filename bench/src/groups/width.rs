//! The usual workload with one thing changed at a time.

use std::cell::Cell;

use anyhow::Result;

use super::PEER;
use crate::{
    load::Load,
    report::Row,
    sampling::{Bench, Samples},
    server::{Guard, Settings},
    trial::{CONNECTIONS, Call, Sample, Store, Trial, Workload},
};

const SAMPLE_SECONDS: f64 = 0.25;

/// The throughput's row, and the samples behind it.
async fn compare(
    bench: &Bench,
    workload: Workload,
    change: &str,
) -> Result<(Row, [Samples<Sample>; 2])> {
    // The largest bodies need longer, for each connection to send several.
    let length = bench.seconds(SAMPLE_SECONDS + workload.body_size as f64 / 2e6);
    let sample = async |&guard: &Guard| workload.sample(guard, length).await;
    let [ours, peer] = bench.interleave([Guard::Keys, Guard::Peer], sample).await?;
    let name = format!(
        "{}-{}-{change}",
        workload.store.name(),
        workload.call.name()
    );
    let row = Row::more(&name, "requests/s", ours.per_second(), peer.per_second());
    Ok((row.against(PEER).target(1.0), [ours, peer]))
}

pub async fn bodies(bench: &Bench) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for (label, body_size) in [("100b", 100), ("10kb", 10_000), ("1mb", 1_000_000)] {
        for call in [Call::First, Call::Replay] {
            let workload = Workload {
                call,
                body_size,
                ..Workload::USUAL
            };
            rows.push(compare(bench, workload, label).await?.0);
        }
    }
    Ok(rows)
}

pub async fn connections(bench: &Bench) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for connections in [1, 10, 100, 1000] {
        let workload = Workload {
            connections,
            ..Workload::USUAL
        };
        let change = format!("connections-{connections}");
        let (row, [ours, peer]) = compare(bench, workload, &change).await?;
        rows.push(row);
        if connections == 1 {
            rows.extend([50, 99].map(|percent| {
                let [ours, peer] = [&ours, &peer].map(|side| side.latency_micros(percent));
                let name = format!("redis-one-connection-p{percent}");
                Row::less(&name, "µs", ours, peer).against(PEER).target(1.0)
            }));
        }
    }
    Ok(rows)
}

pub async fn threads(bench: &Bench) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for store in [Store::Redis, Store::Memory] {
        for call in [Call::First, Call::Replay] {
            let workload = Workload {
                call,
                store,
                threads: 2,
                ..Workload::USUAL
            };
            rows.push(compare(bench, workload, "two-threads").await?.0);
        }
    }
    Ok(rows)
}

pub async fn million(bench: &Bench) -> Result<Vec<Row>> {
    let length = bench.seconds(SAMPLE_SECONDS);
    let mut rows = Vec::new();
    for store in [Store::Redis, Store::Memory] {
        let workload = Workload {
            store,
            ..Workload::USUAL
        };
        let full = Trial::start(Settings::new(Guard::Keys), store).await?;
        let filling = workload.request().unique_keys(u32::MAX);
        full.submit(Load::of(CONNECTIONS, 1_000_000), &filling, Call::First)
            .await?;

        let round = Cell::new(0);
        let sample = async |trial: &Option<&Trial>| match trial {
            Some(full) => {
                workload
                    .sample_on(full, round.replace(round.get() + 1), length)
                    .await
            }
            None => workload.sample(Guard::Keys, length).await,
        };
        let [full, empty] = bench.interleave([Some(&full), None], sample).await?;
        let name = format!("{}-first-million", store.name());
        let row = Row::more(&name, "requests/s", full.per_second(), empty.per_second());
        rows.push(row.against("an empty store"));
    }
    Ok(rows)
}
