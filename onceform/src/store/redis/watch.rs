//! Waiting for a record to change.
//!
//! The waiter reads the record with client tracking on, and Redis pushes word of its next change.
//! So a write that nobody waits for costs nothing more, and a flush wakes waiters too.

use std::{sync::atomic::Ordering::Relaxed, time::Duration};

use tokio::time::timeout;

use super::{LONGEST_LIFE, RedisStore};
use crate::redis::{ConnectError, Listener, Route, convert};

/// How often a record is read where `CLIENT TRACKING` is denied.
const UNTRACKED_INTERVAL: Duration = Duration::from_millis(20);

impl RedisStore {
    pub(super) async fn until_changed(
        &self,
        name: &[u8],
        current: &[u8],
    ) -> Result<(), ConnectError> {
        loop {
            let mut route = self.redis.route(name)?;
            let unchanged = loop {
                match self.look(&route, name, current).await {
                    Ok(unchanged) => break unchanged,
                    Err(error) => route.follow(error).await?,
                }
            };
            let Some((mut listener, patience)) = unchanged else {
                return Ok(());
            };
            // Holding the route would keep the link to a replaced primary open.
            drop(route);
            if let Ok(None) = timeout(patience, listener.next()).await {
                return Ok(());
            }
        }
    }

    /// If the record is still `current`: what hears of a change, and when to look again anyway.
    async fn look(
        &self,
        route: &Route<'_>,
        name: &[u8],
        current: &[u8],
    ) -> Result<Option<(Listener, Duration)>, ConnectError> {
        let listener = route.listen_for(name);
        let tracking = (!self.tracking_is_denied.load(Relaxed))
            .then(|| route.send_listening(&[b"CLIENT", b"TRACKING", b"ON"]));
        // One byte past `current` shows any difference, without fetching a large receipt.
        let last = current.len().to_string();
        let start = route.send_listening(&[b"GETRANGE", name, b"0", last.as_bytes()]);
        let life = route.send_listening(&[b"PTTL", name]);

        if convert::<Vec<u8>>(start.answer().await?.reply)? != current {
            return Ok(None);
        }
        // Redis may be slow to notice an expiry, and says nothing until it does.
        let mut patience = match convert::<i64>(life.answer().await?.reply)? {
            -1 => LONGEST_LIFE,
            life => Duration::from_millis(life.max(0).unsigned_abs() + 1),
        };
        if let Some(tracking) = tracking
            && let Err(error) = tracking.answer().await
        {
            if !(error.has_code("ERR") || matches!(error, ConnectError::Denied(_))) {
                return Err(error);
            }
            tracing::warn!(%error, "without CLIENT TRACKING, waiting duplicates poll Redis");
            self.tracking_is_denied.store(true, Relaxed);
        }
        if self.tracking_is_denied.load(Relaxed) {
            patience = patience.min(UNTRACKED_INTERVAL);
        }
        Ok(Some((listener, patience)))
    }
}
