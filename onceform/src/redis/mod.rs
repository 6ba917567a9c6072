//! The connection to Redis that the store and the lock share.
//!
//! ```no_run
//! use onceform::{redis::Redis, store::RedisStore};
//!
//! # async fn start() -> Result<(), onceform::redis::ConnectError> {
//! let redis = Redis::connect("redis+sentinel://:password@a,b,c/mymaster?prefix=shop:").await?;
//! let store = RedisStore::new(redis.clone());
//! # Ok(()) }
//! ```
//!
//! It uses the `redis` crate's plain connections and does its own routing, because a guard must know
//! what a cluster client hides: that no write was resent, which server took it, and whether a
//! replica has it.

mod address;
mod connection;
mod discovery;
mod driver;
mod error;
mod generation;
mod info;
mod link;
mod listeners;
mod node;
mod queue;
mod route;
mod script;
mod slot;
mod subscription;
mod tls;
mod topology;

use std::{fmt, sync::Arc, time::Duration};

use backon::{ConstantBuilder, Retryable};
use tokio_util::task::AbortOnDropHandle;

pub use self::error::ConnectError;
use self::{address::Address, slot::slot_of, topology::Topology};
pub(crate) use self::{
    error::convert,
    link::{Ack, Answer, Pending},
    listeners::{Listener, Topic},
    queue::Command,
    route::Route,
    script::Script,
    subscription::{Notice, Subscription},
};

/// A single Redis, one behind Sentinels, or a cluster. Clones share their connections.
///
/// It reconnects and finds new primaries by itself. Its tasks run on the Tokio runtime that
/// connected it, until the last clone is dropped.
#[derive(Clone)]
pub struct Redis(Arc<Shared>);

struct Shared {
    topology: Arc<Topology>,
    prefix: String,
    _supervisor: AbortOnDropHandle<()>,
}

impl Redis {
    /// Connects, and refuses a Redis that is older than 7.0 or may evict.
    ///
    /// | Deployment | URL |
    /// |---|---|
    /// | Single | `redis://[user:password@]host[:port][/database]`, or `unix:///path` |
    /// | Sentinel | `redis+sentinel://[user:password@]host[:port],.../name[/database]` |
    /// | Cluster | `redis+cluster://[user:password@]host[:port],...` |
    ///
    /// `rediss` in place of `redis` turns on TLS. The query may hold `prefix` (by default `of:`),
    /// `db`, the PEM files `ca`, `cert` and `key`, `sentinel_username` and `sentinel_password`.
    pub async fn connect(url: &str) -> Result<Self, ConnectError> {
        Self::open(Address::parse(url)?).await
    }

    /// Like [`connect`](Self::connect), with `prefix` before every key, whatever the URL says.
    /// Apps that share a Redis each need their own.
    pub async fn connect_with_prefix(url: &str, prefix: &str) -> Result<Self, ConnectError> {
        let mut address = Address::parse(url)?;
        address.prefix = prefix.into();
        Self::open(address).await
    }

    async fn open(address: Address) -> Result<Self, ConnectError> {
        if address.prefix.contains(['{', '}']) {
            return Err(ConnectError::InvalidUrl(
                "take the braces out of the prefix, as they would put every key in one slot",
            ));
        }
        // A slow first lookup, or a machine busy starting up, is no reason to stop the app.
        let connect = (|| Topology::connect(&address))
            .retry(
                ConstantBuilder::new()
                    .with_delay(Duration::ZERO)
                    .with_max_times(3),
            )
            .when(ConnectError::is_timeout);
        let topology = Arc::new(connect.await?);
        let supervisor = tokio::spawn(topology.clone().supervise());
        Ok(Self(Arc::new(Shared {
            topology,
            prefix: address.prefix,
            _supervisor: AbortOnDropHandle::new(supervisor),
        })))
    }

    /// What every key and channel starts with. It holds no braces.
    pub(crate) fn prefix(&self) -> &str {
        &self.0.prefix
    }

    pub(crate) fn route(&self, key: &[u8]) -> Result<Route<'_>, ConnectError> {
        Route::new(&self.0.topology, self.slot(key))
    }

    /// Outside a cluster, all keys are in one.
    pub(crate) fn slot(&self, key: &[u8]) -> u16 {
        match self.0.topology.settings.is_cluster {
            true => slot_of(key),
            false => 0,
        }
    }

    pub(crate) fn route_per_primary(&self) -> Result<Vec<Route<'_>>, ConnectError> {
        let slots = self.0.topology.slot_per_primary().into_iter();
        slots
            .map(|slot| Route::new(&self.0.topology, slot))
            .collect()
    }
}

impl fmt::Debug for Redis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Redis")
            .field("deployment", &self.0.topology.deployment)
            .field("seeds", &self.0.topology.seeds)
            .field("prefix", &self.0.prefix)
            .finish()
    }
}
