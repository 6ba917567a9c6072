//! The lab: each guard alone, so that nothing behind it can hide its failure.

mod answer;
mod fields;
mod guard;
mod locked;
mod page;
mod payment;
mod runs;
mod stored;
pub mod switches;
pub mod timing;

use std::{sync::Arc, time::Duration};

use axum::{
    Extension, Json, Router,
    extract::{DefaultBodyLimit, Query, State, rejection::QueryRejection},
    http::{header::AUTHORIZATION, request::Parts},
    response::Response,
    routing::{get, post},
};
use onceform::{
    Submission,
    lock::Locks,
    redis::Redis,
    sql::{self, Deduped},
};
use serde::Deserialize;
use serde_json::{Value, json};

use self::{
    answer::{Outcome, Refusal},
    fields::Trial,
    guard::Guard,
    runs::{Run, Runs},
};
use crate::{services::Services, settings::Settings};

struct Lab {
    runs: Runs,
    payments: payment::Payments,
    wait: Duration,
    local: Locks,
    redis: Option<Locks>,
    zookeeper: Option<Locks>,
}

/// The lab's routes, which belong under the forms layer.
pub async fn router(settings: &Settings, services: &Services) -> anyhow::Result<Router> {
    let tuned = |locks: Locks| locks.lease(settings.lease).wait(settings.wait);
    let redis = match &settings.redis_url {
        Some(url) => Some(Locks::redis(Redis::connect(url).await?)),
        None => None,
    };
    let runs = Runs::open(services.pool.clone()).await?;
    let lab = Lab {
        payments: payment::start(&services.once, &runs).await?,
        runs,
        wait: settings.wait,
        local: tuned(Locks::local()),
        redis: redis.map(tuned),
        zookeeper: settings
            .zookeeper_url
            .clone()
            .map(Locks::zookeeper)
            .map(tuned),
    };

    let mut router = Router::new()
        .route("/lab", get(page::page))
        .route("/lab/guards", get(list_guards))
        .route("/lab/runs", get(count_runs))
        .route("/lab/{guard}", post(async || Refusal::NoSuchGuard));
    for guard in Guard::ALL {
        let handler = move |lab, submission, trial| attempt(guard, lab, submission, trial);
        let (once, path) = (&services.once, &guard.path());
        router = match guard {
            Guard::Key => router.route(path, once.keys(caller).post(handler)),
            Guard::Token => router.merge(once.route(path, handler)),
            Guard::Resumable => {
                router.merge(once.route(path, handler).resumable(stored::BY_SUBMISSION))
            }
            Guard::Payment => {
                router.merge(once.route(path, handler).resumable(lab.payments.clone()))
            }
            _ => router.route(path, post(handler)),
        };
    }
    let limit = DefaultBodyLimit::max(fields::LARGEST_UPLOAD);
    Ok(router.layer(limit).with_state(Arc::new(lab)))
}

/// The lab has no accounts, so whatever credentials are shown name the caller.
fn caller(request: &Parts) -> Option<String> {
    let credentials = request.headers.get(AUTHORIZATION)?;
    Some(blake3::hash(credentials.as_bytes()).to_string())
}

async fn list_guards(State(lab): State<Arc<Lab>>) -> Json<Value> {
    let describe = |guard: Guard| {
        let enable = lab.locks(guard).err();
        json!({
            "name": guard.name(),
            "configured": enable.is_none(),
            "enable": enable,
            "needs": guard.needs(),
        })
    };
    Json(Guard::ALL.into_iter().map(describe).collect())
}

#[derive(Deserialize)]
struct Named {
    trial: String,
}

async fn count_runs(
    State(lab): State<Arc<Lab>>,
    query: Result<Query<Named>, QueryRejection>,
) -> Result<Json<Value>, Refusal> {
    let named = query.map_err(|_| Refusal::invalid("Name one trial: /lab/runs?trial=T."))?;
    let key = fields::key_of(&named.trial);
    let runs = lab.runs.count(&key).await?;
    let charges = lab.runs.count_charges(&key).await?;
    Ok(Json(json!({ "runs": runs, "charges": charges })))
}

async fn attempt(
    guard: Guard,
    State(lab): State<Arc<Lab>>,
    submission: Option<Extension<Submission>>,
    trial: Result<Trial, Refusal>,
) -> Result<Response, Refusal> {
    let submission = submission.as_deref();
    let answer = async {
        let trial = trial?;
        // Only labels the answer. The guard alone decides whether it runs.
        let late = guard.is_keyed_by_trial() && lab.runs.count(&trial.key).await? > 0;
        let Deduped { value, replayed } = lab.run(guard, &trial, submission).await?;
        let outcome = guard.needs().is_none().then_some(match (replayed, late) {
            (false, _) => Outcome::Ran,
            (true, _) if trial.has_worked() => Outcome::Lost,
            (true, false) => Outcome::Waited,
            (true, true) => Outcome::Replayed,
        });
        Ok(answer::of_run(&trial, &value, replayed, outcome))
    };
    answer
        .await
        .inspect_err(|refusal| match (submission, refusal) {
            (None, _) => {}
            (Some(submission), Refusal::Sql(sql::Error::CommitUncertain(_))) => {
                submission.uncertain()
            }
            (Some(submission), _) => submission.did_nothing(),
        })
}

impl Lab {
    async fn run(
        &self,
        guard: Guard,
        trial: &Trial,
        submission: Option<&Submission>,
    ) -> Result<Deduped<Run>, Refusal> {
        let runs = &self.runs;
        let locks = self.locks(guard).map_err(Refusal::Unconfigured)?;
        let submission =
            submission.ok_or(Refusal::Unconfigured("Mount this route with `once.route`."));
        Ok(match guard {
            Guard::None | Guard::Token | Guard::Key => {
                let run = runs.write_alone(trial).await?;
                trial.work().await;
                run.fresh()
            }
            Guard::LocalLock | Guard::RedisLock | Guard::ZooKeeperLock => {
                locked::lock(runs, trial, locks).await?
            }
            Guard::OrderFlow => locked::order_flow(runs, trial, locks).await?,
            Guard::RowLock => stored::row_lock(runs, trial, self.wait).await?,
            Guard::Version => stored::version(runs, trial).await?,
            Guard::State => stored::state(runs, trial).await?,
            Guard::Unique => stored::unique(runs, trial).await?,
            Guard::Dedup => stored::dedup(runs, trial).await?,
            Guard::Resumable => stored::resumable(runs, trial, submission?).await?,
            Guard::Payment => (self.payments.run(submission?, trial.unnamed()).await?).fresh(),
        })
    }

    /// The locks that a guard would use, or how to turn on their service.
    fn locks(&self, guard: Guard) -> Result<&Locks, &'static str> {
        match guard {
            Guard::RedisLock => (self.redis.as_ref())
                .ok_or("Set REDIS_URL, such as redis://127.0.0.1:6379, and restart the shop."),
            Guard::ZooKeeperLock => (self.zookeeper.as_ref())
                .ok_or("Set ZOOKEEPER_URL, such as 127.0.0.1:2181, and restart the shop."),
            Guard::OrderFlow => Ok(self.redis.as_ref().unwrap_or(&self.local)),
            _ => Ok(&self.local),
        }
    }
}
