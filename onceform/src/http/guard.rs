//! What the guards of forms and of keys both do around a handler.

use axum::{BoxError, body::Body, response::Response};
use bytes::Bytes;
use http::{Request, header, request::Parts};

use super::{Refusal, kept};
use crate::{Submission, engine::telemetry};

/// The request as its handler gets it.
#[expect(
    clippy::boxed_local,
    reason = "the box keeps the futures that held it small"
)]
pub(super) fn claimed_request(
    parts: Box<Parts>,
    body: Body,
    submission: Submission,
) -> Request<Body> {
    let mut request = Request::from_parts(*parts, body);
    request.extensions_mut().insert(submission);
    // A receipt must suit any client, so it is stored uncompressed.
    request.headers_mut().remove(header::ACCEPT_ENCODING);
    request
}

/// `browser` is the one that may be given the response's cookies again.
pub(super) fn replay(
    submission: &Submission,
    result: Bytes,
    browser: Option<&[u8; 16]>,
) -> Result<Response, Refusal> {
    let response = kept::replay(submission.engine(), result, browser)?;
    telemetry::outcome(submission.attempt().door.name(), "replayed");
    Ok(response)
}

pub(super) fn log_failure(answer: Result<Response, impl Into<BoxError>>) -> Option<Response> {
    answer
        .map_err(|error| tracing::error!(error = %error.into(), "the guarded service failed"))
        .ok()
}
