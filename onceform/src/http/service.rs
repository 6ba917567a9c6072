//! The tower service that every layer of the kit makes.

use std::{
    future::Future,
    sync::Arc,
    task::{Context, Poll},
};

use axum::{BoxError, body::Body, response::Response};
use bytes::Bytes;
use futures_util::{TryFutureExt, future::BoxFuture};
use http::Request;
use tower::Service;

use super::{
    forms::{FormGuard, Forms, name_user},
    keys::Keys,
    naming::Naming,
};

/// A service behind one of the kit's layers.
///
/// If the inner service fails on a guarded request, the error is logged and the answer is a 500.
/// The submission doesn't run again, unless its route is resumable.
#[derive(Clone)]
pub struct Guarded<S> {
    pub(super) inner: S,
    pub(super) role: Role,
}

#[derive(Clone)]
pub(super) enum Role {
    Outermost(Arc<Forms>),
    User(Naming),
    Form(FormGuard),
    Keys(Arc<Keys>),
}

impl<S, In, Out> Service<Request<In>> for Guarded<S>
where
    S: Service<Request<Body>, Response = http::Response<Out>> + Clone + Send + 'static,
    S::Future: Send,
    S::Error: Into<BoxError> + Send,
    In: http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
    Out: http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    type Response = Response;
    type Error = S::Error;
    type Future = BoxFuture<'static, Result<Response, S::Error>>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(cx)
    }

    fn call(&mut self, request: Request<In>) -> Self::Future {
        // The clone stays behind, since it is the original that was polled ready.
        let clone = self.inner.clone();
        let inner = Ready(std::mem::replace(&mut self.inner, clone));
        let request = request.map(Body::new);
        match &self.role {
            Role::Outermost(forms) => forms.clone().serve(request, inner),
            Role::User(naming) => Box::pin(name_user(naming.clone(), request, inner)),
            Role::Form(guard) => Box::pin(guard.clone().serve(request, inner)),
            Role::Keys(keys) => keys.clone().serve(request, inner),
        }
    }
}

/// Whatever is behind the guard, good for one call.
pub(super) trait Handler: Send + 'static {
    type Error: Into<BoxError> + Send;

    fn handle(
        self,
        request: Request<Body>,
    ) -> impl Future<Output = Result<Response, Self::Error>> + Send;
}

struct Ready<S>(S);

impl<S, Out> Handler for Ready<S>
where
    S: Service<Request<Body>, Response = http::Response<Out>> + Send + 'static,
    S::Future: Send,
    S::Error: Into<BoxError> + Send,
    Out: http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    type Error = S::Error;

    fn handle(
        mut self,
        request: Request<Body>,
    ) -> impl Future<Output = Result<Response, S::Error>> + Send {
        self.0
            .call(request)
            .map_ok(|response| response.map(Body::new))
    }
}
