//! Locks, for work that a database can't guard, such as sending a message.
//!
//! ```
//! use onceform::lock::{LockError, Locks};
//!
//! # #[tokio::main] async fn main() -> Result<(), LockError> {
//! let locks = Locks::local();
//! let guard = locks.lock("invoice 1042").await?;
//! // Send the invoice, and pass `guard.fence()` to whatever can check it.
//! guard.release().await?;
//! # Ok(()) }
//! ```

#[cfg(feature = "testing")]
mod contract;
mod guard;
mod line;
mod local;
#[cfg(feature = "sql")]
mod order;
#[cfg(feature = "redis")]
mod redis;
#[cfg(feature = "zookeeper")]
mod zookeeper;

use std::{error::Error, fmt, sync::Arc, time::Duration};

use tokio::time::{Instant, timeout_at};

#[cfg(feature = "testing")]
pub use self::contract::check_lock;
pub use self::guard::LockGuard;
use self::line::{Lease, Lines, Seat, Turn, answered};
#[cfg(feature = "sql")]
pub use self::order::{Order, OrderError, Ordered};
use crate::{engine::framing::truncate, store::Key};

const SHORTEST_LEASE: Duration = Duration::from_millis(100);
const LONGEST_LEASE: Duration = Duration::from_secs(60 * 60);
/// As good as for ever, and still safe to add to an instant.
const LONGEST_WAIT: Duration = Duration::from_secs(10 * 365 * 24 * 60 * 60);

/// A lock for every key, kept in this process, in Redis or in ZooKeeper.
///
/// Waiters get a lock in the order they asked. A lock is not reentrant: a holder that asks again
/// waits for itself. Clones share their locks and connections.
#[derive(Clone)]
pub struct Locks {
    lines: Arc<dyn Lines>,
    wait: Duration,
    lease: Duration,
}

impl Locks {
    /// Locks that exclude the clones of this value, and nobody else.
    pub fn local() -> Self {
        Self::new(local::LocalLines::default())
    }

    /// Locks kept in Redis. Make them once and clone them, as each call subscribes to a channel.
    #[cfg(feature = "redis")]
    pub fn redis(redis: crate::redis::Redis) -> Self {
        Self::new(self::redis::RedisLines::new(redis))
    }

    /// Locks kept in the ZooKeeper at `host:port,host:port/optional/root`, reached on first use.
    #[cfg(feature = "zookeeper")]
    pub fn zookeeper(servers: impl Into<String>) -> Self {
        Self::new(zookeeper::ZooKeeperLines::new(servers.into()))
    }

    fn new(lines: impl Lines + 'static) -> Self {
        Self {
            lines: Arc::new(lines),
            wait: Duration::from_secs(10),
            lease: Duration::from_secs(30),
        }
    }

    /// The same locks, waited for this long at most. Zero tries once. The default is 10 seconds.
    #[must_use]
    pub fn wait(&self, wait: Duration) -> Self {
        Self {
            wait: wait.min(LONGEST_WAIT),
            ..self.clone()
        }
    }

    /// The same locks, freed this long after their holder dies. The default is 30 seconds.
    ///
    /// A live holder's lease is renewed, so this doesn't limit the work. It is kept between 100
    /// milliseconds and an hour. In ZooKeeper it is the session timeout, which the server bounds.
    #[must_use]
    pub fn lease(&self, lease: Duration) -> Self {
        Self {
            lease: lease.clamp(SHORTEST_LEASE, LONGEST_LEASE),
            ..self.clone()
        }
    }

    /// Takes the lock for `key`, which may be any text. Dropping the future gives up the wait.
    ///
    /// # Errors
    ///
    /// [`LockError::Busy`] only if the store said so after the wait was over, and
    /// [`LockError::Unavailable`] if it gave no answer.
    pub async fn lock(&self, key: &str) -> Result<LockGuard, LockError> {
        self.wait_in(self.seat(key)).await
    }

    fn seat(&self, key: &str) -> Seat {
        Seat::new(self.lines.place(hash(key), self.lease))
    }

    async fn wait_in(&self, seat: Seat) -> Result<LockGuard, LockError> {
        let deadline = Instant::now() + self.wait;
        loop {
            let asked = Instant::now();
            let position = answered(seat.place().ask()).await?;
            let lease = position.lease.map(|length| Lease::new(asked, length));
            let out_of_time = asked >= deadline;

            let first = match position.ahead {
                None => true,
                Some(_) if out_of_time => {
                    // Waited for, so that the next try doesn't find this one in its way.
                    let _ = seat.leave().await;
                    return Err(LockError::Busy);
                }
                Some(ahead) => {
                    let mut ask_again = deadline.min(Instant::now() + ahead);
                    if let Some(lease) = lease {
                        ask_again = ask_again.min(lease.renew_at());
                    }
                    timeout_at(ask_again, seat.place().turn()).await == Ok(Turn::Come)
                }
            };
            if first && lease.is_none_or(Lease::is_fresh) {
                return Ok(LockGuard::new(seat, position.fence, lease));
            }
            if out_of_time {
                return Err(LockError::unavailable(
                    "it took half a lease to answer; set a longer lease",
                ));
            }
        }
    }

    /// Checks that a lock can be taken and released now.
    ///
    /// # Errors
    ///
    /// [`LockError::Unavailable`], with the cause.
    pub async fn ready(&self) -> Result<(), LockError> {
        let unshared = format!("ready {}", unique_name());
        self.lock(&unshared).await?.release().await
    }
}

impl fmt::Debug for Locks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Locks")
            .field("wait", &self.wait)
            .field("lease", &self.lease)
            .finish_non_exhaustive()
    }
}

/// Why a lock was not taken, or not held to the end.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LockError {
    /// Another holder had the lock for the whole wait.
    #[error("the lock is held by another; try again later, or wait longer")]
    Busy,
    /// The lock may have passed to another before it was released.
    #[error("the lock was lost before its release; check whether another did the same work")]
    Lost,
    /// The store gave no answer, so nothing is known about who holds the lock.
    #[error("the lock's store is unavailable: {0}")]
    Unavailable(#[source] Arc<dyn Error + Send + Sync>),
}

impl LockError {
    fn unavailable(cause: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self::Unavailable(cause.into().into())
    }
}

/// Users' text never reaches a store, where it could be read as a path or a hash tag.
fn hash(key: &str) -> Key {
    Key(truncate(blake3::hash(key.as_bytes()).as_bytes()))
}

/// 22 characters of URL-safe base64.
fn unique_name() -> String {
    Key(rand::random()).to_string()
}
