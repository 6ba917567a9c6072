//! An app's own layers between the outermost layer and the guard: the real tower-sessions and
//! axum-login, and a transaction per request.

use std::{
    collections::BTreeMap,
    convert::Infallible,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use axum::{
    Router,
    body::Body,
    extract::{Request, State},
    middleware::{Next, from_fn, from_fn_with_state},
    response::{Html, IntoResponse, Redirect, Response},
    routing::{get, post},
};
use axum_login::{AuthManagerLayerBuilder, AuthSession, AuthUser, AuthnBackend, login_required};
use http::{HeaderMap, StatusCode, request::Builder as Head};
use onceform::{Onceform, Page, store::MemoryStore, testing::Answer};
use tower::ServiceExt;
use tower_sessions::{Session, SessionManagerLayer};

use crate::support::*;

const HANDLER: Duration = Duration::from_millis(300);

fn engine() -> Onceform {
    Onceform::new(MemoryStore::new(), secret('a'))
}

/// A browser with no script, and its cookies.
struct Visitor {
    app: Router,
    cookies: BTreeMap<String, String>,
}

impl Visitor {
    fn new(app: &Router) -> Self {
        Self {
            app: app.clone(),
            cookies: BTreeMap::new(),
        }
    }

    fn head(&self, method: &str, path: &str) -> Head {
        let cookies: Vec<_> = self.cookies.values().cloned().collect();
        let head = http::Request::builder().method(method).uri(path);
        head.header("cookie", cookies.join("; "))
            .header("accept", "text/html")
            .header("content-type", FORM)
    }

    async fn send(&mut self, head: Head, body: &str) -> Answer {
        let answer = send(&self.app, head, body.to_owned()).await;
        for line in answer.headers.get_all("set-cookie") {
            let pair = line.to_str().unwrap().split(';').next().unwrap();
            match pair.split_once('=').unwrap() {
                (name, "") => self.cookies.remove(name),
                (name, _) => self.cookies.insert(name.into(), pair.into()),
            };
        }
        answer
    }

    async fn get(&mut self, path: &str) -> String {
        text(&self.send(self.head("GET", path), "").await).to_owned()
    }

    /// The body of a form that was just loaded.
    async fn fill(&mut self, action: &str, fields: &str) -> String {
        let grant = self
            .send(
                self.head("GET", &format!("/onceform/token?action={action}")),
                "",
            )
            .await;
        format!(
            "{fields}&onceform_token={}",
            json(&grant)["token"].as_str().unwrap()
        )
    }

    async fn submit(&mut self, action: &str, fields: &str) -> Answer {
        let body = self.fill(action, fields).await;
        self.send(self.head("POST", action), &body).await
    }

    /// A browser drops its first request at the second click.
    async fn double_click(&mut self, action: &str, fields: &str) -> Answer {
        let body = self.fill(action, fields).await;
        leave_during(&self.app, self.head("POST", action), &body).await;
        self.send(self.head("POST", action), &body).await
    }
}

/// Sends a request, and disconnects while its handler runs.
async fn leave_during(app: &Router, head: Head, body: &str) {
    let request = app
        .clone()
        .oneshot(head.body(Body::from(body.to_owned())).unwrap());
    assert!(tokio::time::timeout(HANDLER / 3, request).await.is_err());
}

type Count = Arc<AtomicUsize>;

fn with_sessions(guarded: bool) -> (Router, Count) {
    let sign_in = async |State(runs): State<Count>, session: Session| {
        runs.fetch_add(1, SeqCst);
        pass(HANDLER).await;
        session.insert("user", "ada").await.unwrap();
        Redirect::to("/me")
    };
    let sign_out = async |session: Session| session.flush().await.unwrap();
    let user = async |session: Session| session.get::<String>("user").await.ok()?;
    let (once, runs) = (engine(), Count::default());
    let sign_in: Router<Count> = match guarded {
        true => once.route("/sign-in", sign_in).into(),
        false => {
            let _ = Router::<()>::from(once.route("/sign-in", async || ""));
            Router::new().route("/sign-in", post(sign_in))
        }
    };
    let app = sign_in
        .route(
            "/me",
            get(async move |session| user(session).await.unwrap_or_default()),
        )
        .route("/sign-out", get(sign_out).post(sign_out))
        .merge(once.route("/guarded-sign-out", sign_out))
        .layer(once.user(user))
        .layer(SessionManagerLayer::new(
            tower_sessions::MemoryStore::default(),
        ))
        .layer(once.forms());
    (app.with_state(runs.clone()), runs)
}

#[tokio::test(start_paused = true)]
async fn ten_double_clicked_sign_ins_sign_in_ten_times_with_one_run_each() {
    for (guarded, runs_each) in [(true, 1), (false, 2)] {
        let (app, runs) = with_sessions(guarded);
        for _ in 0..10 {
            let mut visitor = Visitor::new(&app);
            assert_eq!(
                visitor.double_click("/sign-in", "name=ada").await.status,
                303
            );
            assert_eq!(visitor.get("/me").await, "ada");
        }
        assert_eq!(runs.load(SeqCst), 10 * runs_each);
    }
}

#[tokio::test(start_paused = true)]
async fn sign_in_sign_out_and_sign_in_again_asks_no_question() {
    for (fields, method, sign_out) in [
        ("name=ada", "POST", "/guarded-sign-out"),
        ("name=ada", "POST", "/sign-out"),
        ("name=ada&password=hunter2", "GET", "/sign-out"),
    ] {
        let (app, runs) = with_sessions(true);
        let mut visitor = Visitor::new(&app);
        for _ in 0..3 {
            assert_eq!(visitor.submit("/sign-in", fields).await.status, 303);
            assert_eq!(visitor.get("/me").await, "ada");
            match sign_out {
                "/sign-out" => visitor.send(visitor.head(method, sign_out), "").await,
                _ => visitor.submit(sign_out, "").await,
            };
            assert_eq!(visitor.get("/me").await, "");
        }
        assert_eq!(runs.load(SeqCst), 3);
    }
}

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
