//! The guards that the lab shows.

#[derive(Clone, Copy)]
pub enum Guard {
    None,
    Token,
    Key,
    LocalLock,
    RedisLock,
    ZooKeeperLock,
    RowLock,
    Version,
    State,
    Unique,
    Dedup,
    OrderFlow,
    Resumable,
    Payment,
}

impl Guard {
    pub const ALL: [Self; 14] = [
        Self::None,
        Self::Token,
        Self::Key,
        Self::LocalLock,
        Self::RedisLock,
        Self::ZooKeeperLock,
        Self::RowLock,
        Self::Version,
        Self::State,
        Self::Unique,
        Self::Dedup,
        Self::OrderFlow,
        Self::Resumable,
        Self::Payment,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Token => "token",
            Self::Key => "key",
            Self::LocalLock => "local-lock",
            Self::RedisLock => "redis-lock",
            Self::ZooKeeperLock => "zookeeper-lock",
            Self::RowLock => "row-lock",
            Self::Version => "version",
            Self::State => "state",
            Self::Unique => "unique",
            Self::Dedup => "dedup",
            Self::OrderFlow => "order-flow",
            Self::Resumable => "resumable",
            Self::Payment => "payment",
        }
    }

    pub fn path(self) -> String {
        format!("/lab/{}", self.name())
    }

    /// What a request must carry beside its fields.
    pub fn needs(self) -> Option<&'static str> {
        match self {
            Self::Token | Self::Resumable | Self::Payment => Some("token"),
            Self::Key => Some("key"),
            _ => None,
        }
    }

    pub fn is_keyed_by_trial(self) -> bool {
        !matches!(self, Self::None) && self.needs().is_none()
    }
}
