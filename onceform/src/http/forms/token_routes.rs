//! What the layer answers by itself: a token, and what became of one.

use axum::response::{IntoResponse, Response};
use base64::{Engine as _, engine::general_purpose::STANDARD};
use bytes::Bytes;
use http::{HeaderValue, Method, header, request::Parts};
use serde::Serialize;

use super::{Page, browser::TOKEN};
use crate::{
    engine::{Denied, Standing, telemetry},
    http::{Refusal, kept},
    protocol::{Code, KeptResponse, Progress, RECEIPT_PATH, Report, TOKEN_PATH, USER_HEADER},
};

pub(super) enum TokenRoute {
    Token,
    Receipt,
}

pub(super) fn find(page: &Page, parts: &Parts) -> Option<TokenRoute> {
    match page.without_prefix(page.path()) {
        _ if parts.method != Method::GET => None,
        TOKEN_PATH => Some(TokenRoute::Token),
        RECEIPT_PATH => Some(TokenRoute::Receipt),
        _ => None,
    }
}

impl TokenRoute {
    pub async fn answer(self, page: Page, parts: Parts) -> Response {
        let answer = match self {
            Self::Token => token(page, parts).await,
            Self::Receipt => receipt(page, parts).await,
        };
        answer
            .map_err(|refusal| refusal.counted("form"))
            .into_response()
    }
}

async fn token(page: Page, parts: Parts) -> Result<Response, Refusal> {
    let parameter = |name| {
        let mut pairs = form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes());
        pairs.find_map(|(key, value)| (key == name).then_some(value))
    };
    let url = parameter("action");
    let url = url.as_deref().map(str::trim);
    let action = url
        .map(|url| page.action(url).ok_or(Code::ActionUnguarded))
        .transpose()?;
    let (engine, holder) = (page.engine(), &page.holder());
    let (token, state) = match parts.headers.get(&TOKEN).filter(|held| !held.is_empty()) {
        Some(held) => {
            let held = page.verify(held.as_bytes(), url)?;
            let confirmed = parameter("confirm").is_some_and(|value| value == "1");
            engine.renew(&held, confirmed).await?
        }
        None => {
            let minted = engine.mint(action.ok_or(Code::ActionUnguarded)?, holder)?;
            (engine.arm(minted).await?, Progress::Unsent)
        }
    };
    telemetry::outcome("form", "token-given");
    let mut response = json(&engine.grant(&token, holder, state));
    page.set_cookie(response.headers_mut());
    let user = page.user_mark().map(|user| [(USER_HEADER, user)]);
    Ok((user, response).into_response())
}

async fn receipt(page: Page, parts: Parts) -> Result<Response, Refusal> {
    let held = parts.headers.get(&TOKEN).ok_or(Code::TokenMissing)?;
    let token = page.verify(held.as_bytes(), None)?;
    let engine = page.engine();
    let standing = engine.standing(&token).await.map_err(Denied::from)?;
    let state = standing
        .progress(standing.may_resume(token.action.resumable, Some((&token, engine.now()))));
    let (code, result) = match (&standing, state) {
        (Standing::Done(_, result), _) => match describe(result) {
            Some(result) => (None, Some(result)),
            None => (Some(Code::ResponseNotKept), None),
        },
        (Standing::Lost, Progress::Unknown) => (Some(Code::TokenLost), None),
        (_, Progress::Unknown) => {
            engine.report(token.submission(), &Denied::Unknown);
            (Some(Code::OutcomeUnknown), None)
        }
        _ => (None, None),
    };
    Ok(json(&Report {
        state,
        code,
        result,
    }))
}

fn describe(result: &Bytes) -> Option<KeptResponse> {
    let (head, body) = kept::decode(result)?.0.into_parts();
    let headers = head.headers.iter().map(|(name, value)| {
        (
            name.to_string(),
            String::from_utf8_lossy(value.as_bytes()).into_owned(),
        )
    });
    let text = str::from_utf8(&body).ok();
    Some(KeptResponse {
        status: head.status.as_u16(),
        headers: headers.collect(),
        body: text.map_or_else(|| STANDARD.encode(&body), str::to_owned),
        base64: text.is_none(),
    })
}

fn json(value: &impl Serialize) -> Response {
    let headers = [
        (header::CONTENT_TYPE, "application/json"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    let headers = headers.map(|(name, value)| (name, HeaderValue::from_static(value)));
    (
        headers,
        serde_json::to_vec(value).expect("the protocol's messages are plain data"),
    )
        .into_response()
}
