//! Every way a request is turned away, each with its status and its sentence.

use std::borrow::Cow;

use axum::response::{IntoResponse, Response};
use http::{HeaderValue, StatusCode, header};

use crate::{
    engine::{Denied, telemetry},
    protocol::Code,
};

/// Why the guard turned a request away. As a response it is `application/problem+json`.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{detail}")]
pub struct Refusal {
    code: Code,
    detail: Cow<'static, str>,
    cookie_missing: bool,
}

impl Refusal {
    /// The `code` that a client sees.
    pub fn code(&self) -> Code {
        self.code
    }

    pub(super) fn is_cookie_missing(&self) -> bool {
        self.cookie_missing
    }

    pub(super) fn because(code: Code, detail: impl Into<Cow<'static, str>>) -> Self {
        Self {
            code,
            detail: detail.into(),
            cookie_missing: false,
        }
    }

    pub(super) fn cookie_missing(on_another_site: bool) -> Self {
        let detail = match on_another_site {
            true => {
                "This form is being used from another site, where your browser holds back \
                     its cookie. Open it in a tab of its own. Its owner can allow the other site \
                     with `allow_origin`."
            }
            false => {
                "This form needs a cookie, and your browser sent none. Allow cookies for \
                      this site, then send it again."
            }
        };
        Self {
            cookie_missing: true,
            ..Self::because(Code::TokenInvalid, detail)
        }
    }

    pub(super) fn too_large(what: &str, limit: usize, unit: &str) -> Self {
        Self::because(
            Code::TooLarge,
            format!("The {what} is over the limit of {limit} {unit}. Nothing was done."),
        )
    }

    pub(super) fn overloaded() -> Self {
        Self::because(
            Code::StoreUnavailable,
            "The server is too busy. It is safe to send this again in a moment.",
        )
    }

    /// A mistake in the app, which is logged too, since its developer may never see the response.
    pub(super) fn misconfigured(fix: impl Into<Cow<'static, str>>) -> Self {
        Self::because(Code::Misconfigured, fix).logged()
    }

    pub(super) fn logged(self) -> Self {
        tracing::error!("{self}");
        self
    }

    pub(super) fn title(&self) -> &'static str {
        describe(self.code).1
    }

    /// Counts it, in the words that suit the door. Runs and replays are counted where they
    /// happen, since no one may be waiting.
    pub(super) fn counted(self, door: &'static str) -> Self {
        telemetry::outcome(door, self.code.as_str());
        match (door, self.code) {
            ("key", Code::ContentChanged) => Self::because(
                Code::ContentChanged,
                "This Idempotency-Key was already used with another method, URL or body, so this \
                 request did nothing. Give each new request a new key.",
            ),
            _ => self,
        }
    }

    /// A response with the refusal's status and headers.
    pub(super) fn respond(&self, content_type: &'static str, body: impl IntoResponse) -> Response {
        let mut response = (describe(self.code).0, body).into_response();
        let headers = response.headers_mut();
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
        headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
        match self.code {
            Code::InProgress | Code::StoreUnavailable => {
                headers.insert(header::RETRY_AFTER, 1.into())
            }
            Code::TooManyTokens => headers.insert(header::RETRY_AFTER, 5.into()),
            Code::CallerMissing => {
                headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))
            }
            _ => None,
        };
        response
    }
}

fn describe(code: Code) -> (StatusCode, &'static str, &'static str) {
    use StatusCode as S;
    match code {
        Code::TokenMissing => (
            S::BAD_REQUEST,
            "Not sent",
            "The form came without its token, so nothing was done.",
        ),
        Code::KeyMissing => (
            S::BAD_REQUEST,
            "Key missing",
            "Send an Idempotency-Key header with a new random value, and the same one on each retry.",
        ),
        Code::KeyInvalid => (
            S::BAD_REQUEST,
            "Key invalid",
            "Send one Idempotency-Key of 1 to 255 characters, bare or in double quotes.",
        ),
        Code::BodyInvalid => (
            S::BAD_REQUEST,
            "Not received whole",
            "The request was cut short, so nothing was done. Send it again.",
        ),
        Code::ActionUnguarded => (
            S::BAD_REQUEST,
            "Action not guarded",
            "`action` must be a guarded path. Mount it with `once.route(path, handler)`, or name it with `once.forms().server_fn::<F>()`.",
        ),
        Code::CallerMissing => (
            S::UNAUTHORIZED,
            "Caller unknown",
            "A key belongs to a caller, and this request has none. Send credentials. If they were \
             sent, the app must add its authentication layer after `keys(..)`, so that it runs first.",
        ),
        Code::TokenInvalid => (
            S::FORBIDDEN,
            "Not accepted",
            "The form's token is damaged, or is for another browser, user or form. This request did nothing.",
        ),
        Code::InProgress => (
            S::CONFLICT,
            "Still working",
            "This was received and is still being worked on. Ask again in a moment; it won't be done twice.",
        ),
        Code::TooSoon => (
            S::CONFLICT,
            "Did you mean this one too?",
            "The page changed just as you clicked, so the click landed on another form. That one has not been sent.",
        ),
        Code::TokenExpired => (
            S::GONE,
            "Not sent yet",
            "The form was open for a long time, and has not been sent. It is safe to send it again.",
        ),
        Code::TokenLost => (
            S::GONE,
            "Was this sent before?",
            "We can't tell whether this was sent before. If you know that it wasn't, send it again.",
        ),
        Code::ResponseNotKept => (
            S::GONE,
            "Already done",
            "This went through, and wasn't done twice. Its answer was too large to keep, or was cut short.",
        ),
        Code::TooLarge => (
            S::PAYLOAD_TOO_LARGE,
            "Too large",
            "The request is too large.",
        ),
        Code::ContentChanged => (
            S::UNPROCESSABLE_ENTITY,
            "Already sent with other details",
            "This was already sent with other details. These details were not used; send them as new if you want both.",
        ),
        Code::TooManyTokens => (
            S::TOO_MANY_REQUESTS,
            "Too busy",
            "Too many forms are open. Try again shortly.",
        ),
        Code::OutcomeUnknown => (
            S::INTERNAL_SERVER_ERROR,
            "Outcome unknown",
            "The server stopped while working on this, and we can't tell whether it went through. Check before sending it as new.",
        ),
        Code::Misconfigured => (
            S::INTERNAL_SERVER_ERROR,
            "The site is set up wrongly",
            "This submission's record was made with a secret that this server lacks. Give every \
             server the same secret, and keep a retired one with `previous_secret`.",
        ),
        Code::StoreUnavailable => (
            S::SERVICE_UNAVAILABLE,
            "Try again in a moment",
            "The server can't take this right now. It is safe to send it again; it won't be done twice.",
        ),
    }
}

fn stripe_type(code: Code) -> &'static str {
    match code {
        Code::KeyMissing | Code::KeyInvalid | Code::ContentChanged | Code::InProgress => {
            "idempotency_error"
        }
        _ if describe(code).0.is_server_error() => "api_error",
        _ => "invalid_request_error",
    }
}

impl From<Code> for Refusal {
    fn from(code: Code) -> Self {
        Self::because(code, describe(code).2)
    }
}

impl From<Denied> for Refusal {
    fn from(denied: Denied) -> Self {
        match denied {
            Denied::Overloaded => Self::overloaded(),
            Denied::UnknownSecret => Self::from(denied.code()).logged(),
            _ => denied.code().into(),
        }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let (status, title, _) = describe(self.code);
        let mut problem = serde_json::json!({
            "type": format!("urn:onceform:{}", self.code.as_str()),
            "title": title,
            "status": status.as_u16(),
            "detail": self.detail,
            "code": self.code,
            // Stripe's SDKs take an answer without this member for a success.
            "error": { "type": stripe_type(self.code), "code": self.code, "message": self.detail },
        });
        if self.cookie_missing {
            problem["cookie_missing"] = true.into();
        }
        self.respond("application/problem+json", problem.to_string())
    }
}
