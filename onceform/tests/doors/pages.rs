//! Pages that carry tokens: their cookie, their caching and their paths.

use std::io;

use axum::{Router, body::Body, response::Html, routing::get};
use http::{HeaderMap, Request};
use onceform::{Onceform, Page, store::MemoryStore, testing::Browser};

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn a_first_visit_gets_a_cookie_and_a_token_that_works() {
    let app = App::new();
    for run in 1..=2 {
        let page = app.send(Request::get("/"), "").await;
        assert_eq!(page.headers["cache-control"], "private, no-cache");
        let attributes = page.headers["set-cookie"].to_str().unwrap();
        assert!(
            attributes.contains("HttpOnly")
                && attributes.contains("SameSite=Lax")
                && !attributes.contains("Secure")
        );
        assert_ran(&app.send(form_on(&page, "/form").post(), "").await, run);
        app.store.flush();
        pass(SECOND * 2).await;
    }
}

#[tokio::test]
async fn the_cookie_is_secure_wherever_https_shows() {
    let app = App::new();
    let visits = [
        Request::get("https://shop.example/"),
        Request::get("/").header("x-forwarded-proto", "HTTPS"),
        Request::get("/").header("forwarded", "for=1;proto=https"),
        Request::get("/")
            .header("host", "shop.example")
            .header("sec-fetch-site", "none"),
    ];
    for visit in visits {
        assert!(
            app.send(visit, "").await.headers["set-cookie"]
                .to_str()
                .unwrap()
                .contains("Secure")
        );
    }
}

#[tokio::test]
async fn only_a_loopback_host_keeps_a_browsers_cookie_from_being_secure() {
    let app = App::new();
    for (host, secure) in [
        ("localhost:3000", false),
        ("shop.localhost", false),
        ("127.0.0.2:3000", false),
        ("[::1]:3000", false),
        ("shop127.example", true),
        ("10.127.0.1", true),
        ("localhost.example", true),
        ("shop.example, localhost:3000", true),
    ] {
        let visit = Request::get("/")
            .header("x-forwarded-host", host)
            .header("sec-fetch-site", "none");
        let page = app.send(visit, "").await;
        let cookie = page.headers["set-cookie"].to_str().unwrap();
        assert_eq!(cookie.contains("Secure"), secure, "{host}");
    }
}

fn late_form(page: Page) -> Body {
    Body::from_stream(futures_util::stream::once(async move {
        io::Result::Ok(page.hidden_fields("/form").unwrap())
    }))
}

#[tokio::test]
async fn only_pages_that_may_hold_a_token_are_kept_out_of_caches() {
    let app = App::new();
    let router = Router::new()
        .route("/late", get(async |page| Html(late_form(page))))
        .route(
            "/public",
            get(async |page| ([("cache-control", "public")], Html(late_form(page)))),
        )
        .route(
            "/strict",
            get(async |page| ([("cache-control", "no-store")], Html(late_form(page)))),
        )
        .route("/about", get(async || Html("About")))
        .layer(app.once.user(async |_: HeaderMap| None))
        .layer(app.once.forms());
    let late = send(&router, Request::get("/late"), "").await;
    assert_eq!(late.headers["cache-control"], "private, no-cache");
    assert_ran(&app.send(form_on(&late, "/form").post(), "").await, 1);
    assert_eq!(
        send(&router, Request::get("/strict"), "").await.headers["cache-control"],
        "no-store"
    );

    let public = send(&router, Request::get("/public"), "").await;
    assert!(
        input(text(&public), "onceform_token").is_empty()
            && !public.headers.contains_key("set-cookie")
    );
    let about = send(&router, Request::get("/about"), "").await;
    assert!(
        !about.headers.contains_key("cache-control") && !about.headers.contains_key("set-cookie")
    );
}

#[tokio::test]
async fn a_handlers_own_page_can_hold_the_next_token() {
    let app = App::new();
    let again = async |page: Page| page.hidden_fields("/form").map(Html);
    let router = Router::new()
        .merge(app.once.route("/form", again))
        .layer(app.once.user(async |_: HeaderMap| None))
        .layer(app.once.forms());
    let form = app.open("/form").await;
    let answer = send(&router, form.post(), "").await;
    assert_ran(
        &app.send(
            Form {
                token: input(text(&answer), "onceform_token"),
                ..form
            }
            .post(),
            "",
        )
        .await,
        1,
    );
}

#[tokio::test]
async fn an_app_under_a_prefix_is_guarded_however_it_is_mounted() {
    let once = Onceform::new(MemoryStore::new(), secret('a'));
    let routes = || {
        Router::new()
            .merge(once.route("/pay", async || "paid"))
            .fallback(async || "")
    };
    let forms = || once.forms();
    let mounts = [
        Router::new()
            .nest("/shop", routes())
            .layer(forms().prefix("/shop/")),
        Router::new()
            .nest("/shop", routes())
            .layer(forms().prefix("shop")),
        Router::new().nest("/shop", routes().layer(forms())),
    ];
    for router in mounts {
        let answers = Browser::new(&router)
            .prefix("/shop")
            .submit("/shop/pay", "a=1", 4)
            .await;
        assert!(answers.iter().all(|answer| answer.body == "paid"));
        assert_eq!(answers.iter().filter(|answer| answer.replayed()).count(), 3);
    }

    let behind_a_proxy = routes().layer(forms().prefix("/shop"));
    let grant = send(
        &behind_a_proxy,
        Request::get("/onceform/token?action=/shop/pay"),
        "",
    )
    .await;
    let form = Form {
        action: "/pay".into(),
        cookie: cookie(&grant),
        token: json(&grant)["token"].as_str().unwrap().into(),
    };
    assert_eq!(send(&behind_a_proxy, form.post(), "").await.body, "paid");
}

#[tokio::test]
async fn a_path_in_any_script_is_one_action_however_it_is_encoded() {
    let app = App::new();
    let form = Form {
        action: "/orders/%c3%a9t%c3%a9".into(),
        ..app.open("/orders/%C3%A9t%C3%A9").await
    };
    assert_ran(&app.send(form.post(), "").await, 1);
}
