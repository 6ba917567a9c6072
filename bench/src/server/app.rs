//! The handlers, and each guard as its own manual sets it up.

use std::{
    sync::atomic::{AtomicU64, Ordering},
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result};
use axum::{
    Json, Router,
    body::{Body, Bytes},
    extract::{Path, Request, State},
    http::{StatusCode, header, request::Parts},
    middleware::{Next, from_fn_with_state},
    response::{IntoResponse, Response},
    routing::post,
};
use futures_util::StreamExt;
use idempotent::{middleware::IdempotencyLayer, valkey::ValkeyStore};
use onceform::{
    Onceform, Secret,
    protocol::KEY_HEADER,
    redis::Redis,
    store::{MemoryStore, RedisStore},
};
use redis::{AsyncCommands, aio::MultiplexedConnection};

use super::{Guard, Settings};

pub const ORDERS: &str = "/orders";
pub const UPLOADS: &str = "/uploads";
/// Followed by `/` and the milliseconds to take. It answers with the time at which it finished.
pub const SLOW: &str = "/slow";
/// The 77 bytes that an order is answered with.
pub const RECEIPT: &str =
    r#"{"order":"ORD-2041-000187","status":"placed","cents":125000,"currency":"EUR"}"#;
const _: () = assert!(RECEIPT.len() == 77);

static RUNS: AtomicU64 = AtomicU64::new(0);

pub fn runs() -> u64 {
    RUNS.load(Ordering::Relaxed)
}

pub fn count_run() {
    RUNS.fetch_add(1, Ordering::Relaxed);
}

async fn order(_body: Bytes) -> Response {
    count_run();
    let json = [(header::CONTENT_TYPE, "application/json")];
    (StatusCode::CREATED, json, RECEIPT).into_response()
}

async fn upload(body: Body) -> Response {
    let mut chunks = body.into_data_stream();
    while chunks.next().await.is_some() {}
    order(Bytes::new()).await
}

async fn slow(Path(millis): Path<u64>) -> Json<SystemTime> {
    count_run();
    tokio::time::sleep(Duration::from_millis(millis)).await;
    Json(SystemTime::now())
}

fn caller(parts: &Parts) -> Option<String> {
    let authorization = parts.headers.get(header::AUTHORIZATION)?;
    authorization.to_str().ok().map(String::from)
}

pub async fn onceform(redis_url: Option<&str>) -> Result<Onceform> {
    let secret = Secret::new([7; 32])?;
    Ok(match redis_url {
        Some(url) => Onceform::new(RedisStore::new(Redis::connect(url).await?), secret),
        None => Onceform::new(MemoryStore::new(), secret),
    })
}

pub async fn router(settings: &Settings) -> Result<Router> {
    let router = Router::new()
        .route(ORDERS, post(order))
        .route(UPLOADS, post(upload))
        .route(&format!("{SLOW}/{{millis}}"), post(slow));
    let redis_url = settings.redis_url.as_deref();
    Ok(match (settings.guard, redis_url) {
        (Guard::Bare, _) => router,
        (Guard::Delete, url) => {
            let client = redis::Client::open(url.context("DEL needs Redis")?)?;
            let connection = client.get_multiplexed_async_connection().await?;
            router.layer(from_fn_with_state(connection, delete_or_refuse))
        }
        (Guard::Peer, Some(url)) => {
            let store = ValkeyStore::with_url(url).try_build().await?;
            router.layer(IdempotencyLayer::new(store).scope(caller))
        }
        (Guard::Peer, None) => {
            let store = idempotent::memory::MemoryStore::builder().try_build()?;
            router.layer(IdempotencyLayer::new(store).scope(caller))
        }
        (Guard::Keys, url) => router.layer(onceform(url).await?.keys(caller)),
        (Guard::Forms, url) => {
            let once = onceform(url).await?;
            Router::new()
                .merge(once.route(ORDERS, order))
                .merge(once.route(UPLOADS, upload))
                .layer(once.forms())
        }
    })
}

async fn delete_or_refuse(
    State(mut redis): State<MultiplexedConnection>,
    request: Request,
    next: Next,
) -> Response {
    let key = request.headers().get(KEY_HEADER);
    match redis.del(key.map(|key| key.as_bytes())).await {
        Ok(1) => next.run(request).await,
        _ => StatusCode::CONFLICT.into_response(),
    }
}
