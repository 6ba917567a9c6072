//! The store's generation: a random number in a marker row, which goes when the records go.
//!
//! A promoted replica has the marker but may lack the latest records. So the marker also names
//! the server's lineage, and is replaced when that changes.

use crate::{
    sql::{Database, Dialect, Error, statement::Statement},
    store::Generation,
};

/// Shorter than any record's key.
const MARKER: &[u8] = b"generation";
/// The table's format, and the marker's first byte. Then come the number and the lineage.
const FORMAT: u8 = 1;
const NO_LINEAGE: &str = "''";

#[derive(Clone, Copy)]
pub(super) struct Generations {
    /// An expression whose text changes on a failover.
    lineage: &'static str,
}

impl Generations {
    pub async fn probe<DB: Database>(connection: &mut DB::Connection) -> Result<Self, Error> {
        let dialect = DB::dialect(connection);
        let lineage = match dialect {
            Dialect::Sqlite => NO_LINEAGE,
            Dialect::Postgres => "left(pg_walfile_name(pg_current_wal_lsn()), 8)",
            Dialect::MySql => "CAST(@@server_id AS CHAR)",
        };
        let probe = Statement::<DB>::spelled(dialect, format!("SELECT {lineage}"));
        match probe.execute(connection).await {
            Err(Error::Other(error)) => {
                tracing::warn!(%error, "the store can't see failovers; replicate synchronously");
                Ok(Self {
                    lineage: NO_LINEAGE,
                })
            }
            other => other.map(|_| Self { lineage }),
        }
    }

    pub async fn current<DB: Database>(
        self,
        connection: &mut DB::Connection,
    ) -> Result<Generation, Error> {
        let dialect = DB::dialect(connection);
        let spelled = |sql| Statement::<DB>::spelled(dialect, sql);
        for _ in 0..8 {
            let read = format!(
                "SELECT value, {} FROM onceform_store WHERE id = ?",
                self.lineage
            );
            let write = match spelled(read).bytes(MARKER).row(connection).await? {
                Some(row) => {
                    let marker = DB::bytes(&row, 0)?;
                    let lineage = DB::text(&row, 1)?.unwrap_or_default();
                    let Some((&[FORMAT, ref number @ ..], named)) = marker.split_first_chunk::<9>() else {
                        let fix = "onceform_store was written by a newer release; upgrade this server";
                        return Err(Error::Other(sqlx::Error::Decode(fix.into())));
                    };
                    if named == lineage.as_bytes() || lineage.is_empty() {
                        return Ok(Generation(u64::from_be_bytes(*number)));
                    }
                    let replace = "UPDATE onceform_store SET value = ? WHERE value = ? AND id = ?";
                    spelled(replace.into()).bytes(&fresh_marker(&lineage)).bytes(&marker)
                }
                None => spelled(format!(
                    "INSERT INTO onceform_store (value, id, is_token, expires_at) VALUES (?, ?, 0, {}){}",
                    i64::MAX,
                    dialect.unless_present(),
                ))
                .bytes(&fresh_marker("")),
            };
            // Whoever wins this race, the next read gives everyone the same marker.
            match write.bytes(MARKER).insert(connection).await {
                Ok(_) | Err(Error::Contended(_)) => {}
                Err(error) => return Err(error),
            }
        }
        // Not `Contended`, which would have the swap before this one sent again.
        let fix = "the store's generation keeps changing; point every server at the same primary";
        Err(Error::Other(sqlx::Error::Configuration(fix.into())))
    }
}

fn fresh_marker(lineage: &str) -> Vec<u8> {
    [
        &[FORMAT][..],
        &rand::random::<[u8; 8]>(),
        lineage.as_bytes(),
    ]
    .concat()
}
