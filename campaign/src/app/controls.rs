//! Guards with known holes, which the campaign must catch.

use std::time::Duration;

use axum::{
    Json, Router,
    extract::{Request, State},
    http::{Method, StatusCode},
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::get,
};
use futures_util::TryFutureExt;
use onceform::{
    protocol::{Code, Grant, Progress, TOKEN_HEADER, TOKEN_PATH},
    store::{
        Bytes, Generation, Key, Kind, Put, RedisStore, Snapshot, Store, StoreFuture, Swap,
        SwapOutcome, Swapped,
    },
};

pub(super) struct NoGeneration(pub RedisStore);

impl Store for NoGeneration {
    fn swap(&self, swap: Swap) -> StoreFuture<'_, Swapped> {
        let generation = Some(Generation(1));
        Box::pin(
            self.0
                .swap(swap)
                .map_ok(move |it| Swapped { generation, ..it }),
        )
    }

    fn read(&self, key: Key) -> StoreFuture<'_, Snapshot> {
        let generation = Generation(1);
        Box::pin(
            self.0
                .read(key)
                .map_ok(move |it| Snapshot { generation, ..it }),
        )
    }

    fn watch(&self, key: Key, current: Bytes, limit: Duration) -> StoreFuture<'_, ()> {
        self.0.watch(key, current, limit)
    }
}

const TOKEN: Bytes = Bytes::from_static(b"token");

/// The usual guard: store a random token, and run only the request that deletes it.
pub(super) fn plain_delete<S>(router: Router<S>, store: RedisStore) -> Router<S>
where
    S: Clone + Send + Sync + 'static,
{
    router
        .route(TOKEN_PATH, get(issue).with_state(store.clone()))
        .route(super::PAGE, get(issue).with_state(store.clone()))
        .layer(middleware::from_fn_with_state(store, delete_or_refuse))
}

async fn issue(State(store): State<RedisStore>) -> Result<Json<Grant>, StatusCode> {
    let token: u128 = rand::random();
    let put = Put {
        value: TOKEN,
        ttl: Duration::from_secs(900),
        kind: Kind::Token,
    };
    swap(&store, token, None, Some(put)).await?;
    Ok(Json(Grant {
        token: token.to_string(),
        expires_in: 900,
        state: Progress::Unsent,
    }))
}

async fn delete_or_refuse(
    State(store): State<RedisStore>,
    request: Request,
    next: Next,
) -> Result<Response, StatusCode> {
    if request.method() == Method::POST {
        let token = request.headers().get(TOKEN_HEADER);
        let token = token.and_then(|token| token.to_str().ok()?.parse().ok());
        let token = token.ok_or(StatusCode::BAD_REQUEST)?;
        if swap(&store, token, Some(TOKEN), None).await? != SwapOutcome::Done {
            let problem = serde_json::json!({ "code": Code::OutcomeUnknown, "detail": "" });
            return Ok((StatusCode::CONFLICT, Json(problem)).into_response());
        }
    }
    Ok(next.run(request).await)
}

async fn swap(
    store: &RedisStore,
    token: u128,
    expect: Option<Bytes>,
    put: Option<Put>,
) -> Result<SwapOutcome, StatusCode> {
    let swap = Swap {
        key: Key(token.to_le_bytes()),
        expect,
        put,
        wants_generation: false,
    };
    let swapped = store.swap(swap).await;
    Ok(swapped.or(Err(StatusCode::SERVICE_UNAVAILABLE))?.outcome)
}
