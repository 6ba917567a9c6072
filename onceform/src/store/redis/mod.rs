//! Records in Redis: a string for each, which expires.

mod name;
mod scan;
mod swap;
mod watch;

use std::{
    sync::{Arc, atomic::AtomicBool},
    time::Duration,
};

use bytes::Bytes;
use redis::Value;

use self::name::Name;
use super::{Key, Kind, Snapshot, Store, StoreError, StoreFuture, Swap, Swapped};
use crate::redis::{Ack, ConnectError, Redis, Script, convert};

/// A script, because a full Redis refuses a transaction even if it only reads.
static READ: Script = Script::new(include_str!("read.lua"));

/// Redis refuses a life that would overflow its clock.
const LONGEST_LIFE: Duration = Duration::from_secs(1000 * 365 * 24 * 3600);

/// Keeps records in Redis, where every server of an app sees them. Clones share connections.
///
/// ```no_run
/// # async fn start() -> Result<(), onceform::redis::ConnectError> {
/// let store = onceform::store::RedisStore::connect("redis://127.0.0.1:6379").await?;
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct RedisStore {
    redis: Redis,
    tracking_is_denied: Arc<AtomicBool>,
}

impl RedisStore {
    /// Connects to a URL of any kind that [`Redis::connect`] takes.
    pub async fn connect(url: &str) -> Result<Self, ConnectError> {
        Redis::connect(url).await.map(Self::new)
    }

    /// Uses a connection that locks may share.
    pub fn new(redis: Redis) -> Self {
        Self {
            redis,
            tracking_is_denied: Arc::default(),
        }
    }

    fn name(&self, key: Key) -> Name {
        Name::new(self.redis.prefix(), key)
    }
}

impl Store for RedisStore {
    fn swap(&self, swap: Swap) -> StoreFuture<'_, Swapped> {
        Box::pin(async move {
            let name = self.name(swap.key);
            let mut route = self.redis.route(&name)?;
            let kind = swap.put.as_ref().map(|put| put.kind);
            if kind == Some(Kind::Token)
                && swap.expect.is_none()
                && !Box::pin(route.admits_token()).await?
            {
                return Err(StoreError::Full);
            }
            let tried = match swap::natively(&route, &name, &swap) {
                Some(request) => Some(request.answer().await),
                None => None,
            };
            let answer = match tried {
                Some(Ok(answer)) if swap::is_conclusive(&answer, &swap) => answer,
                tried => {
                    let failure = tried.and_then(Result::err);
                    Box::pin(swap::thoroughly(&mut route, &name, &swap, failure)).await?
                }
            };
            let history = answer.history;
            let outcome = swap::outcome(answer, &swap)?;
            let mut generation = None;
            if swap.wants_generation {
                generation = Some(route.generation(history).await?);
            }
            Ok(Swapped {
                outcome,
                generation,
            })
        })
    }

    fn read(&self, key: Key) -> StoreFuture<'_, Snapshot> {
        Box::pin(async move {
            let name = self.name(key);
            let mut route = self.redis.route(&name)?;
            let answer = loop {
                match route.run(&READ, Ack::Primary, true, &[&name], &[]).await {
                    Ok(answer) => break answer,
                    Err(error) => route.follow(error).await?,
                }
            };
            Ok(Snapshot {
                record: record_and_life(answer.reply)?,
                generation: route.generation(answer.history).await?,
                replicated: answer.history.is_some_and(|history| history.replicated),
            })
        })
    }

    fn watch(&self, key: Key, current: Bytes, limit: Duration) -> StoreFuture<'_, ()> {
        Box::pin(async move {
            let name = self.name(key);
            let watching = tokio::time::timeout(limit, self.until_changed(&name, &current));
            Ok(watching.await.unwrap_or(Ok(()))?)
        })
    }

    fn scan(&self, prefix: &'static [u8]) -> Option<StoreFuture<'_, Vec<Key>>> {
        Some(Box::pin(async move {
            Ok(scan::keys(&self.redis, prefix).await?)
        }))
    }

    fn place(&self, key: Key) -> u32 {
        self.redis.slot(&self.name(key)).into()
    }
}

/// Takes apart the reply to [`READ`].
fn record_and_life(reply: Value) -> Result<Option<(Bytes, Duration)>, ConnectError> {
    let (record, life): (Value, i64) = convert(reply)?;
    // A negative life means that someone has taken the expiry off.
    let life = u64::try_from(life).map_or(LONGEST_LIFE, Duration::from_millis);
    Ok(swap::record(record)?.map(|record| (record.into(), life)))
}
