//! However a guarded route is mounted, it runs once or not at all.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use axum::{Extension, Json, Router, extract::Path, routing::post};
use http::{Request, StatusCode};
use onceform::{
    DedupGuard, Onceform, Submission,
    http::FormRoute,
    store::MemoryStore,
    testing::{Browser, send_copies},
};
use tower::Layer;
use tower_http::normalize_path::NormalizePathLayer;

use crate::support::*;

struct Site {
    once: Onceform,
    runs: Arc<AtomicUsize>,
}

impl Site {
    fn new() -> Self {
        Self {
            once: Onceform::new(MemoryStore::new(), secret('a')),
            runs: Arc::default(),
        }
    }

    fn handler(&self) -> impl FnOnce() -> std::future::Ready<String> + Clone + Send + Sync + use<> {
        let runs = self.runs.clone();
        move || std::future::ready(format!("run {}", runs.fetch_add(1, SeqCst) + 1))
    }

    fn route(&self, path: &str) -> FormRoute {
        self.once.route(path, self.handler())
    }

    fn runs(&self) -> usize {
        self.runs.load(SeqCst)
    }
}

async fn form_at(app: &Router, action: &str) -> Form {
    let grant = send(
        app,
        Request::get(format!("/onceform/token?action={action}")),
        "",
    )
    .await;
    let token = json(&grant)["token"].as_str().unwrap().into();
    Form {
        action: action.into(),
        cookie: cookie(&grant),
        token,
    }
}

#[tokio::test]
async fn no_nesting_or_spelling_reaches_a_handler_unguarded() {
    type Mount = fn(&Site) -> Router;
    let mounts: [(&str, Mount); 7] = [
        ("/shop/pay", |site| {
            Router::new().nest("/shop", site.route("/pay").into())
        }),
        ("/a/7/pay", |site| {
            Router::new().nest("/a/{id}", site.route("/pay").into())
        }),
        ("/contact", |site| {
            Router::new().nest_service("/contact", Router::from(site.route("/")))
        }),
        ("/contact/", |site| {
            Router::new().nest_service("/contact", Router::from(site.route("/")))
        }),
        ("/pay/", |site| {
            let inner = Router::from(site.route("/pay"));
            Router::new().fallback_service(NormalizePathLayer::trim_trailing_slash().layer(inner))
        }),
        ("/b/new", |site| {
            let a = Router::new().nest("/a", site.route("/{id}").into());
            a.nest("/b", site.route("/{name}").into())
        }),
        // Two outermost layers.
        ("/pay", |site| {
            Router::from(site.route("/pay")).layer(site.once.forms())
        }),
    ];
    for (path, mount) in mounts {
        let site = Site::new();
        let app = mount(&site).layer(site.once.forms());
        assert_refused(
            &send(&app, Request::post(path), "").await,
            400,
            "token-missing",
        );
        let answers = Browser::new(&app).submit(path, "a=1", 10).await;
        assert!(
            answers.iter().all(|answer| answer.body == "run 1"),
            "{path}: {answers:?}"
        );
        assert_eq!(site.runs(), 1, "{path}");
    }
}

#[tokio::test]
async fn with_no_guard_the_same_copies_each_run() {
    let site = Site::new();
    let app = Router::new()
        .route("/pay", post(site.handler()))
        .layer(site.once.forms());
    send_copies(&app, Request::post("/pay").body("a=1").unwrap(), 10).await;
    assert_eq!(site.runs(), 10);
}

#[tokio::test]
async fn a_route_that_is_added_after_the_layer_refuses_and_names_the_fix() {
    let site = Site::new();
    let app = Router::new()
        .fallback(async || "")
        .layer(site.once.forms())
        .merge(site.route("/pay"));
    let form = form_at(&app, "/pay").await;
    for head in [form.post(), form.bare(FORM).header("accept", "text/html")] {
        let answer = send(&app, head, "a=1").await;
        assert_refused(&answer, 500, "misconfigured");
        assert!(text(&answer).contains(".layer(once.forms())"));
    }
    assert_eq!(site.runs(), 0);
}

#[tokio::test]
async fn a_success_that_met_no_guard_is_not_given_to_a_token_as_if_it_had() {
    let site = Site::new();
    let app = Router::from(site.route("/pay"))
        .route("/other/pay", post(site.handler()))
        .layer(site.once.forms());
    let form = form_at(&app, "/other/pay").await;
    assert_refused(&send(&app, form.post(), "").await, 500, "misconfigured");
}

#[derive(serde::Deserialize)]
struct Seats {
    seats: u32,
}

#[tokio::test]
async fn an_extractors_rejection_frees_the_token_or_key_and_a_handlers_own_422_is_kept() {
    let site = Site::new();
    let book = async |Path(_): Path<u32>, Json(Seats { seats }): Json<Seats>| match seats {
        0 => StatusCode::UNPROCESSABLE_ENTITY,
        1 => StatusCode::CONFLICT,
        _ => StatusCode::CREATED,
    };
    let keys = site
        .once
        .keys(|_| Some("ada".into()))
        .did_nothing_on([StatusCode::CONFLICT]);
    let app = Router::from(
        site.once
            .route("/form/{show}", book)
            .did_nothing_on([StatusCode::CONFLICT]),
    )
    .route("/key/{show}", keys.post(book))
    .layer(site.once.forms());
    let form = form_at(&app, "/form/1").await;
    for is_form in [true, false] {
        for (seats, status) in [(r#""two""#, 422), ("1", 409), ("0", 422)] {
            let head = if is_form {
                form.post_as(JSON)
            } else {
                keyed("/key/1", "k")
            };
            let answer = send(&app, head, format!(r#"{{"seats":{seats}}}"#)).await;
            assert!(answer.status == status && !text(&answer).contains("content-changed"));
        }
        let head = if is_form {
            form.post_as(JSON)
        } else {
            keyed("/key/1", "k")
        };
        assert_refused(
            &send(&app, head, r#"{"seats":2}"#).await,
            422,
            "content-changed",
        );
    }
    assert_eq!(
        send(&app, keyed("/key/first", "j"), r#"{"seats":2}"#)
            .await
            .status,
        400
    );
    assert_eq!(
        send(&app, keyed("/key/1", "j"), r#"{"seats":2}"#)
            .await
            .status,
        201
    );
}

/// Stands for a dedup table that the handler uses only when it is told to.
struct Sometimes(Arc<AtomicUsize>);

impl DedupGuard for Sometimes {
    fn has_guarded(&self, _: &Submission) -> bool {
        self.0.load(SeqCst) == 1
    }
}

#[tokio::test]
async fn a_route_whose_handler_goes_round_its_dedup_guard_stops_resuming() {
    for (uses_guard, status, runs) in [(1, 503, 3), (0, 500, 2)] {
        let site = Site::new();
        let handler = async |Extension(runs): Extension<Arc<AtomicUsize>>,
                             submission: Submission| {
            if runs.fetch_add(1, SeqCst) > 0 {
                submission.uncertain();
            }
        };
        let keys = site
            .once
            .keys(|_| Some("ada".into()))
            .resumable(Sometimes(Arc::new(uses_guard.into())));
        let app = Router::new()
            .route("/key", keys.post(handler))
            .layer(Extension(site.runs.clone()));
        assert_eq!(send(&app, keyed("/key", "first"), "").await.status, 200);
        for _ in 0..2 {
            assert_eq!(send(&app, keyed("/key", "second"), "").await.status, status);
        }
        assert_eq!(site.runs(), runs);
    }
}
