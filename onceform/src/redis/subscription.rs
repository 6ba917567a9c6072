//! A subscription to a channel that outlives connections.

use std::time::Duration;

use bytes::Bytes;

use super::{Listener, Redis, Topic};
use crate::store::StoreError;

const RESUBSCRIBE_PAUSE: Duration = Duration::from_millis(100);

/// What a [`Subscription`] hears.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Notice {
    Message(Bytes),
    /// It is subscribed again, and messages may have been missed.
    Reconnected,
}

/// Unsubscribes on drop.
pub(crate) struct Subscription {
    redis: Redis,
    channel: Vec<u8>,
    listener: Option<Listener>,
}

impl Subscription {
    /// Waits for the next notice, through any outage. Safe to cancel.
    pub(crate) async fn next(&mut self) -> Notice {
        if let Some(listener) = &mut self.listener {
            match listener.next().await {
                Some(message) => return Notice::Message(message),
                None => self.listener = None,
            }
        }
        loop {
            self.listener = self.redis.listen_to(&self.channel).await.ok();
            if self.listener.is_some() {
                return Notice::Reconnected;
            }
            tokio::time::sleep(RESUBSCRIBE_PAUSE).await;
        }
    }
}

impl Redis {
    /// Subscribes to a channel, and returns once Redis has confirmed it.
    pub(crate) async fn subscribe(&self, channel: &[u8]) -> Result<Subscription, StoreError> {
        Ok(Subscription {
            listener: Some(self.listen_to(channel).await?),
            redis: self.clone(),
            channel: channel.into(),
        })
    }

    async fn listen_to(&self, channel: &[u8]) -> Result<Listener, StoreError> {
        let node = self.route(channel)?.node;
        let listener = node.listen(Topic::Channel(channel.into()));
        if !listener.is_subscribed() {
            let subscribe = [b"SUBSCRIBE", channel];
            node.listening
                .send(false, [&subscribe[..]])
                .answer()
                .await?;
            listener.mark_subscribed();
        }
        Ok(listener)
    }
}
