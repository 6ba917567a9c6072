//! Serves the standalone browser client, which `scripts/client` builds into `assets/`.

use std::sync::LazyLock;

use axum::response::{IntoResponse, Response};
use http::{HeaderMap, HeaderValue, Method, StatusCode, header, request::Parts};

use super::Page;
use crate::protocol::CLIENT_PATH;

/// The script names its WASM by this hash, so the two can't come from different releases.
const WASM_HASH: &str = include_str!("../../../assets/client.wasm.hash").trim_ascii();

struct Asset {
    content_type: &'static str,
    cache_control: &'static str,
    plain: &'static [u8],
    /// By content coding, the smallest first.
    compressed: &'static [(&'static str, &'static [u8])],
    etag: LazyLock<String>,
}

macro_rules! asset {
    ($name:ident, $file:literal, $content_type:literal, $cache_control:literal, $($coding:literal: $ending:literal),*) => {
        static $name: Asset = Asset {
            content_type: $content_type,
            cache_control: $cache_control,
            plain: include_bytes!(concat!("../../../assets/", $file)),
            compressed: &[$(($coding, include_bytes!(concat!("../../../assets/", $file, $ending)))),*],
            // Weak, since one tag serves every coding.
            etag: LazyLock::new(|| format!("W/\"{}\"", &blake3::hash($name.plain).to_hex()[..16])),
        };
    };
}

asset!(SCRIPT, "client.js", "text/javascript; charset=utf-8", "public, no-cache", "br": ".br", "gzip": ".gz");
asset!(WASM, "client.wasm", "application/wasm", "public, max-age=31536000, immutable", "br": ".br", "gzip": ".gz");
asset!(
    TYPES,
    "client.d.ts",
    "text/plain; charset=utf-8",
    "public, no-cache",
);

/// The answer to a request for one of the client's files.
pub(super) fn serve(page: &Page, parts: &Parts) -> Option<Response> {
    if ![Method::GET, Method::HEAD].contains(&parts.method) {
        return None;
    }
    let stem = CLIENT_PATH.strip_suffix("js")?;
    let asset = match page.without_prefix(page.path()).strip_prefix(stem)? {
        "js" => &SCRIPT,
        "d.ts" => &TYPES,
        name if name.strip_suffix(".wasm")? == WASM_HASH => &WASM,
        // Another release's, during a deploy. The next server may have it.
        _ => {
            let no_store = [(header::CACHE_CONTROL, "no-store")];
            return Some((StatusCode::NOT_FOUND, no_store).into_response());
        }
    };
    Some(asset.respond(&parts.headers))
}

impl Asset {
    fn respond(&'static self, request: &HeaderMap) -> Response {
        let headers = [
            (header::CACHE_CONTROL, self.cache_control),
            (header::ETAG, self.etag.as_str()),
            (header::VARY, "accept-encoding"),
            // A page of another origin loads a module with CORS, and these files are no secret.
            (header::ACCESS_CONTROL_ALLOW_ORIGIN, "*"),
        ];
        let is_own = |tag: &str| tag == "*" || tag.trim_start_matches("W/") == &self.etag[2..];
        if list(request, header::IF_NONE_MATCH).any(is_own) {
            return (StatusCode::NOT_MODIFIED, headers).into_response();
        }
        let chosen = (self.compressed.iter()).find(|(coding, _)| accepts(request, coding));
        let body = chosen.map_or(self.plain, |(_, bytes)| bytes);
        let kind = [(header::CONTENT_TYPE, self.content_type)];
        let coding = chosen.map(|(coding, _)| [(header::CONTENT_ENCODING, *coding)]);
        (headers, kind, coding, body).into_response()
    }
}

fn accepts(request: &HeaderMap, coding: &str) -> bool {
    list(request, header::ACCEPT_ENCODING).any(|item| {
        let (name, weight) = item.split_once(';').unwrap_or((item, ""));
        let weight = weight.split_once('=').map(|(_, it)| it.trim().parse());
        name.trim().eq_ignore_ascii_case(coding) && weight != Some(Ok(0.0))
    })
}

fn list(headers: &HeaderMap, name: header::HeaderName) -> impl Iterator<Item = &str> {
    let lines = headers.get_all(name).into_iter();
    let items = lines.flat_map(HeaderValue::to_str);
    items.flat_map(|line| line.split(',')).map(str::trim)
}
