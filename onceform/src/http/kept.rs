//! A response as a receipt holds it.
//!
//! It is the byte `h`, the status in two bytes, the framed sealed cookies, each header's framed
//! name and value, an empty frame, and the body.

use axum::response::Response;
use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header, response::Parts};

use super::Refusal;
use crate::{
    engine::{
        Engine,
        framing::{frame, unframe},
    },
    protocol::{Code, REPLAYED_HEADER},
};

const KIND: u8 = b'h';
/// How long after the run a duplicate from the same browser still gets its cookies.
const COOKIE_GRACE_MS: u64 = 10_000;

/// The server that sends a response sets these for itself.
static NOT_KEPT: [HeaderName; 5] = [
    header::SET_COOKIE,
    header::CONTENT_LENGTH,
    header::TRANSFER_ENCODING,
    header::CONNECTION,
    header::DATE,
];
pub(super) static REPLAYED: HeaderName = HeaderName::from_static(REPLAYED_HEADER);

/// Everything up to the body.
pub(super) fn encode_head(engine: &Engine, head: &Parts, browser: Option<&[u8; 16]>) -> Vec<u8> {
    let mut out = Vec::with_capacity(128);
    out.push(KIND);
    out.extend_from_slice(&head.status.as_u16().to_be_bytes());
    let cookies = browser.and_then(|browser| seal_cookies(engine, &head.headers, browser));
    frame(&mut out, &cookies.unwrap_or_default());
    for (name, value) in head
        .headers
        .iter()
        .filter(|(name, _)| !NOT_KEPT.contains(name))
    {
        frame(&mut out, name.as_ref());
        frame(&mut out, value.as_bytes());
    }
    frame(&mut out, &[]);
    out
}

fn seal_cookies(engine: &Engine, headers: &HeaderMap, browser: &[u8; 16]) -> Option<Vec<u8>> {
    headers.get(header::SET_COOKIE)?;
    let mut plain = (engine.now() + COOKIE_GRACE_MS).to_be_bytes().to_vec();
    for cookie in headers.get_all(header::SET_COOKIE) {
        frame(&mut plain, cookie.as_bytes());
    }
    engine.keyring.seal(browser, &plain)
}

fn open_cookies(
    engine: &Engine,
    sealed: &[u8],
    browser: &[u8; 16],
    headers: &mut HeaderMap,
) -> Option<()> {
    let plain = engine.keyring.open(browser, sealed)?;
    let (until, mut cookies) = plain.split_first_chunk()?;
    if engine.now() <= u64::from_be_bytes(*until) {
        while let Some(cookie) = unframe(&mut cookies) {
            headers
                .try_append(header::SET_COOKIE, HeaderValue::from_bytes(cookie).ok()?)
                .ok()?;
        }
    }
    Some(())
}

/// The kept response without cookies, and its sealed cookies.
pub(super) fn decode(result: &Bytes) -> Option<(Response<Bytes>, &[u8])> {
    let ([KIND, status @ ..], mut rest) = result.split_first_chunk::<3>()? else {
        return None;
    };
    let mut response = Response::new(());
    *response.status_mut() = StatusCode::from_u16(u16::from_be_bytes(*status)).ok()?;
    let cookies = unframe(&mut rest)?;
    while let name @ [_, ..] = unframe(&mut rest)? {
        let value = HeaderValue::from_maybe_shared(result.slice_ref(unframe(&mut rest)?)).ok()?;
        response
            .headers_mut()
            .try_append(HeaderName::from_bytes(name).ok()?, value)
            .ok()?;
    }
    Some((response.map(|()| result.slice_ref(rest)), cookies))
}

/// The same kept response with one more header, which comes first.
pub(super) fn with_header(result: &[u8], name: &str, value: &str) -> Option<Vec<u8>> {
    let ([KIND, ..], mut rest) = result.split_first_chunk::<3>()? else {
        return None;
    };
    unframe(&mut rest)?;
    let mut out = result[..result.len() - rest.len()].to_vec();
    frame(&mut out, name.as_bytes());
    frame(&mut out, value.as_bytes());
    out.extend_from_slice(rest);
    Some(out)
}

pub(super) fn replay(
    engine: &Engine,
    result: &Bytes,
    browser: Option<&[u8; 16]>,
) -> Result<Response, Refusal> {
    let (mut response, cookies) = decode(result).ok_or(Code::ResponseNotKept)?;
    if let Some(browser) = browser {
        open_cookies(engine, cookies, browser, response.headers_mut());
    }
    response
        .headers_mut()
        .insert(&REPLAYED, HeaderValue::from_static("true"));
    Ok(response.map(Into::into))
}
