//! The time from a handler's last line to the answer that its waiting duplicate gets.

use std::time::{Instant, SystemTime};

use anyhow::{Result, ensure};
use onceform::protocol::REPLAYED_HEADER;
use testbed::RedisServer;

use crate::{
    load::{Connection, Reply},
    report::Row,
    request::{JSON, Request, json_order},
    sampling::{Bench, percentile},
    server::{Guard, SLOW, Server, Settings},
};

const LIMIT_MILLIS: f64 = 5.0;

async fn delays(bench: &Bench, servers: [&Server; 2], series: u32) -> Result<Vec<f64>> {
    let mut first = Connection::open(servers[0].address).await?;
    let mut second = Connection::open(servers[1].address).await?;
    let read = |reply: &Reply| {
        reply.succeeded()?;
        let finished: SystemTime = serde_json::from_slice(reply.body)?;
        let millis = finished.elapsed()?.as_secs_f64() * 1e3;
        Ok(reply.header(REPLAYED_HEADER).map(|_| millis))
    };
    let (started, mut delays) = (Instant::now(), Vec::new());
    while started.elapsed() < bench.seconds(3.0) {
        let number = delays.len() as u64;
        // Handlers of many lengths, so that a poller could not be in step with them.
        let path = format!("{SLOW}/{}", 10 + number % 23);
        let request = Request::post(&path, JSON, json_order(100)).unique_keys(series);
        let replies = tokio::try_join!(
            first.exchange(&request, number, read),
            second.exchange(&request, number, read)
        )?;
        ensure!(
            replies.0.is_some() != replies.1.is_some(),
            "not one run and one replay"
        );
        delays.extend(replies.0.or(replies.1));
    }
    Ok(delays)
}

pub async fn rows(bench: &Bench) -> Result<Vec<Row>> {
    let redis = RedisServer::start().await;
    let settings = Settings::new(Guard::Keys).on_redis(redis.url());
    let (one, other) = (
        Server::start(&settings).await?,
        Server::start(&settings).await?,
    );
    let mut rows = Vec::new();
    for (series, place, second) in [(0, "same", &one), (1, "other", &other)] {
        let delays = delays(bench, [&one, second], series).await?;
        rows.extend([50, 99].map(|percent| {
            let name = format!("wake-{place}-server-p{percent}");
            Row::within(
                &name,
                "ms",
                percentile(delays.clone(), percent),
                LIMIT_MILLIS,
            )
        }));
    }
    Ok(rows)
}
