//! Holds a claim while its answer is made, and writes that answer as the receipt.

use std::{pin::pin, sync::Arc};

use axum::{
    body::{Body, HttpBody},
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use futures_util::{FutureExt, StreamExt, future::ready, stream};
use http::{StatusCode, response};
use http_body_util::{BodyExt, BodyStream, StreamBody};
use parking_lot::Mutex;
use tokio::{sync::mpsc, time};
use tracing::Instrument;

use super::{Refusal, kept, options::RouteOptions};
use crate::{
    FieldErrors, Submission,
    engine::{Denied, Engine, Lease, Verdict, budget::Reservation},
    protocol::Code,
};

/// A streamed response whose client has left is recorded for this many more leases at most.
const LEASES_FOR_AN_ABANDONED_STREAM: u32 = 10;

/// A claimed submission that has no receipt yet.
pub(super) struct Run {
    pub lease: Lease,
    /// The browser that may be given the response's cookies again.
    pub browser: Option<[u8; 16]>,
    pub options: Arc<RouteOptions>,
}

/// Marks a response whose handler did nothing, so that it was not kept.
#[derive(Clone)]
pub(super) struct DidNothing;

enum Content {
    Whole(Bytes),
    Streaming(Body),
    /// The body failed after the handler had answered.
    Broken,
}

impl Run {
    /// `answering` gives `None`, or panics, if no answer could be made.
    pub async fn finish<F: Future<Output = Option<Response>>>(
        self,
        answering: impl FnOnce() -> F,
    ) -> Result<Response, Refusal> {
        let submission = &self.lease.submission;
        let limit = submission.engine().settings.max_result;
        let mut answer = {
            let answering = pin!(async { Some(take_in(answering().await?, limit).await) });
            self.lease.hold(answering).await.flatten()
        };
        match &mut answer {
            Some(answer) => {
                note_field_errors(submission, answer);
                self.options.check_dedup(submission, answer.status());
            }
            // A person would take a kept failure for "nothing happened", and try again.
            None if self.browser.is_some() => submission.uncertain(),
            None => {}
        }
        conclude(self.lease, answer, self.browser).await
    }
}

/// Whether the handler returned its field errors or gave them to its submission, the answer has
/// them from here on.
fn note_field_errors(submission: &Submission, answer: &mut Response<Content>) {
    let returned = answer.extensions_mut().remove::<FieldErrors>();
    if let Some(errors) = returned.or_else(|| submission.take_field_errors()) {
        submission.did_nothing();
        *answer.status_mut() = StatusCode::UNPROCESSABLE_ENTITY;
        answer.extensions_mut().insert(errors);
    }
}

/// Reads the body now if it is known to be small enough to keep.
fn take_in(response: Response, limit: usize) -> impl Future<Output = Response<Content>> {
    let (head, body) = response.into_parts();
    async move {
        let content = match body.size_hint().exact() {
            Some(length) if length <= limit as u64 => {
                whole(body).await.map_or(Content::Broken, Content::Whole)
            }
            _ => Content::Streaming(body),
        };
        Response::from_parts(head, content)
    }
}

/// `answer` is `None` if the handler panicked or failed.
fn conclude(
    lease: Lease,
    answer: Option<Response<Content>>,
    browser: Option<[u8; 16]>,
) -> impl Future<Output = Result<Response, Refusal>> {
    let verdict = lease.submission.verdict_after(answer.is_none());
    let (mut head, content) = answer.unwrap_or_else(failure).into_parts();
    if verdict == Verdict::DidNothing {
        head.extensions.insert(DidNothing);
    }
    let (concluding, body) = match (verdict, content) {
        (Verdict::Ran, Content::Streaming(body)) => {
            let body = record_while_sending(lease, head.clone(), body, browser);
            return ready(Ok(Response::from_parts(head, body))).left_future();
        }
        (_, Content::Whole(bytes)) => (
            keep(lease, verdict, &head, Some(&bytes), browser),
            Some(bytes.into()),
        ),
        (_, Content::Streaming(body)) => (keep(lease, verdict, &head, None, browser), Some(body)),
        (_, Content::Broken) => (
            keep(lease, verdict, &head, None, browser),
            (verdict != Verdict::Ran).then(Body::empty),
        ),
    };
    let answer = |concluded: Result<(), Denied>| {
        concluded?;
        Ok(Response::from_parts(
            head,
            body.ok_or(Code::ResponseNotKept)?,
        ))
    };
    concluding.map(answer).right_future()
}

fn keep(
    lease: Lease,
    verdict: Verdict,
    head: &response::Parts,
    body: Option<&[u8]>,
    browser: Option<[u8; 16]>,
) -> impl Future<Output = Result<(), Denied>> + use<> {
    let (Verdict::Ran, Some(body)) = (verdict, body) else {
        return lease.conclude(verdict, &[]);
    };
    let head = kept::encode_head(lease.submission.engine(), head, browser.as_ref());
    lease.conclude(verdict, &[&head, body])
}

/// The client gets each piece as it comes, and a slow or absent one doesn't delay the receipt.
fn record_while_sending(
    lease: Lease,
    head: response::Parts,
    body: Body,
    browser: Option<[u8; 16]>,
) -> Body {
    let (client, mut pieces) = mpsc::unbounded_channel();
    let engine = lease.submission.engine().clone();
    let patience = engine.settings.lease * LEASES_FOR_AN_ABANDONED_STREAM;
    // The pieces that a slow client has yet to read outlast the recording.
    let reservation = Arc::<Mutex<Reservation>>::default();
    let held = reservation.clone();
    let recording = async move {
        let abandoned = async {
            client.closed().await;
            time::sleep(patience).await;
        };
        let recorded = {
            let record = pin!(record(
                lease.submission.engine(),
                body,
                &client,
                &reservation
            ));
            tokio::select! {
                recorded = lease.hold(record) => recorded,
                () = abandoned => None,
            }
        };
        if recorded.is_none() {
            let _ = client.send(broken());
        }
        // The client has had its answer, so it is too late to say that nothing was done.
        let verdict = match lease.submission.verdict() {
            Verdict::Uncertain => Verdict::Uncertain,
            _ => Verdict::Ran,
        };
        let _ = keep(
            lease,
            verdict,
            &head,
            recorded.flatten().as_deref(),
            browser,
        )
        .await;
    };
    engine.tasks.spawn(recording.in_current_span());
    let pieces = stream::poll_fn(move |cx| {
        let _held = &held;
        pieces.poll_recv(cx)
    });
    Body::new(StreamBody::new(pieces.flat_map(BodyStream::new)))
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
    engine: &Engine,
    mut body: Body,
    client: &mpsc::UnboundedSender<Body>,
    reservation: &Mutex<Reservation>,
) -> Option<Vec<u8>> {
    let mut recorded = Vec::new();
    while let Some(frame) = body.frame().await {
        let data = frame.as_ref().ok().and_then(|frame| frame.data_ref());
        let fits = data.filter(|data| {
            let length = recorded.len() + data.len();
            let reserve = || {
                reservation
                    .lock()
                    .resize(&engine.buffered, 2 * length, None)
            };
            length <= engine.settings.max_result && reserve().is_ok()
        });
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

fn broken() -> Body {
    let error = std::io::Error::other("the response failed");
    Body::from_stream(stream::iter([Err::<Bytes, _>(error)]))
}

fn failure() -> Response<Content> {
    const TEXT: &str = "The server failed while working on this. It may have taken effect.";
    (StatusCode::INTERNAL_SERVER_ERROR, TEXT)
        .into_response()
        .map(|_| Content::Whole(TEXT.into()))
}
