//! The `Idempotency-Key` door.

use std::time::Duration;

use http::Request;
use tower::{Layer, ServiceExt};

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn duplicates_of_a_slow_call_wait_for_its_result() {
    let app = App::new();
    let (twin, slow) = (app.twin(), || keyed("/key", "k").header("x-sleep", 5));
    let started = tokio::time::Instant::now();
    let (here, there) = tokio::join!(app.copies(slow(), "{}", 32), twin.copies(slow(), "{}", 32));
    assert!(
        [here, there]
            .concat()
            .iter()
            .all(|answer| answer.status == 201 && answer.body == "run 1")
    );
    assert_eq!((app.runs(), started.elapsed()), (1, Duration::from_secs(5)));

    app.copies(
        Request::post("/key/optional").header("x-sleep", 5),
        "{}",
        64,
    )
    .await;
    assert_eq!(app.runs(), 65, "the control runs every copy");
}

#[tokio::test(start_paused = true)]
async fn a_duplicate_is_told_in_progress_after_the_wait_and_at_once_with_none() {
    for wait in [Duration::ZERO, Duration::from_secs(10)] {
        let app = App::with(|settings| settings.wait(wait));
        app.send_and_leave(keyed("/key", "k").header("x-sleep", 20), "")
            .await;
        let started = tokio::time::Instant::now();
        assert_refused(
            &app.send(keyed("/key", "k"), "1").await,
            422,
            "content-changed",
        );
        let answer = app.send(keyed("/key", "k"), "").await;
        assert_refused(&answer, 409, "in-progress");
        assert_eq!(
            (&answer.headers["retry-after"], started.elapsed()),
            (&1.into(), wait)
        );
    }
}

#[tokio::test]
async fn quoted_and_bare_keys_are_one_key() {
    let app = App::new();
    let long = "é".repeat(255);
    let spellings = [
        ("abc", r#""abc""#),
        ("ABC", r#"  "ABC";v=1 "#),
        (r#"a "b" \c"#, r#""a \"b\" \\c""#),
        ("注文-1", r#""注文-1""#),
        (&long, &format!("\"{long}\"")),
    ];
    for (run, (bare, quoted)) in (1..).zip(spellings) {
        assert_ran(&app.send(keyed("/key", bare), "").await, run);
        assert_replayed(&app.send(keyed("/key", quoted), "").await, run);
        assert_replayed(
            &app.send(
                keyed("/key", quoted).header("idempotency-key", bare.as_bytes()),
                "",
            )
            .await,
            run,
        );
    }
}

#[tokio::test]
async fn a_bad_key_or_no_caller_is_refused() {
    let app = App::new();
    for key in ["", " ", r#""""#, r#""open"#, r#""a"b""#, &"k".repeat(256)] {
        assert_refused(&app.send(keyed("/key", key), "").await, 400, "key-invalid");
        assert_refused(
            &app.send(keyed("/key/optional", key), "").await,
            400,
            "key-invalid",
        );
    }
    assert_refused(
        &app.send(keyed("/key", "a").header("idempotency-key", "b"), "")
            .await,
        400,
        "key-invalid",
    );
    let anonymous = app
        .send(Request::post("/key").header("idempotency-key", "k"), "")
        .await;
    assert_refused(&anonymous, 401, "caller-missing");
    assert!(
        text(&anonymous).contains("authentication layer"),
        "it names the wrong layer order"
    );
    assert_eq!(app.runs(), 0);
}

#[tokio::test]
async fn each_method_is_guarded_as_it_needs() {
    let expected = [
        ("POST", 0, 1),
        ("PATCH", 0, 1),
        ("PUT", 2, 1),
        ("DELETE", 2, 1),
        ("GET", 2, 2),
        ("HEAD", 2, 2),
        ("OPTIONS", 2, 2),
    ];
    for (method, runs_without_key, runs_with_key) in expected {
        let app = App::new();
        let answers = app
            .copies(Request::builder().method(method).uri("/key"), "", 2)
            .await;
        assert_eq!(app.runs(), runs_without_key, "{method}");
        if runs_without_key == 0 {
            assert_refused(&answers[0], 400, "key-missing");
        }
        app.copies(keyed("/key", "k").method(method), "", 2).await;
        assert_eq!(app.runs(), runs_without_key + runs_with_key, "{method}");
    }
}

#[tokio::test]
async fn two_callers_with_one_key_run_apart_and_no_cookie_is_replayed() {
    let app = App::new();
    let call = |caller, key| {
        Request::post("/key")
            .header("authorization", caller)
            .header("idempotency-key", key)
            .header("x-do", "sign-in")
    };
    for (run, (caller, key)) in (1..).zip([("ab", "c"), ("bob", "c"), ("a", "bc")]) {
        let first = app.send(call(caller, key), "").await;
        let again = app.send(call(caller, key), "").await;
        assert_ran(&first, run);
        assert_replayed(&again, run);
        assert!(
            first.headers.contains_key("set-cookie") && !again.headers.contains_key("set-cookie")
        );
    }
}

#[tokio::test]
async fn a_failure_or_a_panic_is_replayed_and_doing_nothing_is_not() {
    let app = App::new();
    for (key, runs) in [("fail", 1), ("panic", 2)] {
        let first = app.send(keyed("/key", key).header("x-do", key), "").await;
        let again = app.send(keyed("/key", key), "").await;
        assert_eq!((first.status.as_u16(), again.status.as_u16()), (500, 500));
        assert_eq!(
            (&again.body, again.replayed(), app.runs()),
            (&first.body, true, runs)
        );
    }
    assert_ran(
        &app.send(keyed("/key", "k").header("x-do", "nothing"), "0")
            .await,
        3,
    );
    assert_ran(&app.send(keyed("/key", "k"), "1").await, 4);
}

#[tokio::test]
async fn outgoing_keys_are_stable_for_a_submission_and_differ_by_call() {
    let app = App::new();
    let mut seen = Vec::new();
    for key in ["k", "k", "other"] {
        app.send(keyed("/key", key).header("x-do", "nothing"), "")
            .await;
        let submission = app.last_submission();
        assert_eq!(
            submission
                .id()
                .to_string()
                .parse::<onceform::SubmissionId>()
                .unwrap(),
            submission.id()
        );
        assert_ne!(
            submission.outgoing_key("charge"),
            submission.outgoing_key("mail")
        );
        seen.push((submission.id(), submission.outgoing_key("charge")));
    }
    assert_eq!(seen[0], seen[1]);
    assert!(seen[0].0 != seen[2].0 && seen[0].1 != seen[2].1);
}

#[tokio::test]
async fn after_doing_nothing_other_content_gets_another_outgoing_key() {
    let app = App::new();
    let form = app.open("/form").await;
    let mut keys = Vec::new();
    for card in ["card=declined", "card=good", "card=declined"] {
        app.send(form.post().header("x-do", "nothing"), card).await;
        keys.push(app.last_submission().outgoing_key("charge"));
    }
    assert!(keys[0] != keys[1] && keys[0] == keys[2]);
}

#[tokio::test(start_paused = true)]
async fn an_outgoing_key_outlasts_a_crash_and_a_flush_but_never_meets_other_content() {
    let app = App::new();
    let request = || keyed("/key/resumable", "k");
    let key = || app.last_submission().outgoing_key("charge");
    app.twin().die_during(request(), "1").await;
    let first = key();
    assert_ran(&app.send(request(), "1").await, 2);
    assert_eq!(key(), first);
    for (seats, is_same) in [("1", true), ("4", false)] {
        app.store.flush();
        app.send(request(), seats).await;
        assert_eq!(key() == first, is_same);
    }
}

#[tokio::test]
async fn any_tower_service_can_be_guarded_and_its_error_is_kept() {
    let app = App::new();
    let runs = app.runs.clone();
    let service = app
        .once
        .keys(|_| Some(String::new()))
        .layer(tower::service_fn(move |_| {
            runs.count.fetch_add(1, std::sync::atomic::Ordering::SeqCst);
            async { Err::<http::Response<String>, _>(std::io::Error::other("broken")) }
        }));
    for replayed in [false, true] {
        let response = service
            .clone()
            .oneshot(keyed("/", "k").body(String::new()).unwrap())
            .await
            .unwrap();
        assert_eq!(
            (
                response.status().as_u16(),
                response.headers().contains_key("idempotent-replayed")
            ),
            (500, replayed)
        );
    }
    assert_eq!(app.runs(), 1);
}

#[tokio::test]
async fn a_client_that_hangs_up_mid_run_gets_the_result_on_its_retry() {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    let app = App::new();
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(axum::serve(listener, app.router.clone()).into_future());
    let connect = async || {
        let mut socket = tokio::net::TcpStream::connect(address).await.unwrap();
        let head = "POST /key HTTP/1.1\r\nhost: a\r\nauthorization: ada\r\nidempotency-key: k\r\nx-sleep: 1\r\nconnection: close";
        socket
            .write_all(
                format!("{head}\r\ntransfer-encoding: chunked\r\n\r\n1\r\na\r\n0\r\n\r\n")
                    .as_bytes(),
            )
            .await
            .unwrap();
        socket
    };
    let first = connect().await;
    app.runs.started.notified().await;
    drop(first);
    let mut answer = String::new();
    connect().await.read_to_string(&mut answer).await.unwrap();
    assert!(
        answer.contains("idempotent-replayed: true") && answer.ends_with("run 1"),
        "{answer}"
    );
    assert_eq!(app.runs(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_second_key_layer_is_named_as_a_mistake_and_spends_no_key() {
    let app = App::new();
    let caller = |parts: &http::request::Parts| {
        Some(parts.headers["authorization"].to_str().ok()?.to_owned())
    };
    let twice = app.router.clone().layer(app.once.keys(caller));
    assert_refused(
        &send(&twice, keyed("/key", "k"), "").await,
        500,
        "misconfigured",
    );
    assert_ran(&app.send(keyed("/key", "k"), "").await, 1);
}

#[tokio::test]
async fn a_key_that_is_used_for_other_content_is_told_to_take_a_new_one() {
    let app = App::new();
    app.send(keyed("/key", "k"), "1").await;
    assert!(text(&app.send(keyed("/key", "k"), "2").await).contains("a new key"));
}

#[tokio::test]
async fn a_key_that_a_proxy_has_folded_is_still_that_key() {
    let app = App::new();
    for (run, (key, folded)) in [
        ("k1", ["k1, k1", "k1,k1,k1", r#""k1", k1"#]),
        ("a,b", ["a,b, a,b", r#""a,b","a,b""#, " a,b "]),
        ("k1, k2", ["k1, k2, k1, k2", "k1, k2", r#""k1, k2""#]),
    ]
    .into_iter()
    .enumerate()
    {
        assert_ran(&app.send(keyed("/key", key), "").await, run + 1);
        for key in folded {
            assert_replayed(&app.send(keyed("/key", key), "").await, run + 1);
        }
    }
}

#[tokio::test]
async fn a_call_with_no_caller_is_told_how_to_authenticate() {
    let call = http::Request::post("/key").header("idempotency-key", "k");
    let answer = App::new().send(call, "").await;
    assert_refused(&answer, 401, "caller-missing");
    assert_eq!(answer.headers["www-authenticate"], "Bearer");
}
