//! The wire protocol, from a browser's side.

use std::{net::SocketAddr, sync::OnceLock, time::Duration};

use axum::{
    body::Bytes,
    http::{
        HeaderValue, Request, StatusCode,
        header::{CONTENT_TYPE, COOKIE, SET_COOKIE},
    },
};
use http_body_util::{BodyExt, Full};
use hyper_util::{
    client::legacy::{Client, connect::HttpConnector},
    rt::TokioExecutor,
};
use onceform::protocol::{Code, Grant, Problem, RECEIPT_PATH, Report, TOKEN_HEADER, TOKEN_PATH};
use rand::seq::IndexedRandom;
use serde::de::DeserializeOwned;

use crate::app::{PAGE, PLAIN, RESUMABLE};

/// What one submission says.
#[derive(Clone, Copy, Debug)]
pub struct Entry {
    pub number: u64,
    pub resumable: bool,
    /// What a payment charges.
    pub cents: u32,
    /// How long its handler goes on after its effect.
    pub work_ms: u64,
}

impl Entry {
    fn action(&self) -> &'static str {
        if self.resumable { RESUMABLE } else { PLAIN }
    }
}

/// Why a request got no result.
#[derive(Debug, PartialEq, Eq)]
pub enum Failure {
    /// No answer, or one that says to send it again.
    Open,
    Refused(Code),
    /// An answer that is not in the protocol.
    Strange(String),
}

/// Sends each request to any one of the servers.
pub struct Browser {
    http: Client<HttpConnector, Full<Bytes>>,
    servers: Vec<SocketAddr>,
    cookie: OnceLock<HeaderValue>,
    patience: Duration,
}

impl Browser {
    /// Its first request must end before its second starts, as that one brings the cookie.
    pub fn new(servers: Vec<SocketAddr>, patience: Duration) -> Self {
        let mut connector = HttpConnector::new();
        connector.set_nodelay(true);
        Self {
            http: Client::builder(TokioExecutor::new()).build(connector),
            servers,
            cookie: OnceLock::new(),
            patience,
        }
    }

    /// Renews the token held, or gets a new one. Every other submission's is a rendered page's.
    pub async fn token(&self, entry: &Entry, held: Option<&str>) -> Result<Grant, Failure> {
        let route = match held {
            None if entry.number % 2 == 1 => PAGE,
            _ => TOKEN_PATH,
        };
        let path = format!("{route}?action={}", entry.action());
        self.request(&path, held, None).await
    }

    /// Submits, and gives the run that the answer shows.
    pub async fn submit(&self, entry: &Entry, token: &str) -> Result<i64, Failure> {
        let fields = format!(
            "submission={}&cents={}&work_ms={}",
            entry.number, entry.cents, entry.work_ms
        );
        self.request(entry.action(), Some(token), Some(fields))
            .await
    }

    pub async fn receipt(&self, token: &str) -> Result<Report, Failure> {
        self.request(RECEIPT_PATH, Some(token), None).await
    }

    pub async fn request<T: DeserializeOwned>(
        &self,
        path: &str,
        token: Option<&str>,
        fields: Option<String>,
    ) -> Result<T, Failure> {
        let server = *self.servers.choose(&mut rand::rng()).expect("a server");
        let mut request = Request::get(format!("http://{server}{path}"));
        if fields.is_some() {
            request = request
                .method("POST")
                .header(CONTENT_TYPE, "application/x-www-form-urlencoded");
        }
        if let Some(token) = token {
            request = request.header(TOKEN_HEADER, token);
        }
        if let Some(cookie) = self.cookie.get() {
            request = request.header(COOKIE, cookie);
        }
        let request = request
            .body(fields.unwrap_or_default().into())
            .expect("a valid request");
        let answer = tokio::time::timeout(self.patience, self.exchange(request)).await;
        let (status, body) = answer.ok().flatten().ok_or(Failure::Open)?;
        let strange = |_| Failure::Strange(format!("{status} {}", String::from_utf8_lossy(&body)));
        match status {
            StatusCode::OK => serde_json::from_slice(&body).map_err(strange),
            StatusCode::SERVICE_UNAVAILABLE => Err(Failure::Open),
            _ => match serde_json::from_slice::<Problem>(&body)
                .map_err(strange)?
                .code
            {
                Code::InProgress => Err(Failure::Open),
                code => Err(Failure::Refused(code)),
            },
        }
    }

    async fn exchange(&self, request: Request<Full<Bytes>>) -> Option<(StatusCode, Bytes)> {
        let (head, body) = self.http.request(request).await.ok()?.into_parts();
        if let Some(cookie) = head.headers.get(SET_COOKIE) {
            let _ = self
                .cookie
                .set(cookie.to_str().ok()?.split(';').next()?.parse().ok()?);
        }
        Some((head.status, body.collect().await.ok()?.to_bytes()))
    }
}
