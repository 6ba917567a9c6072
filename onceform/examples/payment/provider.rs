//! A stand-in for a card and mail provider, and the shop's client for it.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use axum::{
    Json, Router,
    extract::State,
    http::{HeaderMap, StatusCode},
    routing::post,
};
use serde::{Deserialize, Serialize};
use tokio::net::TcpListener;

pub type Error = Box<dyn std::error::Error + Send + Sync>;

#[derive(Clone, Serialize, Deserialize)]
pub enum Charge {
    Paid { id: i64 },
    Declined,
}

#[derive(Default)]
pub struct Books {
    by_key: HashMap<Vec<u8>, Charge>,
    pub charges: Vec<i64>,
    pub mails: Vec<String>,
    /// How many of the next charges are taken and then answered with an error.
    pub errors: usize,
}

#[derive(Clone)]
pub struct Provider {
    url: String,
    http: reqwest::Client,
}

impl Provider {
    /// Serves on a free port of this machine.
    pub async fn start(books: Arc<Mutex<Books>>) -> Result<Self, Error> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}", listener.local_addr()?);
        let routes = Router::new()
            .route("/charges", post(charge))
            .route("/mails", post(mail));
        tokio::spawn(axum::serve(listener, routes.with_state(books)).into_future());
        let http = reqwest::Client::builder().no_proxy().build()?;
        Ok(Self { url, http })
    }

    pub async fn charge(&self, key: String, card: &str, cents: i64) -> Result<Charge, Error> {
        let request = (self.http.post(format!("{}/charges", self.url)))
            .header("idempotency-key", key)
            .header("content-type", "application/json")
            .body(serde_json::to_vec(&(card, cents))?);
        let answer = request.send().await?.error_for_status()?;
        Ok(serde_json::from_slice(&answer.bytes().await?)?)
    }

    pub async fn mail(&self, to: &str) -> Result<(), Error> {
        let request = self.http.post(format!("{}/mails", self.url));
        request
            .body(to.to_owned())
            .send()
            .await?
            .error_for_status()?;
        Ok(())
    }
}

async fn charge(
    State(books): State<Arc<Mutex<Books>>>,
    headers: HeaderMap,
    Json((card, cents)): Json<(String, i64)>,
) -> Result<Json<Charge>, StatusCode> {
    let key = headers
        .get("idempotency-key")
        .ok_or(StatusCode::BAD_REQUEST)?;
    let books = &mut *books.lock().expect("no panic");
    let first = books
        .by_key
        .entry(key.as_bytes().into())
        .or_insert_with(|| {
            if card != "4242" {
                return Charge::Declined;
            }
            println!("The provider takes {cents} cents.");
            books.charges.push(cents);
            Charge::Paid {
                id: books.charges.len() as i64,
            }
        });
    if books.errors > 0 {
        books.errors -= 1;
        return Err(StatusCode::BAD_GATEWAY);
    }
    Ok(Json(first.clone()))
}

async fn mail(State(books): State<Arc<Mutex<Books>>>, to: String) {
    println!("The provider sends a mail.");
    books.lock().expect("no panic").mails.push(to);
}
