//! Mounts a handler together with its guard.

use std::{convert::Infallible, sync::Arc};

use axum::{
    Router,
    extract::Request,
    response::IntoResponse,
    routing::{MethodFilter, MethodRouter, Route},
};
use http::StatusCode;
use tower::{Layer, Service, layer::layer_fn};

use super::{FormGuard, Mounts};
use crate::{
    DedupGuard, Onceform,
    http::{Guarded, GuardedHandler, handler, options::RouteOptions, service::Role},
};

impl Onceform {
    /// A route that runs `handler` once for each form that is posted to `path`. Pass it to
    /// `Router::merge`.
    ///
    /// The guard is part of the route, so no nesting or order of calls reaches the handler without
    /// it. It needs the [`forms`](Self::forms) layer outside it, and without that refuses every
    /// request.
    ///
    /// ```
    /// # use axum::{Router, http::StatusCode};
    /// # use onceform::{Onceform, Secret, store::MemoryStore};
    /// # let once = Onceform::new(MemoryStore::new(), Secret::random());
    /// let cancel = once
    ///     .route("/orders/{id}/cancel", async || "Cancelled")
    ///     .did_nothing_on([StatusCode::NOT_FOUND]);
    /// let app: Router = Router::new().merge(cancel).layer(once.forms());
    /// ```
    ///
    /// A path can't be named apart from its handler:
    ///
    /// ```compile_fail,E0599
    /// # fn layer(once: onceform::Onceform) {
    /// once.forms().route("/contact");
    /// # }
    /// ```
    pub fn route<T, S>(&self, path: &str, handler: impl GuardedHandler<T, S>) -> FormRoute<S>
    where
        S: Clone + Send + Sync + 'static,
    {
        FormRoute {
            mounts: self.mounts.clone(),
            path: path.to_owned(),
            methods: MethodFilter::POST,
            handler: Box::new(move |methods| handler::on(methods, handler)),
            options: RouteOptions::default(),
        }
    }
}

/// A form's handler and its guard, to merge into a router. Made by [`Onceform::route`].
#[must_use = "pass it to `Router::merge`"]
pub struct FormRoute<S = ()> {
    mounts: Arc<Mounts>,
    path: String,
    methods: MethodFilter,
    handler: Box<dyn FnOnce(MethodFilter) -> MethodRouter<S> + Send>,
    options: RouteOptions,
}

impl<S: Clone + Send + Sync + 'static> FormRoute<S> {
    /// The methods to take in place of POST. Safe ones, such as GET, pass the guard unchecked.
    pub fn methods(mut self, methods: MethodFilter) -> Self {
        self.methods = methods;
        self
    }

    /// Runs the handler again after a crash or a loss in the store, so that its outcome is never
    /// unknown. All its work must be inside `dedup`, keyed by its [`Submission`](crate::Submission).
    pub fn resumable(mut self, dedup: impl DedupGuard) -> Self {
        self.options.resume_with(dedup);
        self
    }

    /// Takes an answer with one of these statuses to have
    /// [done nothing](crate::Submission::did_nothing).
    pub fn did_nothing_on(mut self, statuses: impl IntoIterator<Item = StatusCode>) -> Self {
        self.options.did_nothing_on.extend(statuses);
        self
    }

    /// Runs the same content from a newly loaded page again, without asking, as "add one more" does.
    pub fn repeatable(mut self) -> Self {
        self.options.repeatable = true;
        self
    }

    /// Leaves a field that changes by itself, such as a timestamp, out of what counts as the same
    /// intent. The usual CSRF and captcha fields are left out already.
    pub fn ignore_field(mut self, name: &str) -> Self {
        self.options.ignored_fields.push(name.to_owned());
        self
    }

    /// Puts a layer between the guard and the handler, such as a `DefaultBodyLimit`. It doesn't run
    /// for a duplicate, so authentication belongs on the router instead.
    pub fn layer<L>(self, layer: L) -> Self
    where
        L: Layer<Route> + Clone + Send + Sync + 'static,
        L::Service: Service<Request, Response: IntoResponse, Error = Infallible, Future: Send>,
        L::Service: Clone + Send + Sync + 'static,
    {
        let inner = self.handler;
        Self {
            handler: Box::new(move |methods| inner(methods).route_layer(layer)),
            ..self
        }
    }
}

impl<S: Clone + Send + Sync + 'static> From<FormRoute<S>> for Router<S> {
    #[track_caller]
    fn from(route: FormRoute<S>) -> Self {
        let options = Arc::new(route.options);
        route.mounts.add(&route.path, options.clone());
        let guard = FormGuard::new(&route.path, options);
        let guard = layer_fn(move |inner| Guarded {
            inner,
            role: Role::Form(guard.clone()),
        });
        Router::new().route(
            &route.path,
            (route.handler)(route.methods).route_layer(guard),
        )
    }
}

impl<S> std::fmt::Debug for FormRoute<S> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "FormRoute({:?})", self.path)
    }
}
