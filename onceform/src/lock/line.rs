//! What a back end supplies. A lock is a line of places, and whoever is first holds it.

use std::{sync::Arc, time::Duration};

use backon::{ExponentialBuilder, Retryable};
use futures_util::future::BoxFuture;
use tokio::{
    runtime::Handle,
    time::{Instant, timeout},
};

use super::LockError;
use crate::store::Key;

/// How long a store may take to answer, where its client sets no shorter limit.
const ANSWER_LIMIT: Duration = Duration::from_secs(5);

pub(super) type Answer<'a, T> = BoxFuture<'a, Result<T, LockError>>;

/// One line for each key.
pub(super) trait Lines: Send + Sync {
    /// A place that has not joined its line yet.
    fn place(&self, key: Key, lease: Duration) -> Arc<dyn Place>;
}

/// One caller's place in a line. Any operation may be dropped half way, and may be repeated.
pub(super) trait Place: Send + Sync {
    /// Renews the place, or joins at the back if it is not in the line.
    fn ask(&self) -> Answer<'_, Position>;

    /// Waits for word about the place that the last `ask` described.
    fn turn(&self) -> BoxFuture<'_, Turn>;

    /// Renews a holder's place, and tells whether it still had it.
    fn renew(&self) -> Answer<'_, bool>;

    /// Removes the place, and wakes whoever that makes first. Tells a holder whether it still had it.
    fn leave(&self) -> Answer<'_, bool>;

    /// Does what can be done at once to leave, and tells whether the store may still keep the place.
    fn abandon(&self) -> bool;
}

/// Where a place stands.
pub(super) struct Position {
    /// Greater than that of every place that joined the line before.
    pub fence: i64,
    /// `None` if the place is first. Else, how soon the holder could lapse without a word.
    pub ahead: Option<Duration>,
    /// How long the place lasts unless renewed. `None` is for ever.
    pub lease: Option<Duration>,
}

/// Word for a waiter.
#[derive(PartialEq, Eq)]
pub(super) enum Turn {
    /// The place is first.
    Come,
    /// Only asking again can tell.
    #[cfg_attr(not(any(feature = "redis", feature = "zookeeper")), allow(dead_code))]
    Unsure,
}

/// A lease, counted from before it was asked for, so that it ends here before it does in the store.
#[derive(Clone, Copy)]
pub(super) struct Lease {
    asked: Instant,
    pub length: Duration,
}

impl Lease {
    pub fn new(asked: Instant, length: Duration) -> Self {
        Self { asked, length }
    }

    pub fn renew_at(self) -> Instant {
        self.asked + self.length / 4
    }

    /// Whether enough is left to start work on.
    pub fn is_fresh(self) -> bool {
        self.asked.elapsed() < self.length / 2
    }

    /// The last quarter is for the holder to stop in, and for clocks that run at different rates.
    pub fn trusted_until(self) -> Instant {
        self.asked + self.length * 3 / 4
    }
}

/// Owns a place, and leaves it when dropped.
pub(super) struct Seat {
    place: Arc<dyn Place>,
    runtime: Handle,
    has_left: bool,
}

impl Seat {
    pub fn new(place: Arc<dyn Place>) -> Self {
        Self {
            place,
            runtime: Handle::current(),
            has_left: false,
        }
    }

    pub fn place(&self) -> &Arc<dyn Place> {
        &self.place
    }

    /// If this fails or is cancelled, the drop keeps trying.
    pub async fn leave(mut self) -> Result<bool, LockError> {
        let was_in_line = answered(self.place.leave()).await?;
        self.has_left = true;
        Ok(was_in_line)
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        if self.has_left || !self.place.abandon() {
            return;
        }
        let place = self.place.clone();
        self.runtime.spawn(async move {
            let backoff = ExponentialBuilder::new()
                .with_min_delay(Duration::from_millis(50))
                .with_max_delay(Duration::from_secs(2))
                .with_jitter()
                .without_max_times();
            let _ = (|| answered(place.leave()))
                .retry(backoff)
                .when(|_| place.abandon())
                .await;
        });
    }
}

/// Turns silence into an error.
pub(super) async fn answered<T>(answer: Answer<'_, T>) -> Result<T, LockError> {
    timeout(ANSWER_LIMIT, answer)
        .await
        .map_err(|_| LockError::unavailable(format!("no answer in {ANSWER_LIMIT:?}")))?
}
