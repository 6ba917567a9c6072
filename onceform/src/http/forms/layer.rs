//! The outermost layer: the browser's cookie, the token routes, and each submission's receipt.

use std::sync::Arc;

use axum::{
    body::Body,
    response::{IntoResponse, Response},
};
use futures_util::{FutureExt, future::BoxFuture};
use http::{HeaderValue, Request, StatusCode, header};
use tower::Layer;

use super::{
    Mounts, Notice, Page, browser::Sender, deliver::deliver, native, rendering::Rendering,
    sign_out, token_routes,
};
use crate::{
    Onceform,
    engine::Engine,
    http::{
        Guarded, Refusal,
        exchange::{Exchange, Served, add_layer_headers},
        keys::KEY,
        service::{Handler, Role},
    },
};

const NO_GUARD: &str = "This request carries a form token, and its route has no guard. Mount it \
    with `once.route(path, handler)`, or name it with `once.forms().server_fn::<F>()`.";

impl Onceform {
    /// The outermost layer. It sets the browser's cookie, gives pages their tokens, serves the token
    /// routes, and writes each guarded request's receipt.
    ///
    /// Add it after the routes, the fallback and the app's own layers. Those then run to their end
    /// when a client leaves, and a duplicate gets the answer as they left it. Timeouts,
    /// compression and CORS go outside it.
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
    ///     .route("/contact", get(form))
    ///     .merge(once.route("/contact", async || "Thank you"))
    ///     .layer(once.forms());
    /// ```
    pub fn forms(&self) -> FormsLayer {
        let forms = Forms {
            engine: self.engine.clone(),
            mounts: self.mounts.clone(),
            prefix: String::new(),
            https: false,
            allowed_origins: Vec::new(),
            render_notice: None,
        };
        FormsLayer {
            forms: Arc::new(forms),
            #[cfg(feature = "leptos")]
            last_server_fn: None,
        }
    }
}

/// The layer that goes outside an app's own. Made by [`Onceform::forms`].
#[derive(Clone)]
#[must_use]
pub struct FormsLayer {
    pub(super) forms: Arc<Forms>,
    #[cfg(feature = "leptos")]
    pub(super) last_server_fn: Option<(&'static str, crate::http::options::RouteOptions)>,
}

type RenderNotice = Arc<dyn Fn(&Notice) -> String + Send + Sync>;

#[derive(Clone)]
pub(in crate::http) struct Forms {
    pub(super) engine: Arc<Engine>,
    pub(super) mounts: Arc<Mounts>,
    /// Empty, or with a slash before and none after.
    pub(super) prefix: String,
    pub(super) https: bool,
    /// In lower case, with no slash after.
    pub(super) allowed_origins: Vec<String>,
    pub(super) render_notice: Option<RenderNotice>,
}

impl FormsLayer {
    /// The path under which browsers reach the app, such as `/shop`, whether or not a proxy takes
    /// it off. The token routes move under it.
    pub fn prefix(mut self, prefix: &str) -> Self {
        Arc::make_mut(&mut self.forms).prefix = match prefix.trim().trim_matches('/') {
            "" => String::new(),
            prefix => format!("/{prefix}"),
        };
        self
    }

    /// Always marks the browser cookie `Secure`. Without this it is marked so when a request shows
    /// that it came over https, which a proxy that rewrites `Host` and adds no headers can hide.
    pub fn https(mut self) -> Self {
        Arc::make_mut(&mut self.forms).https = true;
        self
    }

    /// Lets pages of another origin, such as `https://app.example`, send this app's forms or show
    /// them in a frame. A script there also needs [CORS](crate::http::cors).
    ///
    /// # Panics
    /// If `origin` is not a scheme and a host, with or without a port.
    #[track_caller]
    pub fn allow_origin(mut self, origin: &str) -> Self {
        let origin = origin.trim().trim_end_matches('/').to_ascii_lowercase();
        assert!(
            super::browser::origin_of(&origin).as_ref() == Some(&origin),
            "{origin:?} is not an origin; write it as in \"https://app.example\""
        );
        Arc::make_mut(&mut self.forms).allowed_origins.push(origin);
        self
    }

    /// Renders the pages that the kit shows to a browser with no script, so that they can have the
    /// app's look and language. `render` gives a whole HTML document. See [`Notice`].
    pub fn pages(mut self, render: impl Fn(&Notice) -> String + Send + Sync + 'static) -> Self {
        Arc::make_mut(&mut self.forms).render_notice = Some(Arc::new(render));
        self
    }
}

impl<S> Layer<S> for FormsLayer {
    type Service = Guarded<S>;

    fn layer(&self, inner: S) -> Guarded<S> {
        Guarded {
            inner,
            role: Role::Outermost(self.forms.clone()),
        }
    }
}

impl Forms {
    pub fn serve<H: Handler>(
        self: Arc<Self>,
        request: Request<Body>,
        app: H,
    ) -> BoxFuture<'static, Result<Response, H::Error>> {
        // Of two such layers, the outer one does the work.
        if request.extensions().get::<Page>().is_some() {
            return Box::pin(app.handle(request));
        }
        let (parts, body) = request.into_parts();
        let page = Page::new(self, &parts);
        if let Some(asset) = super::assets::serve(&page, &parts) {
            return Box::pin(std::future::ready(Ok(asset)));
        }
        match token_routes::find(&page, &parts) {
            Some(_) if page.forms().mounts.names_users() => {
                Box::pin(ask_user_layer(page, Request::from_parts(parts, body), app))
            }
            Some(route) => Box::pin(route.answer(page, parts).map(Ok)),
            None if parts.method.is_safe() => {
                Box::pin(page.show(Request::from_parts(parts, body), app))
            }
            None => serve_unsafe(page, Request::from_parts(parts, body), app),
        }
    }
}

/// A token names its user, whom only the layer inside the app's sign-in knows. So that one answers.
async fn ask_user_layer<H: Handler>(
    page: Page,
    mut request: Request<Body>,
    app: H,
) -> Result<Response, H::Error> {
    request.extensions_mut().insert(page.clone());
    let response = app.handle(request).await?;
    Ok(match response.status() {
        StatusCode::NOT_FOUND => page
            .check_user_is_named()
            .map(|()| response)
            .into_response(),
        _ => response,
    })
}

/// Serves a request that a guard further in may claim.
fn serve_unsafe<H: Handler>(
    page: Page,
    mut request: Request<Body>,
    app: H,
) -> BoxFuture<'static, Result<Response, H::Error>> {
    let (mounts, path) = (&page.forms().mounts, page.path());
    let may_be_form = mounts.is_resumable(path).is_some();
    if page.sender().has_token_header() && !may_be_form {
        let refusal = Refusal::misconfigured(NO_GUARD).counted("form");
        return Box::pin(std::future::ready(Ok(refusal.into_response())));
    }
    let headers = request.headers_mut();
    if may_be_form || headers.contains_key(&KEY) {
        // A receipt must suit any client, so it is stored uncompressed.
        headers.remove(header::ACCEPT_ENCODING);
    }
    if mounts.server_fn(path).is_some() {
        // Asked for HTML, a server function answers with a redirect and drops its result.
        headers.insert(header::ACCEPT, HeaderValue::from_static("*/*"));
    }
    let (exchange, awaited) = Exchange::new();
    request.extensions_mut().insert(exchange.clone());
    let engine = page.engine().clone();
    let serving = async move {
        let arrival = match may_be_form && page.sender() == Sender::Native {
            true => match Box::pin(native::receive(&page, request)).await {
                Ok(arrival) => arrival,
                Err(refusal) => {
                    let refused = native::deliver(&page, None, Err(refusal.counted("form")));
                    return Ok(Box::pin(refused).await);
                }
            },
            false => native::Arrival::of(request),
        };
        let app = Rendering(page.clone(), app).handle(arrival.request);
        let (answer, headers) = match awaited.serve(Box::pin(app)).await {
            Served::Guarded { answer, headers } => (answer, headers),
            Served::Unguarded(response) => {
                let response = after_no_guard(&page, response?, arrival.has_token_field);
                return Ok(sign_out::notice(&page, response, true).await);
            }
        };
        let mut response = deliver(&page, answer).await;
        add_layer_headers(&mut response, &headers);
        Ok(response)
    };
    Box::pin(exchange.outliving(&engine, serving))
}

fn after_no_guard(page: &Page, mut response: Response, has_token_field: bool) -> Response {
    // A script would follow a redirect, take the page for a proxy's, and send again.
    if page.sender() == Sender::Script && response.status().is_redirection() {
        *response.status_mut() = StatusCode::UNAUTHORIZED;
    }
    if page.sender().has_token_header() && response.status().is_success() {
        return Refusal::misconfigured(NO_GUARD)
            .counted("form")
            .into_response();
    }
    // A redirect may be a sign-in layer's, so the person keeps the answer.
    if has_token_field && response.status().as_u16() < 400 {
        tracing::warn!("Unless a layer answered it first: {NO_GUARD}");
    }
    response
}
