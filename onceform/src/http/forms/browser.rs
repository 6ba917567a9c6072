//! The cookie that names a browser, and what else a request tells about the browser.

use std::net::IpAddr;

use base64::{Engine as _, engine::general_purpose::URL_SAFE_NO_PAD};
use cookie::{Cookie, SameSite, time::Duration};
use http::{HeaderMap, HeaderValue, Uri, header, request::Parts, uri::Authority};

const NAME: &str = "onceform_browser";
/// It outlasts a browser's restart, since open tabs do.
const LIFE: Duration = Duration::days(365);

pub(super) fn cookie<T>(
    headers: &HeaderMap,
    name: &str,
    parse: impl Fn(&str) -> Option<T>,
) -> Option<T> {
    // Another app's cookie that isn't UTF-8 must not hide ours.
    headers.get_all(header::COOKIE).iter().find_map(|line| {
        let line = String::from_utf8_lossy(line.as_bytes());
        let mut named = Cookie::split_parse(&*line)
            .flatten()
            .filter(|cookie| cookie.name() == name);
        named.find_map(|cookie| parse(cookie.value_trimmed()))
    })
}

pub(super) fn id(headers: &HeaderMap) -> Option<[u8; 16]> {
    cookie(headers, NAME, |value| {
        let mut id = [0; 16];
        (URL_SAFE_NO_PAD.decode_slice(value, &mut id) == Ok(id.len())).then_some(id)
    })
}

pub(super) fn set_cookie(id: &[u8; 16], secure: bool) -> HeaderValue {
    let cookie = Cookie::build((NAME, URL_SAFE_NO_PAD.encode(id)))
        .path("/")
        .http_only(true)
        .same_site(SameSite::Lax)
        .secure(secure)
        .max_age(LIFE);
    cookie
        .to_string()
        .try_into()
        .expect("base64 is a valid header value")
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

/// The host that the browser asked for. Each further proxy adds its own after it.
fn host(parts: &Parts) -> Option<Authority> {
    match text(&parts.headers, "x-forwarded-host").or(text(&parts.headers, "host")) {
        Some(hosts) => hosts.split(',').next()?.trim().parse().ok(),
        None => parts.uri.authority().cloned(),
    }
}

pub(super) fn came_over_https(parts: &Parts) -> bool {
    let has = |name, part| {
        text(&parts.headers, name).is_some_and(|value| value.to_ascii_lowercase().contains(part))
    };
    parts.uri.scheme_str() == Some("https")
        || has("x-forwarded-proto", "https")
        || has("forwarded", "proto=https")
        || has("forwarded", "proto=\"https")
        // Browsers send fetch metadata only over https and to loopback.
        || parts.headers.contains_key("sec-fetch-site")
            && host(parts).is_some_and(|host| !is_loopback(host.host()))
}

fn is_loopback(host: &str) -> bool {
    match host.trim_matches(['[', ']']).parse::<IpAddr>() {
        Ok(address) => address.is_loopback(),
        Err(_) => {
            let last_label = host.trim_end_matches('.').rsplit('.').next();
            last_label.is_some_and(|label| label.eq_ignore_ascii_case("localhost"))
        }
    }
}

/// Whether a browser says that a page of another origin sent the request.
pub(super) fn is_cross_origin(parts: &Parts) -> bool {
    match (
        text(&parts.headers, "sec-fetch-site"),
        text(&parts.headers, "origin"),
    ) {
        (Some(site), _) => !matches!(site, "same-origin" | "none"),
        (None, Some(origin)) => {
            let origin = origin.parse::<Uri>().ok();
            let origin = origin
                .as_ref()
                .filter(|origin| origin.scheme().is_some())
                .and_then(Uri::authority);
            origin
                .zip(host(parts))
                .is_none_or(|(origin, host)| *origin != host)
        }
        (None, None) => false,
    }
}

pub(super) fn wants_html(headers: &HeaderMap) -> bool {
    let mut values = headers.get_all(header::ACCEPT).iter();
    values.any(|value| {
        value
            .as_bytes()
            .windows(9)
            .any(|part| part.eq_ignore_ascii_case(b"text/html"))
    })
}
