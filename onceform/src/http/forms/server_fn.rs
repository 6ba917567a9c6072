//! Guards a Leptos server function inside Leptos's own dispatch, so that every route to it is guarded.

use std::{convert::Infallible, sync::Arc};

use axum::{body::Body, response::Response};
use bytes::Bytes;
use futures_util::{FutureExt, future::BoxFuture};
use http::{Method, Request, StatusCode};
use parking_lot::Mutex;
use server_fn::{
    Protocol, ServerFn,
    error::ServerFnErrorErr,
    middleware::{BoxedService, Layer, Service},
    server::Server,
};

use super::{FormGuard, FormsLayer, Page};
use crate::{
    DedupGuard, Submission, field_errors,
    http::{handler::Entry, options::RouteOptions, service::Handler},
};

/// A server function that axum serves.
pub trait AxumServerFn:
    ServerFn<
        Server: Server<
            Self::Error,
            Self::InputStreamError,
            Self::OutputStreamError,
            Request = Request<Body>,
            Response = Response,
        >,
    > + 'static
{
}

impl<F> AxumServerFn for F where
    F: ServerFn<
            Server: Server<
                F::Error,
                F::InputStreamError,
                F::OutputStreamError,
                Request = Request<Body>,
                Response = Response,
            >,
        > + 'static
{
}

impl FormsLayer {
    /// Guards a Leptos server function, wherever in this process it is mounted. A call that
    /// doesn't come through this layer is refused.
    ///
    /// Give it an `endpoint`. Its default path changes with the folder it is built in, and a token
    /// is good for one path only.
    ///
    /// # Panics
    /// If the function is called with GET.
    #[track_caller]
    pub fn server_fn<F: AxumServerFn>(mut self) -> Self {
        let method = F::Protocol::METHOD;
        assert!(
            !method.is_safe(),
            "the server function at {} is called with {method}, which can't be guarded; give it a POST input",
            F::PATH
        );
        server_fn::axum::register_explicit::<GuardedFn<F>>();
        self.last_server_fn = Some((F::PATH, RouteOptions::default()));
        self.with_options(|options| options.is_server_fn = true)
    }

    /// [`FormRoute::resumable`](super::FormRoute::resumable), for the server function named last.
    #[track_caller]
    pub fn resumable(self, dedup: impl DedupGuard) -> Self {
        self.with_options(|options| options.resume_with(dedup))
    }

    /// [`FormRoute::did_nothing_on`](super::FormRoute::did_nothing_on), for the server function
    /// named last. Leptos answers every `Err` with 500, unless the function sets another status.
    #[track_caller]
    pub fn did_nothing_on(self, statuses: impl IntoIterator<Item = StatusCode>) -> Self {
        self.with_options(|options| options.did_nothing_on.extend(statuses))
    }

    /// [`FormRoute::repeatable`](super::FormRoute::repeatable), for the server function named last.
    #[track_caller]
    pub fn repeatable(self) -> Self {
        self.with_options(|options| options.repeatable = true)
    }

    /// [`FormRoute::ignore_field`](super::FormRoute::ignore_field), for the server function named
    /// last.
    #[track_caller]
    pub fn ignore_field(self, name: &str) -> Self {
        self.with_options(|options| options.ignored_fields.push(name.to_owned()))
    }

    #[track_caller]
    fn with_options(mut self, change: impl FnOnce(&mut RouteOptions)) -> Self {
        let (path, options) = (self.last_server_fn.as_mut())
            .expect("give this option just after the `.server_fn::<F>()` that it is for");
        change(options);
        self.forms.mounts.set_server_fn(path, options.clone());
        self
    }
}

/// Takes `F`'s place in Leptos's registry.
struct GuardedFn<F>(F);

impl<F: AxumServerFn> ServerFn for GuardedFn<F> {
    const PATH: &'static str = F::PATH;
    type Client = F::Client;
    type Server = F::Server;
    type Protocol = NotingEntry;
    type Output = F::Output;
    type Error = F::Error;
    type InputStreamError = F::InputStreamError;
    type OutputStreamError = F::OutputStreamError;

    /// The first is innermost, so the function's own, which may authenticate, run before a replay.
    fn middlewares() -> Vec<Arc<dyn Layer<Request<Body>, Response>>> {
        let mut middlewares = F::middlewares();
        middlewares.insert(0, Arc::new(GuardLayer(F::PATH)));
        middlewares
    }

    fn run_body(self) -> impl Future<Output = Result<F::Output, F::Error>> + Send {
        self.0.run_body()
    }
}

/// `F`'s own protocol, which also frees the token when the arguments can't be decoded, or the
/// function finds them wrong.
struct NotingEntry;

impl<F: AxumServerFn>
    Protocol<
        GuardedFn<F>,
        F::Output,
        F::Client,
        F::Server,
        F::Error,
        F::InputStreamError,
        F::OutputStreamError,
    > for NotingEntry
{
    const METHOD: Method = F::Protocol::METHOD;

    async fn run_server<B, Fut>(request: Request<Body>, body: B) -> Result<Response, F::Error>
    where
        B: Fn(GuardedFn<F>) -> Fut + Send,
        Fut: Future<Output = Result<F::Output, F::Error>> + Send,
    {
        let submission = request.extensions().get::<Submission>().cloned();
        let entry = &Entry::default();
        let noting = move |arguments| {
            entry.note();
            body(GuardedFn(arguments))
        };
        let mut answer = F::Protocol::run_server(request, noting).await;
        if let (Some(submission), Err(error)) = (&submission, &mut answer)
            && let Some(errors) = field_errors::server_fn::take(error)
        {
            submission.reject(errors);
        }
        entry.free_unless_noted(submission);
        answer
    }

    fn run_client(
        path: &str,
        arguments: GuardedFn<F>,
    ) -> impl Future<Output = Result<F::Output, F::Error>> + Send {
        F::Protocol::run_client(path, arguments.0)
    }
}

type Function = BoxedService<Request<Body>, Response>;

struct GuardLayer(&'static str);

impl Layer<Request<Body>, Response> for GuardLayer {
    fn layer(&self, function: Function) -> Function {
        let guard = GuardService(self.0, Arc::new(Mutex::new(function)));
        let serialize_error = guard.1.lock().ser;
        BoxedService::new(serialize_error, guard)
    }
}

#[derive(Clone)]
struct GuardService(&'static str, Arc<Mutex<Function>>);

impl Service<Request<Body>, Response> for GuardService {
    fn run(
        &mut self,
        request: Request<Body>,
        _: fn(ServerFnErrorErr) -> Bytes,
    ) -> BoxFuture<'static, Response> {
        let page = request.extensions().get::<Page>();
        let options = page.and_then(|page| page.forms().mounts.server_fn(self.0));
        let guard = FormGuard::new(self.0, options.unwrap_or_default());
        Box::pin(
            guard
                .serve(request, self.clone())
                .map(|Ok(response)| response),
        )
    }
}

impl Handler for GuardService {
    type Error = Infallible;

    fn handle(
        self,
        request: Request<Body>,
    ) -> impl Future<Output = Result<Response, Infallible>> + Send {
        self.1.lock().run(request).map(Ok)
    }
}
