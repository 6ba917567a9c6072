//! The Redis store and connection, against real servers.

#![cfg(all(feature = "redis", feature = "testing"))]

mod access;
mod cluster;
mod connection;
mod contracts;
mod forms;
#[cfg(feature = "sqlite")]
mod keys;
mod memory;
mod records;
mod replicas;
mod site;
mod watching;
