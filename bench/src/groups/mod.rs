//! What is measured. To add rows, write an `async fn(&Bench) -> Result<Vec<Row>>` and list it here.

mod bounds;
mod forms;
mod handoff;
mod headline;
mod locks;
mod round_trips;
mod run;
#[cfg(feature = "sql")]
mod sql;
mod wake;
mod wasm;
mod width;

use anyhow::{Result, ensure};
use futures_util::future::LocalBoxFuture;

use crate::{report::Row, sampling::Bench};

pub const PEER: &str = "`idempotent`";

/// Rows that are measured together.
pub struct Group {
    pub name: &'static str,
    pub title: &'static str,
    /// Other words that select it.
    aliases: &'static [&'static str],
    pub run: fn(&Bench) -> LocalBoxFuture<'_, Result<Vec<Row>>>,
}

macro_rules! group {
    ($name:literal, $title:literal, $run:path $(, $alias:literal)*) => {
        Group { name: $name, title: $title, aliases: &[$($alias),*], run: |bench| Box::pin($run(bench)) }
    };
}

#[rustfmt::skip]
pub const ALL: &[Group] = &[
    group!("first", "First calls on Redis", headline::first, "headline", "redis-first-throughput", "redis-added-cpu"),
    group!("replay", "Replays on Redis", headline::replay, "headline", "redis-replay-throughput"),
    group!("receipts", "Redis memory", headline::receipts, "headline", "redis-bytes-per-receipt"),
    group!("memory", "The memory store", headline::memory, "headline", "memory-added-cpu"),
    group!("handoff", "Sixteen contenders for one Redis lock", handoff::rows, "headline", "redis-lock-handoff"),
    group!("round-trips", "Round trips to Redis", round_trips::rows),
    group!("bodies", "JSON bodies from 100 B to 1 MB", width::bodies),
    group!("connections", "From 1 to 1,000 connections", width::connections),
    group!("threads", "Two server threads", width::threads),
    group!("million", "A million receipts in the store", width::million),
    group!("forms", "Tokens, form routes and uploads", forms::plain),
    #[cfg(feature = "leptos")]
    group!("leptos", "Leptos pages and server functions", forms::leptos),
    group!("wake", "A waiting duplicate", wake::rows),
    group!("run", "`run`, without HTTP", run::rows),
    group!("locks", "A free lock, taken and released", locks::rows),
    #[cfg(feature = "sql")]
    group!("sql-guards", "SQL guards against the same work by hand", sql::guards, "sql"),
    #[cfg(feature = "sql")]
    group!("sql-flow", "A payment flow against the same statements by hand", sql::payments, "sql"),
    #[cfg(feature = "sql")]
    group!("sql-versions", "Version against row lock, with eight writers", sql::contention, "sql"),
    #[cfg(feature = "sql")]
    group!("sql-million", "A million rows in the dedup table", sql::million, "sql"),
    #[cfg(feature = "sql")]
    group!("sql-store", "`run` on the SQL store", sql::store, "sql"),
    group!("bounds", "Memory under overload", bounds::rows),
    group!("wasm", "WASM size", wasm::rows),
];

impl Group {
    fn answers_to(&self, word: &str) -> bool {
        self.name == word || self.aliases.contains(&word)
    }
}

/// The groups that `words` name, or all if there are none.
pub fn select(words: &[String]) -> Result<impl Iterator<Item = &'static Group>> {
    for word in words {
        let known = ALL.iter().any(|group| group.answers_to(word));
        ensure!(known, "no group is called {word:?}; --list names them");
    }
    let chosen =
        |group: &&Group| words.is_empty() || words.iter().any(|word| group.answers_to(word));
    Ok(ALL.iter().filter(chosen))
}
