//! Counts round trips from outside: a proxy delays Redis, and the time taken is divided by that.

use std::time::{Duration, Instant};

use anyhow::Result;
use onceform::{lock::Locks, redis::Redis};
use testbed::{Proxy, RedisServer};

use crate::{
    load::Load,
    report::Row,
    request::{FORM, Request, form_order},
    sampling::Bench,
    server::{Guard, ORDERS, Settings},
    trial::{Call, Store, Trial, Workload},
};

const ROUND_TRIP: Duration = Duration::from_millis(60);

fn trips(micros: f64) -> f64 {
    (micros / ROUND_TRIP.as_micros() as f64).round()
}

pub async fn rows(bench: &Bench) -> Result<Vec<Row>> {
    let redis = RedisServer::start().await;
    let proxy = Proxy::start(redis.addr()).await;
    let start = async |guard| {
        let settings = Settings::new(guard).on_redis(proxy.redis_url());
        // The settings name a Redis already, so the trial is to start none.
        Trial::start(settings, Store::Memory).await
    };
    let (forms, keys) = (start(Guard::Forms).await?, start(Guard::Keys).await?);
    let locks = Locks::redis(Redis::connect(&proxy.redis_url()).await?);

    let series = std::cell::Cell::new(0);
    let each = async |(): &()| {
        let once = Load::of(1, 1);
        let form = Request::post(ORDERS, FORM, form_order());
        let (form, issue) = forms.with_tokens(once, ORDERS, &form).await?;
        let keyed = Workload::USUAL
            .request()
            .unique_keys(series.replace(series.get() + 1));
        let mut micros = issue.timings.micros;
        for (trial, request) in [(&forms, &form), (&keys, &keyed)] {
            for call in [Call::First, Call::Replay] {
                micros.extend(trial.submit(once, request, call).await?.timings.micros);
            }
        }
        let started = Instant::now();
        let guard = locks.lock("key").await?;
        let taken = Instant::now();
        guard.release().await?;
        micros.extend([taken - started, taken.elapsed()].map(|time| time.as_micros() as f64));
        Ok(micros)
    };
    // The first use of a script loads it.
    each(&()).await?;
    proxy.delay(ROUND_TRIP / 2);
    let [samples] = bench.interleave([()], each).await?;

    let limits = [
        ("token-issue", 1.0),
        ("form-first", 2.0),
        ("form-replay", 1.0),
        ("key-first", 2.0),
        ("key-replay", 1.0),
        ("lock-take", 1.0),
        ("lock-release", 1.0),
    ];
    let row = |(index, (name, limit)): (usize, (&str, f64))| {
        let ours = samples.median_of(|micros| trips(micros[index]));
        Row::within(&format!("round-trips-{name}"), "round trips", ours, limit)
    };
    Ok(limits.into_iter().enumerate().map(row).collect())
}
