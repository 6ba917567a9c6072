//! Duplicates that wait for a running submission. Those of one claim share one watch on the store.

use std::{collections::HashMap, sync::Arc, time::Duration};

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::{sync::watch, time};

use super::{Denied, Engine, standing::Seen};
use crate::store::{Key, StoreError};

/// Bounds the delay if a store's notice is lost, and the life of a watch that no one waits on.
const LONGEST_WATCH: Duration = Duration::from_secs(1);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(50);

type News = Option<Result<Seen, StoreError>>;
pub(super) type Watchers = Mutex<HashMap<Key, watch::Receiver<News>>>;

impl Engine {
    /// Waits until `claim` may have ended or its `lease` lapsed, and reads the record again.
    pub(super) async fn wait(
        self: &Arc<Self>,
        key: Key,
        claim: Bytes,
        lease: Duration,
        deadline: time::Instant,
    ) -> Result<Seen, Denied> {
        if time::Instant::now() >= deadline {
            return Err(Denied::InProgress);
        }
        let _seat = self.waiting.try_acquire().map_err(|_| Denied::InProgress)?;
        let mut first = None;
        let mut news = (self.watchers.lock().entry(key))
            .or_insert_with(|| first.insert(watch::Sender::new(None)).subscribe())
            .clone();
        if let Some(sender) = first {
            tokio::spawn(self.clone().watch(key, claim, lease, sender));
        }
        let news = time::timeout_at(deadline, news.wait_for(Option::is_some)).await;
        match news.ok().and_then(|news| news.ok()?.clone()) {
            Some(seen) => Ok(seen?),
            None => Err(Denied::InProgress),
        }
    }

    async fn watch(
        self: Arc<Self>,
        key: Key,
        claim: Bytes,
        lease: Duration,
        news: watch::Sender<News>,
    ) {
        if self
            .store
            .watch(key, claim, lease.min(LONGEST_WATCH))
            .await
            .is_err()
        {
            time::sleep(PAUSE_AFTER_FAILURE).await;
        }
        // No one joins once the read has begun, so no waiter hears news older than its own.
        self.watchers.lock().remove(&key);
        news.send_replace(Some(self.read(key).await.map(Seen::from)));
    }
}
