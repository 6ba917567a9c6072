//! Real servers and a faulty loopback proxy for tests.
//!
//! Everything here panics when it can't do its job, so a missing service fails the test.

#![warn(missing_docs)]

mod certificates;
mod deployment;
mod pair;
mod process;
mod proxy;
mod redis_server;

use std::time::{Duration, Instant};

pub use certificates::Certificates;
pub use deployment::{Deployment, Layout, await_replica};
pub use pair::Pair;
pub use process::{Process, free_address};
pub use proxy::{Fault, Proxy, Trap};
pub use redis_server::{Flavour, RedisOptions, RedisServer};

/// Tries `attempt` until it gives a value, and panics, naming `what`, after a minute.
pub async fn eventually<T, F>(what: &str, mut attempt: impl FnMut() -> F) -> T
where
    F: Future<Output = Option<T>>,
{
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        if let Some(value) = attempt().await {
            return value;
        }
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}
