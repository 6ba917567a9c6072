//! Looks at the start of a native submit's body, before the app's layers read it.

use std::{
    pin::Pin,
    task::{Context, Poll},
};

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use http::Request;
use http_body::{Frame, SizeHint};
use http_body_util::BodyExt;

use super::sealed::unseal;
use crate::{
    http::{
        Refusal,
        forms::Page,
        request::{LONGEST_SILENCE, Room},
    },
    protocol::{Code, SEALED_FIELD, TOKEN_FIELD},
};

/// A notice's sealed field comes first, and most forms' token comes early.
const LOOK_AT: usize = 1024;

/// A request as the app's layers get it.
pub struct Arrival {
    pub request: Request<Body>,
    pub has_token_field: bool,
    _room: Room,
}

impl Arrival {
    pub fn of(request: Request<Body>) -> Self {
        Self {
            request,
            has_token_field: false,
            _room: Room::default(),
        }
    }
}

/// Opens a notice's submit, so that a layer which checks a CSRF field finds it.
pub async fn receive(page: &Page, request: Request<Body>) -> Result<Arrival, Refusal> {
    let (mut parts, body) = request.into_parts();
    let body = tokio::time::timeout(LONGEST_SILENCE, Peeked::read(body)).await;
    let body = body.ok().and_then(Result::ok).ok_or(Code::BodyInvalid)?;
    let (is_sealed, has_token_field) = (
        body.starts_with_field(SEALED_FIELD),
        body.starts_with_field(TOKEN_FIELD),
    );
    let (body, _room) = match is_sealed {
        true => unseal(page, &mut parts, Body::new(body)).await?,
        false => (Body::new(body), Room::default()),
    };
    Ok(Arrival {
        request: Request::from_parts(parts, body),
        has_token_field,
        _room,
    })
}

/// A body whose start has been read. It still knows its length, which the limits need.
struct Peeked {
    start: Bytes,
    rest: Body,
}

impl Peeked {
    async fn read(mut rest: Body) -> Result<Self, axum::Error> {
        let mut start = Vec::new();
        while start.len() < LOOK_AT
            && let Some(frame) = rest.frame().await
        {
            start.extend_from_slice(&frame?.into_data().unwrap_or_default());
        }
        let start = Bytes::from(start);
        // A body must not be polled again once it has ended.
        if start.len() < LOOK_AT {
            rest = Body::empty();
        }
        Ok(Self { start, rest })
    }

    /// Whether a field of this name is in the start, URL-encoded or as a part.
    fn starts_with_field(&self, name: &str) -> bool {
        let start = String::from_utf8_lossy(&self.start[..self.start.len().min(LOOK_AT)]);
        let mut found = start.match_indices(name).map(|(at, _)| &start[..at]);
        found.any(|before| before.is_empty() || before.ends_with(['&', '"', '=']))
    }
}

impl HttpBody for Peeked {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        match std::mem::take(&mut self.start) {
            start if start.is_empty() => Pin::new(&mut self.rest).poll_frame(cx),
            start => Poll::Ready(Some(Ok(Frame::data(start)))),
        }
    }

    fn is_end_stream(&self) -> bool {
        self.start.is_empty() && self.rest.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        let (start, rest) = (self.start.len() as u64, self.rest.size_hint());
        let mut whole = SizeHint::new();
        whole.set_lower(start.saturating_add(rest.lower()));
        if let Some(upper) = rest.upper() {
            whole.set_upper(start.saturating_add(upper));
        }
        whole
    }
}
