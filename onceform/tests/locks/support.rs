use std::{
    net::{SocketAddr, ToSocketAddrs},
    time::Duration,
};

use onceform::{lock::Locks, redis::Redis};
use testbed::{Proxy, RedisServer};

/// Long enough to be renewed in time on a loaded machine.
pub const SHORT_LEASE: Duration = Duration::from_secs(4);
/// Ample on a loaded machine, and less than a quarter of [`LONG_LEASE`], when a waiter asks again.
pub const PROMPTLY: Duration = Duration::from_secs(8);
pub const LONG_LEASE: Duration = Duration::from_secs(40);

/// A server that keeps locks.
pub enum Store {
    Redis(RedisServer),
    ZooKeeper(SocketAddr),
}

impl Store {
    pub async fn redis() -> Self {
        Self::Redis(RedisServer::start().await)
    }

    pub fn zookeeper() -> Self {
        let address = std::env::var("ONCEFORM_TEST_ZOOKEEPER")
            .expect("run this under `scripts/with-services zookeeper --`");
        Self::ZooKeeper(address.to_socket_addrs().unwrap().next().unwrap())
    }

    pub fn url(&self) -> String {
        self.url_at(self.address())
    }

    /// Locks on a connection of their own.
    pub async fn locks(&self) -> Locks {
        connect(&self.url()).await
    }

    pub async fn locks_behind_proxy(&self) -> (Locks, Proxy) {
        let proxy = Proxy::start(self.address()).await;
        (connect(&self.url_at(proxy.addr())).await, proxy)
    }

    fn address(&self) -> SocketAddr {
        match self {
            Self::Redis(server) => server.addr(),
            Self::ZooKeeper(address) => *address,
        }
    }

    fn url_at(&self, address: SocketAddr) -> String {
        match self {
            Self::Redis(_) => format!("redis://{address}"),
            Self::ZooKeeper(_) => address.to_string(),
        }
    }
}

pub async fn connect(url: &str) -> Locks {
    let locks = match url.starts_with("redis:") {
        true => Locks::redis(Redis::connect(url).await.unwrap()),
        false => Locks::zookeeper(url),
    };
    locks.wait(Duration::from_secs(60)).lease(LONG_LEASE)
}

/// A key that no other test uses, since they share one ZooKeeper.
pub fn new_key() -> String {
    format!("{:x}", rand::random::<u128>())
}

pub async fn promptly<T>(future: impl Future<Output = T>) -> T {
    let finished = tokio::time::timeout(PROMPTLY, future).await;
    finished.expect("it must not take a lease, or a waiter's next question")
}

/// Makes a test on Redis and one on ZooKeeper of each `async fn(Store)`.
macro_rules! on_each_store {
    ($($name:ident),* $(,)?) => {$(
        mod $name {
            use crate::support::Store;

            #[tokio::test]
            async fn on_redis() {
                super::$name(Store::redis().await).await;
            }

            #[tokio::test]
            async fn on_zookeeper() {
                super::$name(Store::zookeeper()).await;
            }
        }
    )*};
}
pub(crate) use on_each_store;
