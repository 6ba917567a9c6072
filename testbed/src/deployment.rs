//! Several Redis processes that work as one.

use std::net::SocketAddr;

use futures_util::future::join_all;

use crate::{RedisOptions, RedisServer, eventually, free_address};

const SERVICE: &str = "main";

/// The servers of a deployment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// One server.
    Single,
    /// A primary, its replica and three Sentinels, which fail over only when told to.
    Sentinel,
    /// Three primaries with a third of the slots each, then a replica of the first.
    Cluster,
}

/// A running deployment.
pub struct Deployment {
    /// The servers that hold data, in the order that their [`Layout`] gives.
    pub servers: Vec<RedisServer>,
    /// The Sentinels, if any.
    pub sentinels: Vec<RedisServer>,
    layout: Layout,
    options: RedisOptions,
}

impl Deployment {
    /// Starts the servers, and waits until they work together.
    pub async fn start(layout: Layout, options: RedisOptions) -> Self {
        let count = match layout {
            Layout::Single => 1,
            Layout::Sentinel => 2,
            Layout::Cluster => 4,
        };
        let servers = (0..count).map(|_| {
            let mut options = options.clone();
            if layout == Layout::Cluster {
                let bus = free_address().port();
                options.config += &format!("\ncluster-enabled yes\ncluster-port {bus}\n");
            }
            RedisServer::with_options(options)
        });
        let mut deployment = Self {
            servers: join_all(servers).await,
            sentinels: Vec::new(),
            layout,
            options,
        };
        match layout {
            Layout::Single => {}
            Layout::Sentinel => deployment.add_sentinels().await,
            Layout::Cluster => deployment.form_cluster().await,
        }
        deployment
    }

    /// Its URL. `login` is empty, or `user:password@`.
    pub fn url(&self, login: &str) -> String {
        let (variant, seeds, path) = match self.layout {
            Layout::Single => ("", &self.servers[..], ""),
            Layout::Sentinel => ("+sentinel", &self.sentinels[..], SERVICE),
            Layout::Cluster => ("+cluster", &self.servers[..2], ""),
        };
        let hosts: Vec<_> = seeds
            .iter()
            .map(|it| it.client_addr().to_string())
            .collect();
        let tls = self.options.tls.as_ref();
        let mut query = tls.map(|tls| tls.query()).unwrap_or_default();
        if let (Layout::Sentinel, Some(password)) = (self.layout, &self.options.password) {
            query += &format!("&sentinel_password={password}");
        }
        let (secure, hosts) = (if tls.is_some() { "s" } else { "" }, hosts.join(","));
        format!("redis{secure}{variant}://{login}{hosts}/{path}?{query}")
    }

    /// Has a Sentinel promote the replica, and waits until it names that as the primary.
    pub async fn fail_over_to(&self, replica: &RedisServer) {
        let sentinel = &self.sentinels[0];
        eventually("the Sentinel names the new primary", || async {
            let question = ["SENTINEL", "GET-MASTER-ADDR-BY-NAME", SERVICE];
            let (_, port): (String, u16) = sentinel.command(&question).await;
            if port == replica.client_addr().port() {
                return Some(());
            }
            // This is refused until the Sentinel knows the replica, and while it is under way.
            let _ = sentinel
                .try_command::<()>(&["SENTINEL", "FAILOVER", SERVICE])
                .await;
            None
        })
        .await;
    }

    async fn add_sentinels(&mut self) {
        let primary = self.servers[0].client_addr();
        self.servers[1].replicate(primary).await;
        await_replica(&self.servers[0]).await;
        let mut config = format!(
            "sentinel monitor {SERVICE} 127.0.0.1 {} 2\n",
            primary.port()
        );
        if let Some(password) = &self.options.password {
            config += &format!("sentinel auth-pass {SERVICE} {password:?}\n");
        }
        let options = RedisOptions {
            config,
            sentinel: true,
            ..self.options.clone()
        };
        self.sentinels = join_all((0..3).map(|_| RedisServer::with_options(options.clone()))).await;
    }

    async fn form_cluster(&self) {
        let ranges = [["0", "5460"], ["5461", "10922"], ["10923", "16383"]];
        for (index, (server, [first, last])) in self.servers.iter().zip(ranges).enumerate() {
            let epoch = (index + 1).to_string();
            server.run(&["CLUSTER", "SET-CONFIG-EPOCH", &epoch]).await;
            server.run(&["CLUSTER", "ADDSLOTSRANGE", first, last]).await;
        }
        // Introducing every pair is quicker than gossip.
        for (index, server) in self.servers.iter().enumerate() {
            let (_, bus): (String, String) =
                server.command(&["CONFIG", "GET", "cluster-port"]).await;
            let port = server.client_addr().port().to_string();
            for other in &self.servers[..index] {
                other
                    .run(&["CLUSTER", "MEET", "127.0.0.1", &port, &bus])
                    .await;
            }
        }
        let first = self.servers[0].cluster_id().await;
        let follow = ["CLUSTER", "REPLICATE", &first];
        let follows = || async { self.servers[3].try_command::<()>(&follow).await.ok() };
        eventually("the replica knows its primary", follows).await;
        await_replica(&self.servers[0]).await;
        self.await_healthy_cluster().await;
    }

    /// Waits until every server finds the cluster whole.
    async fn await_healthy_cluster(&self) {
        for server in &self.servers {
            eventually("the cluster is healthy", || async {
                let info: String = server.command(&["CLUSTER", "INFO"]).await;
                info.contains("cluster_state:ok").then_some(())
            })
            .await;
        }
    }
}

/// Waits until `primary` has a replica that acknowledges writes.
pub async fn await_replica(primary: &RedisServer) {
    eventually("the replica is in step", || async {
        let replica: String = primary.info("slave0").await?;
        // After a first sync a replica gets no writes until it has reported in.
        let acknowledged = primary
            .try_command::<u32>(&["WAIT", "1", "100"])
            .await
            .ok()?;
        (replica.contains("state=online") && acknowledged > 0).then_some(())
    })
    .await;
}

impl RedisServer {
    /// Makes it a replica of the server at `primary`.
    pub async fn replicate(&self, primary: SocketAddr) {
        let port = primary.port().to_string();
        self.run(&["REPLICAOF", "127.0.0.1", &port]).await;
    }

    /// Makes it a primary.
    pub async fn promote(&self) {
        self.run(&["REPLICAOF", "NO", "ONE"]).await;
    }

    /// Its name in its cluster.
    pub async fn cluster_id(&self) -> String {
        self.command(&["CLUSTER", "MYID"]).await
    }
}
