//! A running server, and a client of its lab.

use std::{
    io::{BufRead, BufReader},
    process::Command,
    thread,
};

use reqwest::{Client, RequestBuilder, header::HeaderMap};
use serde_json::Value;
use testbed::Process;

use crate::database::Database;

pub struct Shop {
    pub url: String,
    pub client: Client,
    _process: Process,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Value,
}

impl Answer {
    pub async fn to(request: RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let body = serde_json::from_slice(&response.bytes().await.unwrap()).unwrap();
        Self {
            status,
            headers,
            body,
        }
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    pub fn is_replay(&self) -> bool {
        self.header("idempotent-replayed") == Some("true")
    }
}

impl Shop {
    pub async fn start(database: &Database, settings: &[(&str, &str)]) -> Self {
        let (output, input) = std::io::pipe().unwrap();
        let process = Process::spawn(
            Command::new(env!("CARGO_BIN_EXE_server"))
                .env_clear()
                .env("LEPTOS_SITE_ADDR", "127.0.0.1:0")
                .env("DATABASE_URL", &database.url)
                .env("ONCEFORM_SECRET", "a secret that only these tests ever use")
                .env("ONCEFORM_WAIT", "60")
                .env("RUST_LOG", "error")
                .env("SHOP_LAB", "1")
                .envs(settings.iter().copied())
                .stdout(input),
        );
        let (sender, url) = tokio::sync::oneshot::channel();
        thread::spawn(move || {
            let mut lines = BufReader::new(output).lines().map_while(Result::ok);
            let _ = sender
                .send(lines.find_map(|line| Some(line.strip_prefix("Listening on ")?.to_owned())));
            lines.for_each(drop);
        });
        let url = url
            .await
            .unwrap()
            .expect("the server ended before it listened");
        let client = Client::builder().no_proxy().build().unwrap();
        Self {
            url,
            client,
            _process: process,
        }
    }

    pub async fn get(&self, path: &str) -> Answer {
        Answer::to(self.client.get(format!("{}{path}", self.url))).await
    }

    pub fn post(&self, guard: &str, kind: &str, body: impl Into<reqwest::Body>) -> RequestBuilder {
        let request = self.client.post(format!("{}/lab/{guard}", self.url));
        request.header("content-type", kind).body(body)
    }

    pub async fn send(&self, guard: &str, headers: &HeaderMap, fields: &Value) -> Answer {
        Answer::to(
            self.post(guard, "application/json", fields.to_string())
                .headers(headers.clone()),
        )
        .await
    }

    /// The headers of one new submission to a guard.
    pub async fn pass(&self, guard: &str) -> HeaderMap {
        let mut headers = HeaderMap::new();
        let mut add =
            |name: &'static str, value: &str| headers.insert(name, value.parse().unwrap());
        if let "token" | "resumable" | "payment" = guard {
            let grant = self
                .get(&format!("/onceform/token?action=/lab/{guard}"))
                .await;
            add("onceform-token", grant.body["token"].as_str().unwrap());
            add(
                "cookie",
                grant
                    .header("set-cookie")
                    .unwrap()
                    .split(';')
                    .next()
                    .unwrap(),
            );
        } else if guard == "key" {
            add("idempotency-key", &rand::random::<u64>().to_string());
            add("authorization", "Bearer ada");
        }
        headers
    }

    pub async fn runs(&self, trial: &str) -> u64 {
        let encoded: String = trial.bytes().map(|byte| format!("%{byte:02x}")).collect();
        self.get(&format!("/lab/runs?trial={encoded}")).await.body["runs"]
            .as_u64()
            .unwrap()
    }
}
