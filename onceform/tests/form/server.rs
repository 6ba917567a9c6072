//! The real layer and engine around a handler that writes down its runs, on tokio's clock.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, SystemTime},
};

use axum::{Router, body::Body, http::HeaderMap, response::Response};
use http::{StatusCode, header};
use onceform::{Onceform, Submission, store::MemoryStore};
use tokio::time::{Instant, sleep};
use tower::ServiceExt;

use crate::{
    protocol::{AGAIN_HEADER, RECEIPT_PATH, SCRIPT_HEADER, TOKEN_HEADER, TOKEN_PATH},
    wire::{Heard, Request, hear},
};

/// What a handler was given. `intent` travels in a header, which the guard doesn't look at.
#[derive(Clone, Debug)]
pub struct Run {
    pub intent: u32,
    pub content: String,
}

#[derive(Clone)]
pub struct Server {
    app: Router,
    cookie: String,
    runs: Arc<Mutex<Vec<Run>>>,
}

impl Server {
    pub async fn start() -> Self {
        let (date, started) = (SystemTime::now(), Instant::now());
        let secret = "a secret for tests, at least 32 bytes long"
            .parse()
            .unwrap();
        let once = Onceform::builder(MemoryStore::new(), secret)
            .clock(move || date + started.elapsed())
            .build();
        let runs = Arc::<Mutex<Vec<Run>>>::default();
        let written = runs.clone();
        let handler = move |submission: Submission, headers: HeaderMap, content: String| async move {
            if content.contains("refuse") {
                submission.did_nothing();
                return (StatusCode::UNPROCESSABLE_ENTITY, content);
            }
            let intent = headers["intent"].to_str().unwrap().parse().unwrap();
            written.lock().unwrap().push(Run {
                intent,
                content: content.clone(),
            });
            if content.contains("slow") {
                sleep(Duration::from_secs(25)).await;
            }
            (
                if content.contains("fail") {
                    StatusCode::BAD_REQUEST
                } else {
                    StatusCode::OK
                },
                content,
            )
        };
        let app = Router::new()
            .merge(once.route("/order", handler))
            .layer(once.forms());
        let mut server = Self {
            app,
            cookie: String::new(),
            runs,
        };
        let first = server
            .respond(Request::Token { confirm: false }, None, None)
            .await;
        let cookie = first.headers()[header::SET_COOKIE].to_str().unwrap();
        server.cookie = cookie.split(';').next().unwrap().to_owned();
        server
    }

    pub fn runs(&self) -> Vec<Run> {
        self.runs.lock().unwrap().clone()
    }

    pub async fn fresh_token(&self) -> String {
        match self
            .clone()
            .call(Request::Token { confirm: false }, None, None)
            .await
        {
            Heard::Grant { grant, .. } => grant.token,
            _ => panic!("no token was granted"),
        }
    }

    pub async fn call(self, request: Request, token: Option<String>, run: Option<Run>) -> Heard {
        let (head, body) = self.respond(request, token, run).await.into_parts();
        let body = axum::body::to_bytes(body, usize::MAX).await.unwrap();
        let header = |name: &str| Some(head.headers.get(name)?.to_str().ok()?.to_owned());
        hear(request, head.status.as_u16(), &header, body.into())
    }

    fn respond(
        &self,
        request: Request,
        token: Option<String>,
        run: Option<Run>,
    ) -> impl Future<Output = Response> + use<> {
        let mut body = Body::empty();
        let mut call = match request {
            Request::Receipt => http::Request::get(RECEIPT_PATH),
            Request::Token { confirm } => {
                let confirm = if confirm { "&confirm=1" } else { "" };
                http::Request::get(format!("{TOKEN_PATH}?action=/order{confirm}"))
            }
            Request::Submit { .. } => {
                let run = run.expect("a submit has content");
                body = run.content.into();
                http::Request::post("/order")
                    .header(header::CONTENT_TYPE, "application/x-www-form-urlencoded")
                    .header(SCRIPT_HEADER, "1")
                    .header("intent", run.intent)
            }
        };
        if request == (Request::Submit { again: true }) {
            call = call.header(AGAIN_HEADER, "1");
        }
        if let Some(token) = token {
            call = call.header(TOKEN_HEADER, token);
        }
        let response = self.app.clone().oneshot(
            call.header(header::COOKIE, &self.cookie)
                .body(body)
                .unwrap(),
        );
        async { response.await.unwrap() }
    }
}
