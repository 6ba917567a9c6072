//! Senders and readers that take their time can't shut others out, at the default limits.

use std::{io, time::Duration};

use axum::{body::Body, response::Response};
use bytes::Bytes;
use futures_util::{StreamExt, future::join_all, stream};
use http::request::Builder as Head;
use onceform::testing::Answer;
use tokio::{task::JoinHandle, time::Instant};
use tower::ServiceExt;

use crate::{browser::*, support::*};

const MIB: usize = 1 << 20;

/// Sends `start`, and then `rate` bytes each `pause` for ever.
fn trickle(start: Bytes, rate: usize, pause: Duration) -> Body {
    let rest = stream::repeat(()).then(move |()| async move {
        pass(pause).await;
        Bytes::from(vec![b'x'; rate])
    });
    Body::from_stream(stream::iter([start]).chain(rest).map(Ok::<_, io::Error>))
}

fn begin(app: &App, head: Head, body: Body) -> JoinHandle<Answer> {
    let router = app.router.clone();
    tokio::spawn(async move { send_stream(&router, head, body).await })
}

fn stranger(content_type: &str) -> Head {
    http::Request::post("/form").header("content-type", content_type)
}

/// A response whose body nobody reads yet.
async fn unread(app: &App, head: Head, body: impl Into<Body>) -> Response {
    let request = head.body(body.into()).unwrap();
    app.router.clone().oneshot(request).await.unwrap()
}

/// How many bytes these responses still hold.
async fn still_held(responses: Vec<Response>) -> usize {
    let mut held = 0;
    for response in responses {
        let body = axum::body::to_bytes(response.into_body(), usize::MAX).await;
        held += body.map_or(0, |body| body.len());
    }
    held
}

async fn assert_serves_others(app: &App) {
    let before = app.runs();
    let (small, large) = (app.open("/form").await, app.open("/form").await);
    assert_ran(&submit(app, &small, "a=1").await, before + 1);
    let answer = app.send(large.post(), vec![b'x'; MIB]).await;
    assert_ran(&answer, before + 2);
    app.once.ready().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn bodies_that_stall_just_short_of_the_limit_give_way() {
    let start = Bytes::from(vec![b'x'; 2 * MIB - 100]);
    for has_token in [false, true] {
        let app = App::new();
        let form = app.open("/form").await;
        let stall = |_| {
            let head = if has_token {
                form.post()
            } else {
                stranger(FORM)
            };
            begin(&app, head, trickle(start.clone(), 1, 35 * SECOND))
        };
        let stalled: Vec<_> = (0..140).map(stall).collect();
        pass(2 * SECOND + SECOND / 10).await;
        assert_serves_others(&app).await;
        let began = Instant::now();
        for answer in join_all(stalled).await {
            assert!([400, 503].contains(&answer.unwrap().status.as_u16()));
        }
        assert!(began.elapsed() < MINUTE);
    }
}

#[tokio::test(start_paused = true)]
async fn a_body_may_come_at_500_bytes_a_second_and_no_slower() {
    for (rate, status) in [(500, 413), (400, 400)] {
        let app = App::with(|settings| settings.max_body(500_000));
        let body = trickle(Bytes::new(), rate, SECOND);
        let answer = begin(&app, app.open("/form").await.post(), body).await;
        assert_eq!(answer.unwrap().status, status);
    }
}

#[tokio::test(start_paused = true)]
async fn a_bad_token_in_a_header_is_refused_before_the_body_is_read() {
    let (app, began) = (App::new(), Instant::now());
    let head = stranger(FORM).header("onceform-token", "forged");
    let answer = begin(&app, head, trickle(Bytes::new(), 500, SECOND)).await;
    assert_refused(&answer.unwrap(), 403, "token-invalid");
    assert!(began.elapsed().is_zero());
}

#[tokio::test]
async fn parsed_fields_count_against_the_budget() {
    let (kind, parts) = multipart("x", &vec![("a", &b"1"[..]); 5000]);
    for (kind, body) in [(&*kind, parts), (FORM, "a=1&".repeat(5000).into())] {
        for (budget, status) in [(MIB, 503), (4 * MIB, 201)] {
            let app = App::with(|settings| settings.max_buffered(budget));
            let head = app.open("/form").await.post_as(kind);
            assert_eq!(app.send(head, body.clone()).await.status, status);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn unread_notices_stay_within_the_budget() {
    let app = App::with(|settings| settings.max_buffered(8 * MIB));
    let mut notices = Vec::new();
    for _ in 0..40 {
        let head = stranger(FORM).header("accept", "text/html");
        notices.push(unread(&app, head, vec![b'"'; MIB / 4]).await);
    }
    assert_serves_others(&app).await;
    assert!((MIB..9 * MIB).contains(&still_held(notices).await));
}

#[tokio::test(start_paused = true)]
async fn slow_readers_of_a_large_result_stay_within_the_budget_and_a_prompt_one_gets_it_whole() {
    let app = App::new();
    let first = app
        .send(keyed("/key", "k").header("x-do", "large"), "")
        .await;
    let mut replays = Vec::new();
    for _ in 0..200 {
        replays.push(unread(&app, keyed("/key", "k"), "").await);
    }
    pass(2 * SECOND).await;
    assert_serves_others(&app).await;
    let prompt = app.twin().send(keyed("/key", "k"), "").await;
    assert!(prompt.replayed() && prompt.body == first.body && first.body.len() == 4_000_000);
    assert!((200 * MIB..260 * MIB).contains(&still_held(replays).await));
}

#[tokio::test]
async fn the_record_that_a_claim_may_find_is_short_whatever_its_result() {
    let app = App::new();
    app.send(keyed("/key", "k").header("x-do", "large"), "")
        .await;
    let id = *app.last_submission().id().as_bytes();
    let writes = app.store.writes.lock();
    let mut own = writes.iter().filter(|write| write.key.0 == id);
    assert!(
        own.clone().count() == 2 && own.all(|write| write.put.as_ref().unwrap().value.len() < 100)
    );
}

#[tokio::test]
async fn a_large_result_is_kept_although_its_first_write_fails() {
    let app = App::new();
    app.store.plan([Fault::None, Fault::DropRequest]);
    let first = app
        .send(keyed("/key", "k").header("x-do", "large"), "")
        .await;
    assert!(app.send(keyed("/key", "k"), "").await.body == first.body && app.runs() == 1);
}
