//! The `Idempotency-Key` guard.

mod header;

use std::sync::Arc;

use axum::{
    body::Body,
    extract::FromRequestParts,
    response::{IntoResponse, Response},
    routing::{MethodFilter, MethodRouter},
};
use futures_util::future::BoxFuture;
use http::{Method, Request, StatusCode, request::Parts};
use tower::Layer;
use tracing::Instrument;

pub(super) use self::header::KEY;
use self::header::read_key;
use super::{
    Guarded, GuardedHandler, Refusal,
    exchange::Exchange,
    guard::{claimed_request, log_failure, replay},
    handler,
    naming::Naming,
    options::RouteOptions,
    receipt::Run,
    request::{self, Received, Source},
    service::{Handler, Role},
};
use crate::{
    DedupGuard, Onceform, Submission, SubmissionId,
    engine::{Attempt, Claimed, Door, Engine, framing::hash_parts, telemetry},
    protocol::Code,
};

type NameAtOnce = Arc<dyn Fn(&Parts) -> Option<String> + Send + Sync>;

/// A function of the app's that names who sent a request.
#[derive(Clone)]
enum Caller {
    Sync(NameAtOnce),
    Async(Naming),
}

impl Onceform {
    /// A guard that runs each caller's `Idempotency-Key` once.
    ///
    /// `caller` gives a stable id for whoever is signed in, such as an account's. Authentication
    /// must run before this guard, or a replay would skip it. A key without a caller is refused.
    ///
    /// Put [`forms`](Self::forms) outside the app's layers, as for a form, so that they too finish
    /// when a client leaves, and the receipt follows them.
    ///
    /// ```
    /// # use axum::Router;
    /// # use onceform::{Onceform, Secret, store::MemoryStore};
    /// # let once = Onceform::new(MemoryStore::new(), Secret::random());
    /// #[derive(Clone)]
    /// struct Account(String);
    ///
    /// let keys = once.keys(|request| Some(request.extensions.get::<Account>()?.0.clone()));
    /// let api: Router = Router::new()
    ///     .route("/charges", keys.post(async || "charged"))
    ///     .layer(once.forms());
    /// ```
    pub fn keys(
        &self,
        caller: impl Fn(&Parts) -> Option<String> + Send + Sync + 'static,
    ) -> KeysLayer {
        KeysLayer::new(self, Caller::Sync(Arc::new(caller)))
    }

    /// Like [`keys`](Self::keys), with an async function of one axum extractor to name the caller.
    pub fn keys_async<E, F>(
        &self,
        caller: impl FnOnce(E) -> F + Clone + Send + Sync + 'static,
    ) -> KeysLayer
    where
        E: FromRequestParts<()> + Send,
        F: Future<Output = Option<String>> + Send,
    {
        KeysLayer::new(self, Caller::Async(Naming::new(caller)))
    }
}

/// Guards API calls by their `Idempotency-Key`. Made by [`Onceform::keys`].
///
/// POST and PATCH need a key. PUT and DELETE are guarded when they carry one. Safe methods pass.
/// Mount a handler with [`post`](Self::post) or [`on`](Self::on). As a tower layer it guards any
/// service, but can't tell an extractor's rejection from a handler's answer, and keeps both.
#[derive(Clone)]
#[must_use]
pub struct KeysLayer(Arc<Keys>);

#[derive(Clone)]
pub(super) struct Keys {
    engine: Arc<Engine>,
    caller: Caller,
    required: bool,
    options: Arc<RouteOptions>,
}

impl KeysLayer {
    fn new(once: &Onceform, caller: Caller) -> Self {
        Self(Arc::new(Keys {
            engine: once.engine.clone(),
            caller,
            required: true,
            options: Arc::default(),
        }))
    }

    /// A guarded POST handler, for `Router::route`. An extractor's rejection frees the key.
    pub fn post<T, S>(&self, handler: impl GuardedHandler<T, S>) -> MethodRouter<S>
    where
        S: Clone + Send + Sync + 'static,
    {
        self.on(MethodFilter::POST, handler)
    }

    /// The same for other methods.
    pub fn on<T, S>(
        &self,
        methods: MethodFilter,
        handler: impl GuardedHandler<T, S>,
    ) -> MethodRouter<S>
    where
        S: Clone + Send + Sync + 'static,
    {
        handler::on(methods, handler).route_layer(self.clone())
    }

    /// Lets a POST or PATCH without a key through, unguarded.
    pub fn optional(mut self) -> Self {
        Arc::make_mut(&mut self.0).required = false;
        self
    }

    /// Runs the handler again after a crash, instead of answering `outcome-unknown`. All its work
    /// must be inside `dedup`, keyed by its [`Submission`].
    pub fn resumable(mut self, dedup: impl DedupGuard) -> Self {
        self.options().resume_with(dedup);
        self
    }

    /// Takes an answer with one of these statuses to have [done nothing](Submission::did_nothing).
    pub fn did_nothing_on(mut self, statuses: impl IntoIterator<Item = StatusCode>) -> Self {
        self.options().did_nothing_on.extend(statuses);
        self
    }

    fn options(&mut self) -> &mut RouteOptions {
        Arc::make_mut(&mut Arc::make_mut(&mut self.0).options)
    }
}

impl<S> Layer<S> for KeysLayer {
    type Service = Guarded<S>;

    fn layer(&self, inner: S) -> Guarded<S> {
        Guarded {
            inner,
            role: Role::Keys(self.0.clone()),
        }
    }
}

impl Keys {
    pub fn serve<H: Handler>(
        self: Arc<Self>,
        request: Request<Body>,
        handler: H,
    ) -> BoxFuture<'static, Result<Response, H::Error>> {
        if !self.applies_to(&request) {
            return Box::pin(handler.handle(request));
        }
        let (parts, body) = request.into_parts();
        let mut parts = Box::new(parts);
        let exchange = parts.extensions.remove::<Exchange>();
        Box::pin(async move {
            let caller = match &self.caller {
                Caller::Sync(caller) => caller(&parts),
                Caller::Async(naming) => match naming.name(&mut parts).await {
                    Ok(caller) => caller,
                    Err(rejection) => return Ok(rejection),
                },
            };
            let answer = async {
                let (submission, received) = self.receive(caller, &mut parts, body).await?;
                let call = Call {
                    options: self.options.clone(),
                    parts,
                    body: received.body,
                    _room: received.room,
                    handler,
                };
                match &exchange {
                    Some(exchange) => {
                        let span = telemetry::span(submission.attempt());
                        Box::pin(call.run_within(exchange, submission).instrument(span)).await
                    }
                    None => submission.detached(|submission| call.run(submission)).await,
                }
            };
            Ok(answer.await.unwrap_or_else(|refusal| {
                let refusal = refusal.counted("key");
                match &exchange {
                    Some(exchange) => exchange.refuse(refusal),
                    None => refusal.into_response(),
                }
            }))
        })
    }

    fn applies_to(&self, request: &Request<Body>) -> bool {
        let method = request.method();
        let needs_key = self.required && !matches!(*method, Method::PUT | Method::DELETE);
        !method.is_safe() && (needs_key || request.headers().contains_key(&KEY))
    }

    async fn receive(
        &self,
        caller: Option<String>,
        parts: &mut Parts,
        body: Body,
    ) -> Result<(Submission, Received), Refusal> {
        let (caller, id) = identify(caller, parts)?;
        let received = request::receive(&self.engine, parts, body, Source::Key).await?;
        let attempt = Attempt {
            id,
            caller,
            content: received.content,
            door: Door::Key,
            resumable: self.options.may_resume(),
        };
        Ok((Submission::new(self.engine.clone(), attempt), received))
    }
}

/// The hash of the request's caller, and its submission.
fn identify(caller: Option<String>, parts: &Parts) -> Result<([u8; 16], SubmissionId), Refusal> {
    let key = read_key(&parts.headers)?.ok_or(Code::KeyMissing)?;
    let caller = hash_parts(&[b"caller", caller.ok_or(Code::CallerMissing)?.as_bytes()]);
    let id = SubmissionId(hash_parts(&[&caller, key.as_bytes()]));
    if let Some(outer) = parts.extensions.get::<Submission>()
        && outer.id() == id
    {
        // This layer would wait for the outer one's claim, which waits for this layer.
        outer.did_nothing();
        return Err(Refusal::misconfigured(
            "This route is under two `keys` layers. Keep one of them.",
        ));
    }
    Ok((caller, id))
}

/// A keyed request that has arrived whole.
struct Call<H> {
    options: Arc<RouteOptions>,
    parts: Box<Parts>,
    body: Body,
    _room: request::Room,
    handler: H,
}

impl<H: Handler> Call<H> {
    /// With no outermost layer, the guard writes the receipt itself.
    async fn run(self, submission: Submission) -> Result<Response, Refusal> {
        let lease = match submission.claim().await? {
            Claimed::First(lease) => lease,
            Claimed::Replay(result) => return replay(&submission, result, None),
        };
        let run = Run {
            lease,
            browser: None,
            options: self.options.clone(),
        };
        let answering = async || {
            let request = claimed_request(self.parts, self.body, submission.clone());
            let response = log_failure(self.handler.handle(request).await)?;
            let status = response.status();
            self.options.note_did_nothing(&submission, status, status);
            Some(response)
        };
        run.finish(answering).await
    }

    async fn run_within(
        self,
        exchange: &Exchange,
        submission: Submission,
    ) -> Result<Response, Refusal> {
        exchange.begin_claim();
        let lease = match submission.claim().await? {
            Claimed::First(lease) => lease,
            Claimed::Replay(result) => {
                return Ok(exchange.replay(replay(&submission, result, None)?));
            }
        };
        let run = Run {
            lease,
            browser: None,
            options: self.options,
        };
        let request = claimed_request(self.parts, self.body, submission);
        exchange.run(run, || self.handler.handle(request)).await
    }
}
