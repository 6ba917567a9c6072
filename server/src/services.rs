//! Connects to what the settings name.

use std::sync::Arc;
use std::time::Duration;

use anyhow::anyhow;
use app::backend::Shop;
use onceform::Onceform;
use onceform::lock::Locks;
use onceform::redis::Redis;
use onceform::store::{RedisStore, SqlStore, Store};
use sqlx::AnyPool;
use sqlx::any::AnyPoolOptions;

use crate::operations::report_unknown;
use crate::settings::Settings;

const CONNECTIONS: u32 = 20;
const CONNECTION_WAIT: Duration = Duration::from_secs(10);
const PURGE_INTERVAL: Duration = Duration::from_secs(60 * 60);

#[derive(Clone)]
pub struct Services {
    pub pool: AnyPool,
    pub once: Onceform,
    pub shop: Shop,
}

impl Services {
    pub async fn connect(settings: &Settings) -> anyhow::Result<Self> {
        let unusable = |error: onceform::sql::Error| anyhow!("DATABASE_URL: {error}");
        sqlx::any::install_default_drivers();
        let options = AnyPoolOptions::new()
            .max_connections(CONNECTIONS)
            .acquire_timeout(CONNECTION_WAIT);
        let pool = options.connect(&settings.database_url).await.map_err(|error| {
            anyhow!("DATABASE_URL: can't open the database ({error}); check the URL, and that its server is running or its folder exists")
        })?;

        let (store, locks): (Arc<dyn Store>, _) = match &settings.redis_url {
            Some(url) => {
                let redis = Redis::connect(url)
                    .await
                    .map_err(|error| anyhow!("REDIS_URL: {error}"))?;
                (
                    Arc::new(RedisStore::new(redis.clone())),
                    Locks::redis(redis),
                )
            }
            None => {
                let store = SqlStore::connect(&settings.database_url)
                    .await
                    .map_err(unusable)?;
                store.migrate().await.map_err(unusable)?;
                (Arc::new(store), Locks::local())
            }
        };

        let builder = Onceform::builder(store, settings.secret.clone())
            .token_ttl(settings.token_ttl)
            .lease(settings.lease)
            .wait(settings.wait)
            .on_unknown(report_unknown);
        let once = settings
            .previous_secrets
            .iter()
            .cloned()
            .fold(builder, |builder, secret| builder.previous_secret(secret))
            .build();

        let locks = locks.lease(settings.lease).wait(settings.wait);
        let shop = Shop::open(pool.clone(), locks).await.map_err(unusable)?;
        tokio::spawn(purge_regularly(shop.clone()));
        Ok(Self { pool, once, shop })
    }
}

async fn purge_regularly(shop: Shop) {
    loop {
        if let Err(error) = shop.purge().await {
            tracing::warn!(%error, "old dedup rows were not purged");
        }
        tokio::time::sleep(PURGE_INTERVAL).await;
    }
}
