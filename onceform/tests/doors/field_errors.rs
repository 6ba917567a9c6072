//! A handler's wrong fields, as each kind of client gets them.

use axum::{Form as Fields, Router, response::Html, routing::get};
use http::Request;
use onceform::{FieldErrors, Onceform, Page, store::MemoryStore, testing::Answer};

use crate::{browser::*, support::*};

#[derive(serde::Deserialize)]
struct Booking {
    seats: u32,
}

async fn book(Fields(booking): Fields<Booking>) -> Result<&'static str, FieldErrors> {
    match booking.seats {
        5.. => Err(FieldErrors::new().with("seats", "At most <4> & 席.")),
        _ => Ok("run 1"),
    }
}

async fn template(page: Page) -> Html<String> {
    let rejected = page.rejected("/book");
    let shown = rejected.map(|it| [it.error("seats"), it.value("seats"), it.value("cvc")]);
    Html(format!("{shown:?}"))
}

async fn site() -> (Router, Form) {
    let once = Onceform::new(MemoryStore::new(), secret('a'));
    let app = Router::from(once.route("/book", book))
        .route("/key", once.keys(|_| Some("ada".into())).post(book))
        .route("/template", get(template))
        .route("/forgetful", get(Html("A form")))
        .layer(once.forms());
    let grant = send(&app, Request::get("/onceform/token?action=/book"), "").await;
    let token = json(&grant)["token"].as_str().unwrap().into();
    let form = Form {
        action: "/book".into(),
        cookie: cookie(&grant),
        token,
    };
    (app, form)
}

async fn follow(app: &Router, form: &Form, redirect: &Answer) -> Answer {
    assert_eq!(redirect.status, 303);
    let location = redirect.headers["location"].to_str().unwrap();
    send(
        app,
        Request::get(location).header("cookie", &form.cookie),
        "",
    )
    .await
}

#[tokio::test]
async fn a_client_gets_a_422_and_may_correct_it_under_the_same_token_or_key() {
    let (app, form) = site().await;
    let heads: [&dyn Fn() -> _; 2] = [&|| form.post(), &|| keyed_as("/key", "k", FORM)];
    for head in heads {
        let refused = send(&app, head(), "seats=5").await;
        assert_refused(&refused, 422, "fields-invalid");
        assert_eq!(json(&refused)["errors"]["seats"], "At most <4> & 席.");
        assert_ran(&send(&app, head(), "seats=4").await, 1);
    }
}

#[tokio::test]
async fn the_script_gets_the_errors_before_the_handlers_own_body() {
    let (app, form) = site().await;
    let refused = send(&app, scripted(&form), "seats=5").await;
    assert_eq!(refused.headers["onceform-answer"], "did-nothing");
    let length = refused.headers["onceform-field-errors"]
        .to_str()
        .unwrap()
        .parse()
        .unwrap();
    let (errors, body) = refused.body.split_at(length);
    let errors: Vec<_> = form_urlencoded::parse(errors).collect();
    assert_eq!(errors, [("seats".into(), "At most <4> & 席.".into())]);
    assert!(serde_json::from_slice::<serde_json::Value>(body).is_ok());
}

#[tokio::test]
async fn a_template_gets_the_errors_and_what_was_typed_but_no_secret() {
    let (app, form) = site().await;
    let fields = with_token(&form, "seats=5&cvc=123&onceform_page=/template");
    let redirect = send(&app, navigation(&form), fields).await;
    let page = follow(&app, &form, &redirect).await;
    assert_eq!(
        text(&page),
        r#"Some([Some("At most <4> & 席."), Some("5"), Some("")])"#
    );
    let (_, stranger) = site().await;
    assert_eq!(text(&follow(&app, &stranger, &redirect).await), "None");
}

#[tokio::test]
async fn errors_that_no_page_asks_for_are_still_shown() {
    for page in ["/forgetful", "/missing"] {
        let (app, form) = site().await;
        let fields = with_token(&form, &format!("seats=5&onceform_page={page}"));
        let redirect = send(&app, navigation(&form), fields).await;
        assert!(
            text(&follow(&app, &form, &redirect).await).contains("At most &lt;4&gt; &amp; 席.")
        );
    }
}
