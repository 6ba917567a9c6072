//! Sends each order's confirmation once, however often Redis Streams delivers it.
//!
//! ```text
//! REDIS_URL=redis://127.0.0.1 ONCEFORM_SECRET=... cargo run -p onceform --features redis --example queue_consumer
//! redis-cli XADD orders '*' order 1001 email buyer@example.com
//! ```
//!
//! The list `outbox` stands in for a mail service.

use std::{collections::BTreeMap, error::Error};

use onceform::{Advice, Onceform, store::RedisStore};
use redis::{
    AsyncCommands, AsyncConnectionConfig, RedisResult,
    aio::MultiplexedConnection,
    streams::{
        StreamAutoClaimOptions, StreamAutoClaimReply, StreamId, StreamReadOptions, StreamReadReply,
    },
};

const STREAM: &str = "orders";
const GROUP: &str = "confirmations";
const SET_ASIDE: &str = "orders:set-aside";

struct Consumer {
    name: String,
    once: Onceform,
    redis: MultiplexedConnection,
    /// A message that has gone unacknowledged for this long is taken from its consumer.
    redeliver_after_ms: u64,
}

impl Consumer {
    async fn join(url: &str, secret: &str, name: String) -> Result<Self, Box<dyn Error>> {
        let once = Onceform::new(RedisStore::connect(url).await?, secret.parse()?);
        // Reads block for longer than the default timeout.
        let patient = AsyncConnectionConfig::new().set_response_timeout(None);
        let client = redis::Client::open(url)?;
        let mut redis = client
            .get_multiplexed_async_connection_with_config(&patient)
            .await?;
        match redis.xgroup_create_mkstream(STREAM, GROUP, "0").await {
            Err(error) if error.code() == Some("BUSYGROUP") => {}
            created => created?,
        }
        Ok(Self {
            name,
            once,
            redis,
            redeliver_after_ms: 30_000,
        })
    }

    /// Messages that others have left, or else new ones.
    async fn receive(&mut self) -> RedisResult<Vec<StreamId>> {
        let (idle, options) = (self.redeliver_after_ms, StreamAutoClaimOptions::default());
        let left: StreamAutoClaimReply = self
            .redis
            .xautoclaim_options(STREAM, GROUP, &self.name, idle, "0", options)
            .await?;
        if !left.claimed.is_empty() {
            return Ok(left.claimed);
        }
        let options = StreamReadOptions::default()
            .group(GROUP, &self.name)
            .count(100)
            .block(1000);
        let new: Option<StreamReadReply> = self
            .redis
            .xread_options(&[STREAM], &[">"], &options)
            .await?;
        Ok(new
            .into_iter()
            .flat_map(|reply| reply.keys)
            .flat_map(|stream| stream.ids)
            .collect())
    }

    async fn confirm(&self, message: &StreamId) -> Advice {
        let (Some(order), Some(email)) = (
            message.get::<String>("order"),
            message.get::<String>("email"),
        ) else {
            return Advice::SetAside;
        };
        let (mut redis, mail) = (
            self.redis.clone(),
            format!("To {email}: order {order} is confirmed."),
        );
        let send = async move |_| redis.rpush::<_, _, u64>("outbox", mail).await;
        // The order's number is the id, so a producer that publishes twice is covered too.
        match self.once.run(GROUP, &order, &email, send).await {
            Ok(_) => Advice::Ack,
            Err(error) => {
                eprintln!("Message {}: {error}", message.id);
                error.advice()
            }
        }
    }

    async fn handle(&mut self, message: &StreamId) -> RedisResult<()> {
        let mut ending = redis::pipe();
        match self.confirm(message).await {
            Advice::RetryLater => return Ok(()),
            Advice::Ack => {}
            Advice::SetAside => {
                let fields: BTreeMap<_, _> = message
                    .map
                    .keys()
                    .map(|name| (name, message.get::<Vec<u8>>(name).unwrap_or_default()))
                    .collect();
                ending.atomic().xadd_map(SET_ASIDE, "*", fields);
            }
        }
        ending
            .xack(STREAM, GROUP, &[&message.id])
            .exec_async(&mut self.redis)
            .await
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let setting = |name| std::env::var(name).map_err(|_| format!("set {name}"));
    let name = format!("consumer-{}", std::process::id());
    let mut consumer =
        Consumer::join(&setting("REDIS_URL")?, &setting("ONCEFORM_SECRET")?, name).await?;
    println!("Waiting for messages on the stream `{STREAM}`");
    loop {
        for message in consumer.receive().await? {
            consumer.handle(&message).await?;
        }
    }
}

#[cfg(test)]
mod tests {
    use testbed::RedisServer;

    use super::*;

    async fn consumer(redis: &RedisServer, name: &str) -> Consumer {
        let consumer = Consumer::join(&redis.url(), &"s".repeat(32), name.into())
            .await
            .unwrap();
        Consumer {
            redeliver_after_ms: 0,
            ..consumer
        }
    }

    async fn publish(redis: &RedisServer, order: &str, email: &str) {
        redis
            .run(&["XADD", STREAM, "*", "order", order, "email", email])
            .await;
    }

    /// Mails sent, messages set aside, and messages not yet acknowledged.
    async fn counts(redis: &RedisServer) -> (usize, usize, usize) {
        let pending: Vec<redis::Value> = redis
            .command(&["XPENDING", STREAM, GROUP, "-", "+", "100"])
            .await;
        (
            redis.command(&["LLEN", "outbox"]).await,
            redis.command(&["XLEN", SET_ASIDE]).await,
            pending.len(),
        )
    }

    #[tokio::test]
    async fn a_message_whose_consumer_died_before_its_ack_is_sent_once() {
        let redis = RedisServer::start().await;
        publish(&redis, "1001", "a@example.com").await;
        let mut dying = consumer(&redis, "dying").await;
        let delivered = dying.receive().await.unwrap().remove(0);
        assert_eq!(dying.confirm(&delivered).await, Advice::Ack);
        drop(dying);
        assert_eq!(counts(&redis).await, (1, 0, 1));

        let mut heir = consumer(&redis, "heir").await;
        let redelivered = heir.receive().await.unwrap().remove(0);
        assert_eq!(redelivered.id, delivered.id);
        heir.handle(&redelivered).await.unwrap();
        assert_eq!(counts(&redis).await, (1, 0, 0));
    }

    #[tokio::test]
    async fn a_message_held_by_two_consumers_is_sent_once_and_twice_with_no_shared_guard() {
        for (shares_guard, mails) in [(true, 1), (false, 2)] {
            let redis = RedisServer::start().await;
            publish(&redis, "1001", "a@example.com").await;
            let (mut one, mut two) = (consumer(&redis, "one").await, consumer(&redis, "two").await);
            if !shares_guard {
                two.once = Onceform::new(
                    onceform::store::MemoryStore::new(),
                    onceform::Secret::random(),
                );
            }
            let (first, second) = (one.receive().await.unwrap(), two.receive().await.unwrap());
            tokio::try_join!(one.handle(&first[0]), two.handle(&second[0])).unwrap();
            assert_eq!(counts(&redis).await, (mails, 0, 0));
        }
    }

    #[tokio::test]
    async fn an_order_published_again_is_acked_or_if_it_differs_set_aside() {
        let redis = RedisServer::start().await;
        for email in ["a@example.com", "a@example.com", "b@example.com"] {
            publish(&redis, "1001", email).await;
        }
        let mut consumer = consumer(&redis, "one").await;
        for message in consumer.receive().await.unwrap() {
            consumer.handle(&message).await.unwrap();
        }
        assert_eq!(counts(&redis).await, (1, 1, 0));
    }
}
