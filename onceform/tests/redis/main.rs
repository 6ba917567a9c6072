//! The Redis store and connection, against real servers.

#![cfg(all(feature = "redis", feature = "testing"))]

mod connection;
mod records;
mod watching;
