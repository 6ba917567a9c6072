//! A plain HTML form on axum, with no script: `cargo run -p onceform --example plain_form`.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use axum::{Form, Router, response::Html, routing::get};
use onceform::{Onceform, Page, Refusal, Secret, store::MemoryStore};

static MESSAGES: AtomicU32 = AtomicU32::new(0);

#[derive(serde::Deserialize)]
struct Contact {
    message: String,
}

async fn form(page: Page) -> Result<Html<String>, Refusal> {
    let hidden = page.hidden_fields("/contact")?;
    Ok(Html(format!(
        "<form method=post action=/contact>{hidden}<textarea name=message></textarea><button>Send</button></form>"
    )))
}

async fn send(Form(contact): Form<Contact>) -> String {
    let number = MESSAGES.fetch_add(1, SeqCst) + 1;
    format!("Message {number} received: {}", contact.message)
}

fn app(once: &Onceform) -> Router {
    Router::new()
        .route("/", get(form))
        .merge(once.route("/contact", send))
        .layer(once.forms())
}

#[tokio::main]
async fn main() -> std::io::Result<()> {
    let once = Onceform::new(MemoryStore::new(), Secret::random());
    let address = std::env::var("ADDRESS").unwrap_or("127.0.0.1:3000".into());
    println!("Open http://{address}");
    axum::serve(tokio::net::TcpListener::bind(address).await?, app(&once)).await
}

#[cfg(feature = "testing")]
#[tokio::test]
async fn twenty_clicks_send_one_message() {
    let app = app(&Onceform::new(MemoryStore::new(), Secret::random()));
    let answers = onceform::testing::Browser::new(&app)
        .submit("/contact", "message=Hello", 20)
        .await;
    assert!(
        answers
            .iter()
            .all(|answer| answer.body == "Message 1 received: Hello")
    );
}
