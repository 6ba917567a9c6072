//! A response as a receipt holds it.
//!
//! It is the byte `h`, the status in two bytes, the framed sealed cookies, each header's framed
//! name and value, an empty frame, and the body.

use axum::response::Response;
use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header, response::Parts};

use super::{Refusal, outgoing};
use crate::{
    engine::{
        Engine,
        budget::ALLOWANCE,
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

/// The cookies that an answer set.
pub(super) struct Cookies {
    pub lines: Vec<HeaderValue>,
    /// Whether a duplicate from the same browser still gets them.
    pub are_fresh: bool,
}

pub(super) fn cookies(engine: &Engine, result: &Bytes, browser: &[u8; 16]) -> Option<Cookies> {
    open_cookies(engine, decode(result)?.1, browser)
}

fn open_cookies(engine: &Engine, sealed: &[u8], browser: &[u8; 16]) -> Option<Cookies> {
    let plain = engine.keyring.open(browser, sealed)?;
    let (until, mut rest) = plain.split_first_chunk()?;
    let lines = std::iter::from_fn(|| unframe(&mut rest)).flat_map(HeaderValue::from_bytes);
    Some(Cookies {
        lines: lines.collect(),
        are_fresh: engine.now() <= u64::from_be_bytes(*until),
    })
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
        let value = unframe(&mut rest)?;
        // A slice would keep all of a large result in memory.
        let value = match result.len() > ALLOWANCE {
            true => HeaderValue::from_bytes(value).ok()?,
            false => HeaderValue::from_maybe_shared(result.slice_ref(value)).ok()?,
        };
        response
            .headers_mut()
            .try_append(HeaderName::from_bytes(name).ok()?, value)
            .ok()?;
    }
    Some((response.map(|()| result.slice_ref(rest)), cookies))
}

/// The same kept response with this header, unless it has one of that name.
pub(super) fn with_header(result: &Bytes, name: &str, value: &str) -> Option<Vec<u8>> {
    let (head, body) = decode(result)?.0.into_parts();
    if head.headers.contains_key(name) {
        return Some(result.to_vec());
    }
    // An empty frame, which is one byte, ends the headers.
    let (headers, end) = result.split_at(result.len() - body.len() - 1);
    let mut out = headers.to_vec();
    frame(&mut out, name.as_bytes());
    frame(&mut out, value.as_bytes());
    out.extend_from_slice(end);
    Some(out)
}

pub(super) fn replay(
    engine: &Engine,
    result: Bytes,
    browser: Option<&[u8; 16]>,
) -> Result<Response, Refusal> {
    let (mut response, cookies) = decode(&result).ok_or(Code::ResponseNotKept)?;
    let cookies = browser.and_then(|browser| open_cookies(engine, cookies, browser));
    if let Some(cookies) = cookies.filter(|cookies| cookies.are_fresh) {
        for line in cookies.lines {
            response.headers_mut().append(header::SET_COOKIE, line);
        }
    }
    response
        .headers_mut()
        .insert(&REPLAYED, HeaderValue::from_static("true"));
    drop(result);
    Ok(response.map(|body| outgoing::result(engine, body)))
}
