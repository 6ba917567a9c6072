//! Submits that a browser makes with no script.

use crate::{browser::*, support::*};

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
async fn changed_content_is_told_what_became_of_the_first_and_can_be_sent_too() {
    let app = App::new();
    let form = app.open("/form").await;
    submit(&app, &form, "a=1").await;
    let page = submit(&app, &form, "a=2").await;
    assert_eq!(page.status, 422);
    assert_asks_after(&page, 1);
    assert_ran(&resend(&app, &form, &page).await, 2);
}

#[tokio::test]
async fn a_notice_shows_nothing_that_was_entered_and_sends_it_back_byte_for_byte() {
    const TYPED: &str = "pin=9137&card=4242424242424242&cvc=8264&New_Password=hunter2\
        &reset_password_token=opensesame&name=%D5%C5%C8%FD&text=a%0Db%0Ac%00+d";
    let app = App::new();
    let form = Form {
        token: String::new(),
        ..app.open("/form").await
    };
    let page = submit(&app, &form, TYPED).await;
    let readable = text(&page).replace(&input(text(&page), "onceform_sealed"), "");
    let readable = readable.replace(&input(text(&page), "onceform_token"), "");
    for secret in ["9137", "4242", "8264", "hunter2", "opensesame"] {
        assert!(!readable.contains(secret), "{secret}");
    }
    assert_ran(&resend(&app, &form, &page).await, 1);
    assert_eq!(*app.runs.last_body.lock(), TYPED);
}

#[tokio::test]
async fn a_form_at_the_size_limit_goes_through_a_notice() {
    let app = App::new();
    let form = Form {
        token: String::new(),
        ..app.open("/form").await
    };
    let typed = format!("a={}", "x".repeat((2 << 20) - 20));
    let page = submit(&app, &form, &typed).await;
    assert_ran(&resend(&app, &form, &page).await, 1);
    assert!(*app.runs.last_body.lock() == typed);
}

#[tokio::test(start_paused = true)]
async fn what_a_notice_carries_opens_only_for_its_browser_and_action_and_for_a_day() {
    let app = App::new();
    let form = Form {
        token: String::new(),
        ..app.open("/form").await
    };
    let page = submit(&app, &form, "a=1").await;
    let other_action = Form {
        action: "/stamped".into(),
        ..form.clone()
    };
    for other in [app.open("/form").await, other_action] {
        let refused = resend(&app, &other, &page).await;
        assert!(refused.status == 403 && !text(&refused).contains("<form"));
    }
    pass(HOUR * 25).await;
    assert_eq!(
        (resend(&app, &form, &page).await.status.as_u16(), app.runs()),
        (403, 0)
    );
}

#[tokio::test]
async fn a_page_that_hides_its_origin_over_http_still_gets_a_way_on() {
    let app = App::new();
    let form = Form {
        token: String::new(),
        ..app.open("/form").await
    };
    let hidden = form
        .bare(FORM)
        .header("accept", "text/html")
        .header("origin", "null");
    let page = app.send(hidden, "a=1").await;
    assert_ran(&resend(&app, &form, &page).await, 1);
}

#[tokio::test]
async fn the_app_can_style_and_translate_a_notice() {
    let once = onceform::Onceform::new(onceform::store::MemoryStore::new(), secret('a'));
    let pages = |notice: &onceform::Notice| {
        let mut words = notice.words();
        let language = notice.headers()["accept-language"].to_str().unwrap();
        (words.title, words.button) = ("Nicht <gesendet>".into(), "Senden".into());
        format!("<html lang={language}>{}", notice.html(&words))
    };
    let router = axum::Router::new()
        .merge(once.route("/form", async || ""))
        .layer(once.forms().pages(pages));
    let head = http::Request::post("/form")
        .header("content-type", FORM)
        .header("accept", "text/html")
        .header("accept-language", "de");
    let page = send(&router, head, "a=1").await;
    assert_eq!(page.status, 400);
    for part in [
        "<html lang=de>",
        "<h1>Nicht &lt;gesendet&gt;</h1>",
        "<button>Senden</button>",
    ] {
        assert!(text(&page).contains(part), "{page:?}");
    }
    assert!(
        !page.headers["content-security-policy"]
            .to_str()
            .unwrap()
            .contains("default-src")
    );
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
async fn a_refusal_that_is_shown_twice_offers_one_run_and_hours_later_another() {
    for token in ["", "foreign"] {
        let app = App::new();
        let form = Form {
            token: token.into(),
            ..app.open("/form").await
        };
        let confirm = async || resend(&app, &form, &submit(&app, &form, "a=1").await).await;
        assert_ran(&confirm().await, 1);
        assert_asks_after(&confirm().await, 1);
        pass(HOUR * 3).await;
        assert_ran(&confirm().await, 2);
    }
}

#[tokio::test]
async fn a_multipart_form_gets_its_text_back_and_its_file_chosen_again() {
    let app = App::new();
    let form = app.open("/form").await;
    let file: (&str, &[u8]) = ("photo; filename=a.png", b"pixels");
    let (kind, body) = multipart("x", &[("name", b"\xD5\xC5\r\n--"), file]);
    let page = app.send(navigation_as(&form, &kind), body).await;
    assert!(text(&page).contains(r#"<input type="file" name="photo" required>"#));
    assert_ran(&press(&app, &form, &page, &["hidden"], &[file]).await, 1);

    let body = app.runs.last_body.lock().clone();
    let mut parts =
        multer::Multipart::new(axum::body::Body::from(body).into_data_stream(), "notice");
    let mut received = Vec::new();
    while let Some(part) = parts.next_field().await.unwrap() {
        received.push((part.name().unwrap().to_owned(), part.bytes().await.unwrap()));
    }
    received.retain(|(name, _)| !name.starts_with("onceform_"));
    assert_eq!(
        received,
        [
            ("name".into(), b"\xD5\xC5\r\n--"[..].into()),
            ("photo".into(), "pixels".into())
        ]
    );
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
async fn a_token_that_cannot_be_checked_is_offered_again_only_with_a_warning() {
    let app = App::new();
    let form = app.open("/form").await;
    assert_ran(&submit(&app, &form, "a=1").await, 1);
    let other_secret = app.twin_with(secret('b'), |settings| settings);
    let page = submit(&other_secret, &form, "a=1").await;
    assert_eq!((page.status.as_u16(), app.runs()), (403, 1));
    assert!(text(&page).contains("We can't tell whether this was sent before."));
}
