//! Lua scripts.

use std::sync::OnceLock;

use redis::Value;

use super::{Ack, ConnectError, Redis};
use crate::store::StoreError;

/// A script, sent by its hash, and in full only to a server that lacks it.
pub(crate) struct Script {
    pub(super) source: &'static str,
    hash: OnceLock<String>,
}

impl Script {
    pub(crate) const fn new(source: &'static str) -> Self {
        Self {
            source,
            hash: OnceLock::new(),
        }
    }

    pub(super) fn hash(&self) -> &str {
        self.hash
            .get_or_init(|| redis::Script::new(self.source).get_hash().into())
    }
}

impl Redis {
    /// Runs a script on the primary that owns its first key. If that fails, it may have run.
    pub(crate) async fn eval(
        &self,
        script: &Script,
        keys: &[&[u8]],
        args: &[&[u8]],
        ack: Ack,
    ) -> Result<Value, StoreError> {
        let mut route = self.route(keys.first().copied().unwrap_or_default())?;
        loop {
            match route.run(script, ack, false, keys, args).await {
                Ok(answer) if answer.acknowledged => return Ok(answer.reply),
                Ok(_) => return Err(ConnectError::Unacknowledged.into()),
                Err(error) => route.follow(error).await?,
            }
        }
    }
}
