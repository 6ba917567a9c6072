//! How a route's guard hands its claim out to the outermost layer, across the app's own layers.

use std::{
    panic::{AssertUnwindSafe, resume_unwind},
    pin::{Pin, pin},
    sync::Arc,
    task::{Context, Poll},
};

use axum::{
    BoxError,
    response::{IntoResponse, Response},
};
use futures_util::{FutureExt, future::maybe_done};
use http::{HeaderMap, StatusCode, header};
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tracing::Instrument;

use super::{Refusal, guard::log_failure, kept::REPLAYED, receipt::Run};
use crate::{
    Submission,
    engine::{Detached, Engine, telemetry},
};

/// A request extension, from the outermost layer to the first guard that the request meets.
#[derive(Clone)]
pub(super) struct Exchange(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    to_layer: Option<oneshot::Sender<Run>>,
    /// From here on, the request goes on if its client leaves.
    claiming: bool,
    submission: Option<Submission>,
    /// Once the handler has returned.
    handler_status: Option<StatusCode>,
    /// A replay or a refusal, which the guard gave in the handler's place.
    substitute: Option<Result<Response, Refusal>>,
}

/// What the outermost layer got back.
pub(super) enum Served<E> {
    /// No guard saw the request.
    Unguarded(Result<Response, E>),
    Guarded {
        answer: Result<Response, Refusal>,
        /// What the app's layers added to a replay or a refusal.
        headers: HeaderMap,
    },
}

/// The outermost layer's end.
pub(super) struct Awaited {
    exchange: Exchange,
    from_guard: oneshot::Receiver<Run>,
}

impl Exchange {
    pub fn new() -> (Self, Awaited) {
        let (to_layer, from_guard) = oneshot::channel();
        let exchange = Self(Arc::new(Mutex::new(State {
            to_layer: Some(to_layer),
            ..State::default()
        })));
        (
            exchange.clone(),
            Awaited {
                exchange,
                from_guard,
            },
        )
    }

    pub fn submission(&self) -> Option<Submission> {
        self.0.lock().submission.clone()
    }

    pub fn begin_claim(&self) {
        self.0.lock().claiming = true;
    }

    /// Has the outermost layer hold the claim and write the receipt, and awaits the handler.
    pub async fn run<E: Into<BoxError>, F: Future<Output = Result<Response, E>>>(
        &self,
        run: Run,
        handling: impl FnOnce() -> F,
    ) -> Result<Response, Refusal> {
        let submission = run.lease.submission.clone();
        let to_layer = {
            let mut state = self.0.lock();
            state.submission = Some(submission.clone());
            state.to_layer.take()
        };
        let sent = match to_layer {
            Some(to_layer) => to_layer.send(run),
            None => Err(run),
        };
        // A layer in between has answered without this call, so no receipt would be written.
        if let Err(run) = sent {
            Box::pin(run.lease.free()).await;
            return Err(Refusal::overloaded());
        }
        let Some(mut response) = log_failure(handling().await) else {
            return Ok(StatusCode::INTERNAL_SERVER_ERROR.into_response());
        };
        self.0.lock().handler_status = Some(response.status());
        // A layer whose commit fails can then say that nothing was done.
        response.extensions_mut().insert(submission);
        Ok(response)
    }

    /// A receipt has been through the app's layers once already, so they get only its status.
    pub fn replay(&self, response: Response) -> Response {
        let stand_in = (response.status(), [(&REPLAYED, "true")]).into_response();
        self.0.lock().substitute = Some(Ok(response));
        stand_in
    }

    pub fn refuse(&self, refusal: Refusal) -> Response {
        self.0.lock().substitute = Some(Err(refusal.clone()));
        refusal.into_response()
    }

    /// Lets `work` outlive its client once a guard has begun to claim, and not before.
    pub fn outliving<F>(self, engine: &Engine, work: F) -> Outliving<F>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        Outliving(engine.detached(work), self)
    }
}

impl Awaited {
    /// Awaits the app, and writes the receipt of a claim that a guard in it has taken.
    pub async fn serve<E: Into<BoxError>>(
        mut self,
        app: impl Future<Output = Result<Response, E>>,
    ) -> Served<E> {
        let mut app = pin!(maybe_done(AssertUnwindSafe(app).catch_unwind()));
        let run = tokio::select! {
            biased;
            () = &mut app => self.from_guard.try_recv().ok(),
            Ok(run) = &mut self.from_guard => Some(run),
        };
        let output = async move || {
            app.as_mut().await;
            let output = app.take_output().expect("it has just finished");
            output.unwrap_or_else(|panic| resume_unwind(panic))
        };
        let Some(run) = run else {
            let output = output().await;
            return match (self.exchange.0.lock().substitute.take(), output) {
                (Some(answer), Ok(response)) => Served::Guarded {
                    answer,
                    headers: response.into_parts().0.headers,
                },
                (_, output) => Served::Unguarded(output),
            };
        };
        let (submission, options) = (run.lease.submission.clone(), run.options.clone());
        let answering = async || {
            let response = log_failure(output().await);
            let own = self.exchange.0.lock().handler_status;
            match (own, &response) {
                (Some(own), Some(sent)) => {
                    options.note_did_nothing(&submission, own, sent.status())
                }
                (Some(_), None) => {}
                // A layer cut the handler short, as a timeout does, and its answer isn't the result.
                (None, _) => submission.uncertain(),
            }
            response
        };
        let span = telemetry::span(submission.attempt());
        let answer = run.finish(answering).instrument(span).await;
        Served::Guarded {
            answer: answer.map_err(|refusal| refusal.counted(submission.attempt().door.name())),
            headers: HeaderMap::new(),
        }
    }
}

/// Adds what the app's layers set this time. The response's own headers win, but for CORS's, which
/// answer this request's origin.
pub(super) fn add_layer_headers(response: &mut Response, added: &HeaderMap) {
    let own = response.headers_mut();
    for name in added.keys() {
        let starts = |start| name.as_str().starts_with(start);
        let is_of_the_body = starts("content-") && name != header::CONTENT_SECURITY_POLICY;
        let is_cookie = name == header::SET_COOKIE;
        if is_of_the_body || (own.contains_key(name) && !is_cookie && !starts("access-control-")) {
            continue;
        }
        // Of two cookies with one name, a browser keeps the later.
        let later: Vec<_> = own
            .get_all(name)
            .iter()
            .filter(|_| is_cookie)
            .cloned()
            .collect();
        own.remove(name);
        for value in added.get_all(name).iter().cloned().chain(later) {
            own.append(name, value);
        }
    }
}

pub(super) struct Outliving<F: Future<Output: Send> + Send + 'static>(Detached<F>, Exchange);

impl<F: Future<Output: Send> + Send + 'static> Future for Outliving<F> {
    type Output = F::Output;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        self.0.poll_unpin(cx)
    }
}

impl<F: Future<Output: Send> + Send + 'static> Drop for Outliving<F> {
    fn drop(&mut self) {
        let claiming = self.1.0.lock().claiming;
        if !claiming {
            self.0.cancel();
        }
    }
}
