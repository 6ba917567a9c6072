//! API keys when Redis loses their records, with and without the SQL dedup guard behind them.

use axum::{Router, body::Body, routing::post};
use http::{Request, StatusCode};
use onceform::{
    Onceform, Submission,
    protocol::KEY_HEADER,
    sql::{self, Dedup},
    store::RedisStore,
};
use sqlx::{SqlitePool, sqlite::SqlitePoolOptions};
use testbed::{Pair, RedisServer, await_replica, eventually};
use tower::ServiceExt;

use crate::site::secret;

const CHARGE: &str = "INSERT INTO charges VALUES (?)";

struct Api {
    router: Router,
    pool: SqlitePool,
}

impl Api {
    async fn on(redis: &RedisServer) -> Self {
        let pool = SqlitePoolOptions::new().max_connections(1);
        let pool = pool.connect("sqlite::memory:").await.unwrap();
        sql::migrate(&pool).await.unwrap();
        sqlx::query("CREATE TABLE charges (route TEXT)")
            .execute(&pool)
            .await
            .unwrap();
        let bare = async |pool: axum::extract::State<SqlitePool>| {
            sqlx::query(CHARGE)
                .bind("bare")
                .execute(&pool.0)
                .await
                .unwrap();
        };
        let deduped = async |pool: axum::extract::State<SqlitePool>, submission: Submission| {
            let charge = Dedup::new("charges").run(&pool.0, &submission, |tx| {
                Box::pin(async move {
                    sqlx::query(CHARGE)
                        .bind("deduped")
                        .execute(&mut **tx)
                        .await?;
                    Ok::<_, sql::Error>(())
                })
            });
            charge.await.unwrap();
        };
        let once = Onceform::new(RedisStore::connect(&redis.url()).await.unwrap(), secret());
        let router = Router::new()
            .route("/bare", post(bare))
            .route("/deduped", post(deduped))
            .layer(once.keys(|_| Some("caller".into())))
            .with_state(pool.clone());
        Self { router, pool }
    }

    /// Calls each route, under a key of its own, until it succeeds.
    async fn call_both(&self) {
        for path in ["/bare", "/deduped"] {
            eventually("the call succeeds", || async {
                let request = Request::post(path).header(KEY_HEADER, path);
                let response = self
                    .router
                    .clone()
                    .oneshot(request.body(Body::empty()).unwrap());
                (response.await.unwrap().status() == StatusCode::OK).then_some(())
            })
            .await;
        }
    }

    async fn charges(&self) -> Vec<String> {
        let query = sqlx::query_scalar("SELECT route FROM charges ORDER BY route");
        query.fetch_all(&self.pool).await.unwrap()
    }
}

#[tokio::test]
async fn a_key_lost_to_a_snapshot_charges_again_unless_dedup_is_behind_it() {
    let mut redis = RedisServer::start().await;
    let api = Api::on(&redis).await;
    redis.snapshot().await;
    api.call_both().await;
    redis.restart().await;
    api.call_both().await;
    assert_eq!(api.charges().await, ["bare", "bare", "deduped"]);
}

#[tokio::test]
async fn a_key_lost_to_a_failover_charges_again_unless_dedup_is_behind_it() {
    let pair = Pair::start().await;
    let api = Api::on(&pair.primary).await;
    pair.replication.refuse();
    api.call_both().await;
    pair.swap_roles().await;
    await_replica(&pair.replica).await;
    api.call_both().await;
    assert_eq!(api.charges().await, ["bare", "bare", "deduped"]);
}
