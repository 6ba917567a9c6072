//! What an operator sees and does: logs, metrics, readiness, and settling unknown outcomes.

use std::io::stderr;
use std::time::Duration;

use axum::extract::{Path, Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use onceform::{Onceform, SettleError, Settlement, SubmissionId};
use serde::Deserialize;
use serde_json::{Value, json};
use tracing_subscriber::prelude::*;

use crate::services::Services;
use crate::settings::Settings;

const LATENCY_BUCKETS: [f64; 8] = [0.0002, 0.001, 0.005, 0.02, 0.1, 0.5, 1.0, 2.0];
const PROBE_TIMEOUT: Duration = Duration::from_secs(2);

type Refusal = (StatusCode, String);

/// Sends the kit's spans to the log, and its metrics to the handle that this returns.
pub fn observe(settings: &Settings) -> anyhow::Result<PrometheusHandle> {
    let log = tracing_subscriber::fmt::layer().with_writer(stderr);
    tracing_subscriber::registry()
        .with(log)
        .with(settings.log.clone())
        .try_init()?;

    let metrics = PrometheusBuilder::new()
        .set_buckets(&LATENCY_BUCKETS)?
        .install_recorder()?;
    let unread = metrics.clone();
    tokio::spawn(async move {
        // Samples pile up until they are folded into their buckets.
        loop {
            tokio::time::sleep(Duration::from_secs(5)).await;
            unread.run_upkeep();
        }
    });
    Ok(metrics)
}

/// The hook for unknown outcomes. A real shop would page someone.
pub fn report_unknown(id: SubmissionId) {
    tracing::warn!("check whether this took effect, then settle it: /admin/submissions/{id}");
}

pub fn router(settings: &Settings, services: &Services, metrics: PrometheusHandle) -> Router {
    let public = Router::new()
        .route("/metrics", get(async move || metrics.render()))
        .route("/ready", get(ready).with_state(services.clone()));
    let Some(token) = settings.admin_token else {
        return public;
    };
    let admin = Router::new()
        .route("/admin/submissions", get(unsettled))
        .route("/admin/submissions/{id}", get(look_up))
        .route("/admin/submissions/{id}/settle", post(settle))
        .route_layer(from_fn_with_state(token, require_admin))
        .with_state(services.once.clone());
    public.merge(admin)
}

async fn ready(State(Services { once, pool, .. }): State<Services>) -> (StatusCode, Json<Value>) {
    let database = tokio::time::timeout(PROBE_TIMEOUT, sqlx::raw_sql("SELECT 1").execute(&pool));
    let (store, database) = tokio::join!(once.ready(), database);
    let (store, database) = (store.is_ok(), matches!(database, Ok(Ok(_))));
    let status = if store && database {
        StatusCode::OK
    } else {
        StatusCode::SERVICE_UNAVAILABLE
    };
    (
        status,
        Json(json!({ "store": store, "database": database })),
    )
}

async fn require_admin(
    State(token): State<blake3::Hash>,
    request: Request,
    next: Next,
) -> Response {
    let authorization = request
        .headers()
        .get(header::AUTHORIZATION)
        .and_then(|value| value.to_str().ok());
    let allowed = authorization
        .and_then(|value| value.split_once(' '))
        .is_some_and(|(scheme, given)| {
            scheme.eq_ignore_ascii_case("bearer") && blake3::hash(given.trim().as_bytes()) == token
        });
    if allowed {
        return next.run(request).await;
    }
    let fix = "Send the header `Authorization: Bearer` with the value of SHOP_ADMIN_TOKEN.";
    (
        StatusCode::UNAUTHORIZED,
        [(header::WWW_AUTHENTICATE, "Bearer")],
        fix,
    )
        .into_response()
}

async fn unsettled(State(once): State<Onceform>) -> Result<Json<Value>, Refusal> {
    let ids = once.unsettled().await;
    let ids = ids.map_err(|error| (StatusCode::SERVICE_UNAVAILABLE, error.to_string()))?;
    let ids: Vec<_> = ids.iter().map(ToString::to_string).collect();
    Ok(Json(json!({ "unsettled": ids })))
}

async fn look_up(
    State(once): State<Onceform>,
    Path(id): Path<String>,
) -> Result<Json<Value>, Refusal> {
    match once.look_up(parse(&id)?).await {
        Ok(Some(state)) => Ok(Json(json!({ "state": state }))),
        Ok(None) => Err((
            StatusCode::NOT_FOUND,
            "The store has no record of this submission.".into(),
        )),
        Err(error) => Err((StatusCode::SERVICE_UNAVAILABLE, error.to_string())),
    }
}

/// What the operator found.
#[derive(Deserialize)]
#[serde(tag = "outcome", rename_all = "kebab-case")]
enum Finding {
    DidNothing,
    /// Retries get `result` as the JSON body of a 200.
    Ran {
        result: Value,
    },
}

async fn settle(
    State(once): State<Onceform>,
    Path(id): Path<String>,
    Json(finding): Json<Finding>,
) -> Result<StatusCode, Refusal> {
    let settlement = match finding {
        Finding::DidNothing => Settlement::DidNothing,
        Finding::Ran { result } => {
            let mut response = Response::new(result.to_string().into());
            let json = HeaderValue::from_static("application/json");
            response.headers_mut().insert(header::CONTENT_TYPE, json);
            Settlement::Ran(response)
        }
    };
    match once.settle(parse(&id)?, settlement).await {
        Ok(()) => Ok(StatusCode::NO_CONTENT),
        Err(error @ SettleError::Store(_)) => {
            Err((StatusCode::SERVICE_UNAVAILABLE, error.to_string()))
        }
        Err(error) => Err((StatusCode::CONFLICT, error.to_string())),
    }
}

fn parse(id: &str) -> Result<SubmissionId, Refusal> {
    id.parse()
        .map_err(|error| (StatusCode::BAD_REQUEST, format!("{error}")))
}
