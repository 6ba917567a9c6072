//! Finding the primaries of each kind of deployment.

use std::{collections::HashMap, ops::RangeInclusive, sync::Arc};

use futures_util::future::join_all;
use rand::seq::IteratorRandom;
use redis::Value;

use super::{
    ConnectError::{self, Garbled, NoPrimary},
    address::Endpoint,
    error::convert,
    info::Info,
    node::Node,
    slot::SLOTS,
    topology::Topology,
};

/// How many of a cluster's servers are asked for its slots each time.
const WITNESSES: usize = 3;

/// The primaries, each with its slots, in order of slot.
pub(super) type Routes = Vec<(RangeInclusive<u16>, Arc<Node>)>;

fn all_slots_at(node: Arc<Node>) -> Routes {
    vec![(0..=SLOTS - 1, node)]
}

impl Topology {
    /// The first server of the URL that is a primary, or the primary that it replicates.
    pub(super) async fn find_single(&self) -> Result<(), ConnectError> {
        let mut candidates = self.seeds.clone();
        let last = self.primary_of(0).map(|node| node.endpoint.clone());
        candidates.extend(last.ok().filter(|last| !self.seeds.contains(last)));
        let mut first_error = None;
        for candidate in candidates {
            match self.primary_behind(candidate).await {
                Ok(node) => {
                    self.keep_only(|known| *known == node.endpoint);
                    self.route_to(all_slots_at(node));
                    return Ok(());
                }
                Err(error) => _ = first_error.get_or_insert(error),
            }
        }
        Err(first_error.unwrap_or(NoPrimary("the URL names no server")))
    }

    async fn primary_behind(&self, mut endpoint: Endpoint) -> Result<Arc<Node>, ConnectError> {
        for _ in 0..3 {
            let node = self.node(&endpoint);
            let info = node.inspect(false).await?;
            if info.is_primary() {
                return Ok(node);
            }
            // Its name may lead to the new primary by now, so the next try connects afresh.
            self.keep_only(|known| *known != endpoint);
            let port = info.number("master_port").ok_or(Garbled)?;
            endpoint = endpoint.neighbour(info.need("master_host")?, port);
        }
        Err(NoPrimary("the server is a replica; give its primary's URL"))
    }

    /// The primary that the best informed Sentinel names.
    pub(super) async fn find_by_sentinels(&self, service: &str) -> Result<(), ConnectError> {
        let votes = join_all(self.sentinels.iter().map(|it| ask_sentinel(it, service))).await;
        let (chosen, votes) = match successes(votes) {
            Ok(votes) => {
                let newest = votes.iter().max_by_key(|vote| vote.epoch).ok_or(Garbled)?;
                (newest.primary.clone(), votes)
            }
            Err(error) => (self.primary_of(0).or(Err(error))?.endpoint.clone(), vec![]),
        };
        // Without a majority behind it, this may be a primary that has been replaced.
        let backers = votes.iter().filter(|it| it.primary == chosen && it.settled);
        let disputed = backers.count() <= self.sentinels.len() / 2;
        let node = self.node(&chosen);
        let info = node.inspect(disputed).await;
        // The old primary is given up even if the new one is out of reach.
        self.keep_only(|known| *known == chosen);
        self.route_to(all_slots_at(node));
        match info?.is_primary() {
            true => Ok(()),
            false => Err(NoPrimary("the Sentinels name a replica")),
        }
    }

    /// The slots as the best informed of a few servers sees them.
    pub(super) async fn find_in_cluster(&self) -> Result<(), ConnectError> {
        let mut witnesses = self.known_nodes();
        if witnesses.is_empty() {
            witnesses = self.seeds.iter().map(|seed| self.node(seed)).collect();
        } else {
            witnesses = witnesses.into_iter().sample(&mut rand::rng(), WITNESSES);
        }
        let views = successes(join_all(witnesses.iter().map(|node| ask_cluster(node))).await)?;
        let view = views
            .into_iter()
            .max_by_key(|view| view.rank)
            .ok_or(Garbled)?;

        let mut routes = Routes::new();
        let mut primaries = HashMap::new();
        for (slots, servers) in &view.ranges {
            let nodes: Vec<_> = servers
                .iter()
                .chain(&self.seeds)
                .map(|it| self.node(it))
                .collect();
            primaries.insert(&servers[0], nodes[0].clone());
            routes.push((slots.clone(), nodes[0].clone()));
        }
        routes.sort_by_key(|(slots, _)| *slots.start());
        self.keep_only(|known| {
            let mut servers = view.ranges.iter().flat_map(|(_, servers)| servers);
            self.seeds.contains(known) || servers.any(|server| server == known)
        });
        // A primary that is down takes only its own slots with it.
        let inspections = join_all(primaries.values().map(|node| node.inspect(false))).await;
        self.route_to(routes);
        successes(inspections).map(drop)
    }
}

/// The results that are `Ok`, or an error if there are none.
fn successes<T>(results: Vec<Result<T, ConnectError>>) -> Result<Vec<T>, ConnectError> {
    let error = results.iter().find_map(|it| it.as_ref().err().cloned());
    let values: Vec<_> = results.into_iter().flatten().collect();
    if values.is_empty() {
        return Err(error.unwrap_or(NoPrimary("no slot of the cluster has a server")));
    }
    Ok(values)
}

struct Vote {
    primary: Endpoint,
    epoch: u64,
    /// Whether the Sentinel sees it up, with no failover under way.
    settled: bool,
}

async fn ask_sentinel(sentinel: &Node, service: &str) -> Result<Vote, ConnectError> {
    let question = |what: &'static str| [b"SENTINEL", what.as_bytes(), service.as_bytes()];
    // In this order, an address is never older than the epoch that ranks it.
    let details = sentinel.ask(&question("MASTER")).await;
    let details: HashMap<String, String> = convert(details.map_err(|error| {
        if error.has_code("ERR") {
            NoPrimary("check that the URL lists Sentinels, and the name that they know it by")
        } else {
            error
        }
    })?)?;
    let address = sentinel.ask(&question("GET-MASTER-ADDR-BY-NAME")).await?;
    let (host, port): (String, u16) = convert(address)?;
    let epoch = details.get("config-epoch").and_then(|it| it.parse().ok());
    Ok(Vote {
        primary: sentinel.endpoint.neighbour(&host, port),
        epoch: epoch.ok_or(Garbled)?,
        settled: details.get("flags").is_some_and(|flags| flags == "master"),
    })
}

struct View {
    /// Whether the server finds the cluster healthy, then how recent its news is.
    rank: (bool, Option<u64>),
    /// Each range's primary, then its replicas.
    ranges: Vec<(RangeInclusive<u16>, Vec<Endpoint>)>,
}

async fn ask_cluster(node: &Node) -> Result<View, ConnectError> {
    let info = Info::new(node.ask(&[b"CLUSTER", b"INFO"]).await?)?;
    let server = |server: &Value| match server.as_sequence()? {
        [host, Value::Int(port), ..] => {
            let host: Option<String> = convert(host.clone()).ok()?;
            let port = u16::try_from(*port).ok()?;
            Some(node.endpoint.neighbour(&host.unwrap_or_default(), port))
        }
        _ => None,
    };
    let range = |range: &Value| match range.as_sequence()? {
        [Value::Int(first), Value::Int(last), servers @ ..] if !servers.is_empty() => Some((
            u16::try_from(*first).ok()?..=u16::try_from(*last).ok()?,
            servers.iter().map(server).collect::<Option<_>>()?,
        )),
        _ => None,
    };
    let slots = node.ask(&[b"CLUSTER", b"SLOTS"]).await?;
    let ranges = slots.as_sequence().ok_or(Garbled)?.iter().map(range);
    Ok(View {
        rank: (
            info.get("cluster_state") == Some("ok"),
            info.number("cluster_current_epoch"),
        ),
        ranges: ranges.collect::<Option<_>>().ok_or(Garbled)?,
    })
}
