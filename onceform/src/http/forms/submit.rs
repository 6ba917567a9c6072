//! A form's submission, from its token to its answer.

use axum::{
    body::Body,
    response::{IntoResponse, Response},
};
use http::{HeaderName, HeaderValue, StatusCode, header, request::Parts};

use super::{Page, TOKEN, browser, native, rendering::Rendering, routes::Route};
use crate::{
    Submission,
    engine::{Attempt, Door, framing::truncate, token::Token},
    http::{
        Refusal,
        guard::{Guard, counted},
        request::{self, Fields, Room},
        service::Handler,
    },
    protocol::{ANSWER_HEADER, Code, LOCATION_HEADER, SCRIPT_HEADER, TOKEN_FIELD},
};

static ANSWER: HeaderName = HeaderName::from_static(ANSWER_HEADER);
static SCRIPT: HeaderName = HeaderName::from_static(SCRIPT_HEADER);

/// A submission that has arrived whole.
pub(super) struct Sent {
    pub route: Route,
    /// When it began to arrive, so that a slow upload doesn't outlast its token.
    pub began: u64,
    pub content: blake3::Hash,
    pub parts: Box<Parts>,
    pub body: Body,
    pub room: Room,
}

/// What a submission's form held.
pub(super) struct Entered {
    pub fields: Fields,
    pub is_multipart: bool,
}

pub(super) async fn submit(
    page: Page,
    route: Route,
    parts: Box<Parts>,
    body: Body,
    handler: impl Handler,
) -> Response {
    if !parts.headers.contains_key(&TOKEN) && browser::wants_html(&parts.headers) {
        return Box::pin(native::submit(page, route, parts, body, handler)).await;
    }
    counted("form", scripted(&page, route, parts, body, handler).await).into_response()
}

async fn scripted(
    page: &Page,
    route: Route,
    parts: Box<Parts>,
    body: Body,
    handler: impl Handler,
) -> Result<Response, Refusal> {
    let is_the_kits_form = parts.headers.contains_key(&SCRIPT);
    let (sent, entered) = Sent::receive(page, route, parts, body).await?;
    let in_header = sent.parts.headers.get(&TOKEN);
    let token = in_header
        .map(HeaderValue::as_bytes)
        .filter(|token| !token.is_empty())
        .or_else(|| entered.fields.text(TOKEN_FIELD).map(str::as_bytes));
    let token = page.verify(token.ok_or(Code::TokenMissing)?, Some(route))?;
    let mut response = sent.run(page, token, handler).await?;
    if is_the_kits_form {
        mark_as_answer(&mut response);
    }
    Ok(response)
}

impl Sent {
    pub async fn receive(
        page: &Page,
        route: Route,
        mut parts: Box<Parts>,
        body: Body,
    ) -> Result<(Self, Entered), Refusal> {
        let began = page.engine().now();
        let received = request::receive(page.engine(), &mut parts, body, true).await?;
        let sent = Self {
            route,
            began,
            content: received.content,
            parts,
            body: received.body,
            room: received.room,
        };
        let entered = Entered {
            fields: received.fields,
            is_multipart: received.is_multipart,
        };
        Ok((sent, entered))
    }

    pub fn run(
        mut self,
        page: &Page,
        token: Token,
        handler: impl Handler,
    ) -> impl Future<Output = Result<Response, Refusal>> + Send {
        if self.route.is_server_fn {
            // Asked for HTML, a server function answers with a redirect and drops its result.
            self.parts
                .headers
                .insert(header::ACCEPT, HeaderValue::from_static("*/*"));
        }
        let holder = &page.0.holder;
        let attempt = Attempt {
            id: token.submission(),
            caller: truncate(blake3::hash(&token.binding(holder)).as_bytes()),
            content: self.content,
            door: Door::Form {
                token,
                late: self.began >= token.expires_at,
            },
            resumable: self.route.action.resumable,
        };
        let guard = Guard {
            submission: Submission::new(page.engine().clone(), attempt),
            browser: Some(holder.browser),
        };
        guard.run(
            self.parts,
            self.body,
            self.room,
            Rendering(page.clone(), handler),
        )
    }
}

/// Lets the form tell the app's answer from a proxy's, and see a redirect that a browser's request
/// would otherwise follow by itself.
fn mark_as_answer(response: &mut Response) {
    response
        .headers_mut()
        .insert(&ANSWER, HeaderValue::from_static("1"));
    if response.status().is_redirection()
        && let Some(location) = response.headers_mut().remove(header::LOCATION)
    {
        response.headers_mut().insert(LOCATION_HEADER, location);
        *response.status_mut() = StatusCode::OK;
    }
}
