//! The guards for HTTP: forms by their tokens, and API calls by their keys.
//!
//! ```text
//! FormsLayer             the browser's cookie and token routes; writes the receipt
//!   the app's layers     sessions, sign-in, a transaction per request
//!     the route's guard  claims, waits or replays
//!       handler
//! ```
//!
//! The claim is taken inside the app's layers, so that authentication runs before any replay. The
//! receipt is written outside them, so that it holds their cookies and follows their commit.

pub mod cors;
mod exchange;
mod extract;
mod field_errors;
mod forms;
mod guard;
mod handler;
mod kept;
mod keys;
mod naming;
mod options;
mod outgoing;
mod receipt;
mod refusal;
mod request;
mod service;
mod settle;

pub(crate) use self::forms::Mounts;
pub use self::{
    forms::{FormRoute, FormsLayer, Notice, NoticeReason, NoticeWords, Page, Rejected, UserLayer},
    handler::GuardedHandler,
    keys::KeysLayer,
    refusal::Refusal,
    service::Guarded,
    settle::Settlement,
};
