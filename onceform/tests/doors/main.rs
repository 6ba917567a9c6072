//! The three doors, from outside: forms, keys and `run`, on the memory store with faults put in.
//! Time is paused, so a wait of hours takes none.

#![cfg(feature = "testing")]

mod bodies;
mod content;
mod faults;
mod formats;
mod forms;
mod keys;
mod limits;
mod memory;
mod native;
mod pages;
mod responses;
mod run;
mod support;
