//! A cookie of what the browser last sent, for the page that follows a submit without a script.
//!
//! The kit puts typing back into the form that was sent. This keeps the rest of the page as it was.

use app::backend::Sent;
use app::model::Draft;
use axum::http::HeaderMap;
use axum::http::request::Parts;
use axum_extra::extract::cookie::{Cookie, CookieJar};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use onceform::protocol::RESULT_PARAMETER;
use serde::{Deserialize, Serialize};

use crate::shop::private_cookie;

const COOKIE: &str = "shop_last_sent";
/// A browser ignores a cookie of over 4,096 bytes, and base64 adds a third.
const LARGEST_JSON: usize = 3000;

#[derive(Default, Serialize, Deserialize)]
pub struct LastSent {
    /// The checkout's fields, whether or not they made an order.
    pub checkout: Draft,
    /// The order that a note or a cancel was for. Its row shows the answer, so it must be listed.
    pub number: String,
}

impl LastSent {
    /// What was last sent, if this page shows a submit's result. Any other starts afresh.
    pub fn for_page(request: &Parts) -> Self {
        let query = request.uri.query().unwrap_or_default();
        let shows_result = query.contains(RESULT_PARAMETER);
        (shows_result.then(|| Self::read(&request.headers)).flatten()).unwrap_or_default()
    }

    /// The cookie that remembers a submit.
    pub fn cookie(sent: Sent, request: &HeaderMap) -> Option<Cookie<'static>> {
        let sent = match sent {
            Sent::Checkout(checkout) => Self {
                checkout,
                number: String::new(),
            },
            Sent::Change { number } => Self {
                number,
                ..Self::read(request).unwrap_or_default()
            },
        };
        let json = serde_json::to_vec(&sent).ok();
        let json = json.filter(|json| json.len() <= LARGEST_JSON)?;
        let value = BASE64_URL_SAFE_NO_PAD.encode(json);
        Some(private_cookie(COOKIE, value, request))
    }

    fn read(request: &HeaderMap) -> Option<Self> {
        let jar = CookieJar::from_headers(request);
        let json = BASE64_URL_SAFE_NO_PAD.decode(jar.get(COOKIE)?.value());
        serde_json::from_slice(&json.ok()?).ok()
    }
}
