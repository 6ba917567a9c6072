//! A form behind the real layer, whose handler counts its runs and has no other guard.

use std::sync::{
    Arc, OnceLock,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use axum::{
    Router,
    body::Body,
    routing::{get, post},
};
use http::{Request, StatusCode, header, request::Builder};
use onceform::{
    Onceform, Page, Secret,
    protocol::{Code, Grant, Problem, Progress, RECEIPT_PATH, Report, TOKEN_HEADER, TOKEN_PATH},
    store::RedisStore,
};
use tower::ServiceExt;

pub struct Site {
    router: Router,
    runs: Arc<AtomicUsize>,
    cookie: OnceLock<String>,
}

pub fn secret() -> Secret {
    Secret::new([7; 32]).unwrap()
}

impl Site {
    pub async fn on(url: &str) -> Self {
        let once = Onceform::new(RedisStore::connect(url).await.unwrap(), secret());
        let runs = Arc::new(AtomicUsize::new(0));
        let counter = runs.clone();
        let handler = move || async move { format!("run {}", counter.fetch_add(1, SeqCst) + 1) };
        let router = Router::new()
            .merge(once.route("/pay", handler.clone()))
            .route("/", get(async |page: Page| page.hidden_fields("/pay")))
            .route("/unguarded", post(handler))
            .layer(once.forms());
        Self {
            router,
            runs,
            cookie: OnceLock::new(),
        }
    }

    pub fn runs(&self) -> usize {
        self.runs.load(SeqCst)
    }

    /// Fetches a token, or renews the one held.
    pub async fn try_token(&self, held: Option<&str>) -> Result<String, Code> {
        let grant = self
            .send(Request::get(format!("{TOKEN_PATH}?action=/pay")), held)
            .await?;
        Ok(serde_json::from_str::<Grant>(&grant).unwrap().token)
    }

    pub async fn token(&self) -> String {
        retried(|| self.try_token(None)).await.unwrap()
    }

    /// The token of a rendered page, which is only signed.
    pub async fn page_token(&self) -> String {
        let page = self.send(Request::get("/"), None).await.unwrap();
        let value = page.split("value=\"").nth(1).unwrap();
        value.split('"').next().unwrap().into()
    }

    pub async fn state(&self, token: &str) -> Result<Progress, Code> {
        let report = self.send(Request::get(RECEIPT_PATH), Some(token)).await?;
        Ok(serde_json::from_str::<Report>(&report).unwrap().state)
    }

    pub async fn submit(&self, token: &str) -> Result<String, Code> {
        self.send(Request::post("/pay"), Some(token)).await
    }

    /// Submits again for as long as the answer says to.
    pub async fn deliver(&self, token: &str) -> Result<String, Code> {
        retried(|| self.submit(token)).await
    }

    pub async fn submit_unguarded(&self) -> Result<String, Code> {
        self.send(Request::post("/unguarded"), None).await
    }

    async fn send(&self, mut request: Builder, token: Option<&str>) -> Result<String, Code> {
        if let Some(token) = token {
            request = request.header(TOKEN_HEADER, token);
        }
        if let Some(cookie) = self.cookie.get() {
            request = request.header(header::COOKIE, cookie);
        }
        let request = request.body(Body::empty()).unwrap();
        let (head, body) = self
            .router
            .clone()
            .oneshot(request)
            .await
            .unwrap()
            .into_parts();
        if let Some(cookie) = head.headers.get(header::SET_COOKIE) {
            let _ = self
                .cookie
                .set(cookie.to_str().unwrap().split(';').next().unwrap().into());
        }
        let body = axum::body::to_bytes(body, usize::MAX).await.unwrap();
        match head.status {
            StatusCode::OK => Ok(String::from_utf8(body.into()).unwrap()),
            _ => Err(serde_json::from_slice::<Problem>(&body).unwrap().code),
        }
    }
}

pub async fn retried<F>(request: impl Fn() -> F) -> Result<String, Code>
where
    F: Future<Output = Result<String, Code>>,
{
    let is_final = |answer: &_| !matches!(answer, Err(Code::StoreUnavailable | Code::InProgress));
    let attempt = || async { Some(request().await).filter(is_final) };
    testbed::eventually("the answer is final", attempt).await
}
