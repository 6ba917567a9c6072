//! Lines in Redis. A release hands the lock to the next place, and publishes that to its process.

mod listener;

use std::{sync::Arc, time::Duration};

use futures_util::{FutureExt, future::BoxFuture};
use parking_lot::Mutex;
use redis::FromRedisValue;
use tokio::time::Instant;

use self::listener::{Bell, Listener};
use super::{
    LockError,
    line::{Answer, Lines, Place, Position, Turn},
};
use crate::{
    redis::{Ack, Redis, Script},
    store::{Key, StoreError},
};

macro_rules! script {
    ($first_line:literal, $file:literal) => {
        Script::new(concat!(
            $first_line,
            include_str!("line.lua"),
            include_str!($file)
        ))
    };
}

// A full Redis takes no new places, and still lets holders renew and release.
static ASK: Script = script!("#!lua\n", "ask.lua");
static RENEW: Script = script!("#!lua flags=allow-oom\n", "renew.lua");
static LEAVE: Script = script!("#!lua flags=allow-oom\n", "leave.lua");

pub(super) struct RedisLines(Arc<Shared>);

struct Shared {
    redis: Redis,
    /// Starts every key and channel, and ends in the layout's version.
    prefix: String,
    listener: Listener,
}

impl RedisLines {
    pub fn new(redis: Redis) -> Self {
        Self(Arc::new(Shared {
            prefix: format!("{}lock:1:", redis.prefix()),
            redis,
            listener: Listener::new(),
        }))
    }
}

impl Lines for RedisLines {
    fn place(&self, key: Key, lease: Duration) -> Arc<dyn Place> {
        let (number, bell) = self.0.listener.add_bell();
        let name = format!("{}{number}", self.0.listener.name);
        // Keys share 256 fence counters, which can then be kept for ever. On a cluster, a line
        // must be in its counter's slot.
        let group = format!("{}{{{:02x}}}", self.0.prefix, key.0[0]);
        let key = key.to_string();
        Arc::new(RedisPlace {
            shared: self.0.clone(),
            keys: [
                [&*group, &key].concat(),
                [&group, &key, ":line"].concat(),
                [&group, &key, ":waiters"].concat(),
                [&group, "left:", &name].concat(),
                [&group, "fence"].concat(),
            ],
            name,
            number,
            bell,
            lease,
            lease_millis: lease.as_millis().to_string(),
            asked: Mutex::default(),
        })
    }
}

struct RedisPlace {
    shared: Arc<Shared>,
    /// The lock's own three, then `left` and `last_fence`. Each script takes as many as it needs.
    keys: [String; 5],
    name: String,
    number: u64,
    bell: Arc<Bell>,
    lease: Duration,
    lease_millis: String,
    asked: Mutex<Asked>,
}

#[derive(Default)]
struct Asked {
    /// When the place was last asked for or renewed.
    sent: Option<Instant>,
    /// From the last `ask`, or `None` while that is unanswered.
    fence: Option<i64>,
}

impl RedisPlace {
    async fn run<T: FromRedisValue>(
        &self,
        script: &Script,
        keys: usize,
        ack: Ack,
    ) -> Result<T, LockError> {
        let keys = &self.keys.each_ref().map(String::as_bytes)[..keys];
        let args = [&self.name, &self.lease_millis, &self.shared.prefix].map(String::as_bytes);
        let reply = self.shared.redis.eval(script, keys, &args, ack).await;
        redis::from_redis_value(reply.map_err(unavailable)?).map_err(LockError::unavailable)
    }
}

fn unavailable(error: StoreError) -> LockError {
    match error {
        StoreError::Unavailable(cause) => LockError::Unavailable(cause),
        full @ StoreError::Full => LockError::unavailable(full),
    }
}

impl Place for RedisPlace {
    fn ask(&self) -> Answer<'_, Position> {
        Box::pin(async {
            let shared = &self.shared;
            let listening = shared.listener.listen(&shared.redis, &shared.prefix);
            listening.await.map_err(unavailable)?;
            *self.asked.lock() = Asked {
                sent: Some(Instant::now()),
                fence: None,
            };
            // Once a replica has the place, no failover lets a later one pass it.
            let (fence, ahead_millis): (i64, u64) = self.run(&ASK, 5, Ack::Replica).await?;
            self.asked.lock().fence = Some(fence);
            Ok(Position {
                fence,
                ahead: (ahead_millis > 0).then(|| Duration::from_millis(ahead_millis)),
                lease: Some(self.lease),
            })
        })
    }

    fn turn(&self) -> BoxFuture<'_, Turn> {
        // A place that had to join again has a new fence, and word for the old one means nothing.
        let turn = |handed| match handed {
            Some(_) if handed == self.asked.lock().fence => Turn::Come,
            _ => Turn::Unsure,
        };
        self.bell.rung().map(turn).boxed()
    }

    fn renew(&self) -> Answer<'_, bool> {
        self.asked.lock().sent = Some(Instant::now());
        self.run(&RENEW, 1, Ack::ReplicaUrgently).boxed()
    }

    fn leave(&self) -> Answer<'_, bool> {
        let ask_is_unanswered = self.asked.lock().fence.is_none();
        let keys = if ask_is_unanswered { 4 } else { 3 };
        self.run(&LEAVE, keys, Ack::Primary).boxed()
    }

    fn abandon(&self) -> bool {
        let sent = self.asked.lock().sent;
        sent.is_some_and(|sent| sent.elapsed() < self.lease)
    }
}

impl Drop for RedisPlace {
    fn drop(&mut self) {
        self.shared.listener.remove_bell(self.number);
    }
}
