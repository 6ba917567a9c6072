//! Request bodies that are malformed, large or past a limit.

use axum::body::Body;

use crate::support::*;

const FILE: &str = r#""f"; filename="scan.pdf""#;

#[tokio::test]
async fn a_malformed_or_oversized_body_is_refused_and_spends_nothing() {
    let app = App::with(|settings| settings.max_upload(8 << 20));
    let form = app.open("/form").await;
    let (kind, upload) = multipart("x", &[(FILE, &vec![7; 9 << 20])]);
    let cases: [(&str, Vec<u8>, u16, &str); 11] = [
        (JSON, br#"{"a":"#.into(), 400, "line 1"),
        (JSON, b"{} {}".into(), 400, "not JSON"),
        (JSON, b"\xff\xfe{\0}\0".into(), 400, "UTF-8"),
        (&kind, upload[..4000].into(), 400, "last boundary"),
        (&kind, vec![b'a'; 4 << 20], 400, "boundary"),
        ("multipart/form-data", b"a".into(), 400, "no boundary"),
        (JSON, b"[".repeat(100_000), 413, "128 levels"),
        (FORM, b"a&".repeat(100_001), 413, "100000 fields"),
        (FORM, vec![b'a'; (2 << 20) + 1], 413, "2097152 bytes"),
        (
            &kind,
            multipart("x", &[("t", &vec![b'a'; 3 << 20])]).1,
            413,
            "2097152 bytes",
        ),
        (&kind, upload.clone(), 413, "8388608 bytes"),
    ];
    for (kind, body, status, cause) in cases {
        for body in [Body::from(body.clone()), chunked(body, 64 << 10)] {
            let answer = send_stream(&app.router, form.post_as(kind), body).await;
            assert_refused(
                &answer,
                status,
                if status == 400 {
                    "body-invalid"
                } else {
                    "too-large"
                },
            );
            assert!(
                text(&answer).contains(cause),
                "{answer:?} should name {cause}"
            );
        }
    }
    let cut = futures_util::stream::iter([Ok("a=1"), Err(std::io::Error::other("reset"))]);
    assert_refused(
        &send_stream(&app.router, form.post(), Body::from_stream(cut)).await,
        400,
        "body-invalid",
    );
    assert_ran(&app.send(form.post(), "a=1").await, 1);
}

#[tokio::test]
async fn a_large_upload_reaches_its_handler_whole_on_little_memory() {
    let app = App::with(|settings| settings.max_buffered(3 << 20));
    let form = app.open("/form").await;
    let mut file: Vec<u8> = (0..251).cycle().take(25 << 20).collect();
    let send = async |boundary, file: &[u8]| {
        let (kind, body) = multipart(
            boundary,
            &[(FILE, file), ("onceform_token", form.token.as_bytes())],
        );
        (
            send_stream(
                &app.router,
                form.bare(&kind),
                chunked(body.clone(), 100_000),
            )
            .await,
            body,
        )
    };
    let (answer, body) = send("one", &file).await;
    assert_ran(&answer, 1);
    assert!(*app.runs.last_body.lock() == body);
    assert_replayed(&send("another", &file).await.0, 1);
    file[20 << 20] ^= 1;
    assert_refused(&send("one", &file).await.0, 422, "content-changed");
}

#[tokio::test]
async fn an_upload_is_the_same_in_chunks_of_any_size() {
    for length in [1000, 3 << 19, 5 << 20] {
        let app = App::new();
        let (kind, body) = multipart("x", &[("t", b"1"), (FILE, &vec![7; length])]);
        for size in [usize::MAX, 5 << 18, 1 << 16, 999] {
            let answer = send_stream(
                &app.router,
                keyed_as("/key", "k", &kind),
                chunked(body.clone(), size),
            )
            .await;
            assert_eq!(answer.body, "run 1", "{length} bytes in chunks of {size}");
        }
    }
}

#[tokio::test]
async fn a_raised_limit_also_raises_the_extractors() {
    let app = App::with(|settings| settings.max_body(8 << 20));
    let text = format!("\"{}\"", "a".repeat(5 << 20));
    for (run, kind) in (1..).zip([JSON, "application/octet-stream"]) {
        assert_ran(
            &send_stream(
                &app.router,
                keyed_as("/key", kind, kind),
                chunked(text.clone(), 1 << 20),
            )
            .await,
            run,
        );
        assert!(*app.runs.last_body.lock() == text);
    }
}

#[tokio::test(start_paused = true)]
async fn a_body_that_stalls_is_given_up() {
    let app = App::new();
    let stalled = Body::from_stream(futures_util::stream::pending::<std::io::Result<String>>());
    assert_refused(
        &send_stream(&app.router, keyed("/key", "k"), stalled).await,
        400,
        "body-invalid",
    );
}
