//! An app's own layers between the outermost layer and the guard: the real axum-login, a CSRF
//! check, and a transaction per request.

use std::{convert::Infallible, sync::atomic::Ordering::SeqCst, time::Duration};

use axum::{
    Router,
    extract::{Request, State},
    middleware::{Next, from_fn, from_fn_with_state},
    response::{Html, IntoResponse, Response},
    routing::{get, post},
};
use axum_login::{AuthManagerLayerBuilder, AuthSession, AuthUser, AuthnBackend, login_required};
use http::{HeaderMap, StatusCode, request::Builder as Head};
use onceform::{Onceform, Page, Submission};
use tower_sessions::SessionManagerLayer;

use crate::{support::*, visitor::*};

#[derive(Clone, Debug)]
struct Member(String);

impl AuthUser for Member {
    type Id = String;

    fn id(&self) -> String {
        self.0.clone()
    }

    fn session_auth_hash(&self) -> &[u8] {
        self.0.as_bytes()
    }
}

#[derive(Clone)]
struct Members;

impl AuthnBackend for Members {
    type User = Member;
    type Credentials = String;
    type Error = Infallible;

    async fn authenticate(&self, name: String) -> Result<Option<Member>, Infallible> {
        Ok(Some(Member(name)))
    }

    async fn get_user(&self, name: &String) -> Result<Option<Member>, Infallible> {
        Ok(Some(Member(name.clone())))
    }
}

type Auth = AuthSession<Members>;

fn with_login() -> (Router, Count) {
    let (once, runs) = (engine(), Count::default());
    let pay = async |State(runs): State<Count>| format!("run {}", runs.fetch_add(1, SeqCst) + 1);
    let sign_in = async |auth: Auth, name: String| {
        pass(HANDLER).await;
        auth.login(&Member(name)).await.unwrap();
    };
    let name = async |auth: Auth| Some(auth.user().await?.0);
    let sessions = SessionManagerLayer::new(tower_sessions::MemoryStore::default());
    let app = Router::from(once.route("/pay", pay))
        .route("/api/pay", once.keys_async(name).post(pay))
        .route_layer(login_required!(Members, login_url = "/sign-in"))
        .route(
            "/",
            get(async |page: Page| page.hidden_fields("/pay").map(Html)),
        )
        .merge(once.route("/sign-in", sign_in))
        .route(
            "/sign-out",
            post(async |auth: Auth| drop(auth.logout().await)),
        )
        .layer(once.user(name))
        .layer(AuthManagerLayerBuilder::new(Members, sessions).build())
        .layer(once.forms());
    (app.with_state(runs.clone()), runs)
}

#[tokio::test(start_paused = true)]
async fn axum_login_runs_before_any_replay_and_a_token_is_one_members() {
    let (app, runs) = with_login();
    let mut visitor = Visitor::new(&app);
    visitor.double_click("/sign-in", "ada").await;
    let token = input(&visitor.get("/").await, "onceform_token");
    let pay = async |visitor: &mut Visitor| {
        let form = visitor
            .head("POST", "/pay")
            .header("onceform-token", &token);
        let form = visitor.send(form.header("onceform-script", "1"), "").await;
        let call = visitor
            .head("POST", "/api/pay")
            .header("idempotency-key", "k");
        (form, visitor.send(call, "").await)
    };
    let (form, call) = pay(&mut visitor).await;
    assert_ran(&form, 1);
    assert_ran(&call, 2);
    let (form, call) = pay(&mut visitor).await;
    assert_replayed(&form, 1);
    assert_replayed(&call, 2);

    visitor.send(visitor.head("POST", "/sign-out"), "").await;
    let (form, call) = pay(&mut visitor).await;
    assert_eq!((form.status.as_u16(), call.status.as_u16()), (401, 307));
    visitor.submit("/sign-in", "bob").await;
    let (form, call) = pay(&mut visitor).await;
    assert_refused(&form, 403, "token-invalid");
    assert_ran(&call, 3);
    assert_eq!(runs.load(SeqCst), 3);
}

/// Commits after the handler has returned, as a transaction per request does.
async fn commit(State(commits): State<Count>, request: Request, next: Next) -> Response {
    let fails = request.headers().contains_key("x-commit-fails");
    let mut response = next.run(request).await;
    if response.headers_mut().remove("x-wrote").is_none() {
        return response;
    }
    // Longer than a lease.
    pass(MINUTE).await;
    if fails {
        return (StatusCode::INTERNAL_SERVER_ERROR, "rolled back").into_response();
    }
    commits.fetch_add(1, SeqCst);
    response
}

async fn write() -> impl IntoResponse {
    pass(HANDLER).await;
    ([("x-wrote", "1")], "run 1")
}

fn writers(once: &Onceform) -> Router {
    Router::from(once.route("/form", write))
        .route("/key", once.keys(|_| Some("ada".into())).post(write))
}

/// A head and a body for the form's route, and for the keyed one.
async fn both(app: &Router) -> [(impl Fn() -> Head, String); 2] {
    let mut visitor = Visitor::new(app);
    let body = visitor.fill("/form", "a=1").await;
    let cookie = visitor.cookies["onceform_browser"].clone();
    [("/form", body), ("/key", String::new())].map(|(path, body)| {
        let cookie = cookie.clone();
        (
            move || keyed_as(path, "k", FORM).header("cookie", &cookie),
            body,
        )
    })
}

#[tokio::test(start_paused = true)]
async fn a_transaction_commits_after_its_client_has_left_and_only_then_is_it_called_done() {
    let (once, commits) = (engine(), Count::default());
    let app = writers(&once)
        .layer(from_fn_with_state(commits.clone(), commit))
        .layer(once.forms());
    for (before, (head, body)) in both(&app).await.into_iter().enumerate() {
        leave_during(&app, head(), &body).await;
        pass(Duration::from_secs(40)).await;
        assert_refused(&send(&app, head(), body.clone()).await, 409, "in-progress");
        assert_eq!(commits.load(SeqCst), before);
        once.drain().await;
        assert_replayed(&send(&app, head(), body).await, 1);
        assert_eq!(commits.load(SeqCst), before + 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_commit_that_fails_is_never_replayed_as_a_success() {
    let once = engine();
    let app = writers(&once)
        .layer(from_fn_with_state(Count::default(), commit))
        .layer(once.forms());
    for (head, body) in both(&app).await {
        leave_during(&app, head().header("x-commit-fails", "1"), &body).await;
        once.drain().await;
        let answer = send(&app, head(), body).await;
        assert_eq!(
            (answer.status.as_u16(), text(&answer)),
            (500, "rolled back")
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_layer_that_rolls_back_can_say_that_nothing_was_done() {
    let roll_back = async |request: Request, next: Next| {
        let fails = request.headers().contains_key("x-commit-fails");
        let response = next.run(request).await;
        match response.extensions().get::<Submission>().filter(|_| fails) {
            Some(submission) => submission.did_nothing(),
            None => return response,
        }
        StatusCode::SERVICE_UNAVAILABLE.into_response()
    };
    let once = engine();
    let app = writers(&once).layer(from_fn(roll_back)).layer(once.forms());
    for (head, body) in both(&app).await {
        let failed = send(&app, head().header("x-commit-fails", "1"), body.clone()).await;
        assert_eq!(failed.status, 503);
        assert_ran(&send(&app, head(), body).await, 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_status_that_a_layer_gives_after_the_handler_does_not_free_the_submission() {
    let fail = async |request: Request, next: Next| (StatusCode::CONFLICT, next.run(request).await);
    let (once, named) = (engine(), [StatusCode::CONFLICT]);
    let keys = once.keys(|_| Some("ada".into())).did_nothing_on(named);
    let app = Router::from(once.route("/form", write).did_nothing_on(named))
        .route("/key", keys.post(write))
        .route_layer(from_fn(fail))
        .layer(once.forms());
    for (head, body) in both(&app).await {
        assert_ran(&send(&app, head(), body.clone()).await, 1);
        assert_replayed(&send(&app, head(), body).await, 1);
    }
}

#[tokio::test]
async fn a_layer_that_reads_the_csrf_field_lets_a_notices_button_through() {
    let check_csrf = async |request: Request, next: Next| {
        let (parts, body) = request.into_parts();
        let body = axum::body::to_bytes(body, usize::MAX).await.unwrap();
        let mut fields = form_urlencoded::parse(&body);
        match parts.method.is_safe() || fields.any(|field| field == ("csrf".into(), "é".into())) {
            true => next.run(Request::from_parts(parts, body.into())).await,
            false => StatusCode::FORBIDDEN.into_response(),
        }
    };
    let (once, runs) = (engine(), Count::default());
    let pay = async |State(runs): State<Count>| format!("run {}", runs.fetch_add(1, SeqCst) + 1);
    let app = Router::from(once.route("/pay", pay))
        .layer(from_fn(check_csrf))
        .layer(once.forms())
        .with_state(runs);
    let mut visitor = Visitor::new(&app);
    assert_ran(&visitor.submit("/pay", "csrf=%C3%A9").await, 1);
    let notice = visitor.submit("/pay", "csrf=%C3%A9").await;
    assert_ran(&visitor.send_again("/pay", &notice).await, 2);
}

#[tokio::test(start_paused = true)]
async fn a_timeout_that_cuts_the_handler_short_leaves_the_outcome_unknown() {
    let timeout = async |request: Request, next: Next| {
        let answer = tokio::time::timeout(HANDLER / 2, next.run(request)).await;
        answer.map_err(|_| StatusCode::REQUEST_TIMEOUT)
    };
    let once = engine();
    let app = writers(&once).layer(from_fn(timeout)).layer(once.forms());
    for (head, body) in both(&app).await {
        for _ in 0..2 {
            assert_refused(
                &send(&app, head(), body.clone()).await,
                500,
                "outcome-unknown",
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_replay_has_been_through_the_apps_layers_once() {
    let decorate = async |request: Request, next: Next| {
        let (mut head, body) = next.run(request).await.into_parts();
        let body = axum::body::to_bytes(body, usize::MAX).await.unwrap();
        head.headers.remove("content-length");
        head.headers.append("x-layer", 1.into());
        (head, format!("<{}>", str::from_utf8(&body).unwrap()))
    };
    let once = engine();
    let guarded = writers(&once).route_layer(from_fn(decorate));
    let app = guarded
        .layer(tower_http::compression::CompressionLayer::new())
        .layer(once.forms());
    for (head, body) in both(&app).await {
        for _ in 0..2 {
            let answer = send(&app, head().header("accept-encoding", "gzip"), body.clone()).await;
            assert_eq!(text(&answer), "<run 1>");
            assert_eq!(answer.headers.get_all("x-layer").iter().count(), 1);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_request_that_meets_no_guard_still_ends_with_its_client() {
    let (once, ends) = (engine(), Count::default());
    let slow = async |State(ends): State<Count>| {
        pass(HANDLER).await;
        ends.fetch_add(1, SeqCst);
    };
    let app = Router::new()
        .route("/", post(slow))
        .layer(once.forms())
        .with_state(ends.clone());
    leave_during(&app, http::Request::post("/"), "").await;
    once.drain().await;
    assert_eq!(ends.load(SeqCst), 0);
}

#[tokio::test]
async fn a_route_that_the_user_layer_does_not_cover_is_refused() {
    let once = engine();
    let app = Router::new()
        .fallback(async || "")
        .layer(once.user(async |_: HeaderMap| None))
        .merge(once.route("/form", async || "ran"))
        .layer(once.forms());
    let mut visitor = Visitor::new(&app);
    let answer = visitor.submit("/form", "").await;
    assert!(answer.status == 500 && text(&answer).contains("once.user"));

    let without = Router::from(once.route("/form", async || "ran")).layer(once.forms());
    let token = send(
        &without,
        http::Request::get("/onceform/token?action=/form"),
        "",
    )
    .await;
    assert_refused(&token, 500, "misconfigured");
}
