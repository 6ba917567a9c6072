//! Makes a form submission, API call or queue message take effect once.

#![warn(missing_docs)]

pub mod protocol;

#[cfg(feature = "leptos")]
pub mod form;

#[cfg(not(target_arch = "wasm32"))]
mod engine;
#[cfg(not(target_arch = "wasm32"))]
pub mod http;
#[cfg(not(target_arch = "wasm32"))]
pub mod lock;
#[cfg(all(not(target_arch = "wasm32"), feature = "redis"))]
pub mod redis;
#[cfg(all(not(target_arch = "wasm32"), feature = "sql"))]
pub mod sql;
#[cfg(not(target_arch = "wasm32"))]
pub mod store;
#[cfg(all(not(target_arch = "wasm32"), feature = "testing"))]
pub mod testing;

#[cfg(not(target_arch = "wasm32"))]
pub use self::{
    engine::{
        Advice, Builder, InvalidSubmissionId, Onceform, Ran, RunError, Secret, SecretError,
        SettleError, Submission, SubmissionId,
    },
    http::{Page, Refusal, Settlement},
};
