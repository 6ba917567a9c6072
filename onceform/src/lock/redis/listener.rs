//! Hears on one channel which of this process's waiters has been handed a lock.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use parking_lot::Mutex;
use tokio::sync::{Notify, OnceCell};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    lock::unique_name,
    redis::{Notice, Redis, Subscription},
    store::StoreError,
};

type Bells = Mutex<HashMap<u64, Arc<Bell>>>;

pub(super) struct Listener {
    pub name: String,
    bells: Arc<Bells>,
    next_number: AtomicU64,
    task: OnceCell<AbortOnDropHandle<()>>,
}

/// Wakes one waiter.
#[derive(Default)]
pub(super) struct Bell {
    handed_fence: Mutex<Option<i64>>,
    rung: Notify,
}

impl Bell {
    /// The fence of the place that was handed the lock, if the ring was for that.
    pub async fn rung(&self) -> Option<i64> {
        self.rung.notified().await;
        *self.handed_fence.lock()
    }
}

impl Listener {
    pub fn new() -> Self {
        Self {
            name: unique_name(),
            bells: Arc::default(),
            next_number: AtomicU64::new(0),
            task: OnceCell::new(),
        }
    }

    /// Subscribes, the first time. It must be done before joining a line, or word could be missed.
    pub async fn listen(&self, redis: &Redis, channel_prefix: &str) -> Result<(), StoreError> {
        let subscribe = || async {
            let channel = format!("{channel_prefix}{}", self.name);
            let subscription = redis.subscribe(channel.as_bytes()).await?;
            let task = tokio::spawn(ring(subscription, self.bells.clone()));
            Ok(AbortOnDropHandle::new(task))
        };
        self.task.get_or_try_init(subscribe).await.map(|_| ())
    }

    pub fn add_bell(&self) -> (u64, Arc<Bell>) {
        let number = self.next_number.fetch_add(1, Ordering::Relaxed);
        let bell = Arc::<Bell>::default();
        self.bells.lock().insert(number, bell.clone());
        (number, bell)
    }

    pub fn remove_bell(&self, number: u64) {
        self.bells.lock().remove(&number);
    }
}

async fn ring(mut subscription: Subscription, bells: Arc<Bells>) {
    loop {
        match subscription.next().await {
            Notice::Message(message) => {
                if let Some((number, fence)) = parse(&message)
                    && let Some(bell) = bells.lock().get(&number)
                {
                    *bell.handed_fence.lock() = Some(fence);
                    bell.rung.notify_one();
                }
            }
            Notice::Reconnected => {
                for bell in bells.lock().values() {
                    bell.rung.notify_one();
                }
            }
        }
    }
}

fn parse(message: &[u8]) -> Option<(u64, i64)> {
    let (number, fence) = str::from_utf8(message).ok()?.split_once(' ')?;
    Some((number.parse().ok()?, fence.parse().ok()?))
}
