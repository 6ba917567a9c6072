//! The form's state machine, without a browser.

#![cfg(all(feature = "leptos", feature = "testing"))]

mod promises;
mod rules;
mod server;
mod world;

// The kit compiles the machine only for the browser, and keeps it private.
#[path = "../../src/form/machine/mod.rs"]
mod machine;
#[path = "../../src/form/status.rs"]
#[expect(dead_code, reason = "the wording is for the components")]
mod status;
#[path = "../../src/form/wire.rs"]
#[expect(dead_code, reason = "redirects and downloads are for the browser")]
mod wire;

use onceform::protocol;
use status::Status;
