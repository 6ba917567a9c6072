//! A stand-in bank over HTTP, which honours idempotency keys and is out of reach of every fault.

use std::{
    collections::HashMap,
    net::SocketAddr,
    sync::{Arc, Mutex},
    time::Duration,
};

use axum::{Form, Json, Router, extract::State, http::StatusCode, routing::post};
use serde::Deserialize;
use tokio::net::TcpListener;

pub const CHARGES: &str = "/charges";
/// A card that is charged this amount is declined.
pub const DECLINED: u32 = 0;

/// Money that the bank took, or a booking that names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Charge {
    pub id: i64,
    pub submission: u64,
    pub cents: u32,
}

#[derive(Deserialize)]
struct Request {
    key: String,
    submission: u64,
    cents: u32,
}

/// The first answer to each key, which is `None` for a decline.
type Answers = Arc<Mutex<HashMap<String, Option<Charge>>>>;

pub struct Bank {
    pub address: SocketAddr,
    answers: Answers,
}

impl Bank {
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.expect("a free port");
        let (address, answers) = (
            listener.local_addr().expect("its address"),
            Answers::default(),
        );
        let router = Router::new().route(CHARGES, post(charge));
        tokio::spawn(axum::serve(listener, router.with_state(answers.clone())).into_future());
        Self { address, answers }
    }

    pub fn charges(&self) -> Vec<Charge> {
        let answers = self.answers.lock().expect("no panic");
        answers.values().copied().flatten().collect()
    }
}

/// One answer in twenty is slow, and one in 500 is an error although the money was taken.
async fn charge(
    State(answers): State<Answers>,
    Form(Request {
        key,
        submission,
        cents,
    }): Form<Request>,
) -> Result<Json<Option<i64>>, StatusCode> {
    let id = rand::random_range(1..i64::MAX);
    let charge = (cents != DECLINED).then_some(Charge {
        id,
        submission,
        cents,
    });
    let first = *answers
        .lock()
        .expect("no panic")
        .entry(key)
        .or_insert(charge);
    if rand::random_ratio(1, 20) {
        tokio::time::sleep(Duration::from_millis(rand::random_range(0..100))).await;
    }
    match rand::random_ratio(1, 500) {
        true => Err(StatusCode::SERVICE_UNAVAILABLE),
        false => Ok(Json(first.map(|charge| charge.id))),
    }
}
