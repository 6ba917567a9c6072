//! Gives tokens to a page as it is rendered.

use std::sync::Arc;

use axum::{
    body::{Body, HttpBody},
    extract::OriginalUri,
    response::Response,
};
use futures_util::{StreamExt, future::join_all};
use http::{HeaderMap, HeaderValue, Method, Request, Uri, header, request::Parts};
use http_body_util::{BodyStream, StreamBody};
use parking_lot::Mutex;

use super::{Forms, browser, routes::Route};
use crate::{
    engine::{
        Engine,
        record::hash_parts,
        token::{Holder, Token, TokenError},
    },
    http::{Refusal, service::Handler},
    protocol::{Code, Grant, PAGE_FIELD, Progress, RESULT_PARAMETER, TOKEN_FIELD},
};

/// The page being rendered, which can ask for tokens. An axum extractor under the forms layer.
///
/// The layer stores each token before the bytes that hold it leave, sets the browser's cookie, and
/// keeps the page out of shared caches.
#[derive(Clone)]
pub struct Page(pub(super) Arc<Visit>);

pub(super) struct Visit {
    forms: Arc<Forms>,
    pub holder: Holder,
    /// For a browser that came without one.
    new_cookie: Option<HeaderValue>,
    /// Before any router took a prefix off.
    uri: Uri,
    /// How much of the path that was.
    nested: usize,
    tokens: Mutex<Tokens>,
    #[cfg(feature = "leptos")]
    pub outcome: std::sync::OnceLock<super::result_page::Outcome>,
}

#[derive(Default)]
struct Tokens {
    unarmed: Vec<Token>,
    any: bool,
    /// The headers have gone, and allow a shared cache.
    too_late: bool,
}

impl Page {
    /// The hidden inputs for a form that posts to `action`, as HTML to put inside it unescaped.
    ///
    /// It fails if the layer doesn't guard that path.
    pub fn hidden_fields(&self, action: &str) -> Result<String, Refusal> {
        let token = self
            .token(action)?
            .map(|grant| grant.token)
            .unwrap_or_default();
        Ok(hidden_input(TOKEN_FIELD, &token) + &hidden_input(PAGE_FIELD, &self.location()))
    }

    /// `None` if no token can be given now. The form then gets one when it is sent.
    pub(crate) fn token(&self, action: &str) -> Result<Option<Grant>, Refusal> {
        let route = self.route(action).ok_or_else(|| {
            Refusal::misconfigured(format!(
                "A form posts to {action:?}, which has no guard. Add it to the layer with \
                 `.server_fn::<F>()` or `.route(path)`."
            ))
        })?;
        Ok(self.token_for(route))
    }

    pub(super) fn token_for(&self, route: Route) -> Option<Grant> {
        let mut tokens = self.0.tokens.lock();
        if tokens.too_late {
            return None;
        }
        tokens.any = true;
        let token = self.engine().mint(route.action, &self.0.holder).ok()?;
        tokens.unarmed.push(token);
        Some(
            self.engine()
                .grant(&token, &self.0.holder, Progress::Unsent),
        )
    }

    /// The page's path and query, as the browser has them.
    pub(crate) fn location(&self) -> String {
        let (path, prefix) = (self.0.uri.path(), self.prefix());
        let has_prefix = path
            .strip_prefix(prefix)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
        let mut location = [if has_prefix { "" } else { prefix }, path].concat();
        let query = self.0.uri.query().unwrap_or_default().split('&');
        let query = query.filter(|pair| !pair.is_empty() && !pair.starts_with(RESULT_PARAMETER));
        for (index, pair) in query.enumerate() {
            location.extend([if index == 0 { "?" } else { "&" }, pair]);
        }
        location
    }

    /// Tells the signed-in user from others at this browser. The browser's id, which scripts can't
    /// read, keeps it from naming them.
    pub(crate) fn user_mark(&self) -> Option<String> {
        let Holder { browser, user } = &self.0.holder;
        let mark = hash_parts(&[b"user mark", browser, user.as_ref()?]);
        Some(u128::from_le_bytes(mark).to_string())
    }

    /// What comes before the token routes' paths.
    pub(crate) fn prefix(&self) -> &str {
        match self.0.forms.routes.prefix.as_str() {
            "" => &self.0.uri.path()[..self.0.nested],
            prefix => prefix,
        }
    }

    pub(super) fn new(forms: Arc<Forms>, parts: &Parts) -> Self {
        let known = browser::id(&parts.headers);
        let browser = known.unwrap_or_else(rand::random);
        let new_cookie = known
            .is_none()
            .then(|| browser::set_cookie(&browser, forms.https || browser::came_over_https(parts)));
        let user = forms.user.as_ref().and_then(|user| user(parts));
        let user = user.map(|user| hash_parts(&[b"user", user.as_bytes()]));
        let uri = parts
            .extensions
            .get::<OriginalUri>()
            .map_or(&parts.uri, |original| &original.0);
        let inner = parts.uri.path().trim_end_matches('/');
        let nested = uri
            .path()
            .trim_end_matches('/')
            .strip_suffix(inner)
            .map_or(0, str::len);
        Self(Arc::new(Visit {
            forms,
            holder: Holder { browser, user },
            new_cookie,
            uri: uri.clone(),
            nested,
            tokens: Mutex::default(),
            #[cfg(feature = "leptos")]
            outcome: Default::default(),
        }))
    }

    pub(super) fn engine(&self) -> &Arc<Engine> {
        &self.0.forms.engine
    }

    /// The guarded route that a path, or a URL with a query, leads to.
    pub(super) fn route(&self, action: &str) -> Option<Route> {
        let path = action.split(['?', '#']).next()?;
        self.0.forms.routes.find(path, self.prefix())
    }

    pub(super) fn sign(&self, token: &Token) -> String {
        token.sign(&self.engine().keyring, &self.0.holder)
    }

    /// Checks that a token was issued to this visitor, and for this route if one is given.
    pub(super) fn verify(&self, token: &[u8], route: Option<Route>) -> Result<Token, Refusal> {
        if self.0.new_cookie.is_some() {
            return Err(Refusal::cookie_missing());
        }
        match Token::verify(token.trim_ascii(), &self.engine().keyring, &self.0.holder) {
            Ok(token) if route.is_none_or(|route| route.action.path == token.action.path) => {
                Ok(token)
            }
            Ok(_) | Err(TokenError::Invalid) => Err(Code::TokenInvalid.into()),
            Err(TokenError::UnknownSecret) => Err(Refusal::because(
                Code::TokenInvalid,
                "The form's token was signed with a secret that this server lacks, so this request \
                 did nothing. Every server needs the same secret, and a retired one in `previous_secret`.",
            )),
        }
    }

    pub(super) fn set_cookie(&self, headers: &mut HeaderMap) {
        if let Some(cookie) = &self.0.new_cookie {
            headers.append(header::SET_COOKIE, cookie.clone());
        }
    }

    /// Serves a request that is not a submission.
    pub(super) async fn show<H: Handler>(
        self,
        request: Request<Body>,
        handler: H,
    ) -> Result<Response, H::Error> {
        if request.method() == Method::GET && browser::wants_html(request.headers()) {
            self.engine().learn_generation().await;
        }
        // Such a request comes without the cookie, and a new one would orphan the open forms.
        if self.0.new_cookie.is_some() && !request.method().is_safe() {
            let (parts, body) = request.into_parts();
            self.0.tokens.lock().too_late = browser::is_cross_origin(&parts);
            return Rendering(self, handler)
                .handle(Request::from_parts(parts, body))
                .await;
        }
        #[cfg(feature = "leptos")]
        if request
            .uri()
            .query()
            .is_some_and(|query| query.contains(RESULT_PARAMETER))
        {
            return Box::pin(self.show_result(request, handler)).await;
        }
        Rendering(self, handler).handle(request).await
    }

    /// Does for a response what its tokens need, those of a stream's later chunks included.
    pub(super) async fn finish(self, mut response: Response) -> Response {
        let still_rendering =
            response.body().size_hint().exact().is_none() && is_html(response.headers());
        {
            let mut tokens = self.0.tokens.lock();
            let may_come = still_rendering && !tokens.too_late && !is_public(response.headers());
            tokens.too_late = !(tokens.any || may_come);
            if tokens.too_late {
                return response;
            }
        }
        self.set_cookie(response.headers_mut());
        if !cache_control_has(response.headers(), "no-store") {
            response.headers_mut().insert(
                header::CACHE_CONTROL,
                HeaderValue::from_static("private, no-cache"),
            );
        }
        self.clone().arm().await;
        if response.body().size_hint().exact().is_some() {
            return response;
        }
        response.map(|body| {
            Body::new(StreamBody::new(BodyStream::new(body).then(move |frame| {
                let armed = self.clone().arm();
                async { (armed.await, frame).1 }
            })))
        })
    }

    /// If the store is down the page is still shown, and its form asks before it is sent.
    async fn arm(self) {
        let unarmed = std::mem::take(&mut self.0.tokens.lock().unarmed);
        join_all(unarmed.into_iter().map(|token| self.engine().arm(token))).await;
    }
}

/// A handler that can ask its page for tokens.
pub(super) struct Rendering<H>(pub Page, pub H);

impl<H: Handler> Handler for Rendering<H> {
    type Error = H::Error;

    async fn handle(self, mut request: Request<Body>) -> Result<Response, H::Error> {
        let Self(page, handler) = self;
        request.extensions_mut().insert(page.clone());
        let response = handler.handle(request).await?;
        Ok(page.finish(response).await)
    }
}

pub(super) fn hidden_input(name: &str, value: &str) -> String {
    let [name, value] = [name, value].map(html_escape::encode_quoted_attribute);
    format!(r#"<input type="hidden" name="{name}" value="{value}">"#)
}

pub(super) fn is_html(headers: &HeaderMap) -> bool {
    let start = headers
        .get(header::CONTENT_TYPE)
        .and_then(|value| value.as_bytes().first_chunk::<9>());
    start.is_some_and(|start| start.eq_ignore_ascii_case(b"text/html"))
}

fn is_public(headers: &HeaderMap) -> bool {
    cache_control_has(headers, "public") || cache_control_has(headers, "s-maxage")
}

fn cache_control_has(headers: &HeaderMap, directive: &str) -> bool {
    let mut values = headers
        .get_all(header::CACHE_CONTROL)
        .iter()
        .flat_map(HeaderValue::to_str);
    values.any(|value| value.to_ascii_lowercase().contains(directive))
}
