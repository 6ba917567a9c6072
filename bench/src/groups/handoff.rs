//! Sixteen contenders, each with a connection of its own, take and release one lock in a loop.

use std::{
    cell::{Cell, RefCell},
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use testbed::RedisServer;

use super::locks::{Contender, Kind};
use crate::{
    report::Row,
    sampling::{Bench, Samples, all},
};

const CONTENDERS: usize = 16;
const SAMPLE_SECONDS: f64 = 1.0;
/// `rslock` sleeps a random time below its delay between tries. Zero stands for no sleep at all.
const RETRY_MILLIS: [u64; 7] = [0, 1, 2, 3, 5, 20, 200];

struct Sample {
    /// Per second, the times that the lock went to another contender than its last holder.
    handoffs: f64,
    /// Per second, counting a holder that takes it straight back too.
    acquisitions: f64,
    /// The acquisitions of the contender that had fewest, in percent of an even share.
    least_share: f64,
    longest_wait_millis: f64,
}

async fn sample(kind: Kind, length: Duration) -> Result<Sample> {
    let redis = RedisServer::start().await;
    let mut contenders = Vec::new();
    for _ in 0..CONTENDERS {
        contenders.push(Contender::connect(kind, &redis.url()).await?);
    }

    let holders = RefCell::new(Vec::new());
    let (inside, longest_wait) = (Cell::new(false), Cell::new(Duration::ZERO));
    let started = Instant::now();
    all(contenders
        .iter()
        .enumerate()
        .map(async |(index, contender)| {
            while started.elapsed() < length {
                let asked = Instant::now();
                let work = async {
                    longest_wait.set(longest_wait.get().max(asked.elapsed()));
                    ensure!(!inside.replace(true), "two hold one lock");
                    // Those who finish after the end have been waiting, and are not counted.
                    if started.elapsed() < length {
                        holders.borrow_mut().push(index);
                    }
                    tokio::task::yield_now().await;
                    inside.set(false);
                    Ok(())
                };
                contender.hold("contended", work).await?;
            }
            Ok(())
        }))
    .await?;

    let holders = holders.take();
    let handoffs = holders.windows(2).filter(|pair| pair[0] != pair[1]).count();
    let turns = |index| holders.iter().filter(|&&holder| holder == index).count();
    let fewest = (0..CONTENDERS).map(turns).min().unwrap_or(0);
    Ok(Sample {
        handoffs: handoffs as f64 / length.as_secs_f64(),
        acquisitions: holders.len() as f64 / length.as_secs_f64(),
        least_share: (100 * fewest * CONTENDERS) as f64 / holders.len() as f64,
        longest_wait_millis: longest_wait.get().as_secs_f64() * 1e3,
    })
}

pub async fn rows(bench: &Bench) -> Result<Vec<Row>> {
    // The peer gets its best setting for each figure, and those are not the same.
    let settings = RETRY_MILLIS.map(|retry_millis| Kind::Rslock { retry_millis });
    let trial = async |&kind: &Kind| sample(kind, bench.seconds(0.15)).await;
    let trials = bench.interleave(settings, trial).await?;
    let best = |figure: fn(&Sample) -> f64| {
        let score = |&index: &usize| trials[index].median_of(figure) as u64;
        settings[(0..settings.len()).max_by_key(score).unwrap_or(0)]
    };
    let (sharing, keeping) = (
        best(|sample| sample.handoffs),
        best(|sample| sample.acquisitions),
    );

    let measure = async |&kind: &Kind| sample(kind, bench.seconds(SAMPLE_SECONDS)).await;
    let [ours, shared, kept] = &bench
        .interleave([Kind::Ours, sharing, keeping], measure)
        .await?;
    let row = |make: fn(&str, &str, f64, f64) -> Row,
               (name, unit),
               (kind, peer): (Kind, &Samples<Sample>),
               figure: fn(&Sample) -> f64| {
        make(name, unit, ours.median_of(figure), peer.median_of(figure)).against(&kind.to_string())
    };
    let (shared, kept) = ((sharing, shared), (keeping, kept));
    Ok(vec![
        row(
            Row::more,
            ("redis-lock-handoff", "hand-offs/s"),
            shared,
            |s| s.handoffs,
        )
        .target(2.0),
        row(
            Row::more,
            ("redis-lock-least-share", "% of even"),
            shared,
            |s| s.least_share,
        )
        .target(1.0),
        row(Row::less, ("redis-lock-longest-wait", "ms"), shared, |s| {
            s.longest_wait_millis
        })
        .target(1.0),
        row(
            Row::more,
            ("redis-lock-acquisitions", "locks/s"),
            kept,
            |s| s.acquisitions,
        ),
    ])
}
