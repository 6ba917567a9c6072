//! The switches under the checkout. Each is a cookie, so it touches one visitor alone, holds across
//! servers, and is no part of a submission's content.

use std::io;
use std::time::Duration;

use app::api::PlaceOrder;
use app::backend::Delay;
use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{Request, State};
use axum::http::{HeaderValue, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use axum_extra::extract::cookie::{Cookie, CookieJar};
use futures_util::{StreamExt, stream};
use leptos::prelude::*;
use leptos::server_fn::ServerFn;
use onceform::Onceform;
use onceform::protocol::{ANSWER_HEADER, KEY_HEADER};
use tower::ServiceExt;

/// `public/switches.js` acts on this one, in the browser.
const NO_BUTTON_GUARD: &str = "lab_no_button_guard";
const NO_SERVER_GUARD: &str = "lab_no_server_guard";
const SLOW: &str = "lab_slow";
const DROP: &str = "lab_drop";

const SWITCHES: [(&str, &str, &str); 4] = [
    (
        SLOW,
        "Slow the handler",
        "An order takes two seconds, so there is time to click again.",
    ),
    (
        DROP,
        "Drop the next response",
        "The order is placed, but the answer is cut off. The form asks again.",
    ),
    (
        NO_BUTTON_GUARD,
        "Turn off the button guard",
        "Every click is sent, as from a plain HTML form.",
    ),
    (
        NO_SERVER_GUARD,
        "Turn off the server guard",
        "Every request that arrives is a new order.",
    ),
];

#[component]
pub fn Switches() -> impl IntoView {
    let switch = |(cookie, label, effect)| {
        view! {
            <label>
                <input type="checkbox" role="switch" name=cookie autocomplete="off" disabled />
                <b>{label}</b>
                <span class="hint">{effect}</span>
            </label>
        }
    };
    view! {
        <section class="card" aria-labelledby="switches">
            <h2 id="switches">"Try to break it"</h2>
            <noscript><p class="hint">"These switches need JavaScript."</p></noscript>
            <div class="switches">{SWITCHES.map(switch).collect_view()}</div>
            <script type="module" src="/switches.js"></script>
        </section>
    }
}

fn is_on(switch: &str, request: &Request) -> bool {
    request.uri().path() == PlaceOrder::PATH
        && CookieJar::from_headers(request.headers())
            .get(switch)
            .is_some()
}

/// The handler itself waits, since only it is inside the guard.
pub async fn slow_handler(mut request: Request, next: Next) -> Response {
    if is_on(SLOW, &request) {
        request
            .extensions_mut()
            .insert(Delay(Duration::from_secs(2)));
    }
    next.run(request).await
}

/// The checkout needs a submission to run. Here each request brings a key that makes it a new one.
pub fn without_server_guard(shop: Router, once: &Onceform) -> Router {
    shop.layer(once.keys(|_| Some("lab".to_owned())))
}

pub async fn skip_server_guard(
    State(unguarded): State<Router>,
    mut request: Request,
    next: Next,
) -> Response {
    if !is_on(NO_SERVER_GUARD, &request) {
        return next.run(request).await;
    }
    request
        .headers_mut()
        .insert(KEY_HEADER, HeaderValue::from(rand::random::<u64>()));
    // Without this header the form would take the answer for a proxy's, and ask again.
    ([(ANSWER_HEADER, "1")], unguarded.oneshot(request).await).into_response()
}

/// Runs the request, then breaks the connection partway through an answer that turns the switch off.
pub async fn drop_response(request: Request, next: Next) -> Response {
    // A navigation has no script to ask again for it.
    let accept = request
        .headers()
        .get(header::ACCEPT)
        .and_then(|accept| accept.to_str().ok());
    let dropping =
        is_on(DROP, &request) && !accept.is_some_and(|types| types.contains("text/html"));
    let jar = dropping.then(|| CookieJar::from_headers(request.headers()));
    let response = next.run(request).await;
    let Some(jar) = jar else { return response };

    let cut = async {
        // Lets the headers out first. A browser that gets nothing at all may resend unasked.
        tokio::time::sleep(Duration::from_millis(100)).await;
        Err(io::Error::other("dropped by a lab switch"))
    };
    let body = stream::iter([Ok(Bytes::from_static(b"{"))]).chain(stream::once(cut));
    (
        jar.remove(Cookie::build(DROP).path("/")),
        Body::from_stream(body),
    )
        .into_response()
}
