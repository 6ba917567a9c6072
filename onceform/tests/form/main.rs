//! The form's state machine, without a browser.

#![cfg(all(feature = "leptos", feature = "testing"))]

mod form;
mod presses;
mod promises;
mod reloads;
mod rules;
mod server;
mod world;

// The kit compiles the machine only for the browser, and keeps it private.
#[path = "../../src/client"]
#[expect(
    dead_code,
    unused_imports,
    reason = "the wording and the redirects are for the browser"
)]
mod client {
    pub mod machine;
    pub mod status;
    pub mod wire;
}

use client::{machine, status::Status, wire};
use onceform::protocol;
