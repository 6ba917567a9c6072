//! Who waits for which push on a link.

use std::{collections::HashMap, sync::Arc};

use bytes::Bytes;
use redis::{PushKind, Value};
use tokio::sync::broadcast;

use super::link::Mailbox;

/// Messages that a slow listener may fall behind by before it is told that it missed some.
const BACKLOG: usize = 64;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Topic {
    /// Messages published to a channel.
    Channel(Vec<u8>),
    /// Changes to a key that the link has read with client tracking on.
    Key(Vec<u8>),
}

struct Audience {
    sender: broadcast::Sender<Bytes>,
    /// Tells this audience from an earlier one on the same topic, cleared with its connection.
    serial: u64,
    listeners: usize,
    subscribed: bool,
}

#[derive(Default)]
pub(super) struct Listeners {
    topics: HashMap<Topic, Audience>,
    serial: u64,
}

impl Listeners {
    pub(super) fn is_empty(&self) -> bool {
        self.topics.is_empty()
    }

    /// Tells every listener that the connection is gone.
    pub(super) fn clear(&mut self) {
        self.topics.clear();
    }

    pub(super) fn deliver(&self, kind: &PushKind, data: &[Value]) {
        let tell = |topic: &Topic, message: &[u8]| {
            if let Some(audience) = self.topics.get(topic) {
                let _ = audience.sender.send(Bytes::copy_from_slice(message));
            }
        };
        match (kind, data) {
            (PushKind::Message, [Value::BulkString(channel), Value::BulkString(message)]) => {
                tell(&Topic::Channel(channel.clone()), message);
            }
            (PushKind::Invalidate, [Value::Array(keys)]) => {
                for key in keys {
                    if let Value::BulkString(key) = key {
                        tell(&Topic::Key(key.clone()), b"");
                    }
                }
            }
            // A flush names no keys.
            (PushKind::Invalidate, _) => {
                let keys = self.topics.keys().filter(|it| matches!(it, Topic::Key(_)));
                keys.for_each(|key| tell(key, b""));
            }
            _ => {}
        }
    }
}

/// Hears one topic on one connection.
pub(crate) struct Listener {
    receiver: broadcast::Receiver<Bytes>,
    topic: Topic,
    serial: u64,
    mailbox: Arc<Mailbox>,
}

impl Listener {
    pub(super) fn new(mailbox: &Arc<Mailbox>, topic: Topic) -> Self {
        let Listeners { topics, serial } = &mut *mailbox.listeners.lock();
        let audience = topics.entry(topic.clone()).or_insert_with(|| {
            *serial += 1;
            let backlog = match topic {
                Topic::Channel(_) => BACKLOG,
                Topic::Key(_) => 1,
            };
            Audience {
                sender: broadcast::Sender::new(backlog),
                serial: *serial,
                listeners: 0,
                subscribed: false,
            }
        });
        audience.listeners += 1;
        Self {
            receiver: audience.sender.subscribe(),
            topic,
            serial: audience.serial,
            mailbox: mailbox.clone(),
        }
    }

    /// The next message, or `None` if some may have been missed. Safe to cancel.
    pub(crate) async fn next(&mut self) -> Option<Bytes> {
        self.receiver.recv().await.ok()
    }

    /// Whether Redis has confirmed a `SUBSCRIBE` for this topic on this connection.
    pub(super) fn is_subscribed(&self) -> bool {
        let mut listeners = self.mailbox.listeners.lock();
        self.audience(&mut listeners)
            .is_some_and(|it| it.subscribed)
    }

    pub(super) fn mark_subscribed(&self) {
        if let Some(audience) = self.audience(&mut self.mailbox.listeners.lock()) {
            audience.subscribed = true;
        }
    }

    fn audience<'a>(&self, listeners: &'a mut Listeners) -> Option<&'a mut Audience> {
        let audience = listeners.topics.get_mut(&self.topic)?;
        (audience.serial == self.serial).then_some(audience)
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        let mut listeners = self.mailbox.listeners.lock();
        let Some(audience) = self.audience(&mut listeners) else {
            return;
        };
        audience.listeners -= 1;
        if audience.listeners == 0 {
            listeners.topics.remove(&self.topic);
            // Posted under the lock, so that it can't overtake a newcomer's SUBSCRIBE.
            if let Topic::Channel(channel) = &self.topic {
                let words = [b"UNSUBSCRIBE", &channel[..]];
                self.mailbox.post(false, false, [&words[..]]);
            }
        }
    }
}
