//! Front ends on another origin, with tower-http's CORS.

use axum::Router;
use http::{HeaderValue, Method, Request};
use onceform::{Onceform, http::cors, store::MemoryStore, testing::Answer};
use tower_http::cors::CorsLayer;

use crate::support::*;

const FRONT: &str = "https://front.example";

fn app() -> Router {
    let once = Onceform::new(MemoryStore::new(), secret('a'));
    let cors = CorsLayer::new()
        .allow_origin(HeaderValue::from_static(FRONT))
        .allow_methods([Method::GET, Method::POST])
        .allow_credentials(true)
        .allow_headers(cors::ALLOW_HEADERS)
        .expose_headers(cors::EXPOSE_HEADERS);
    Router::from(once.route("/form", async || "run 1"))
        .route(
            "/key",
            once.keys(|_| Some("ada".into())).post(async || "run 1"),
        )
        .layer(once.forms().allow_origin("HTTPS://front.example/"))
        .layer(cors)
}

fn from(origin: &str, head: http::request::Builder) -> http::request::Builder {
    head.header("origin", origin)
        .header("sec-fetch-site", "cross-site")
}

fn header<'a>(answer: &'a Answer, name: &str) -> &'a str {
    answer.headers[name].to_str().unwrap()
}

#[tokio::test]
async fn an_allowed_origin_can_send_and_read_every_header_of_the_protocol() {
    let app = app();
    let url = "/onceform/token?action=https://api.example/form";
    let grant = send(&app, from(FRONT, Request::get(url)), "").await;
    let attributes = header(&grant, "set-cookie");
    assert!(
        ["SameSite=None", "Secure", "Partitioned"]
            .iter()
            .all(|part| attributes.contains(part))
    );
    let token = json(&grant)["token"].as_str().unwrap().into();
    let form = Form {
        action: "/form".into(),
        cookie: cookie(&grant),
        token,
    };

    let preflight = Request::options("/form").header("access-control-request-method", "POST");
    let preflight = send(&app, from(FRONT, preflight), "").await;
    for name in [
        "onceform-token",
        "onceform-script",
        "onceform-again",
        "idempotency-key",
    ] {
        assert!(header(&preflight, "access-control-allow-headers").contains(name));
    }
    for body in ["1", "1", "2"] {
        for head in [
            form.post().header("onceform-script", "1"),
            keyed("/key", "k"),
        ] {
            let answer = send(&app, from(FRONT, head), body).await;
            assert_eq!(answer.status, if body == "1" { 200 } else { 422 });
            assert_eq!(header(&answer, "access-control-allow-origin"), FRONT);
            let ours = answer.headers.keys().map(|name| name.as_str());
            for name in
                ours.filter(|name| name.starts_with("onceform") || name.starts_with("idempot"))
            {
                assert!(header(&answer, "access-control-expose-headers").contains(name));
            }
        }
    }
}

#[tokio::test]
async fn another_origin_gets_no_cross_site_cookie_and_is_told_the_cause() {
    let app = app();
    let other = |head| from("https://other.example", head);
    let grant = send(
        &app,
        other(Request::get("/onceform/token?action=/form")),
        "",
    )
    .await;
    assert!(header(&grant, "set-cookie").contains("SameSite=Lax"));
    let token = json(&grant)["token"].as_str().unwrap().to_owned();
    let refused = send(
        &app,
        other(Request::post("/form").header("onceform-token", token)),
        "",
    )
    .await;
    assert_refused(&refused, 403, "token-invalid");
    assert!(text(&refused).contains("allow_origin"));
}

#[tokio::test]
async fn a_frame_gets_a_cross_site_cookie_only_inside_an_allowed_site() {
    for (parent, is_allowed) in [
        ("https://front.example/page", true),
        ("https://other.example/", false),
    ] {
        let framed = Request::get("/onceform/token?action=/form")
            .header("referer", parent)
            .header("sec-fetch-dest", "iframe")
            .header("sec-fetch-site", "cross-site");
        let answer = send(&app(), framed, "").await;
        assert_eq!(
            header(&answer, "set-cookie").contains("Partitioned"),
            is_allowed
        );
    }
}
