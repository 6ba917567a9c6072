//! Tells a copy that waited for the run from one that came after it, behind a token or a key.
//!
//! The handler never sees those copies, and the browser can't tell either: it queues all but six.

use std::time::{SystemTime, UNIX_EPOCH};

use axum::{extract::Request, http::HeaderValue, middleware::Next, response::Response};
use onceform::protocol::REPLAYED_HEADER;

use super::answer::{OUTCOME_HEADER, Outcome};

/// When the run ended, in microseconds since 1970. Its receipt keeps this for every copy.
const ENDED_HEADER: &str = "lab-ended";

/// The header that a run's answer needs for its copies to be labelled.
pub fn ended_now() -> (&'static str, String) {
    (ENDED_HEADER, now().to_string())
}

/// Belongs outside the guards, to see each copy arrive.
pub async fn label_copy(request: Request, next: Next) -> Response {
    let arrived = now();
    let mut response = next.run(request).await;
    let headers = response.headers_mut();
    let ended = headers.remove(ENDED_HEADER);
    if let Some(ended) = ended.and_then(|ended| ended.to_str().ok()?.parse().ok()) {
        let outcome = match (headers.contains_key(REPLAYED_HEADER), arrived < ended) {
            (false, _) => Outcome::Ran,
            (true, true) => Outcome::Waited,
            (true, false) => Outcome::Replayed,
        };
        headers.insert(OUTCOME_HEADER, HeaderValue::from_static(outcome.name()));
    }
    response
}

fn now() -> u64 {
    let elapsed = SystemTime::now().duration_since(UNIX_EPOCH);
    elapsed.unwrap_or_default().as_micros() as u64
}
