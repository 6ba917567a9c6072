//! Runs a handler under a claim, and keeps its response.

use std::{pin::pin, sync::Arc};

use axum::{
    body::{Body, HttpBody},
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::{Request, StatusCode, header};
use http_body_util::{BodyExt, BodyStream, StreamBody};
use tokio::{sync::mpsc, time};
use tracing::Instrument;

use super::{Refusal, kept, request::Room, service::Handler};
use crate::engine::{Attempt, Claimed, Door, Engine, Lease, Verdict, telemetry};

/// A streamed response whose client has left is recorded for this many more leases at most.
const LEASES_FOR_AN_ABANDONED_STREAM: u32 = 10;

#[derive(Clone)]
pub(super) struct Guard {
    pub engine: Arc<Engine>,
    pub attempt: Attempt,
    /// The browser that may be given the response's cookies again.
    pub browser: Option<[u8; 16]>,
}

enum Content {
    Whole(Bytes),
    Streaming(Body),
    /// The body failed after the handler had answered.
    Broken,
}

/// Counts a refusal. Runs and replays are counted where they happen, since no one may be waiting.
pub(super) fn counted<T>(door: &'static str, answer: Result<T, Refusal>) -> Result<T, Refusal> {
    answer.inspect_err(|refusal| telemetry::outcome(door, refusal.code().as_str()))
}

impl Guard {
    /// `room` is held for as long as the request's body may be.
    pub fn run(
        self: Box<Self>,
        request: Request<Body>,
        room: Room,
        handler: impl Handler,
    ) -> impl Future<Output = Result<Response, Refusal>> + Send {
        let (engine, span) = (
            self.engine.clone(),
            telemetry::span(self.door(), self.attempt.id),
        );
        let mut request = Box::new(request);
        let guarded = async move {
            let _room = room;
            let lease = match self.engine.claim(&self.attempt).await? {
                Claimed::First(lease) => lease,
                Claimed::Replay(result) => {
                    let response = kept::replay(&self.engine, &result, self.browser.as_ref())?;
                    telemetry::outcome(self.door(), "replayed");
                    return Ok(response);
                }
            };
            request.extensions_mut().insert(lease.submission.clone());
            // A receipt must suit any client, so a compression layer further in is told to rest.
            request.headers_mut().remove(header::ACCEPT_ENCODING);
            let answer = lease.hold(pin!(self.answer(request, handler))).await;
            self.conclude(lease, answer.flatten()).await
        };
        engine.detached(span, guarded)
    }

    fn door(&self) -> &'static str {
        if let Door::Key = self.attempt.door {
            "key"
        } else {
            "form"
        }
    }

    async fn answer(
        &self,
        request: Box<Request<Body>>,
        handler: impl Handler,
    ) -> Option<Response<Content>> {
        let response = handler.handle(*request).await.map_err(|error| {
            tracing::error!(error = %error.into(), "the guarded service failed");
        });
        let (head, body) = response.ok()?.into_parts();
        let content = match body.size_hint().exact() {
            Some(length) if length <= self.engine.settings.max_result as u64 => {
                whole(body).await.map_or(Content::Broken, Content::Whole)
            }
            _ => Content::Streaming(body),
        };
        Some(Response::from_parts(head, content))
    }

    /// `answer` is `None` if the handler panicked or failed.
    async fn conclude(
        &self,
        lease: Lease,
        answer: Option<Response<Content>>,
    ) -> Result<Response, Refusal> {
        let verdict = lease.submission.verdict_after(answer.is_none());
        let (head, content) = answer.unwrap_or_else(failure).into_parts();
        let body = match (verdict, content) {
            (Verdict::Uncertain, _) => {
                return Err(lease.abandon(self.attempt.resumable).await.into());
            }
            (Verdict::ContentChanged, _) => {
                lease.free().await;
                return Err(crate::protocol::Code::ContentChanged.into());
            }
            (Verdict::DidNothing, content) => {
                lease.free().await;
                telemetry::outcome(self.door(), "did-nothing");
                match content {
                    Content::Whole(bytes) => bytes.into(),
                    Content::Streaming(body) => body,
                    Content::Broken => Body::empty(),
                }
            }
            (Verdict::Ran, Content::Whole(bytes)) => {
                self.keep(lease, &head, Some(&bytes)).await;
                bytes.into()
            }
            (Verdict::Ran, Content::Streaming(body)) => {
                self.clone().record_while_sending(lease, head.clone(), body)
            }
            (Verdict::Ran, Content::Broken) => {
                self.keep(lease, &head, None).await;
                return Err(crate::protocol::Code::ResponseNotKept.into());
            }
        };
        Ok(Response::from_parts(head, body))
    }

    async fn keep(&self, lease: Lease, head: &http::response::Parts, body: Option<&[u8]>) {
        let keeping = match body {
            Some(body) => {
                let head = kept::encode_head(&self.engine, head, self.browser.as_ref());
                lease.keep(&[&head, body])
            }
            None => lease.keep(&[]),
        };
        keeping.await;
        telemetry::outcome(self.door(), "ran");
    }

    /// The client gets each piece as it comes, and a slow or absent one doesn't delay the receipt.
    fn record_while_sending(self, lease: Lease, head: http::response::Parts, body: Body) -> Body {
        let (client, mut pieces) = mpsc::unbounded_channel();
        let tasks = self.engine.tasks.clone();
        let recording = async move {
            let abandoned = async {
                client.closed().await;
                time::sleep(self.engine.settings.lease * LEASES_FOR_AN_ABANDONED_STREAM).await;
            };
            let record = pin!(record(body, &client, self.engine.settings.max_result));
            let recorded = tokio::select! {
                recorded = lease.hold(record) => recorded,
                () = abandoned => None,
            };
            if recorded.is_none() {
                let _ = client.send(broken(std::io::Error::other("the response failed")));
            }
            match lease.submission.verdict() {
                Verdict::Uncertain => drop(lease.abandon(self.attempt.resumable).await),
                _ => self.keep(lease, &head, recorded.flatten().as_deref()).await,
            }
        };
        tasks.spawn(recording.in_current_span());
        let pieces = stream::poll_fn(move |cx| pieces.poll_recv(cx));
        Body::new(StreamBody::new(pieces.flat_map(BodyStream::new)))
    }
}

/// Most bodies are one piece, which needs no collecting.
async fn whole(mut body: Body) -> Result<Bytes, axum::Error> {
    let Some(frame) = body.frame().await else {
        return Ok(Bytes::new());
    };
    let first = frame?.into_data().unwrap_or_default();
    if body.is_end_stream() {
        return Ok(first);
    }
    let rest = Box::pin(body.collect()).await?.to_bytes();
    Ok([first, rest].concat().into())
}

/// Sends a body on in pieces, and returns it whole if it can be kept.
async fn record(
    mut body: Body,
    client: &mpsc::UnboundedSender<Body>,
    limit: usize,
) -> Option<Vec<u8>> {
    let mut recorded = Vec::new();
    while let Some(frame) = body.frame().await {
        let data = frame.as_ref().ok().and_then(|frame| frame.data_ref());
        let fits = data.filter(|data| recorded.len() + data.len() <= limit);
        let fits = fits
            .inspect(|data| recorded.extend_from_slice(data))
            .is_some();
        let _ = client.send(Body::new(StreamBody::new(stream::iter([frame]))));
        if !fits {
            let _ = client.send(body);
            return None;
        }
    }
    Some(recorded)
}

fn broken(error: std::io::Error) -> Body {
    Body::from_stream(stream::iter([Err::<Bytes, _>(error)]))
}

fn failure() -> Response<Content> {
    const TEXT: &str = "The server failed while working on this. It may have taken effect.";
    (StatusCode::INTERNAL_SERVER_ERROR, TEXT)
        .into_response()
        .map(|_| Content::Whole(TEXT.into()))
}
