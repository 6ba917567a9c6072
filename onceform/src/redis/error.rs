//! What can go wrong between the kit and Redis.

use std::{fmt, io, sync::Arc};

use redis::RedisError;

use super::address::Endpoint;
use crate::store::StoreError;

/// Why Redis can't be used. No message holds a password or a record.
#[derive(Clone, thiserror::Error)]
#[non_exhaustive]
pub enum ConnectError {
    /// The URL or the prefix is malformed.
    #[error("the Redis URL is not valid: {0}")]
    InvalidUrl(&'static str),
    /// A certificate or a private key can't be used.
    #[error("can't set up TLS for Redis: {0}")]
    Tls(String),
    /// A server refused the connection, dropped it or did not answer.
    #[error("can't reach Redis at {address}: {cause}; check the URL, and that Redis is running")]
    Unreachable {
        /// The server's host and port.
        address: String,
        /// What happened.
        cause: Arc<io::Error>,
    },
    /// The user or password is wrong, or the user may not run a command that the kit needs.
    #[error(
        "Redis denied access ({0}); check the user's ACL, and the user and password in the URL, \
         where a + after the ? is written %2B"
    )]
    Denied(String),
    /// Redis may drop live records to make room, and a dropped record lets work run twice.
    #[error(
        "Redis may evict records (its maxmemory-policy is {policy}), which would let work run \
         twice; set maxmemory-policy to noeviction, or use a Redis that is not a cache"
    )]
    MayEvict {
        /// The policy in force.
        policy: String,
    },
    /// The server is older than Redis 7.0.
    #[error("Redis {version} is too old; use Redis 7.0 or later, or Valkey")]
    TooOld {
        /// The server's version.
        version: String,
    },
    /// No server that takes writes was found.
    #[error("found no Redis primary: {0}")]
    NoPrimary(&'static str),
    /// The primary took a write, and no replica confirmed it in time.
    #[error("no Redis replica acknowledged the write; repair the replica, or detach it")]
    Unacknowledged,
    /// Requests are made faster than Redis answers them. This one was not sent.
    #[error("too many requests are waiting for Redis; check its load and its network")]
    Backlogged,
    /// Redis answered a command with an error.
    #[error("Redis answered {code} {detail}")]
    Refused {
        /// The error's first word, such as `OOM`.
        code: String,
        /// The rest of it.
        detail: String,
    },
    /// A reply was not of the shape that its command gives.
    #[error("the server's reply is not one that Redis gives")]
    Garbled,
}

/// This is what `main` and `unwrap` print, so it names the fix too.
impl fmt::Debug for ConnectError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl ConnectError {
    pub(super) fn is_timeout(&self) -> bool {
        matches!(self, Self::Unreachable { cause, .. } if cause.kind() == io::ErrorKind::TimedOut)
    }

    /// Whether Redis refused the command with this error code.
    pub(crate) fn has_code(&self, wanted: &str) -> bool {
        matches!(self, Self::Refused { code, .. } if code == wanted)
    }
}

/// Why a connection could not be opened, or broke.
pub(super) fn failure(endpoint: &Endpoint, error: RedisError) -> ConnectError {
    let cause = match error.code() {
        Some(code) => return refusal(code, error.detail()),
        None if error.is_timeout() => io::Error::new(io::ErrorKind::TimedOut, error),
        None if error.is_io_error() => io::Error::other(error),
        // The parser's error quotes what it read, which may be a record.
        None => io::Error::other("it does not speak Redis"),
    };
    ConnectError::Unreachable {
        address: endpoint.to_string(),
        cause: cause.into(),
    }
}

pub(super) fn refusal(code: &str, detail: Option<&str>) -> ConnectError {
    let detail = detail.unwrap_or_default();
    // Redis quotes the arguments of a command that it doesn't know.
    let detail = detail.split(", with args").next().unwrap_or_default();
    match code {
        "NOAUTH" | "WRONGPASS" | "NOPERM" => ConnectError::Denied(format!("{code} {detail}")),
        _ => ConnectError::Refused {
            code: code.into(),
            detail: detail.into(),
        },
    }
}

/// Reads a reply as a Rust type. The parser's own error is dropped, as it quotes the reply.
pub(crate) fn convert<T: redis::FromRedisValue>(reply: redis::Value) -> Result<T, ConnectError> {
    redis::from_redis_value(reply).map_err(|_| ConnectError::Garbled)
}

impl From<ConnectError> for StoreError {
    fn from(error: ConnectError) -> Self {
        if error.has_code("OOM") {
            Self::Full
        } else {
            Self::unavailable(error)
        }
    }
}
