//! [`Submission`] and [`Page`] as axum extractors.

use std::convert::Infallible;

use axum::extract::{FromRequestParts, OptionalFromRequestParts};
use http::request::Parts;

use super::{Page, Refusal, exchange::Exchange};
use crate::Submission;

/// Leptos copies a request's parts before a server function's guard has added to them.
fn submission(parts: &Parts) -> Option<Submission> {
    let own = parts.extensions.get().cloned();
    own.or_else(|| parts.extensions.get::<Exchange>()?.submission())
}

impl<S: Sync> FromRequestParts<S> for Submission {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Refusal> {
        submission(parts).ok_or_else(|| {
            Refusal::misconfigured(
                "This handler takes a `Submission`, and its route has no guard. Mount it with \
                 `once.route(path, handler)` or `keys.post(handler)`, or name its server function \
                 in `once.forms()`. Where the key is optional, take `Option<Submission>`.",
            )
        })
    }
}

impl<S: Sync> OptionalFromRequestParts<S> for Submission {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Option<Self>, Infallible> {
        Ok(submission(parts))
    }
}

impl<S: Sync> FromRequestParts<S> for Page {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Refusal> {
        parts.extensions.get().cloned().ok_or_else(|| {
            Refusal::misconfigured(
                "This page holds a guarded form, and is outside the forms layer. Call \
                 `.layer(once.forms()..)` on the router after its routes and its fallback.",
            )
        })
    }
}
