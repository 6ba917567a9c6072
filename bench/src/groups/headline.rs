//! Keyed calls against the fastest peer, under the usual workload.

use anyhow::Result;

use super::PEER;
use crate::{
    load::Load,
    report::Row,
    sampling::{Bench, Samples},
    server::{Guard, Settings},
    trial::{CONNECTIONS, Call, Sample, Store, Trial, Workload},
};

const SAMPLE_SECONDS: f64 = 1.0;

async fn compare<const N: usize>(
    bench: &Bench,
    sides: [(Guard, Workload); N],
) -> Result<[Samples<Sample>; N]> {
    let length = bench.seconds(SAMPLE_SECONDS);
    let sample =
        async |&(guard, workload): &(Guard, Workload)| workload.sample(guard, length).await;
    bench.interleave(sides, sample).await
}

fn throughput(name: &str, ours: &Samples<Sample>, peer: &Samples<Sample>) -> Row {
    Row::more(name, "requests/s", ours.per_second(), peer.per_second()).against(PEER)
}

fn cpu(name: &str, sides: [&Samples<Sample>; 2], micros: impl Fn(&Samples<Sample>) -> f64) -> Row {
    Row::less(name, "µs", micros(sides[0]), micros(sides[1])).against(PEER)
}

/// Where the CPU time goes, for tuning and for sizing.
fn split(name: &str, sides: [&Samples<Sample>; 2]) -> [Row; 2] {
    let server = |side: &Samples<Sample>| side.median_of(|sample| sample.server_micros);
    let redis = |side: &Samples<Sample>| side.median_of(|sample| sample.redis_micros);
    [
        cpu(&format!("{name}-server-cpu"), sides, server),
        cpu(&format!("{name}-redis-cpu"), sides, redis),
    ]
}

pub async fn first(bench: &Bench) -> Result<Vec<Row>> {
    let guards = [Guard::Keys, Guard::Peer, Guard::Bare, Guard::Delete];
    let [ours, peer, bare, delete] =
        &compare(bench, guards.map(|guard| (guard, Workload::USUAL))).await?;
    let added = |side: &Samples<Sample>| side.cpu_micros() - bare.cpu_micros();
    let mut rows = vec![
        throughput("redis-first-throughput", ours, peer).target(2.0),
        cpu("redis-added-cpu", [ours, peer], added).target(3.0),
    ];
    rows.extend(split("redis-first", [ours, peer]));
    for (name, label, limit) in [("bare", "no guard", bare), ("del", "plain `DEL`", delete)] {
        let name = format!("redis-first-against-{name}");
        rows.push(throughput(&name, ours, limit).against(label));
        rows.push(cpu(&format!("{name}-cpu"), [ours, limit], Samples::cpu_micros).against(label));
    }
    Ok(rows)
}

pub async fn replay(bench: &Bench) -> Result<Vec<Row>> {
    let replays = Workload {
        call: Call::Replay,
        ..Workload::USUAL
    };
    let sides = [
        (Guard::Keys, replays),
        (Guard::Peer, replays),
        (Guard::Bare, Workload::USUAL),
    ];
    let [ours, peer, bare] = &compare(bench, sides).await?;
    let mut rows = vec![throughput("redis-replay-throughput", ours, peer).target(2.0)];
    rows.extend(split("redis-replay", [ours, peer]));
    rows.push(throughput("redis-replay-against-bare", ours, bare).against("no guard"));
    Ok(rows)
}

/// Both sides store as many, so Redis's own tables are as full. That makes one sample enough.
pub async fn receipts(_: &Bench) -> Result<Vec<Row>> {
    const RECEIPTS: u64 = 100_000;
    let bytes_each = async |guard| {
        let trial = Trial::start(Settings::new(guard), Store::Redis).await?;
        let store = async |series, count| {
            let request = Workload::USUAL.request().unique_keys(series);
            trial
                .submit(Load::of(CONNECTIONS, count), &request, Call::First)
                .await?;
            anyhow::Ok(trial.redis_info("used_memory").await)
        };
        let warm = store(0, 1_000).await?;
        anyhow::Ok((store(1, RECEIPTS).await? - warm) / RECEIPTS as f64)
    };
    let (ours, peer) = (
        bytes_each(Guard::Keys).await?,
        bytes_each(Guard::Peer).await?,
    );
    let row = Row::less("redis-bytes-per-receipt", "bytes", ours, peer);
    Ok(vec![row.against(PEER).target(2.0)])
}

pub async fn memory(bench: &Bench) -> Result<Vec<Row>> {
    let workload = Workload {
        store: Store::Memory,
        ..Workload::USUAL
    };
    let guards = [Guard::Keys, Guard::Peer, Guard::Bare];
    let [ours, peer, bare] = &compare(bench, guards.map(|guard| (guard, workload))).await?;
    let added = |side: &Samples<Sample>| side.cpu_micros() - bare.cpu_micros();
    Ok(vec![
        cpu("memory-added-cpu", [ours, peer], added).target(2.0),
        throughput("memory-first-throughput", ours, peer).target(1.0),
    ])
}
