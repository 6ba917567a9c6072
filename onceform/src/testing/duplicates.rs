//! Fires duplicates at a router, with no server or port.

use axum::{Router, body::Body};
use bytes::Bytes;
use futures_util::future::join_all;
use http::{HeaderMap, HeaderValue, Request, StatusCode, header};
use tower::ServiceExt;

use crate::protocol::{Grant, REPLAYED_HEADER, TOKEN_HEADER, TOKEN_PATH};

/// A response, read whole.
#[derive(Clone, Debug)]
pub struct Answer {
    /// Its status.
    pub status: StatusCode,
    /// Its headers.
    pub headers: HeaderMap,
    /// Its body.
    pub body: Bytes,
}

impl Answer {
    /// Whether the guard replayed it, without running the handler.
    pub fn replayed(&self) -> bool {
        self.headers.contains_key(REPLAYED_HEADER)
    }
}

/// Sends `copies` of a request to `app` at once, each from its own task.
///
/// # Panics
/// If the app panics, or a response's body fails.
pub async fn send_copies(
    app: &Router,
    request: Request<impl Into<Bytes>>,
    copies: usize,
) -> Vec<Answer> {
    let request: Request<Bytes> = request.map(Into::into);
    let sends = (0..copies).map(|_| {
        let response = app.clone().oneshot(request.clone().map(Body::from));
        tokio::spawn(async move {
            let Ok(response) = response.await;
            let (head, body) = response.into_parts();
            let body = axum::body::to_bytes(body, usize::MAX)
                .await
                .expect("the response's body failed");
            Answer {
                status: head.status,
                headers: head.headers,
                body,
            }
        })
    });
    join_all(sends)
        .await
        .into_iter()
        .map(|sent| sent.expect("the app panicked"))
        .collect()
}

/// A visitor that holds the kit's cookie, and submits forms as a script would.
///
/// ```
/// # use axum::Router;
/// # use onceform::{Onceform, Secret, store::MemoryStore, testing::Browser};
/// # #[tokio::main] async fn main() {
/// # let once = Onceform::new(MemoryStore::new(), Secret::random());
/// let app = Router::new()
///     .merge(once.route("/contact", async || "Thank you"))
///     .layer(once.forms());
///
/// let answers = Browser::new(&app).submit("/contact", "message=Hello", 20).await;
/// assert_eq!(answers.iter().filter(|answer| !answer.replayed()).count(), 1);
/// # }
/// ```
pub struct Browser {
    app: Router,
    headers: HeaderMap,
    prefix: String,
}

impl Browser {
    /// A visitor who has not been to `app` before.
    pub fn new(app: &Router) -> Self {
        Self {
            app: app.clone(),
            headers: HeaderMap::new(),
            prefix: String::new(),
        }
    }

    /// Sends this header with every request, such as a session's `Cookie`.
    pub fn header(mut self, name: header::HeaderName, value: HeaderValue) -> Self {
        self.headers.append(name, value);
        self
    }

    /// The layer's [`prefix`](crate::http::FormsLayer::prefix), if it has one.
    pub fn prefix(mut self, prefix: &str) -> Self {
        self.prefix = prefix.to_owned();
        self
    }

    /// Fetches one token for `action`, and posts `copies` of the URL-encoded `fields` with it at once.
    ///
    /// # Panics
    /// If the app gives no token for `action`.
    pub async fn submit(&mut self, action: &str, fields: &str, copies: usize) -> Vec<Answer> {
        let query = form_urlencoded::Serializer::new(String::new())
            .append_pair("action", action)
            .finish();
        let request = self.request(
            Request::get(format!("{}{TOKEN_PATH}?{query}", self.prefix)),
            "",
        );
        let answer = send_copies(&self.app, request, 1).await.remove(0);
        let Ok(Grant { token, .. }) = serde_json::from_slice(&answer.body) else {
            panic!(
                "no token for {action}; is `.layer(once.forms()..)` last on the router? {answer:?}"
            );
        };
        for cookie in answer.headers.get_all(header::SET_COOKIE) {
            let pair = cookie.as_bytes().split(|&byte| byte == b';').next();
            if let Some(Ok(pair)) = pair.map(HeaderValue::from_bytes) {
                self.headers.append(header::COOKIE, pair);
            }
        }
        let post = Request::post(action)
            .header(TOKEN_HEADER, token)
            .header(header::CONTENT_TYPE, "application/x-www-form-urlencoded");
        send_copies(&self.app, self.request(post, fields), copies).await
    }

    fn request(&self, builder: http::request::Builder, body: &str) -> Request<String> {
        let mut request = builder
            .body(body.to_owned())
            .expect("the action is not a valid path");
        request.headers_mut().extend(self.headers.clone());
        request
    }
}
