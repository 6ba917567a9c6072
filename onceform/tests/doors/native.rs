//! Submits that a browser makes with no script.

use http::request::Builder as Head;
use onceform::testing::Answer;

use crate::support::*;

fn navigation(form: &Form) -> Head {
    form.bare(FORM)
        .header("accept", "text/html,*/*;q=0.8")
        .header("sec-fetch-site", "same-origin")
}

async fn submit(app: &App, form: &Form, fields: &str) -> Answer {
    app.send(
        navigation(form),
        format!("{fields}&onceform_token={}", form.token),
    )
    .await
}

/// Presses the button on a refusal page.
async fn resend(app: &App, form: &Form, page: &Answer) -> Answer {
    let mut body = form_urlencoded::Serializer::new(String::new());
    for hidden in text(page).split(r#"<input type="hidden" name=""#).skip(1) {
        let name = hidden.split('"').next().unwrap();
        body.append_pair(name, &input(text(page), name));
    }
    app.send(navigation(form), body.finish()).await
}

async fn reloaded(app: &App, form: &Form) -> Form {
    app.open_as(
        "/form",
        http::Request::builder().header("cookie", &form.cookie),
    )
    .await
}

#[tokio::test(start_paused = true)]
async fn an_expired_or_lost_token_takes_one_click_and_keeps_the_text() {
    const TYPED: &str = "note=%3Cscript%3E%22Zo%C3%AB%27s%22+%26amp%3B%0D%0A%E6%B3%A8%E6%96%87";
    for lost in [false, true] {
        let app = App::new();
        let form = app.open("/form").await;
        if lost {
            app.store.flush()
        } else {
            pass(HOUR).await
        }
        let page = submit(&app, &form, TYPED).await;
        assert_eq!((page.status.as_u16(), app.runs()), (410, 0));
        assert!(
            page.headers["content-type"]
                .to_str()
                .unwrap()
                .starts_with("text/html")
                && !text(&page).contains("<script>")
        );
        assert_ran(&resend(&app, &form, &page).await, 1);
        assert_eq!(*app.runs.last_body.lock(), TYPED);
        assert_replayed(&resend(&app, &form, &page).await, 1);
        assert_replayed(&submit(&app, &form, TYPED).await, 1);
    }
}

#[tokio::test]
async fn changed_content_is_offered_as_new_and_a_password_is_asked_for_again() {
    let app = App::new();
    let form = app.open("/form").await;
    submit(&app, &form, "a=1").await;
    let page = submit(&app, &form, "a=2&New_Password=hunter2").await;
    assert_eq!(page.status, 422);
    assert!(
        text(&page).contains("Send as new")
            && text(&page).contains(r#"type="password""#)
            && !text(&page).contains("hunter2")
    );
    assert_ran(&resend(&app, &form, &page).await, 2);
}

#[tokio::test]
async fn another_site_gets_no_button_and_no_cookie() {
    let app = App::new();
    let post = || {
        http::Request::post("/form")
            .header("content-type", FORM)
            .header("accept", "text/html")
            .header("host", "shop.example")
    };
    for (name, value) in [
        ("sec-fetch-site", "cross-site"),
        ("origin", "https://other.example"),
        ("origin", "null"),
    ] {
        let page = app.send(post().header(name, value), "pay=them").await;
        assert_eq!(page.status, 400);
        assert!(!text(&page).contains("<form") && !page.headers.contains_key("set-cookie"));
    }
    let own = app
        .send(post().header("origin", "https://shop.example"), "pay=us")
        .await;
    let form = Form {
        action: "/form".into(),
        cookie: cookie(&own),
        token: String::new(),
    };
    assert_ran(&resend(&app, &form, &own).await, 1);
}

#[tokio::test]
async fn the_way_back_never_leaves_the_site() {
    let app = App::new();
    let form = Form {
        token: "bad".into(),
        ..app.open("/form").await
    };
    for (claimed, link) in [
        ("/cart?a=1", "/cart?a=1"),
        ("//other.example", "/"),
        ("/%5Cother.example", "/"),
        ("/%09/other.example", "/"),
        ("javascript:1", "/"),
    ] {
        let page = submit(&app, &form, &format!("onceform_page={claimed}")).await;
        assert!(
            text(&page).contains(&format!(r#"<a href="{link}">"#)),
            "{claimed}: {page:?}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_reloaded_page_joins_the_submit_that_was_never_answered() {
    for wait in [0, 2] {
        let app = App::new();
        let form = app.open("/form").await;
        let body = format!("a=1&onceform_token={}", form.token).leak();
        app.send_and_leave(navigation(&form).header("x-sleep", 5), body)
            .await;
        pass(MINUTE * wait).await;
        let reload = reloaded(&app, &form).await;
        assert_replayed(&submit(&app, &reload, "a=1").await, 1);
        assert_replayed(&app.send(reload.post(), "a=1").await, 1);
        pass(HOUR).await;
        assert_replayed(&submit(&app, &reload, "a=1").await, 1);
        assert_ran(&submit(&app, &reloaded(&app, &form).await, "a=1").await, 2);
    }
}

#[tokio::test]
async fn a_reloaded_page_joins_the_submit_that_its_script_left_open() {
    let app = App::new();
    let form = app.open("/form").await;
    app.send(form.post(), "a=1").await;
    let reload = reloaded(&app, &form).await;
    let open = Form {
        cookie: format!("{}; onceform_open_f1={}", form.cookie, form.token),
        ..reload.clone()
    };
    assert_replayed(&submit(&app, &open, "a=1&onceform_form=f1").await, 1);
    assert_replayed(&submit(&app, &reload, "a=1&onceform_form=f1").await, 1);
    let other_form = Form {
        cookie: open.cookie,
        ..reloaded(&app, &form).await
    };
    assert_ran(&submit(&app, &other_form, "a=1&onceform_form=f2").await, 2);
}

#[tokio::test]
async fn a_spent_form_stays_spent_until_it_is_edited_or_tried_again() {
    let app = App::new();
    let form = app.open("/form").await;
    submit(&app, &form, "a=1&action=pay").await;
    let spent = format!("onceform_spent={}", form.token);
    let result_page = reloaded(&app, &form).await;
    assert_replayed(
        &submit(&app, &result_page, &format!("a=1&action=pay&{spent}")).await,
        1,
    );
    assert_ran(
        &submit(&app, &result_page, &format!("a=2&action=pay&{spent}")).await,
        2,
    );
    assert_ran(
        &submit(
            &app,
            &reloaded(&app, &form).await,
            &format!("a=1&{spent}&onceform_again=action%3Dpay"),
        )
        .await,
        3,
    );
    assert_eq!(*app.runs.last_body.lock(), "a=1&action=pay");
}

#[tokio::test(start_paused = true)]
async fn a_join_that_is_refused_says_why_and_spends_nothing() {
    let app = App::new();
    let form = app.open("/form").await;
    app.send_and_leave(form.post().header("x-sleep", 15), "a=1")
        .await;
    let cookie = format!("{}; onceform_open_={}", form.cookie, form.token);
    let reload = Form {
        cookie,
        ..reloaded(&app, &form).await
    };
    assert_eq!(submit(&app, &reload, "a=2").await.status, 422);
    let waiting = submit(&app, &reload, "a=1").await;
    assert_eq!(waiting.status, 409);
    assert_replayed(&resend(&app, &form, &waiting).await, 1);
}

#[tokio::test]
async fn a_refusal_that_is_shown_twice_offers_one_run() {
    for token in ["", "foreign"] {
        let app = App::new();
        let form = Form {
            token: token.into(),
            ..app.open("/form").await
        };
        assert_ran(
            &resend(&app, &form, &submit(&app, &form, "a=1").await).await,
            1,
        );
        assert_replayed(
            &resend(&app, &form, &submit(&app, &form, "a=1").await).await,
            1,
        );
        assert_ran(
            &resend(&app, &form, &submit(&app, &form, "a=2").await).await,
            2,
        );
    }
}

#[tokio::test]
async fn a_multipart_form_is_sent_again_as_multipart() {
    let app = App::new();
    let form = app.open("/form").await;
    let (kind, body) = multipart("x", &[("a", b"1")]);
    let page = app
        .send(form.bare(&kind).header("accept", "text/html"), body)
        .await;
    assert!(text(&page).contains(r#"enctype="multipart/form-data""#));
}

#[tokio::test]
async fn a_store_full_of_tokens_still_takes_a_native_submit() {
    let app = App::new();
    *app.store.memory.lock() = onceform::store::MemoryStore::with_capacity(20_000);
    let form = app.open("/form").await;
    app.copies(http::Request::get("/onceform/token?action=/form"), "", 200)
        .await;
    assert_ran(&submit(&app, &form, "a=1").await, 1);
}

#[tokio::test]
async fn a_joined_submit_that_did_nothing_leaves_the_reloaded_page_free_to_send_again() {
    let app = App::new();
    let form = app.open("/form").await;
    let reload = reloaded(&app, &form).await;
    let rejected = navigation(&reload)
        .header("cookie", format!("onceform_open_={}", form.token))
        .header("x-do", "nothing");
    let body = format!("a=wrong&onceform_token={}", reload.token);
    assert_ran(&app.send(rejected, body).await, 1);
    let earlier = app.last_submission().id();

    assert_ran(&submit(&app, &reload, "a=right").await, 2);
    assert_ne!(app.last_submission().id(), earlier);
}

#[tokio::test(start_paused = true)]
async fn every_click_on_a_reloaded_page_is_warned_of_a_submit_whose_outcome_is_unknown() {
    let app = App::new();
    let (twin, form) = (app.twin(), app.open("/form").await);
    let body = format!("a=1&onceform_token={}", form.token).leak();
    app.die_during(navigation(&form), body).await;
    let reload = reloaded(&twin, &form).await;
    assert_eq!(submit(&twin, &reload, "a=1").await.status, 500);
    let warning = submit(&twin, &reload, "a=1").await;
    assert_eq!((warning.status.as_u16(), app.runs()), (500, 1));
    assert_ran(&resend(&twin, &reload, &warning).await, 2);
}

#[tokio::test(start_paused = true)]
async fn every_click_on_a_reloaded_page_is_told_of_a_submit_whose_result_was_not_kept() {
    let app = App::with(|settings| settings.max_result(1));
    let form = app.open("/form").await;
    let body = format!("a=1&onceform_token={}", form.token).leak();
    app.send_and_leave(navigation(&form).header("x-sleep", 5), body)
        .await;
    let reload = reloaded(&app, &form).await;
    for _ in 0..2 {
        let told = submit(&app, &reload, "a=1").await;
        assert_eq!((told.status.as_u16(), app.runs()), (410, 1));
    }
    assert_ran(&submit(&app, &reloaded(&app, &form).await, "a=1").await, 2);
}

#[tokio::test]
async fn a_token_that_cannot_be_checked_is_offered_again_only_with_a_warning() {
    let app = App::new();
    let form = app.open("/form").await;
    assert_ran(&submit(&app, &form, "a=1").await, 1);
    let other_secret = app.twin_with(secret('b'), |settings| settings);
    let page = submit(&other_secret, &form, "a=1").await;
    assert_eq!((page.status.as_u16(), app.runs()), (403, 1));
    assert!(text(&page).contains("We can't tell whether this was sent before."));
}
