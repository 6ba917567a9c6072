//! The text of `INFO`, which works where `CONFIG` is denied.

use std::str::FromStr;

use redis::Value;

use super::{ConnectError, error::convert};

/// The share of Redis's memory, in percent, past which no token is issued. The rest is for the
/// claims and receipts of forms that are already open.
const TOKEN_SHARE: u64 = 80;

pub(super) struct Info(String);

impl Info {
    pub(super) fn new(reply: Value) -> Result<Self, ConnectError> {
        convert(reply).map(Self)
    }

    pub(super) fn get(&self, field: &str) -> Option<&str> {
        let mut lines = self.0.lines();
        lines.find_map(|line| line.strip_prefix(field)?.strip_prefix(':'))
    }

    pub(super) fn need(&self, field: &str) -> Result<&str, ConnectError> {
        self.get(field).ok_or(ConnectError::Garbled)
    }

    pub(super) fn number<T: FromStr>(&self, field: &str) -> Option<T> {
        self.get(field)?.parse().ok()
    }

    pub(super) fn is_primary(&self) -> bool {
        self.get("role") == Some("master")
    }

    pub(super) fn has_replica(&self) -> bool {
        self.0.contains(",state=online,")
    }

    /// The backlog starts with the first replica, and its end changes the replication id.
    pub(super) fn has_had_replica(&self) -> bool {
        self.get("repl_backlog_active") == Some("1")
    }

    /// Whether `SET` takes `IFEQ`.
    pub(super) fn compares_natively(&self) -> bool {
        self.version("redis_version") >= Some((8, 4))
            || self.version("valkey_version") >= Some((8, 1))
    }

    pub(super) fn has_room_for_tokens(&self) -> bool {
        let bytes = |field| self.number::<u64>(field).filter(|&bytes| bytes > 0);
        let limit = bytes("maxmemory").or(bytes("total_system_memory"));
        let used = bytes("used_memory").unwrap_or(0);
        limit.is_none_or(|limit| used < limit / 100 * TOKEN_SHARE)
    }

    /// Refuses a server that can't keep the store's promises.
    pub(super) fn check_fitness(&self) -> Result<(), ConnectError> {
        if self.get("redis_mode").or(self.get("server_mode")) == Some("sentinel") {
            return Err(ConnectError::InvalidUrl(
                "that is a Sentinel: write redis+sentinel://HOST:PORT/NAME_OF_PRIMARY",
            ));
        }
        if self.version("redis_version") < Some((7, 0)) {
            let version = self.need("redis_version")?.into();
            return Err(ConnectError::TooOld { version });
        }
        match self.get("maxmemory_policy") {
            None | Some("noeviction") => Ok(()),
            Some(policy) => Err(ConnectError::MayEvict {
                policy: policy.into(),
            }),
        }
    }

    fn version(&self, field: &str) -> Option<(u32, u32)> {
        let mut numbers = self.get(field)?.split('.').map(str::parse);
        Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
    }
}
