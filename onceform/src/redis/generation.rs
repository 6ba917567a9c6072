//! Telling when Redis may have lost writes.
//!
//! A generation mixes the primary's replication id, which misses a flush, with a random marker
//! key, which survives a snapshot. A cluster has a marker in each slot, which moves with it, and
//! adds the primary's epoch, so that a slot which leaves and comes back is in a new generation.

use std::sync::LazyLock;

use super::{
    Ack, ConnectError, Route, Script,
    error::convert,
    info::Info,
    slot::{SLOTS, slot_of},
};
use crate::store::Generation;

static MARK: Script = Script::new(include_str!("marker.lua"));

/// For each slot, a number that hashes to it.
static TAGS: LazyLock<Vec<u32>> = LazyLock::new(|| {
    let mut tags = vec![0; SLOTS.into()];
    let (mut tag, mut missing) = (0, SLOTS);
    while missing > 0 {
        tag += 1;
        let slot = usize::from(slot_of(itoa::Buffer::new().format(tag).as_bytes()));
        if tags[slot] == 0 {
            tags[slot] = tag;
            missing -= 1;
        }
    }
    tags
});

/// The key of a cluster slot's marker.
pub(super) fn slot_marker(marker: &str, slot: u16) -> String {
    format!("{marker}{{{}}}", TAGS[usize::from(slot)])
}

/// The two halves of a generation, read just after a request.
#[derive(Clone, Copy)]
pub(crate) struct History {
    pub(super) id: u64,
    /// Absent until one is made, and after a flush.
    pub(super) marker: Option<u64>,
    /// Whether a replica has shared this history.
    pub(crate) replicated: bool,
}

/// Condenses `INFO replication` and, from a cluster, `CLUSTER INFO`.
pub(super) fn history_id(replication: &Info, cluster: Option<&Info>) -> Result<u64, ConnectError> {
    let mut hasher = blake3::Hasher::new();
    hasher.update(replication.need("master_replid")?.as_bytes());
    if let Some(cluster) = cluster {
        hasher.update(cluster.need("cluster_my_epoch")?.as_bytes());
    }
    let mut id = [0; 8];
    hasher.finalize_xof().fill(&mut id);
    Ok(u64::from_le_bytes(id))
}

impl Route<'_> {
    /// The generation at, or after, the request whose answer held `history`.
    pub(crate) async fn generation(
        &self,
        history: Option<History>,
    ) -> Result<Generation, ConnectError> {
        match history.ok_or(ConnectError::Garbled)? {
            History {
                id,
                marker: Some(marker),
                ..
            } => Ok(Generation(id ^ marker)),
            History { marker: None, .. } => Box::pin(self.mark()).await,
        }
    }

    async fn mark(&self) -> Result<Generation, ConnectError> {
        // A slot that is moving has no settled history, and a marker made at its destination
        // would block the move. A generation that never recurs honours no token.
        let unsettled = Ok(Generation(rand::random()));
        if self.importing {
            return unsettled;
        }
        let (name, fresh) = (self.marker(), rand::random::<u64>().to_string());
        let (keys, args) = ([name.as_bytes()], [fresh.as_bytes()]);
        match self.run(&MARK, Ack::Primary, true, &keys, &args).await {
            Ok(answer) => {
                let id = answer.history.ok_or(ConnectError::Garbled)?.id;
                Ok(Generation(id ^ convert::<u64>(answer.reply)?))
            }
            Err(error) if error.has_code("ASK") || error.has_code("MOVED") => unsettled,
            Err(error) => Err(error),
        }
    }
}
