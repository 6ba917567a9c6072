//! The form door: its layer, and where each request under it goes.

mod browser;
mod html;
mod join;
mod native;
mod page;
#[cfg(feature = "leptos")]
mod refill;
mod refusal_page;
mod rendering;
#[cfg(feature = "leptos")]
mod result_page;
mod routes;
mod submit;
mod token_routes;

use std::{future::ready, sync::Arc};

use axum::{
    body::Body,
    response::{IntoResponse, Response},
};
use futures_util::{FutureExt, future::BoxFuture};
use http::{HeaderName, Method, Request, request::Parts};
use tower::Layer;

pub use self::page::Page;
use self::routes::Routes;
use super::{
    Guarded, Refusal,
    guard::counted,
    keys::Identify,
    service::{Handler, HttpDoor},
};
use crate::{
    Onceform,
    engine::Engine,
    protocol::{RECEIPT_PATH, SCRIPT_HEADER, TOKEN_HEADER, TOKEN_PATH},
};

static TOKEN: HeaderName = HeaderName::from_static(TOKEN_HEADER);

impl Onceform {
    /// A layer that guards the routes you name with tokens, and serves the token routes.
    ///
    /// Put it on the whole router, after the routes and the fallback, since pages get their tokens
    /// from it too. Add authentication and compression after it, so that they are outside it.
    ///
    /// ```
    /// # use axum::{Router, response::Html, routing::get};
    /// # use onceform::{Onceform, Page, Refusal, Secret, store::MemoryStore};
    /// # let once = Onceform::new(MemoryStore::new(), Secret::random());
    /// async fn form(page: Page) -> Result<Html<String>, Refusal> {
    ///     let hidden = page.hidden_fields("/contact")?;
    ///     Ok(Html(format!("<form method=post>{hidden}<button>Send</button></form>")))
    /// }
    ///
    /// let app: Router = Router::new()
    ///     .route("/contact", get(form).post(async || "Thank you"))
    ///     .layer(once.forms().route("/contact"));
    /// ```
    pub fn forms(&self) -> FormsLayer {
        let engine = self.engine.clone();
        FormsLayer(Arc::new(Forms {
            engine,
            routes: Routes::default(),
            user: None,
            https: false,
        }))
    }
}

/// Guards form submissions by their tokens. Made by [`Onceform::forms`].
#[derive(Clone)]
#[must_use]
pub struct FormsLayer(Arc<Forms>);

#[derive(Clone)]
pub(super) struct Forms {
    engine: Arc<Engine>,
    routes: Routes,
    user: Option<Identify>,
    https: bool,
}

impl FormsLayer {
    /// Guards every method but the safe ones on a path, written as in axum: `/orders/{id}/cancel`.
    ///
    /// # Panics
    /// If the path is malformed, or was named before.
    #[track_caller]
    pub fn route(mut self, path: &str) -> Self {
        Arc::make_mut(&mut self.0).routes.add(path, false);
        self
    }

    /// Guards a Leptos server function.
    ///
    /// Give it an `endpoint`. Its default path changes with the folder it is built in, and a token
    /// is good for one path only.
    ///
    /// # Panics
    /// If the function is called with GET, or was named before.
    #[cfg(feature = "leptos")]
    #[track_caller]
    pub fn server_fn<F: leptos::server_fn::ServerFn>(mut self) -> Self {
        let method = <F::Protocol as leptos::server_fn::Protocol<
            F,
            F::Output,
            F::Client,
            F::Server,
            F::Error,
            F::InputStreamError,
            F::OutputStreamError,
        >>::METHOD;
        assert!(
            !method.is_safe(),
            "the server function at {} is called with {method}, which can't be guarded; give it a POST input",
            F::PATH
        );
        Arc::make_mut(&mut self.0).routes.add(F::PATH, true);
        self
    }

    /// Has the route named just before run again after a crash or a loss in the store, so that its
    /// outcome is never unknown. All its work must be inside the SQL dedup guard, keyed by its
    /// [`Submission`](crate::Submission).
    ///
    /// # Panics
    /// If no route was named before it.
    #[track_caller]
    pub fn resumable(mut self) -> Self {
        Arc::make_mut(&mut self.0).routes.make_last_resumable();
        self
    }

    /// Names the signed-in user, so that a token issued to one user is no good to the next one at
    /// the same browser. The layer that signs users in must be added after this one.
    pub fn user(mut self, user: impl Fn(&Parts) -> Option<String> + Send + Sync + 'static) -> Self {
        Arc::make_mut(&mut self.0).user = Some(Arc::new(user));
        self
    }

    /// The path under which browsers reach the app, such as `/shop`, whether or not a proxy takes
    /// it off. The token routes move under it.
    pub fn prefix(mut self, prefix: &str) -> Self {
        Arc::make_mut(&mut self.0).routes.set_prefix(prefix);
        self
    }

    /// Always marks the browser cookie `Secure`. Without this it is marked so when a request shows
    /// that it came over https, which a proxy that rewrites `Host` and adds no headers can hide.
    pub fn https(mut self) -> Self {
        Arc::make_mut(&mut self.0).https = true;
        self
    }
}

impl<S> Layer<S> for FormsLayer {
    type Service = Guarded<S>;

    fn layer(&self, inner: S) -> Guarded<S> {
        Guarded {
            inner,
            door: HttpDoor::Forms(self.0.clone()),
        }
    }
}

impl Forms {
    pub fn serve<H: Handler>(
        self: Arc<Self>,
        request: Request<Body>,
        handler: H,
    ) -> BoxFuture<'static, Result<Response, H::Error>> {
        let (parts, body) = request.into_parts();
        let page = Page::new(self, &parts);
        if parts.method == Method::GET {
            let path = parts.uri.path();
            match path
                .strip_prefix(page.prefix())
                .filter(|rest| rest.starts_with("/onceform/"))
                .unwrap_or(path)
            {
                TOKEN_PATH => return own_route(token_routes::token(page, parts)),
                RECEIPT_PATH => return own_route(token_routes::receipt(page, parts)),
                _ => {}
            }
            if parts.headers.contains_key(SCRIPT_HEADER) && page.route(path).is_some() {
                return own_route(ready(Ok(token_routes::probe())));
            }
        }
        if !parts.method.is_safe() {
            if let Some(route) = page.route(parts.uri.path()) {
                let parts = Box::new(parts);
                return Box::pin(submit::submit(page, route, parts, body, handler).map(Ok));
            }
            if parts.headers.contains_key(&TOKEN) {
                return own_route(ready(Err(Refusal::misconfigured(
                    "This request carries a form token, and its route has no guard. Add the route \
                     to the layer with `.server_fn::<F>()` or `.route(path)`.",
                ))));
            }
        }
        Box::pin(page.show(Request::from_parts(parts, body), handler))
    }
}

fn own_route<E>(
    answer: impl Future<Output = Result<Response, Refusal>> + Send + 'static,
) -> BoxFuture<'static, Result<Response, E>> {
    Box::pin(answer.map(|answer| Ok(counted("form", answer).into_response())))
}
