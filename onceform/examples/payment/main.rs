//! A checkout that charges a card, books seats and sends a mail, against a stand-in provider:
//! `cargo run -p onceform --features sqlite --example payment`, then open the address it prints.
//!
//! The card 4242 is good, and any other is declined.

mod provider;

use axum::{
    Form, Router,
    extract::State,
    http::StatusCode,
    response::{Html, IntoResponse, Response},
    routing::get,
};
use onceform::{
    Onceform, Page, Secret, Submission,
    sql::{Flow, Halt, Steps},
    store::MemoryStore,
};
use serde::{Deserialize, Serialize};
use sqlx::{Sqlite, SqlitePool};

use self::provider::{Charge, Error, Provider};

const CENTS_PER_SEAT: i64 = 2500;

#[derive(Serialize, Deserialize)]
struct Order {
    card: String,
    seats: u8,
    email: String,
}

#[derive(Serialize, Deserialize)]
enum Outcome {
    Booked(i64),
    Declined,
}

/// The price is part of the stored input, so a deploy can't change it between two attempts.
type Priced = (Order, i64);

async fn checkout(
    mut steps: Steps<Sqlite>,
    (order, cents): Priced,
    provider: Provider,
) -> Result<Outcome, Halt> {
    let charge = steps.call("charge", |key| provider.charge(key, &order.card, cents));
    let Charge::Paid { id } = charge.await? else {
        steps.did_nothing();
        return Ok(Outcome::Declined);
    };
    let booking = steps.transaction("book", |tx| {
        Box::pin(async move {
            let insert = sqlx::query("INSERT INTO bookings VALUES (?, ?)");
            let insert = insert.bind(id).bind(order.seats);
            Ok(insert.execute(&mut **tx).await?.last_insert_rowid())
        })
    });
    let booked = Outcome::Booked(booking.await?);
    steps.answer_early(&booked)?;
    steps
        .at_least_once("mail", || provider.mail(&order.email))
        .await?;
    Ok(booked)
}

async fn pay(
    State(flow): State<Flow<Sqlite, Priced, Outcome>>,
    submission: Submission,
    Form(order): Form<Order>,
) -> Response {
    let cents = i64::from(order.seats) * CENTS_PER_SEAT;
    match flow.run(&submission, (order, cents)).await {
        Ok(Outcome::Booked(number)) => format!("Your booking is number {number}.").into_response(),
        Ok(Outcome::Declined) => (
            StatusCode::PAYMENT_REQUIRED,
            "The card was declined. Try another.",
        )
            .into_response(),
        Err(_) => StatusCode::SERVICE_UNAVAILABLE.into_response(),
    }
}

async fn form(page: Page) -> impl IntoResponse {
    page.hidden_fields("/pay").map(|hidden| {
        Html(format!(
            r#"<!DOCTYPE html><html lang="en"><title>Seats</title>
            <form method="post" action="/pay">{hidden}
              <label>Seats <input name="seats" type="number" min="1" max="9" value="1" required></label>
              <label>Card <input name="card" value="4242" required></label>
              <label>Email <input name="email" type="email" value="ada@example.com" required></label>
              <button>Pay</button>
            </form>"#
        ))
    })
}

async fn app(once: &Onceform, pool: &SqlitePool, provider: Provider) -> Result<Router, Error> {
    let create = sqlx::query("CREATE TABLE IF NOT EXISTS bookings (charge INTEGER, seats INTEGER)");
    create.execute(pool).await?;
    let checkout = move |steps, order| checkout(steps, order, provider.clone());
    let flow = once.flow("checkout", pool, checkout).start();
    flow.migrate().await?;
    Ok(Router::new()
        .route("/", get(form))
        .merge(once.route("/pay", pay).resumable(flow.clone()))
        .with_state(flow)
        .layer(once.forms()))
}

async fn database(folder: &tempfile::TempDir) -> sqlx::Result<SqlitePool> {
    SqlitePool::connect(&format!(
        "sqlite:{}/shop.db?mode=rwc",
        folder.path().display()
    ))
    .await
}

#[tokio::main]
async fn main() -> Result<(), Error> {
    // A real shop keeps its database and its secret, since the secret opens the stored input.
    let (folder, secret) = (tempfile::tempdir()?, Secret::random());
    let once = Onceform::new(MemoryStore::new(), secret);
    let provider = Provider::start(Default::default()).await?;
    let app = app(&once, &database(&folder).await?, provider).await?;
    let address = std::env::var("ADDRESS").unwrap_or("127.0.0.1:3000".into());
    let listener = tokio::net::TcpListener::bind(&address).await?;
    println!("Listening on http://{address}/");
    axum::serve(listener, app)
        .with_graceful_shutdown(async { drop(tokio::signal::ctrl_c().await) })
        .await?;
    once.drain().await;
    Ok(())
}

#[cfg(feature = "testing")]
#[tokio::test]
async fn a_good_card_after_a_bad_one_is_charged_once_although_the_provider_fails() {
    use axum::http::Request;
    use onceform::testing::send_copies;

    let (folder, books) = (tempfile::tempdir().unwrap(), std::sync::Arc::default());
    let provider = Provider::start(std::sync::Arc::clone(&books))
        .await
        .unwrap();
    let pool = database(&folder).await.unwrap();
    let once = Onceform::new(MemoryStore::new(), Secret::random());
    let app = app(&once, &pool, provider).await.unwrap();
    let ask = Request::get("/onceform/token?action=/pay")
        .body("")
        .unwrap();
    let grant = send_copies(&app, ask, 1).await.remove(0);
    let cookie = grant.headers["set-cookie"]
        .to_str()
        .unwrap()
        .split(';')
        .next()
        .unwrap();
    let token: onceform::protocol::Grant = serde_json::from_slice(&grant.body).unwrap();
    for (card, copies, status) in [("1111", 1, 402), ("4242", 20, 200)] {
        books.lock().unwrap().errors = 1;
        let request = Request::post("/pay")
            .header("cookie", cookie)
            .header("onceform-token", &token.token)
            .header("content-type", "application/x-www-form-urlencoded")
            .body(format!("card={card}&seats=2&email=ada%40example.com"));
        let answers = send_copies(&app, request.unwrap(), copies).await;
        assert!(
            answers.iter().all(|answer| answer.status == status),
            "{answers:?}"
        );
    }
    let seats = sqlx::query_scalar::<_, i64>("SELECT seats FROM bookings").fetch_all(&pool);
    assert_eq!(seats.await.unwrap(), [2]);
    let books = books.lock().unwrap();
    assert_eq!((&books.charges[..], books.mails.len()), (&[5000][..], 1));
}
