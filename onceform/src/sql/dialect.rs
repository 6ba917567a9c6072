//! Where the three databases spell things differently.

use std::fmt::Write;

use sqlx::{AssertSqlSafe, Pool, SqlSafeStr, SqlStr, Transaction};

use super::Database;

/// The kind of database behind a pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// SQLite 3.42 or later.
    Sqlite,
    /// PostgreSQL.
    Postgres,
    /// MySQL 8 or MariaDB, with InnoDB.
    MySql,
}

impl Dialect {
    /// The dialect that a pool speaks.
    pub fn of<DB: Database>(pool: &Pool<DB>) -> Self {
        DB::dialect_of_pool(pool)
    }

    /// The dialect that a transaction speaks.
    pub fn of_transaction<DB: Database>(tx: &Transaction<'_, DB>) -> Self {
        DB::dialect(tx)
    }

    /// Spells a query that was written with `?` for each parameter.
    ///
    /// PostgreSQL gets `$1`, `$2` and so on, and its own `?` operator from `??`. Quoted text and
    /// comments are left alone.
    pub fn sql(self, query: &'static str) -> SqlStr {
        match self {
            Self::Postgres => self.spell(query.to_owned()),
            Self::Sqlite | Self::MySql => SqlStr::from_static(query),
        }
    }

    /// Like [`Self::sql`], for a query put together from constants.
    pub(crate) fn spell(self, query: String) -> SqlStr {
        let query = match self {
            Self::Postgres => number_parameters(&query),
            Self::Sqlite | Self::MySql => query,
        };
        AssertSqlSafe(query).into_sql_str()
    }

    pub(crate) fn of_scheme(scheme: &str) -> Option<Self> {
        match scheme {
            "sqlite" => Some(Self::Sqlite),
            "postgres" | "postgresql" => Some(Self::Postgres),
            "mysql" | "mariadb" => Some(Self::MySql),
            _ => None,
        }
    }

    /// The database's clock, in milliseconds since 1970, whatever the session's time zone.
    pub(crate) fn now(self) -> &'static str {
        match self {
            Self::Sqlite => "CAST(round(unixepoch('subsec') * 1000) AS INTEGER)",
            Self::Postgres => "CAST(extract(epoch FROM statement_timestamp()) * 1000 AS BIGINT)",
            Self::MySql => "(TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(3)) DIV 1000)",
        }
    }

    /// Ends a `SELECT` that must see what the write before it saw. MySQL writes to the newest
    /// rows, but reads from the transaction's snapshot.
    pub(crate) fn newest(self) -> &'static str {
        match self {
            Self::Sqlite | Self::Postgres => "",
            Self::MySql => " LOCK IN SHARE MODE",
        }
    }

    /// Ends an `INSERT` that may meet its key. MySQL's `IGNORE` would hide other errors too, so
    /// there the insert is left to fail, which spoils no transaction.
    pub(crate) fn unless_present(self) -> &'static str {
        match self {
            Self::Sqlite | Self::Postgres => " ON CONFLICT DO NOTHING",
            Self::MySql => "",
        }
    }

    /// An empty value for a column of bytes. SQLite would take `''` for text.
    pub(crate) fn no_bytes(self) -> &'static str {
        match self {
            Self::Sqlite => "x''",
            Self::Postgres | Self::MySql => "''",
        }
    }

    pub(crate) fn as_text(self, column: &str) -> String {
        match self {
            Self::Sqlite | Self::Postgres => format!("CAST({column} AS TEXT)"),
            Self::MySql => format!("CAST({column} AS CHAR)"),
        }
    }
}

fn number_parameters(mut rest: &str) -> String {
    let mut numbered = String::with_capacity(rest.len() + 16);
    let mut count = 0;
    while let Some(at) = rest.find(['?', '\'', '"', '-', '/']) {
        numbered.push_str(&rest[..at]);
        rest = &rest[at..];
        let through = |skip: usize, end: &str| {
            (rest[skip..].find(end)).map_or(rest.len(), |at| skip + at + end.len())
        };
        let kept = match rest.as_bytes() {
            [b'?', b'?', ..] => {
                rest = &rest[1..];
                1
            }
            [b'?', ..] => {
                count += 1;
                let _ = write!(numbered, "${count}");
                rest = &rest[1..];
                0
            }
            [b'\'' | b'"', ..] => through(1, &rest[..1]),
            [b'-', b'-', ..] => through(2, "\n"),
            [b'/', b'*', ..] => through(2, "*/"),
            _ => 1,
        };
        numbered.push_str(&rest[..kept]);
        rest = &rest[kept..];
    }
    numbered + rest
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::number_parameters;

    #[test]
    fn only_parameters_are_numbered() {
        for (written, spelled) in [
            ("a = ? AND b IN (?,?)", "a = $1 AND b IN ($2,$3)"),
            ("'it''s ?' || ? || \"é?\"", "'it''s ?' || $1 || \"é?\""),
            ("? -- isn't it?\n-?/?", "$1 -- isn't it?\n-$2/$3"),
            ("/* ? */ tags ?? ?", "/* ? */ tags ? $1"),
            ("'never closed ?", "'never closed ?"),
        ] {
            assert_eq!(number_parameters(written), spelled);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_query_without_parameters_is_unchanged(query in "[-/*'\"\n aé漢]{0,24}") {
            prop_assert_eq!(number_parameters(&query), query);
        }
    }
}
