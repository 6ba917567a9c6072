//! The SQL guards and store, on all three databases. Run under `scripts/with-services postgres mysql`.

#![cfg(all(
    feature = "sqlite",
    feature = "postgres",
    feature = "mysql",
    feature = "testing"
))]

#[macro_use]
mod database;
mod support;

mod crash;
mod dedup;
mod drivers;
mod errors;
mod flow;
mod flow_servers;
mod row_lock;
mod state;
mod store;
mod submissions;
mod transaction;
mod unique;
mod version;
