//! A booking site on minijinja, htmx and tower-sessions: `cargo run -p onceform --example booking`.
//!
//! Its page lists 50 tours, each with a form. It works the same without a script. `ADDRESS` says
//! where to listen, and `HTMX_FILE` names a copy of htmx to serve in place of the CDN's.

mod bookings;
mod pages;

use std::sync::Arc;

use axum::{
    Form, Json, Router,
    extract::{Path, State},
    http::{HeaderMap, StatusCode, header::CONTENT_TYPE},
    response::{Html, IntoResponse, Redirect, Response},
    routing::get,
};
use onceform::{FieldErrors, Onceform, Page, Secret, store::MemoryStore};
use tower_sessions::{Session, SessionManagerLayer, cookie::SameSite};

use self::bookings::{Booking, Bookings, TOURS};

const HTMX_CDN: &str = "https://cdn.jsdelivr.net/npm/htmx.org@2.0.11/dist/htmx.min.js";

type Shared = State<Arc<Bookings>>;
type Answer<T> = axum::response::Result<T>;

#[derive(serde::Deserialize)]
struct BookingForm {
    name: String,
    seats: String,
}

fn app(once: &Onceform) -> Router {
    let sessions = SessionManagerLayer::new(tower_sessions::MemoryStore::default())
        .with_same_site(SameSite::Lax)
        .with_secure(false);
    Router::new()
        .route("/", get(home))
        .route("/bookings", get(section))
        .route("/bookings.json", get(list))
        .merge(once.route("/tours/{tour}/book", book))
        .merge(once.route("/bookings/{number}/cancel", cancel))
        .layer(sessions)
        .route("/htmx.js", get(htmx))
        .layer(once.forms())
        .with_state(Arc::default())
}

async fn home(State(all): Shared, session: Session, page: Page) -> Answer<Html<String>> {
    pages::home(&page, &all.of(visitor(&session).await?))
}

async fn section(State(all): Shared, session: Session, page: Page) -> Answer<Html<String>> {
    pages::bookings(&page, &all.of(visitor(&session).await?))
}

async fn list(State(all): Shared, session: Session) -> Answer<Json<Vec<Booking>>> {
    Ok(Json(all.of(visitor(&session).await?)))
}

async fn book(
    State(all): Shared,
    Path(tour): Path<u32>,
    session: Session,
    page: Page,
    headers: HeaderMap,
    Form(form): Form<BookingForm>,
) -> Answer<Response> {
    if !TOURS.contains(&tour) {
        return Err(StatusCode::NOT_FOUND.into());
    }
    let (name, seats) = form.check()?;
    let visitor = visitor(&session).await?;
    all.add(visitor, tour, name, seats);
    if !headers.contains_key("hx-request") {
        return Ok(Redirect::to("/#bookings").into_response());
    }
    Ok(pages::booked(&page, tour, &all.of(visitor))?.into_response())
}

async fn cancel(
    State(all): Shared,
    Path(number): Path<usize>,
    session: Session,
    page: Page,
    headers: HeaderMap,
) -> Answer<Response> {
    let visitor = visitor(&session).await?;
    all.cancel(visitor, number).ok_or(StatusCode::NOT_FOUND)?;
    if !headers.contains_key("hx-request") {
        return Ok(Redirect::to("/#bookings").into_response());
    }
    Ok(pages::bookings(&page, &all.of(visitor))?.into_response())
}

impl BookingForm {
    fn check(&self) -> Result<(&str, u8), FieldErrors> {
        let (name, seats) = (self.name.trim(), self.seats.trim().parse().unwrap_or(0));
        let mut errors = FieldErrors::new();
        if name.is_empty() || name.chars().count() > 100 {
            errors.add("name", "Enter a name of up to 100 letters.");
        }
        if !(1..=4).contains(&seats) {
            errors.add("seats", "Enter a number from 1 to 4.");
        }
        errors.into_result()?;
        Ok((name, seats))
    }
}

/// The number by which the session knows its visitor.
async fn visitor(session: &Session) -> Result<u64, StatusCode> {
    let failed = |_| StatusCode::INTERNAL_SERVER_ERROR;
    if let Some(known) = session.get("visitor").await.map_err(failed)? {
        return Ok(known);
    }
    let new = rand::random();
    session.insert("visitor", new).await.map_err(failed)?;
    Ok(new)
}

async fn htmx() -> Answer<impl IntoResponse> {
    let file = std::env::var("HTMX_FILE").map_err(|_| Redirect::temporary(HTMX_CDN))?;
    let script = tokio::fs::read(file)
        .await
        .map_err(|_| StatusCode::NOT_FOUND)?;
    Ok(([(CONTENT_TYPE, "text/javascript")], script))
}

#[tokio::main]
async fn main() -> std::io::Result<()> {
    let once = Onceform::new(MemoryStore::new(), Secret::random());
    let address = std::env::var("ADDRESS").unwrap_or("127.0.0.1:3000".into());
    println!("Open http://{address}");
    axum::serve(tokio::net::TcpListener::bind(address).await?, app(&once)).await
}
