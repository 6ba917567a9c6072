//! A browser that keeps its cookies, for apps that have sessions.

use std::{
    collections::BTreeMap,
    sync::{Arc, atomic::AtomicUsize},
    time::Duration,
};

use axum::{Router, body::Body};
use http::request::Builder as Head;
use onceform::{Onceform, store::MemoryStore, testing::Answer};
use tower::ServiceExt;

use crate::{browser::inputs, support::*};

pub type Count = Arc<AtomicUsize>;

/// How long a slow handler takes.
pub const HANDLER: Duration = Duration::from_millis(300);

pub fn engine() -> Onceform {
    Onceform::new(MemoryStore::new(), secret('a'))
}

/// A browser with no script, and its cookies.
pub struct Visitor {
    app: Router,
    pub cookies: BTreeMap<String, String>,
}

impl Visitor {
    pub fn new(app: &Router) -> Self {
        Self {
            app: app.clone(),
            cookies: BTreeMap::new(),
        }
    }

    pub fn head(&self, method: &str, path: &str) -> Head {
        let cookies: Vec<_> = self.cookies.values().cloned().collect();
        let head = http::Request::builder().method(method).uri(path);
        head.header("cookie", cookies.join("; "))
            .header("accept", "text/html")
            .header("content-type", FORM)
    }

    pub async fn send(&mut self, head: Head, body: &str) -> Answer {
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

    pub async fn get(&mut self, path: &str) -> String {
        text(&self.send(self.head("GET", path), "").await).to_owned()
    }

    /// The body of a form that was just loaded.
    pub async fn fill(&mut self, action: &str, fields: &str) -> String {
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

    pub async fn submit(&mut self, action: &str, fields: &str) -> Answer {
        let body = self.fill(action, fields).await;
        self.send(self.head("POST", action), &body).await
    }

    /// Ticks a notice's box, and presses its button.
    pub async fn send_again(&mut self, action: &str, notice: &Answer) -> Answer {
        let inputs = inputs(notice, &["hidden", "checkbox"]);
        let parts = inputs
            .iter()
            .map(|(name, value)| (&**name, value.as_bytes()));
        let (kind, body) = multipart("notice", &parts.collect::<Vec<_>>());
        let mut head = self.head("POST", action);
        (head.headers_mut().unwrap()).insert("content-type", kind.parse().unwrap());
        self.send(head, str::from_utf8(&body).unwrap()).await
    }

    /// A browser drops its first request at the second click.
    pub async fn double_click(&mut self, action: &str, fields: &str) -> Answer {
        let body = self.fill(action, fields).await;
        leave_during(&self.app, self.head("POST", action), &body).await;
        self.send(self.head("POST", action), &body).await
    }
}

/// Sends a request, and disconnects while its handler runs.
pub async fn leave_during(app: &Router, head: Head, body: &str) {
    let request = app
        .clone()
        .oneshot(head.body(Body::from(body.to_owned())).unwrap());
    assert!(tokio::time::timeout(HANDLER / 3, request).await.is_err());
}
