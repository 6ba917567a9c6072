//! Overload is refused at once, and what was admitted is unharmed.

use std::time::Duration;

use http::Request;
use onceform::store::MemoryStore;
use tokio::time::Instant;

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn ten_thousand_waiting_duplicates_share_one_watch() {
    let app = App::with(|settings| settings.wait(HOUR));
    app.twin()
        .send_and_leave(keyed("/key", "k").header("x-sleep", 8), "")
        .await;
    let (answers, calls_while_waiting) =
        tokio::join!(app.copies(keyed("/key", "k"), "", 10_000), async {
            pass(Duration::from_millis(500)).await;
            let settled = app.store_calls();
            pass(Duration::from_secs(7)).await;
            app.store_calls() - settled
        });
    assert!(answers.iter().all(|answer| answer.body == "run 1"));
    // Each second, one watch and one read, and each of the two servers reads the generation.
    assert!(calls_while_waiting <= 4 * 7, "{calls_while_waiting} calls");
}

#[tokio::test(start_paused = true)]
async fn duplicates_past_the_limit_are_told_to_come_back() {
    let app = App::with(|settings| settings.max_waiting(3));
    let answers = app
        .copies(keyed("/key", "k").header("x-sleep", 5), "", 10)
        .await;
    assert_eq!(
        answers.iter().filter(|answer| answer.status == 409).count(),
        6
    );
    assert_eq!(
        answers
            .iter()
            .filter(|answer| answer.body == "run 1")
            .count(),
        4
    );
}

#[tokio::test(start_paused = true)]
async fn handlers_and_buffered_bodies_are_bounded() {
    let body = &*"x".repeat(70_000).leak();
    for app in [
        App::with(|settings| settings.max_running(1)),
        App::with(|settings| settings.max_buffered(50_000)),
    ] {
        let form = app.open("/form").await;
        app.send_and_leave(keyed_as("/key", "k", TEXT).header("x-sleep", 5), body)
            .await;
        let started = Instant::now();
        let answer = app.send(form.post_as(TEXT), body).await;
        assert_refused(&answer, 503, "store-unavailable");
        assert!(answer.headers.contains_key("retry-after") && started.elapsed().is_zero());
        assert!(app.once.ready().await.is_err());
        app.once.drain().await;
        assert_ran(&app.send(form.post_as(TEXT), body).await, 2);
        app.once.ready().await.unwrap();
    }
}

#[tokio::test]
async fn temporary_files_are_bounded() {
    let app = App::with(|settings| settings.max_spooled(4 << 20));
    for (size, status) in [(5 << 20, 503), (3 << 20, 201), (3 << 20, 201)] {
        let (kind, body) = multipart("x", &[("f; filename=a", &vec![0; size])]);
        assert_eq!(
            send_stream(
                &app.router,
                keyed_as("/key", "k", &kind),
                chunked(body, 1 << 16)
            )
            .await
            .status,
            status
        );
    }
}

#[tokio::test]
async fn a_full_store_still_takes_open_forms_and_keeps_every_run() {
    let app = App::new();
    *app.store.memory.lock() = MemoryStore::with_capacity(20_000);
    let open = app.open("/form").await;
    let flood = app
        .copies(Request::get("/onceform/token?action=/form"), "", 200)
        .await;
    assert!(flood.iter().all(|answer| answer.status == 200));
    assert_ran(&app.send(open.post(), "").await, 1);
    assert_ran(&app.send(app.open("/form").await.post(), "").await, 2);

    let mut accepted = Vec::new();
    for key in (0..200).map(|key| key.to_string()) {
        match app.send(keyed("/key", &key), "").await {
            answer if answer.status == 201 => accepted.push(key),
            answer => assert_refused(&answer, 503, "store-unavailable"),
        }
    }
    assert!((1..200).contains(&accepted.len()) && app.store.memory.lock().used() <= 20_000);
    for key in &accepted {
        assert!(app.send(keyed("/key", key), "").await.replayed());
    }
    assert_eq!(app.runs(), 2 + accepted.len());
}
