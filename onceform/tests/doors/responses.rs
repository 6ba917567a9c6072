//! Responses that are streamed, binary, compressed, broken or too large to keep.

use std::{io, sync::atomic::Ordering::SeqCst};

use axum::{Router, body::Body, routing::post};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http_body_util::BodyExt;
use tower::{Layer, ServiceExt};
use tower_http::{compression::CompressionLayer, decompression::DecompressionLayer};

use crate::support::*;

fn answering(app: &App, body: impl Fn() -> Body + Clone + Send + Sync + 'static) -> Router {
    let runs = app.runs.clone();
    Router::new().route(
        "/",
        post(move || {
            runs.count.fetch_add(1, SeqCst);
            std::future::ready(([("x-note", "a"), ("content-type", "text/plain")], body()))
        }),
    )
}

fn guarded(app: &App, router: Router) -> Router {
    router.layer(app.once.keys(|_| Some(String::new())))
}

fn binary(length: usize) -> Bytes {
    (0..=255).cycle().take(length).collect()
}

#[tokio::test]
async fn a_response_is_replayed_up_to_the_limit_and_past_it_delivered_once() {
    for (length, is_kept) in [(0, true), (1000, true), (1001, false), (100_000, false)] {
        for streamed in [false, true] {
            let app = App::with(|settings| settings.max_result(1000));
            let body = move || {
                if streamed {
                    chunked(binary(length), 64)
                } else {
                    binary(length).into()
                }
            };
            let router = guarded(&app, answering(&app, body));
            assert_eq!(
                send(&router, keyed("/", "k"), "").await.body,
                binary(length)
            );
            let again = send(&router, keyed("/", "k"), "").await;
            match is_kept {
                true => assert!(
                    again.replayed()
                        && again.body == binary(length)
                        && again.headers["x-note"] == "a"
                ),
                false => assert_refused(&again, 410, "response-not-kept"),
            }
            assert_eq!(app.runs(), 1);
        }
    }
}

fn ticking(ticks: usize) -> Body {
    Body::from_stream(stream::repeat("tick ").take(ticks).then(async |tick| {
        pass(MINUTE).await;
        io::Result::Ok(tick)
    }))
}

#[tokio::test(start_paused = true)]
async fn a_stream_is_sent_as_it_comes_and_recorded_after_its_client_leaves() {
    for (ticks, expected) in [(3, Some("tick tick tick ")), (usize::MAX, None)] {
        let app = App::new();
        let router = guarded(&app, answering(&app, move || ticking(ticks)));
        let started = tokio::time::Instant::now();
        let mut response = router
            .clone()
            .oneshot(keyed("/", "k").body(Body::empty()).unwrap())
            .await
            .unwrap();
        response.frame().await.unwrap().unwrap();
        assert_eq!(started.elapsed(), MINUTE);
        drop(response);
        app.once.drain().await;
        let again = send(&router, keyed("/", "k"), "").await;
        match expected {
            Some(expected) => assert_eq!(again.body, expected),
            None => assert_refused(&again, 410, "response-not-kept"),
        }
    }
}

#[tokio::test]
async fn a_stream_that_breaks_is_never_passed_off_as_whole() {
    for panics in [false, true] {
        let app = App::new();
        let pieces = move || {
            stream::iter([true, false]).map(move |good| match good {
                true => Ok("half"),
                false if panics => panic!("the stream panics, as the test asked"),
                false => Err(io::Error::other("broken")),
            })
        };
        let router = guarded(&app, answering(&app, move || Body::from_stream(pieces())));
        let first = router
            .clone()
            .oneshot(keyed("/", "k").body(Body::empty()).unwrap())
            .await
            .unwrap();
        assert!(first.into_body().collect().await.is_err());
        assert_refused(
            &send(&router, keyed("/", "k"), "").await,
            410,
            "response-not-kept",
        );
    }
}

#[tokio::test]
async fn compression_on_either_side_gives_every_client_the_same_content() {
    for outside in [false, true] {
        let app = App::new();
        let plain = answering(&app, || binary(5000).into());
        let router = match outside {
            true => guarded(&app, plain).layer(CompressionLayer::new()),
            false => guarded(&app, plain.layer(CompressionLayer::new())),
        };
        for _ in 0..2 {
            let gzip_client = DecompressionLayer::new().layer(router.clone());
            let response = gzip_client
                .oneshot(keyed("/", "k").body(Body::empty()).unwrap())
                .await
                .unwrap();
            assert_eq!(
                response.into_body().collect().await.unwrap().to_bytes(),
                binary(5000)
            );
            assert_eq!(send(&router, keyed("/", "k"), "").await.body, binary(5000));
        }
        let compressed = send(
            &router,
            keyed("/", "k").header("accept-encoding", "gzip"),
            "",
        )
        .await;
        assert_eq!(
            (
                compressed.headers.contains_key("content-encoding"),
                app.runs()
            ),
            (outside, 1)
        );
    }
}
