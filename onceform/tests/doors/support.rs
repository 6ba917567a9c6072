//! A small app whose handler counts its runs, and a store that can be made to fail.

use std::{
    collections::VecDeque,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::SeqCst},
    },
    time::{Duration, SystemTime},
};

use axum::{
    Router,
    body::Body,
    extract::{Request, State},
    response::{Html, IntoResponse, Response},
    routing::{MethodFilter, any, get},
};
use http::{
    HeaderMap, StatusCode,
    request::{Builder as Head, Parts},
};
use onceform::{
    Builder, DedupGuard, Onceform, Page, Secret, Submission,
    store::{
        Bytes, Generation, Key, MemoryStore, Snapshot, Store, StoreError, StoreFuture, Swap,
        Swapped,
    },
    testing::{Answer, send_copies},
};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::{sync::Notify, time::Instant};
use tower::ServiceExt;

pub const FORM: &str = "application/x-www-form-urlencoded";
pub const TEXT: &str = "text/plain";
pub const JSON: &str = "application/json";
pub const SECOND: Duration = Duration::from_secs(1);
pub const MINUTE: Duration = Duration::from_secs(60);
pub const HOUR: Duration = Duration::from_secs(3600);

pub fn secret(name: char) -> Secret {
    name.to_string().repeat(32).parse().unwrap()
}

#[derive(Clone, Copy)]
pub enum Fault {
    None,
    DropRequest,
    DropReply,
    /// Fails at once, and lands after this long.
    Delay(Duration),
}

#[derive(Default)]
pub struct Faulty {
    pub memory: Mutex<MemoryStore>,
    pub generation: AtomicU64,
    pub down: AtomicBool,
    pub replicated: AtomicBool,
    /// What happens to each of the next swaps.
    pub faults: Mutex<VecDeque<Fault>>,
    pub calls: AtomicUsize,
    pub writes: Mutex<Vec<Swap>>,
}

impl Faulty {
    pub fn plan(&self, faults: impl IntoIterator<Item = Fault>) {
        self.faults.lock().extend(faults);
    }

    pub fn flush(&self) {
        *self.memory.lock() = MemoryStore::new();
        self.generation.fetch_add(1, SeqCst);
    }

    /// Restarts from a snapshot that was taken after the first `writes` writes.
    pub async fn restore(&self, writes: usize) {
        self.flush();
        let (memory, writes) = (
            self.memory.lock().clone(),
            self.writes.lock()[..writes].to_vec(),
        );
        for write in writes {
            memory.swap(write).await.unwrap();
        }
    }

    fn reach(&self) -> Result<(MemoryStore, Generation), StoreError> {
        self.calls.fetch_add(1, SeqCst);
        match self.down.load(SeqCst) {
            true => Err(StoreError::unavailable("down")),
            false => Ok((
                self.memory.lock().clone(),
                Generation(self.generation.load(SeqCst) + 1),
            )),
        }
    }
}

impl Store for Faulty {
    fn swap(&self, swap: Swap) -> StoreFuture<'_, Swapped> {
        Box::pin(async move {
            let (memory, generation) = self.reach()?;
            let fault = self.faults.lock().pop_front().unwrap_or(Fault::None);
            let generation = swap.wants_generation.then_some(generation);
            self.writes.lock().push(swap.clone());
            match fault {
                Fault::None => {
                    return Ok(Swapped {
                        generation,
                        ..memory.swap(swap).await?
                    });
                }
                Fault::DropRequest => {}
                Fault::DropReply => drop(memory.swap(swap).await),
                Fault::Delay(delay) => drop(tokio::spawn(async move {
                    tokio::time::sleep(delay).await;
                    memory.swap(swap).await
                })),
            }
            Err(StoreError::unavailable("no reply"))
        })
    }

    fn read(&self, key: Key) -> StoreFuture<'_, Snapshot> {
        Box::pin(async move {
            let (memory, generation) = self.reach()?;
            Ok(Snapshot {
                replicated: self.replicated.load(SeqCst),
                generation,
                ..memory.read(key).await?
            })
        })
    }

    fn watch(&self, key: Key, current: Bytes, limit: Duration) -> StoreFuture<'_, ()> {
        Box::pin(async move { self.reach()?.0.watch(key, current, limit).await })
    }
}

/// One server's way to the store, which can be cut as if that server had died.
pub struct Link(pub Arc<Faulty>, pub Arc<AtomicBool>);

impl Link {
    fn pass<'a, T: 'a>(&'a self, call: StoreFuture<'a, T>) -> StoreFuture<'a, T> {
        match self.1.load(SeqCst) {
            true => Box::pin(async { Err(StoreError::unavailable("cut")) }),
            false => call,
        }
    }
}

impl Store for Link {
    fn swap(&self, swap: Swap) -> StoreFuture<'_, Swapped> {
        self.pass(self.0.swap(swap))
    }

    fn read(&self, key: Key) -> StoreFuture<'_, Snapshot> {
        self.pass(self.0.read(key))
    }

    fn watch(&self, key: Key, current: Bytes, limit: Duration) -> StoreFuture<'_, ()> {
        self.pass(self.0.watch(key, current, limit))
    }
}

/// Lets a route be resumable with nothing behind it, so that each of its runs is counted.
pub struct NoGuard;

impl DedupGuard for NoGuard {
    fn has_guarded(&self, _: &Submission) -> bool {
        true
    }
}

#[derive(Default)]
pub struct Runs {
    pub count: AtomicUsize,
    pub started: Notify,
    pub last_body: Mutex<Bytes>,
    pub last_submission: Mutex<Option<Submission>>,
}

/// Headers steer it, since they are no part of the content.
async fn handler(
    State(runs): State<Arc<Runs>>,
    submission: Option<Submission>,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let run = runs.count.fetch_add(1, SeqCst) + 1;
    (*runs.last_body.lock(), *runs.last_submission.lock()) = (body, submission.clone());
    runs.started.notify_one();
    let header = |name| headers.get(name).map(|value| value.to_str().unwrap());
    if let Some(seconds) = header("x-sleep") {
        tokio::time::sleep(Duration::from_secs(seconds.parse().unwrap())).await;
    }
    let text = format!("run {run}");
    match header("x-do") {
        Some("fail") => return (StatusCode::INTERNAL_SERVER_ERROR, text).into_response(),
        Some("panic") => panic!("the handler panics, as the test asked"),
        Some("nothing") => submission.unwrap().did_nothing(),
        Some("uncertain") => submission.unwrap().uncertain(),
        Some("sign-in") => return ([("set-cookie", "session=opensesame")], text).into_response(),
        Some("large") => return text.repeat(800_000).into_response(),
        Some("redirect") => return axum::response::Redirect::to("/thanks").into_response(),
        _ => {}
    }
    (StatusCode::CREATED, [("x-run", run)], text).into_response()
}

#[derive(Clone)]
pub struct App {
    pub router: Router,
    pub once: Onceform,
    pub runs: Arc<Runs>,
    pub store: Arc<Faulty>,
    pub cut: Arc<AtomicBool>,
    epoch: Instant,
}

impl App {
    pub fn new() -> Self {
        Self::with(|settings| settings)
    }

    pub fn with(settings: impl FnOnce(Builder) -> Builder) -> Self {
        Self::build(
            Arc::default(),
            Arc::default(),
            Instant::now(),
            secret('a'),
            settings,
        )
    }

    /// Another server of the same app.
    pub fn twin(&self) -> Self {
        self.twin_with(secret('a'), |settings| settings)
    }

    pub fn twin_with(&self, secret: Secret, settings: impl FnOnce(Builder) -> Builder) -> Self {
        Self::build(
            self.store.clone(),
            self.runs.clone(),
            self.epoch,
            secret,
            settings,
        )
    }

    fn build(
        store: Arc<Faulty>,
        runs: Arc<Runs>,
        epoch: Instant,
        secret: Secret,
        settings: impl FnOnce(Builder) -> Builder,
    ) -> Self {
        let cut = Arc::<AtomicBool>::default();
        let clock =
            move || SystemTime::UNIX_EPOCH + Duration::from_secs(1_800_000_000) + epoch.elapsed();
        let once =
            settings(Onceform::builder(Link(store.clone(), Arc::clone(&cut)), secret).clock(clock))
                .build();
        let named =
            |name| move |parts: &Parts| Some(parts.headers.get(name)?.to_str().ok()?.to_owned());
        let keys = once.keys(named("authorization"));
        let unsafe_methods = MethodFilter::POST
            .or(MethodFilter::PUT)
            .or(MethodFilter::DELETE);
        let form = |path| {
            once.route(path, handler)
                .methods(unsafe_methods.or(MethodFilter::GET))
        };
        let router = Router::new()
            .route(
                "/",
                get(async |page: Page| page.hidden_fields("/form").map(Html)),
            )
            .route("/none", any(handler))
            .merge(form("/form"))
            .merge(form("/orders/{id}"))
            .merge(form("/resumable").resumable(NoGuard))
            .merge(form("/repeatable").repeatable())
            .merge(form("/stamped").ignore_field("stamp"))
            .route("/key", any(handler).layer(keys.clone()))
            .route("/key/other", any(handler).layer(keys.clone()))
            .route("/key/optional", any(handler).layer(keys.clone().optional()))
            .route(
                "/key/resumable",
                any(handler).layer(keys.resumable(NoGuard)),
            )
            .with_state(Arc::clone(&runs))
            .layer(once.user(async move |parts: Parts| named("x-user")(&parts)))
            .layer(once.forms());
        Self {
            router,
            once,
            runs,
            store,
            cut,
            epoch,
        }
    }

    pub fn runs(&self) -> usize {
        self.runs.count.load(SeqCst)
    }

    pub fn store_calls(&self) -> usize {
        self.store.calls.load(SeqCst)
    }

    pub fn last_submission(&self) -> Submission {
        self.runs.last_submission.lock().clone().unwrap()
    }

    pub async fn send(&self, head: Head, body: impl Into<Bytes>) -> Answer {
        send(&self.router, head, body).await
    }

    pub async fn copies(&self, head: Head, body: &'static str, copies: usize) -> Vec<Answer> {
        send_copies(&self.router, head.body(body).unwrap(), copies).await
    }

    /// Sends a request, and disconnects once its handler has started.
    pub async fn send_and_leave(&self, head: Head, body: &'static str) {
        let before = self.runs();
        let request: Request = head.body(Body::from(body)).unwrap();
        let client = tokio::spawn(self.router.clone().oneshot(request));
        while self.runs() == before {
            self.runs.started.notified().await;
        }
        client.abort();
        assert!(client.await.unwrap_err().is_cancelled());
    }

    /// Starts a run, and has this server fall silent until the lease has lapsed.
    pub async fn die_during(&self, head: Head, body: &'static str) {
        self.send_and_leave(head.header("x-sleep", 100_000), body)
            .await;
        self.cut.store(true, SeqCst);
        pass(Duration::from_secs(31)).await;
    }

    pub async fn open(&self, action: &str) -> Form {
        self.open_as(action, http::Request::builder()).await
    }

    pub async fn open_as(&self, action: &str, head: Head) -> Form {
        let known = head
            .headers_ref()
            .unwrap()
            .get("cookie")
            .map(|cookie| cookie.to_str().unwrap().to_owned());
        let answer = self
            .send(head.uri(format!("/onceform/token?action={action}")), "")
            .await;
        assert_eq!(answer.status, 200, "{answer:?}");
        let token = json(&answer)["token"].as_str().unwrap().to_owned();
        Form {
            action: action.to_owned(),
            cookie: known.unwrap_or_else(|| cookie(&answer)),
            token,
        }
    }

    pub async fn renew(&self, form: &Form, query: &str) -> Result<(Form, String), (u16, String)> {
        let answer = self
            .send(
                form.get(&format!("/onceform/token?action={}{query}", form.action)),
                "",
            )
            .await;
        let grant = json(&answer);
        let text = |name| grant[name].as_str().map(str::to_owned);
        let token = text("token").ok_or_else(|| refusal(&answer))?;
        Ok((
            Form {
                token,
                ..form.clone()
            },
            text("state").unwrap(),
        ))
    }

    pub async fn report(&self, form: &Form) -> Value {
        json(&self.send(form.get("/onceform/receipt"), "").await)
    }
}

#[derive(Clone, Debug)]
pub struct Form {
    pub action: String,
    pub cookie: String,
    pub token: String,
}

impl Form {
    /// Without the token, for the test to put in the body.
    pub fn bare(&self, content_type: &str) -> Head {
        http::Request::post(&self.action)
            .header("cookie", self.cookie.as_bytes())
            .header("content-type", content_type)
    }

    pub fn post(&self) -> Head {
        self.post_as(FORM)
    }

    pub fn post_as(&self, content_type: &str) -> Head {
        self.bare(content_type)
            .header("onceform-token", self.token.as_bytes())
    }

    fn get(&self, uri: &str) -> Head {
        http::Request::get(uri)
            .header("cookie", &self.cookie)
            .header("onceform-token", &self.token)
    }
}

/// The form on a rendered page.
pub fn form_on(page: &Answer, action: &str) -> Form {
    Form {
        action: action.into(),
        cookie: cookie(page),
        token: input(text(page), "onceform_token"),
    }
}

pub fn keyed(path: &str, key: &str) -> Head {
    keyed_as(path, key, JSON)
}

pub fn keyed_as(path: &str, key: &str, content_type: &str) -> Head {
    http::Request::post(path)
        .header("authorization", "ada")
        .header("idempotency-key", key.as_bytes())
        .header("content-type", content_type)
}

pub async fn send(router: &Router, head: Head, body: impl Into<Bytes>) -> Answer {
    send_copies(router, head.body(body).unwrap(), 1)
        .await
        .remove(0)
}

pub async fn send_stream(router: &Router, head: Head, body: Body) -> Answer {
    let (head, body) = router
        .clone()
        .oneshot(head.body(body).unwrap())
        .await
        .unwrap()
        .into_parts();
    Answer {
        status: head.status,
        headers: head.headers,
        body: axum::body::to_bytes(body, usize::MAX).await.unwrap(),
    }
}

pub fn chunked(body: impl Into<Bytes>, size: usize) -> Body {
    let body: Bytes = body.into();
    let chunks: Vec<_> = body
        .chunks(size)
        .map(|chunk| Ok::<_, std::io::Error>(body.slice_ref(chunk)))
        .collect();
    Body::from_stream(futures_util::stream::iter(chunks))
}

/// Each part is what follows `name=` in its header, and its bytes.
pub fn multipart(boundary: &str, parts: &[(&str, &[u8])]) -> (String, Vec<u8>) {
    let mut body = Vec::new();
    for (name, value) in parts {
        body.extend(
            format!("--{boundary}\r\nContent-Disposition: form-data; name={name}\r\n\r\n").bytes(),
        );
        body.extend([*value, b"\r\n"].concat());
    }
    body.extend(format!("--{boundary}--\r\n").bytes());
    (format!("multipart/form-data; boundary={boundary}"), body)
}

pub async fn pass(time: Duration) {
    tokio::time::sleep(time).await;
}

pub fn json(answer: &Answer) -> Value {
    serde_json::from_slice(&answer.body).unwrap_or_else(|_| panic!("not JSON: {answer:?}"))
}

pub fn text(answer: &Answer) -> &str {
    str::from_utf8(&answer.body).unwrap()
}

pub fn cookie(answer: &Answer) -> String {
    answer.headers["set-cookie"]
        .to_str()
        .unwrap()
        .split(';')
        .next()
        .unwrap()
        .to_owned()
}

/// The value of the first input of this name in a page.
pub fn input(html: &str, name: &str) -> String {
    let (_, rest) = html
        .split_once(&format!(r#"name="{name}" value=""#))
        .unwrap_or_else(|| panic!("no {name}: {html}"));
    html_escape::decode_html_entities(rest.split('"').next().unwrap()).into_owned()
}

pub fn refusal(answer: &Answer) -> (u16, String) {
    assert_eq!(
        answer.headers["content-type"], "application/problem+json",
        "{answer:?}"
    );
    let problem = json(answer);
    assert!(
        ["type", "title", "detail"]
            .iter()
            .all(|name| problem[name].is_string())
    );
    (
        answer.status.as_u16(),
        problem["code"].as_str().unwrap().to_owned(),
    )
}

#[track_caller]
pub fn assert_refused(answer: &Answer, status: u16, code: &str) {
    assert_eq!(refusal(answer), (status, code.to_owned()));
}

#[track_caller]
pub fn assert_ran(answer: &Answer, run: usize) {
    assert_eq!(
        (text(answer), answer.replayed()),
        (&*format!("run {run}"), false)
    );
}

#[track_caller]
pub fn assert_replayed(answer: &Answer, run: usize) {
    assert_eq!(
        (text(answer), answer.replayed()),
        (&*format!("run {run}"), true)
    );
}

pub fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(7);
    proptest::test_runner::Config {
        cases,
        rng_seed,
        failure_persistence: None,
        ..Default::default()
    }
}

pub fn block_on<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .start_paused(true)
        .build()
        .unwrap()
        .block_on(work)
}
