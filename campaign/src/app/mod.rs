//! The server under test: a plain form and a resumable one, or a payment.

mod controls;
pub mod payment;

use std::{
    net::SocketAddr,
    path::PathBuf,
    sync::Arc,
    time::{Duration, SystemTime},
};

use axum::{
    Form, Json, Router,
    extract::{Query, State},
    http::StatusCode,
    routing::{get, post},
};
use onceform::{
    Onceform, Page, Refusal, Secret, Submission,
    protocol::{Grant, Progress},
    sql::{self, Dedup},
    store::{RedisStore, Store},
};
use serde::{Deserialize, Serialize};
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
    time::sleep,
};

use crate::{
    browser::Browser,
    effects::{self, Effect, Ledger},
};

pub const PLAIN: &str = "/plain";
pub const RESUMABLE: &str = "/resumable";
/// Answers as the token route does, with the token of a rendered page, which is only signed.
pub const PAGE: &str = "/page";
pub const CLOCK: &str = "/clock";

/// Short, so that many tokens expire while their submission is open.
const TOKEN_TTL: Duration = Duration::from_secs(2);
const WAIT: Duration = Duration::from_secs(1);
const BANK_PATIENCE: Duration = Duration::from_secs(5);
const DEDUP: Dedup = Dedup::new("campaign");

/// What guards the forms. All but `Onceform` and `PaymentFlow` have known holes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Guard {
    #[default]
    Onceform,
    /// Deletes the token, and refuses if it wasn't there.
    PlainDelete,
    /// The kit, over a store whose generation never changes.
    NoGeneration,
    PaymentFlow,
    /// A payment with an outgoing key and the dedup guard, and no flow.
    PaymentRecipe,
}

impl Guard {
    pub fn takes_payments(self) -> bool {
        matches!(self, Self::PaymentFlow | Self::PaymentRecipe)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Settings {
    pub address: SocketAddr,
    pub redis_url: String,
    pub bank: Option<SocketAddr>,
    pub folder: PathBuf,
    pub guard: Guard,
    pub lease: Duration,
}

#[derive(Serialize, Deserialize)]
struct Fields {
    submission: u64,
    cents: u32,
    work_ms: u64,
}

struct App {
    bank: Browser,
    ledger: Ledger,
    pool: sqlx::SqlitePool,
}

/// Serves until SIGTERM, then drains.
#[tokio::main(flavor = "current_thread")]
pub async fn serve(settings: Settings) {
    let mut terminate = signal(SignalKind::terminate()).expect("a signal handler");
    let connect = || async { RedisStore::connect(&settings.redis_url).await.ok() };
    let redis = testbed::eventually("Redis can be reached", connect).await;
    let store: Arc<dyn Store> = match settings.guard {
        Guard::NoGeneration => Arc::new(controls::NoGeneration(redis.clone())),
        _ => Arc::new(redis.clone()),
    };
    let once = Onceform::builder(store, Secret::new([7; 32]).expect("32 bytes"))
        .token_ttl(TOKEN_TTL)
        .lease(settings.lease)
        .wait(WAIT)
        .build();

    let app = Arc::new(App {
        bank: Browser::new(settings.bank.into_iter().collect(), BANK_PATIENCE),
        ledger: Ledger::open(&settings.folder),
        pool: effects::database(&settings.folder),
    });

    let router = Router::new().route(CLOCK, get(async || Json(SystemTime::now())));
    let pages = Router::new().route(PAGE, get(page_token));
    let router = match settings.guard {
        Guard::PlainDelete => {
            let forms = router
                .route(PLAIN, post(plain))
                .route(RESUMABLE, post(plain));
            controls::plain_delete(forms, redis)
        }
        Guard::Onceform | Guard::NoGeneration => router
            .merge(once.route(PLAIN, plain))
            .merge(once.route(RESUMABLE, resumable).resumable(DEDUP))
            .merge(pages)
            .layer(once.forms()),
        Guard::PaymentFlow => router
            .merge(payment::flow(&once, &app).await)
            .merge(pages)
            .layer(once.forms()),
        Guard::PaymentRecipe => router
            .merge(once.route(RESUMABLE, payment::recipe).resumable(DEDUP))
            .merge(pages)
            .layer(once.forms()),
    };
    let listener = TcpListener::bind(settings.address)
        .await
        .expect("a free port");
    axum::serve(listener, router.with_state(app))
        .with_graceful_shutdown(async move { _ = terminate.recv().await })
        .await
        .expect("serving");
    once.drain().await;
}

impl Fields {
    fn effect(&self) -> Effect {
        Effect {
            submission: self.submission,
            run: rand::random(),
        }
    }

    async fn work(&self) {
        if self.work_ms > 0 {
            sleep(Duration::from_millis(self.work_ms)).await;
        }
    }
}

async fn plain(State(app): State<Arc<App>>, Form(fields): Form<Fields>) -> Json<i64> {
    let effect = fields.effect();
    app.ledger.append(effect);
    fields.work().await;
    Json(effect.run)
}

async fn resumable(
    State(app): State<Arc<App>>,
    submission: Submission,
    Form(fields): Form<Fields>,
) -> Result<Json<i64>, StatusCode> {
    let effect = fields.effect();
    let insert = DEDUP.run(&app.pool, &submission, |tx| {
        Box::pin(async move {
            let insert = sqlx::query("INSERT INTO effects VALUES (?, ?)");
            let insert = insert
                .bind(effect.submission.cast_signed())
                .bind(effect.run);
            insert.execute(&mut **tx).await?;
            Ok::<_, sql::Error>(effect.run)
        })
    });
    let done = insert.await.or(Err(StatusCode::SERVICE_UNAVAILABLE))?;
    if !done.replayed {
        // Only to place the commit in time. The effect is the row.
        app.ledger.append(effect);
    }
    fields.work().await;
    Ok(Json(done.value))
}

#[derive(Deserialize)]
struct PageQuery {
    action: String,
}

async fn page_token(page: Page, Query(query): Query<PageQuery>) -> Result<Json<Grant>, Refusal> {
    let inputs = page.hidden_fields(&query.action)?;
    let (_, value) = inputs.split_once("value=\"").expect("a token's input");
    Ok(Json(Grant {
        token: value.split('"').next().unwrap_or_default().to_owned(),
        expires_in: TOKEN_TTL.as_secs() as u32,
        state: Progress::Unsent,
    }))
}
