//! The three doors, from outside: forms, keys and `run`, on the memory store with faults put in.
//! Time is paused, so a wait of hours takes none.

#![cfg(feature = "testing")]

mod bodies;
mod browser;
mod client;
mod content;
mod faults;
mod field_errors;
mod formats;
mod forms;
mod intent;
mod keys;
mod layers;
mod limits;
mod memory;
mod mounting;
mod native;
mod origins;
mod pages;
mod responses;
mod run;
mod sessions;
mod signed_tokens;
mod slow_peers;
mod support;
mod unsettled;
mod visitor;
