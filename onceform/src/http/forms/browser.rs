//! The cookie that names a browser, and what else a request tells about the browser.

use std::net::IpAddr;

use base64::{Engine as _, engine::general_purpose::URL_SAFE_NO_PAD};
use cookie::{Cookie, SameSite, time::Duration};
use http::{HeaderMap, HeaderName, HeaderValue, Uri, header, uri::Authority};

use crate::protocol::{SCRIPT_HEADER, TOKEN_HEADER};

const BROWSER_COOKIE: &str = "onceform_browser";
/// It outlasts a browser's restart, since open tabs do.
const LIFE: Duration = Duration::days(365);

pub(super) static TOKEN: HeaderName = HeaderName::from_static(TOKEN_HEADER);
static SCRIPT: HeaderName = HeaderName::from_static(SCRIPT_HEADER);

/// What sent a submit.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sender {
    /// A browser by itself.
    Native,
    /// The kit's own form.
    Script,
    /// Anything else that speaks the wire protocol.
    Client { has_token_header: bool },
}

impl Sender {
    pub fn of(headers: &HeaderMap) -> Self {
        match headers.contains_key(&TOKEN) {
            false if wants_html(headers) => Self::Native,
            _ if headers.contains_key(&SCRIPT) => Self::Script,
            has_token_header => Self::Client { has_token_header },
        }
    }

    pub fn is_browser(self) -> bool {
        matches!(self, Self::Native | Self::Script)
    }

    pub fn has_token_header(self) -> bool {
        matches!(
            self,
            Self::Script
                | Self::Client {
                    has_token_header: true
                }
        )
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum CookieScope {
    Plain,
    Secure,
    /// For use inside one other site, where browsers take no other kind.
    Partitioned,
}

impl CookieScope {
    pub fn cookie(self, id: &[u8; 16]) -> HeaderValue {
        let is_partitioned = self == Self::Partitioned;
        let cookie = Cookie::build((BROWSER_COOKIE, URL_SAFE_NO_PAD.encode(id)))
            .path("/")
            .http_only(true)
            .same_site(if is_partitioned {
                SameSite::None
            } else {
                SameSite::Lax
            })
            .partitioned(is_partitioned)
            .secure(self != Self::Plain)
            .max_age(LIFE);
        cookie
            .to_string()
            .try_into()
            .expect("base64 is a valid header value")
    }
}

pub(super) fn id(headers: &HeaderMap) -> Option<[u8; 16]> {
    // Another app's cookie that isn't UTF-8 must not hide ours.
    headers.get_all(header::COOKIE).iter().find_map(|line| {
        let line = String::from_utf8_lossy(line.as_bytes());
        let mut named = Cookie::split_parse(&*line)
            .flatten()
            .filter(|cookie| cookie.name() == BROWSER_COOKIE);
        named.find_map(|cookie| {
            let mut id = [0; 16];
            let length = URL_SAFE_NO_PAD.decode_slice(cookie.value_trimmed(), &mut id);
            (length == Ok(id.len())).then_some(id)
        })
    })
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

/// The host that the browser asked for. Each further proxy adds its own after it.
fn host(headers: &HeaderMap, uri: &Uri) -> Option<Authority> {
    match text(headers, "x-forwarded-host").or(text(headers, "host")) {
        Some(hosts) => hosts.split(',').next()?.trim().parse().ok(),
        None => uri.authority().cloned(),
    }
}

pub(super) fn came_over_https(headers: &HeaderMap, uri: &Uri) -> bool {
    let has = |name, part| {
        text(headers, name).is_some_and(|value| value.to_ascii_lowercase().contains(part))
    };
    uri.scheme_str() == Some("https")
        || has("x-forwarded-proto", "https")
        || has("forwarded", "proto=https")
        || has("forwarded", "proto=\"https")
        // Browsers send fetch metadata only over https and to loopback.
        || headers.contains_key("sec-fetch-site")
            && host(headers, uri).is_some_and(|host| !is_loopback(host.host()))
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
pub(super) fn is_cross_origin(headers: &HeaderMap, uri: &Uri, has_cookie: bool) -> bool {
    match (text(headers, "sec-fetch-site"), text(headers, "origin")) {
        (Some(site), _) => !matches!(site, "same-origin" | "none"),
        // `Referrer-Policy: no-referrer` hides the origin. Another site's POST has no Lax cookie.
        (None, Some("null")) => !has_cookie,
        (None, Some(origin)) => {
            let origin = origin.parse::<Uri>().ok();
            let origin = origin
                .as_ref()
                .filter(|origin| origin.scheme().is_some())
                .and_then(Uri::authority);
            origin
                .zip(host(headers, uri))
                .is_none_or(|(origin, host)| *origin != host)
        }
        (None, None) => false,
    }
}

/// Whether the request comes from another site, or from a frame that may be inside one.
pub(super) fn is_on_another_site(headers: &HeaderMap) -> bool {
    text(headers, "sec-fetch-site") == Some("cross-site") || is_framed(headers)
}

pub(super) fn is_framed(headers: &HeaderMap) -> bool {
    text(headers, "sec-fetch-dest") == Some("iframe")
}

/// Whether a page of one of these origins sent the request, or is loading it into a frame.
pub(super) fn is_sent_by(headers: &HeaderMap, origins: &[String]) -> bool {
    let page = text(headers, "origin").or(text(headers, "referer").filter(|_| is_framed(headers)));
    page.and_then(origin_of)
        .is_some_and(|origin| origins.contains(&origin))
}

pub(super) fn origin_of(url: &str) -> Option<String> {
    let url: Uri = url.parse().ok()?;
    Some(format!("{}://{}", url.scheme()?, url.authority()?))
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
