//! Tokens that are only signed: a page's, and any that the store has no room for.

use std::sync::atomic::Ordering::SeqCst;

use http::Request;

use crate::{browser::*, support::*};

async fn rendered(app: &App) -> Form {
    form_on(&app.send(Request::get("/"), "").await, "/form")
}

#[tokio::test(start_paused = true)]
async fn a_thousand_page_views_make_no_store_call() {
    let app = App::new();
    rendered(&app).await;
    let before = app.store_calls();
    let pages = app.copies(Request::get("/"), "", 1000).await;
    assert_eq!(app.store_calls(), before);
    assert_ran(&app.send(form_on(&pages[999], "/form").post(), "").await, 1);
}

#[tokio::test(start_paused = true)]
async fn copies_of_a_pages_token_run_once_where_no_guard_runs_each() {
    for (action, runs) in [("/form", 1), ("/none", 20)] {
        let app = App::new();
        let form = Form {
            action: action.into(),
            ..rendered(&app).await
        };
        let head = form.bare(FORM).header("x-sleep", 1);
        app.copies(head, with_token(&form, "a=1"), 20).await;
        assert_eq!(app.runs(), runs);
    }
}

#[tokio::test(start_paused = true)]
async fn a_pages_token_never_runs_again_once_its_receipt_is_gone() {
    for loss in ["flush", "old snapshot", "expiry"] {
        let app = App::new();
        let form = rendered(&app).await;
        assert_ran(&app.send(form.post(), "").await, 1);
        match loss {
            "flush" => app.store.flush(),
            "old snapshot" => app.store.restore(0).await,
            _ => pass(25 * HOUR).await,
        }
        for server in [&app, &app, &app.twin()] {
            assert_refused(&server.send(form.post(), "").await, 410, "token-lost");
        }
        assert_eq!(app.renew(&form, "").await.unwrap_err().1, "token-lost");
        assert_eq!(app.runs(), 1, "{loss}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_page_that_is_rendered_while_the_store_is_down_can_be_sent_once_it_is_back() {
    let app = App::new();
    rendered(&app).await;
    app.store.down.store(true, SeqCst);
    pass(MINUTE).await;
    let form = rendered(&app).await;
    app.store.down.store(false, SeqCst);
    assert_eq!(app.report(&form).await["state"], "unsent");
    assert_ran(&submit(&app, &form, "a=1").await, 1);
}

#[tokio::test]
async fn a_pages_token_and_its_renewal_are_one_submission() {
    let app = App::new();
    let form = rendered(&app).await;
    let (renewed, state) = app.renew(&form, "").await.unwrap();
    assert_eq!(state, "unsent");
    assert_ran(
        &app.send(form.post().header("x-do", "nothing"), "").await,
        1,
    );
    assert_ran(&app.send(renewed.post(), "").await, 2);
    assert_replayed(&app.send(form.post(), "").await, 2);
}

#[tokio::test(start_paused = true)]
async fn a_flood_of_token_requests_stores_a_bounded_number_and_keeps_no_one_from_sending() {
    let app = App::with(|settings| settings.max_tokens(50));
    let open = app.open("/form").await;
    let flood = Request::get("/onceform/token?action=/form");
    let answers = app.copies(flood, "", 500).await;
    assert!(answers.iter().all(|answer| answer.status == 200));
    assert_eq!(app.store.writes.lock().len(), 50);

    let (late, on_page) = (app.open("/form").await, rendered(&app).await);
    for (index, form) in [open, late, on_page].iter().enumerate() {
        let renewed = app.renew(form, "").await.unwrap().0;
        assert_ran(&app.send(renewed.post(), "").await, index + 1);
        assert_replayed(&app.send(form.post(), "").await, index + 1);
    }
}
