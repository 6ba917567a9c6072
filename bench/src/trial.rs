//! One sample over HTTP: a new server and store, a warm-up, a measured load, and the checks.

use std::{cell::RefCell, time::Duration};

use anyhow::{Context, Result, ensure};
use onceform::protocol::{Grant, REPLAYED_HEADER, TOKEN_PATH};
use testbed::RedisServer;

use crate::{
    load::{Load, Reply, Timings},
    request::{JSON, Request, json_order},
    sampling::{Samples, percentile},
    server::{Guard, ORDERS, RECEIPT, Server, Settings},
};

pub const CONNECTIONS: usize = 64;

#[derive(Clone, Copy, PartialEq)]
pub enum Store {
    Memory,
    Redis,
}

impl Store {
    pub fn name(self) -> &'static str {
        match self {
            Self::Memory => "memory",
            Self::Redis => "redis",
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Call {
    First,
    Replay,
}

impl Call {
    pub fn name(self) -> &'static str {
        match self {
            Self::First => "first",
            Self::Replay => "replay",
        }
    }

    /// Checks that a reply is a success, and is marked as a replay just when it is one.
    pub fn check(self, reply: &Reply) -> Result<()> {
        reply.succeeded()?;
        let replayed = reply.header(REPLAYED_HEADER) == Some("true");
        ensure!(replayed == (self == Self::Replay), "wrong replay header");
        let mut windows = reply.body.windows(ORDER_NUMBER.len());
        ensure!(windows.any(|at| at == ORDER_NUMBER), "wrong body");
        Ok(())
    }
}

/// The part of the receipt that reads the same however it is encoded.
const ORDER_NUMBER: &[u8] = RECEIPT.as_bytes().split_at(25).0.split_at(10).1;

/// A load of keyed calls.
#[derive(Clone, Copy)]
pub struct Workload {
    pub call: Call,
    pub store: Store,
    pub body_size: usize,
    pub connections: usize,
    pub threads: usize,
}

impl Workload {
    /// The headline's workload. The other groups each change one thing in it.
    pub const USUAL: Self = Self {
        call: Call::First,
        store: Store::Redis,
        body_size: 100,
        connections: CONNECTIONS,
        threads: 1,
    };

    pub fn request(self) -> Request {
        Request::post(ORDERS, JSON, json_order(self.body_size))
    }

    pub async fn sample(self, guard: Guard, length: Duration) -> Result<Sample> {
        let mut settings = Settings::new(guard);
        settings.threads = self.threads;
        let trial = Trial::start(settings, self.store).await?;
        self.sample_on(&trial, 0, length).await
    }

    /// Each `round` has keys of its own.
    pub async fn sample_on(self, trial: &Trial, round: u32, length: Duration) -> Result<Sample> {
        let request = self.request();
        let warm_keys = request.unique_keys(2 * round);
        let warm_up = Load::lasting(self.connections, length / 6);
        let warm_up = trial.prepare(2 * round, warm_up).await?;
        let stored = trial
            .submit(warm_up, &warm_keys, Call::First)
            .await?
            .timings
            .count();

        let load = Load::lasting(self.connections, length);
        let load = trial.prepare(2 * round + 1, load).await?;
        let request = match self.call {
            Call::First => request.unique_keys(2 * round + 1),
            Call::Replay => request.repeating_keys(2 * round, stored),
        };
        trial.submit(load, &request, self.call).await
    }
}

pub struct Sample {
    pub timings: Timings,
    /// CPU time for each request.
    pub server_micros: f64,
    pub redis_micros: f64,
}

impl Samples<Sample> {
    pub fn per_second(&self) -> f64 {
        self.median_of(|sample| sample.timings.per_second())
    }

    pub fn cpu_micros(&self) -> f64 {
        self.median_of(|sample| sample.server_micros + sample.redis_micros)
    }

    pub fn latency_micros(&self, percent: usize) -> f64 {
        self.median_of(|sample| percentile(sample.timings.micros.clone(), percent))
    }
}

/// A server, and a Redis that nothing else uses.
pub struct Trial {
    pub server: Server,
    pub redis: Option<RedisServer>,
    guard: Guard,
}

impl Trial {
    pub async fn start(mut settings: Settings, store: Store) -> Result<Self> {
        let mut redis = None;
        if store == Store::Redis && settings.guard != Guard::Bare {
            settings.redis_url = Some(redis.insert(RedisServer::start().await).url());
        }
        Ok(Self {
            server: Server::start(&settings).await?,
            redis,
            guard: settings.guard,
        })
    }

    /// Sends orders, and checks that the handler ran once for each first call and never otherwise.
    pub async fn submit(&self, load: Load, request: &Request, call: Call) -> Result<Sample> {
        let before = self.server.usage().await?.runs;
        let sample = self
            .measure(load, request, |reply| call.check(reply))
            .await?;
        let runs = self.server.usage().await?.runs - before;
        let unique = if call == Call::First {
            sample.timings.count()
        } else {
            0
        };
        ensure!(runs == unique, "{runs} runs for {unique} new keys");
        Ok(sample)
    }

    pub async fn measure(
        &self,
        load: Load,
        request: &Request,
        check: impl Fn(&Reply) -> Result<()>,
    ) -> Result<Sample> {
        let before = self.cpu_seconds().await?;
        let timings = load.send(self.server.address, request, check).await?;
        let after = self.cpu_seconds().await?;
        let each = |side: usize| (after[side] - before[side]) * 1e6 / timings.count() as f64;
        Ok(Sample {
            server_micros: each(0),
            redis_micros: each(1),
            timings,
        })
    }

    async fn cpu_seconds(&self) -> Result<[f64; 2]> {
        let redis = self.redis_info("used_cpu_sys").await + self.redis_info("used_cpu_user").await;
        Ok([self.server.usage().await?.cpu_seconds, redis])
    }

    /// A number from Redis's `INFO`, or zero without Redis.
    pub async fn redis_info(&self, field: &str) -> f64 {
        match &self.redis {
            Some(redis) => redis.info(field).await.expect("a field that INFO has"),
            None => 0.0,
        }
    }

    /// Plain `DEL` needs its keys stored beforehand, and its load ends when they run out.
    async fn prepare(&self, series: u32, mut load: Load) -> Result<Load> {
        const STORE_KEYS: &str = "for n = 0, ARGV[2] - 1 do
            redis.call('SET', string.format('%s%012x', ARGV[1], n), '') end";
        if let (Guard::Delete, Some(redis)) = (self.guard, &self.redis) {
            load.count = (load.length.as_secs_f64() * 100_000.0).ceil() as u64;
            let first = crate::request::key(series, 0).to_string();
            let (stem, count) = (&first[..first.len() - 12], load.count.to_string());
            redis
                .command::<()>(&["EVAL", STORE_KEYS, "0", stem, &count])
                .await;
        }
        Ok(load)
    }

    /// The cookie that the server gives a new browser.
    pub async fn browser_cookie(&self, action: &str) -> Result<String> {
        let cookie = |reply: &Reply| {
            let cookie = reply.header("set-cookie").context("no cookie")?;
            Ok(cookie.split(';').next().unwrap_or(cookie).to_owned())
        };
        self.server.ask(&token_request(action), cookie).await
    }

    /// Has one browser fetch tokens, and returns `request` as it would send it with each in turn.
    pub async fn with_tokens(
        &self,
        load: Load,
        action: &str,
        request: &Request,
    ) -> Result<(Request, Sample)> {
        let cookie = self.browser_cookie(action).await?;
        let grants = RefCell::new(Vec::new());
        let keep = |reply: &Reply| {
            grants.borrow_mut().push(reply.body.to_vec());
            reply.succeeded()
        };
        let fetch = token_request(action).header("cookie", &cookie);
        let issue = self.measure(load, &fetch, keep).await?;
        let token = |grant: Vec<u8>| Ok(serde_json::from_slice::<Grant>(&grant)?.token);
        let tokens = grants
            .take()
            .into_iter()
            .map(token)
            .collect::<Result<_>>()?;
        Ok((
            request.clone().header("cookie", &cookie).tokens(tokens),
            issue,
        ))
    }
}

pub fn token_request(action: &str) -> Request {
    Request::get(&format!("{TOKEN_PATH}?action={action}"))
}
