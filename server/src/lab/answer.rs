//! What the lab says: a run, or a refusal in the same form as the kit's.

use axum::{
    Json,
    http::{
        StatusCode,
        header::{CONTENT_TYPE, RETRY_AFTER},
    },
    response::{IntoResponse, Response},
};
use onceform::{lock::LockError, protocol::REPLAYED_HEADER, sql};
use serde_json::json;

use super::{
    fields::{LARGEST_TEXT, LARGEST_UPLOAD, Trial},
    runs::Run,
    timing,
};

pub const OUTCOME_HEADER: &str = "lab-outcome";

#[derive(Clone, Copy)]
pub enum Outcome {
    Ran,
    /// It did the whole work too, but another copy wrote first, and it got that one's answer.
    Lost,
    /// It came before the run had ended, and got that run's answer.
    Waited,
    Replayed,
}

impl Outcome {
    pub fn name(self) -> &'static str {
        match self {
            Self::Ran => "ran",
            Self::Lost => "lost",
            Self::Waited => "waited",
            Self::Replayed => "replayed",
        }
    }
}

/// Behind a token or a key there is no `outcome` yet, since every copy gets this same answer.
pub fn of_run(trial: &Trial, run: &Run, replayed: bool, outcome: Option<Outcome>) -> Response {
    let status = StatusCode::from_u16(run.status).unwrap_or_default();
    let replayed = replayed.then_some([(REPLAYED_HEADER, "true")]);
    let body = Json(json!({ "trial": trial.name, "run": run.id }));
    let label = match outcome {
        Some(outcome) => (OUTCOME_HEADER, outcome.name().to_owned()),
        None => timing::ended_now(),
    };
    (status, [label], replayed, body).into_response()
}

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("{0}")]
    Invalid(String),
    #[error("Send at most {} MiB of text, or {} MiB with files.", LARGEST_TEXT >> 20, LARGEST_UPLOAD >> 20)]
    TooLarge,
    #[error("There is no such guard. GET /lab/guards lists them.")]
    NoSuchGuard,
    #[error("{0}")]
    Unconfigured(&'static str),
    #[error(transparent)]
    Lock(#[from] LockError),
    #[error(transparent)]
    Sql(#[from] sql::Error),
}

impl Refusal {
    pub fn invalid(fix: impl Into<String>) -> Self {
        Self::Invalid(fix.into())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        use sql::Error::{Busy, Contended, ContentChanged};
        let (status, code) = match &self {
            Self::Invalid(_) => (StatusCode::BAD_REQUEST, "body-invalid"),
            Self::TooLarge => (StatusCode::PAYLOAD_TOO_LARGE, "too-large"),
            Self::NoSuchGuard => (StatusCode::NOT_FOUND, "guard-unknown"),
            Self::Unconfigured(_) => (StatusCode::NOT_IMPLEMENTED, "guard-unconfigured"),
            Self::Sql(ContentChanged) => (StatusCode::UNPROCESSABLE_ENTITY, "content-changed"),
            Self::Lock(LockError::Busy) | Self::Sql(Busy | Contended(_)) => {
                (StatusCode::CONFLICT, "in-progress")
            }
            Self::Lock(_) | Self::Sql(_) => (StatusCode::SERVICE_UNAVAILABLE, "store-unavailable"),
        };
        let detail = if status == StatusCode::SERVICE_UNAVAILABLE {
            tracing::warn!(error = %self, "a lab guard's service failed");
            "The guard's database or lock service failed. Send it again in a moment.".to_owned()
        } else {
            self.to_string()
        };
        let passing = matches!(
            status,
            StatusCode::CONFLICT | StatusCode::SERVICE_UNAVAILABLE
        );
        let problem = json!({
            "type": format!("urn:onceform:{code}"),
            "status": status.as_u16(),
            "title": status.canonical_reason(),
            "detail": detail,
            "code": code,
        });
        let headers = [
            (CONTENT_TYPE.as_str(), "application/problem+json"),
            (OUTCOME_HEADER, "refused"),
        ];
        (
            status,
            headers,
            passing.then_some([(RETRY_AFTER, "1")]),
            Json(problem),
        )
            .into_response()
    }
}
