//! A held lock: its renewal, its loss and its release.

use std::{fmt, future::pending, sync::Arc};

use tokio::{
    sync::watch,
    time::{Instant, sleep, sleep_until, timeout_at},
};
use tokio_util::task::AbortOnDropHandle;

use super::{
    LockError,
    line::{Lease, Place, Seat},
};

/// A held lock. Its lease is renewed until it is released or dropped.
///
/// Dropping releases it too, in the background, so an error, a panic or a cancelled task frees it.
#[must_use = "the lock is released when its guard is dropped"]
pub struct LockGuard {
    /// `None` for a lock that can't be lost.
    renewal: Option<Renewal>,
    seat: Seat,
    fence: i64,
}

struct Renewal {
    /// Once this has passed it never moves again.
    trusted_until: watch::Receiver<Instant>,
    _task: AbortOnDropHandle<()>,
}

impl LockGuard {
    pub(super) fn new(seat: Seat, fence: i64, lease: Option<Lease>) -> Self {
        let renewal = lease.map(|lease| {
            let (trust, trusted_until) = watch::channel(lease.trusted_until());
            let task = tokio::spawn(keep_renewing(seat.place().clone(), lease, trust));
            Renewal {
                trusted_until,
                _task: AbortOnDropHandle::new(task),
            }
        });
        Self {
            renewal,
            seat,
            fence,
        }
    }

    /// A positive number, greater than that of every earlier holder of this key.
    ///
    /// Store it with what the lock protects, and refuse a write that brings a smaller one. Nothing
    /// else stops a holder that was paused past its lease.
    pub fn fence(&self) -> i64 {
        self.fence
    }

    /// Whether another may hold the lock, or soon could. Once true, it stays true.
    pub fn is_lost(&self) -> bool {
        self.renewal
            .as_ref()
            .is_some_and(|renewal| *renewal.trusted_until.borrow() <= Instant::now())
    }

    /// Completes when [`is_lost`](Self::is_lost) turns true.
    ///
    /// For a holder that can't reach the store, that is a quarter of a lease before another can
    /// take the lock. A store that lost its data is noticed at the next renewal.
    pub async fn lost(&self) {
        let Some(renewal) = &self.renewal else {
            return pending().await;
        };
        let mut trusted_until = renewal.trusted_until.clone();
        while !self.is_lost() {
            let until = *trusted_until.borrow_and_update();
            tokio::select! {
                () = sleep_until(until) => {}
                Ok(()) = trusted_until.changed() => {}
            }
        }
    }

    /// Releases the lock, and waits until the store has. Another holder's lock is never touched.
    ///
    /// # Errors
    ///
    /// [`LockError::Lost`] if the lock may not have been held throughout.
    /// [`LockError::Unavailable`] if the store gave no answer; the release is then retried in the
    /// background.
    pub async fn release(self) -> Result<(), LockError> {
        let was_lost = self.is_lost();
        drop(self.renewal);
        match self.seat.leave().await {
            _ if was_lost => Err(LockError::Lost),
            Ok(true) => Ok(()),
            Ok(false) => {
                report_loss();
                Err(LockError::Lost)
            }
            Err(error) => Err(error),
        }
    }
}

impl fmt::Debug for LockGuard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LockGuard")
            .field("fence", &self.fence)
            .field("lost", &self.is_lost())
            .finish()
    }
}

async fn keep_renewing(place: Arc<dyn Place>, mut lease: Lease, trust: watch::Sender<Instant>) {
    while Instant::now() < *trust.borrow() {
        sleep_until(lease.renew_at()).await;
        let asked = Instant::now();
        match timeout_at(lease.trusted_until(), place.renew()).await {
            Ok(Ok(true)) => {
                lease = Lease::new(asked, lease.length);
                trust.send_modify(|until| {
                    if Instant::now() < *until {
                        *until = lease.trusted_until();
                    }
                });
            }
            Ok(Ok(false)) | Err(_) => trust.send_modify(|until| *until = asked.min(*until)),
            Ok(Err(error)) => {
                tracing::debug!(%error, "a lock's renewal failed, and will be tried again");
                sleep(lease.length / 32).await;
            }
        }
    }
    report_loss();
}

fn report_loss() {
    metrics::counter!("onceform_locks_lost_total").increment(1);
    tracing::warn!("a held lock was lost: its lease was not renewed, or its store lost data");
}
