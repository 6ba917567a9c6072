//! Which server owns which keys, kept up to date in the background.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures_util::FutureExt;
use parking_lot::{Mutex, RwLock};
use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};

use super::{
    ConnectError,
    address::{Address, Deployment, Endpoint, Login},
    connection::Access,
    discovery::Routes,
    node::{Node, Settings},
};

const REFRESH_EVERY: Duration = Duration::from_secs(1);
const SHORTEST_PAUSE: Duration = Duration::from_millis(50);

pub(super) struct Topology {
    pub deployment: Deployment,
    pub seeds: Vec<Endpoint>,
    pub sentinels: Vec<Arc<Node>>,
    pub settings: Arc<Settings>,
    pub refreshed: Notify,
    routes: RwLock<Routes>,
    nodes: Mutex<HashMap<Endpoint, Arc<Node>>>,
}

impl Topology {
    /// Finds the primaries, and refuses any that is unfit.
    pub(super) async fn connect(address: &Address) -> Result<Self, ConnectError> {
        let mut topology = Self::new(address, address.deployment.clone())?;
        topology.refresh().await?;
        // A plain URL may name one server of a cluster.
        if topology.deployment == Deployment::Single {
            let info = topology.primary_of(0)?.inspect(false).await?;
            if info.get("cluster_enabled") == Some("1") {
                topology = Self::new(address, Deployment::Cluster)?;
                topology.refresh().await?;
            }
        }
        for node in topology.known_nodes() {
            match node.facts() {
                Ok(_) | Err(ConnectError::NoPrimary(_)) => {}
                Err(unfit) => return Err(unfit),
            }
        }
        Ok(topology)
    }

    fn new(address: &Address, deployment: Deployment) -> Result<Self, ConnectError> {
        let tls = address.tls.as_ref().map(|it| it.connector()).transpose()?;
        let stale = Arc::new(Notify::new());
        let settings = |login: &Login| {
            Arc::new(Settings {
                access: Access {
                    login: login.clone(),
                    tls: tls.clone(),
                },
                is_cluster: deployment == Deployment::Cluster,
                marker: format!("{}generation", address.prefix),
                stale: stale.clone(),
            })
        };
        let mut sentinels = Vec::new();
        if let Deployment::Sentinel { .. } = deployment {
            let settings = settings(&address.sentinel_login);
            let seeds = address.seeds.iter();
            sentinels.extend(seeds.map(|seed| Node::new(seed.clone(), &settings)));
        }
        Ok(Self {
            settings: settings(&address.login),
            deployment,
            seeds: address.seeds.clone(),
            sentinels,
            refreshed: Notify::new(),
            routes: RwLock::default(),
            nodes: Mutex::default(),
        })
    }

    /// Refreshes the routes regularly, and sooner after any sign that they are stale.
    pub(super) async fn supervise(self: Arc<Self>) {
        let mut healthy = true;
        loop {
            sleep(SHORTEST_PAUSE).await;
            if healthy {
                let _ = timeout(REFRESH_EVERY, self.settings.stale.notified()).await;
            }
            let result = self.refresh().await;
            // A dead server that the refresh itself asked is no reason for another.
            self.settings.stale.notified().now_or_never();
            match &result {
                Ok(()) if !healthy => tracing::info!("Redis is back"),
                Err(error) if healthy => tracing::warn!(%error, "Redis can't be used"),
                _ => {}
            }
            healthy = result.is_ok();
        }
    }

    async fn refresh(&self) -> Result<(), ConnectError> {
        match &self.deployment {
            Deployment::Single => self.find_single().await,
            Deployment::Sentinel { service } => self.find_by_sentinels(service).await,
            Deployment::Cluster => self.find_in_cluster().await,
        }
    }

    pub(super) fn route_to(&self, routes: Routes) {
        *self.routes.write() = routes;
        self.refreshed.notify_waiters();
    }

    pub(super) fn primary_of(&self, slot: u16) -> Result<Arc<Node>, ConnectError> {
        let routes = self.routes.read();
        match routes.get(routes.partition_point(|(slots, _)| *slots.end() < slot)) {
            Some((slots, node)) if slots.contains(&slot) => Ok(node.clone()),
            _ => Err(ConnectError::NoPrimary("no server has the key's slot")),
        }
    }

    /// One slot of each primary.
    pub(super) fn slot_per_primary(&self) -> Vec<u16> {
        let routes = self.routes.read();
        let slots = (routes.iter()).map(|(slots, node)| (&node.endpoint, *slots.start()));
        slots.collect::<HashMap<_, _>>().into_values().collect()
    }

    pub(super) fn node(&self, endpoint: &Endpoint) -> Arc<Node> {
        let mut nodes = self.nodes.lock();
        let node = nodes.entry(endpoint.clone());
        node.or_insert_with(|| Node::new(endpoint.clone(), &self.settings))
            .clone()
    }

    pub(super) fn known_nodes(&self) -> Vec<Arc<Node>> {
        self.nodes.lock().values().cloned().collect()
    }

    /// Forgets the other servers. Their links close once no request or route uses them.
    pub(super) fn keep_only(&self, wanted: impl Fn(&Endpoint) -> bool) {
        self.nodes.lock().retain(|endpoint, _| wanted(endpoint));
    }
}
