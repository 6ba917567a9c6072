//! A JSON API whose retries run once: `cargo run -p onceform --example keyed_api`, then twice
//!
//! ```text
//! curl -i localhost:3000/charges -H 'Authorization: Bearer demo' \
//!      -H 'Idempotency-Key: first' --json '{"cents": 500}'
//! ```

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use axum::{
    Json, Router,
    extract::Request,
    http::StatusCode,
    middleware::{self, Next},
    response::Response,
};
use onceform::{Onceform, Secret, Submission, store::MemoryStore};
use serde_json::{Value, json};

static CHARGES: AtomicU32 = AtomicU32::new(0);

#[derive(Clone)]
struct Account(String);

#[derive(serde::Deserialize)]
struct Charge {
    cents: u32,
}

async fn authenticate(mut request: Request, next: Next) -> Result<Response, StatusCode> {
    if request
        .headers()
        .get("authorization")
        .is_none_or(|value| value != "Bearer demo")
    {
        return Err(StatusCode::UNAUTHORIZED);
    }
    request.extensions_mut().insert(Account("demo".into()));
    Ok(next.run(request).await)
}

async fn charge(submission: Submission, Json(charge): Json<Charge>) -> (StatusCode, Json<Value>) {
    if charge.cents == 0 {
        // The caller may correct this and send it under the same key.
        submission.did_nothing();
        return (
            StatusCode::BAD_REQUEST,
            Json(json!({"error": "cents must be above zero"})),
        );
    }
    let number = CHARGES.fetch_add(1, SeqCst) + 1;
    // What to send as the Idempotency-Key of this handler's own call to a bank.
    let bank_key = submission.outgoing_key("bank");
    (
        StatusCode::CREATED,
        Json(json!({"charge": number, "cents": charge.cents, "bank_key": bank_key})),
    )
}

fn app(once: &Onceform) -> Router {
    let keys = once.keys(|request| Some(request.extensions.get::<Account>()?.0.clone()));
    Router::new()
        .route("/charges", keys.post(charge))
        // A later layer runs earlier, so no replay skips authentication.
        .route_layer(middleware::from_fn(authenticate))
        .layer(once.forms())
}

#[tokio::main]
async fn main() -> std::io::Result<()> {
    let once = Onceform::new(MemoryStore::new(), Secret::random());
    let address = std::env::var("ADDRESS").unwrap_or("127.0.0.1:3000".into());
    println!("Listening on http://{address}/charges");
    let listener = tokio::net::TcpListener::bind(address).await?;
    axum::serve(listener, app(&once))
        .with_graceful_shutdown(async { drop(tokio::signal::ctrl_c().await) })
        .await?;
    once.drain().await;
    Ok(())
}

#[cfg(feature = "testing")]
#[tokio::test]
async fn twenty_retries_make_one_charge_and_only_for_its_caller() {
    let app = app(&Onceform::new(MemoryStore::new(), Secret::random()));
    for (password, cents, status) in [("demo", 0, 400), ("demo", 500, 201), ("wrong", 500, 401)] {
        let request = Request::post("/charges")
            .header("authorization", format!("Bearer {password}"))
            .header("idempotency-key", "first")
            .header("content-type", "application/json")
            .body(json!({"cents": cents}).to_string());
        let answers = onceform::testing::send_copies(&app, request.unwrap(), 20).await;
        assert!(answers.iter().all(|answer| answer.status == status));
    }
    assert_eq!(CHARGES.load(SeqCst), 1);
}
