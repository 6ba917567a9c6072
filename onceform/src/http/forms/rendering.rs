//! Gives tokens to a page as it is rendered. They are only signed, so a page view stores nothing.

use axum::{
    body::{Body, HttpBody},
    response::Response,
};
use http::{HeaderMap, HeaderValue, Request, header};

use super::{Page, native::hidden_input, page::asks_for_result, sign_out};
use crate::{
    http::{Refusal, service::Handler},
    protocol::{PAGE_FIELD, TOKEN_FIELD},
};

#[derive(Default)]
pub(super) struct Tokens {
    any: bool,
    /// No more are given, since the response sets no cookie and may reach a shared cache.
    closed: bool,
}

impl Page {
    /// The hidden inputs for a form that posts to `action`, as HTML to put inside it unescaped.
    ///
    /// It fails if no guarded route has that path.
    pub fn hidden_fields(&self, action: &str) -> Result<String, Refusal> {
        let token = self.token(action)?;
        Ok(hidden_input(TOKEN_FIELD, &token) + &hidden_input(PAGE_FIELD, &self.location()))
    }

    /// Empty if no token can be given now. The form then gets one when it is sent.
    pub(crate) fn token(&self, action: &str) -> Result<String, Refusal> {
        self.check_user_is_named()?;
        let action = self.action(action).ok_or_else(|| {
            Refusal::misconfigured(format!(
                "A form posts to {action:?}, which has no guard. Mount it with \
                 `once.route(path, handler)`, or name it with `once.forms().server_fn::<F>()`."
            ))
        })?;
        let mut tokens = self.0.tokens.lock();
        if tokens.closed {
            return Ok(String::new());
        }
        tokens.any = true;
        Ok(self.sign(&self.engine().mint(action, &self.holder())))
    }

    /// An app that has only keys gives no tokens.
    pub(super) async fn follow_generations(&self) {
        if self.forms().mounts.has_forms() {
            self.engine().follow_generations().await;
        }
    }

    /// Serves a request with a safe method.
    pub(super) async fn show<H: Handler>(
        self,
        request: Request<Body>,
        handler: H,
    ) -> Result<Response, H::Error> {
        if asks_for_result(request.uri()) {
            return Box::pin(self.show_result(request, handler)).await;
        }
        let response = Rendering(self.clone(), handler).handle(request).await?;
        let is_action = response.status().is_redirection();
        Ok(sign_out::notice(&self, response, is_action).await)
    }

    /// Does for a response what its tokens need, those of a stream's later chunks included.
    fn finish(self, mut response: Response) -> Response {
        let still_rendering =
            response.body().size_hint().exact().is_none() && is_html(response.headers());
        {
            let mut tokens = self.0.tokens.lock();
            let may_come = still_rendering && !tokens.closed && !is_public(response.headers());
            tokens.closed = !(tokens.any || may_come);
            if tokens.closed {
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
        response
    }
}

/// A handler that can ask its page for tokens.
pub(super) struct Rendering<H>(pub Page, pub H);

impl<H: Handler> Handler for Rendering<H> {
    type Error = H::Error;

    async fn handle(self, mut request: Request<Body>) -> Result<Response, H::Error> {
        let Self(page, handler) = self;
        // Such a request comes without the cookie, and a new one would orphan the open forms.
        if page.is_new_browser() && !request.method().is_safe() {
            page.0.tokens.lock().closed = page.is_from_stranger();
        }
        page.follow_generations().await;
        request.extensions_mut().insert(page.clone());
        let response = handler.handle(request).await?;
        Ok(page.finish(response))
    }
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
