//! [`Submission`] and [`Page`] as axum extractors.

use std::convert::Infallible;

use axum::extract::{FromRequestParts, OptionalFromRequestParts};
use http::request::Parts;

use super::{Page, Refusal};
use crate::Submission;

impl<S: Sync> FromRequestParts<S> for Submission {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Refusal> {
        parts.extensions.get().cloned().ok_or_else(|| {
            Refusal::misconfigured(
                "This handler takes a `Submission`, and its route has no guard. Name the route in \
                 `once.forms()` or put `once.keys(..)` on it, and call `.layer(..)` after the route \
                 is added. Where the key is optional, take `Option<Submission>`.",
            )
        })
    }
}

impl<S: Sync> OptionalFromRequestParts<S> for Submission {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Option<Self>, Infallible> {
        Ok(parts.extensions.get().cloned())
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
