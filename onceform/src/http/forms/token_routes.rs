//! What the layer answers by itself: a token, and what became of one.

use std::borrow::Cow;

use axum::response::{IntoResponse, Response};
use base64::{Engine as _, engine::general_purpose::STANDARD};
use bytes::Bytes;
use futures_util::future::join_all;
use http::{HeaderValue, Method, header, request::Parts};
use serde::Serialize;

use super::{Page, browser::TOKEN};
use crate::{
    engine::{Denied, Standing, telemetry},
    http::{Refusal, kept, outgoing},
    protocol::{
        Code, Grant, KeptResponse, MAX_BATCH, Progress, RECEIPT_PATH, Report, TOKEN_PATH,
        USER_HEADER,
    },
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
    let query = parts.uri.query().unwrap_or_default().as_bytes();
    let values = |name| {
        form_urlencoded::parse(query).filter_map(move |(key, value)| (key == name).then_some(value))
    };
    let is_set = |name| values(name).next().is_some_and(|value| value == "1");
    let held = parts.headers.get(&TOKEN).map(HeaderValue::as_bytes);
    let held = held.unwrap_or_default();
    let mut response = if is_set("batch") {
        let urls: Vec<_> = values("action").take(MAX_BATCH + 1).collect();
        batch(&page, &urls, held).await?
    } else {
        let url = values("action").next();
        json(&grant(&page, url.as_deref(), held, is_set("confirm")).await?)
    };
    page.set_cookie(response.headers_mut());
    let user = page.user_mark().map(|user| [(USER_HEADER, user)]);
    Ok((user, response).into_response())
}

/// A new token for `url`, or a later one for the submission of `held`.
async fn grant(
    page: &Page,
    url: Option<&str>,
    held: &[u8],
    confirmed: bool,
) -> Result<Grant, Refusal> {
    let url = url.map(str::trim);
    let action = url
        .map(|url| page.action(url).ok_or(Code::ActionUnguarded))
        .transpose()?;
    let (engine, holder) = (page.engine(), &page.holder());
    let (token, state) = if held.is_empty() {
        page.follow_generations().await;
        let minted = engine.mint(action.ok_or(Code::ActionUnguarded)?, holder);
        (engine.arm(minted).await?, Progress::Unsent)
    } else {
        engine.renew(&page.verify(held, url)?, confirmed).await?
    };
    telemetry::outcome("form", "token-given");
    Ok(engine.grant(&token, holder, state))
}

/// Answers for each form of a page as for that form alone, so that one's refusal stops no other.
async fn batch(page: &Page, urls: &[Cow<'_, str>], held: &[u8]) -> Result<Response, Refusal> {
    if urls.len() > MAX_BATCH {
        return Err(Refusal::too_large("batch", MAX_BATCH, "tokens"));
    }
    let mut held = held.split(|&byte| byte == b',').map(<[u8]>::trim_ascii);
    let mut grants = Vec::new();
    for url in urls {
        grants.push(grant(
            page,
            Some(url),
            held.next().unwrap_or_default(),
            false,
        ));
    }
    let (mut items, mut retry_after) = (Vec::new(), None);
    for grant in join_all(grants).await {
        let answer = match grant {
            Ok(grant) => json(&grant),
            Err(refusal) => refusal.counted("form").into_response(),
        };
        retry_after = retry_after.max(answer.headers().get(header::RETRY_AFTER).cloned());
        let item = axum::body::to_bytes(answer.into_body(), usize::MAX).await;
        items.push(item.map_err(|_| Refusal::overloaded())?);
    }
    let list = [&b"["[..], &items.join(&b","[..]), b"]"].concat();
    let retry_after = retry_after.map(|seconds| [(header::RETRY_AFTER, seconds)]);
    Ok((retry_after, json_bytes(list)).into_response())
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
    let report = encode(&Report {
        state,
        code,
        result,
    });
    Ok(json_bytes(outgoing::page(engine, report.into(), true)?))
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
    json_bytes(encode(value))
}

fn encode(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("the protocol's messages are plain data")
}

fn json_bytes(body: impl IntoResponse) -> Response {
    let headers = [
        (header::CONTENT_TYPE, "application/json"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    let headers = headers.map(|(name, value)| (name, HeaderValue::from_static(value)));
    (headers, body).into_response()
}
