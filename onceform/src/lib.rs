//! Makes a form submission, API call or queue message take effect once.
//!
//! An [`Onceform`] holds a [store] and a [`Secret`]. Each of its doors claims a submission in the
//! store before the handler runs, and gives every duplicate the first result.
//!
//! | To guard | Use | Feature |
//! |---|---|---|
//! | A Leptos form | `form::OnceForm` and [`Onceform::forms`] | `leptos` |
//! | A plain HTML form | [`Page::hidden_fields`], [`Onceform::route`] and [`Onceform::forms`] | |
//! | A form on any page, with htmx or Turbo too | `/onceform/client.js`, which [`Onceform::forms`] serves | |
//! | An API call | [`Onceform::keys`] | |
//! | A queue message, or any async work | [`Onceform::run`] | |
//! | Work in a database, exactly once | `sql` | `sqlite`, `postgres` or `mysql` |
//! | A payment, or other steps outside the database | `sql::Flow` | the same |
//! | Work that must not overlap | [`lock`] | `redis` or `zookeeper`, across servers |

#![warn(missing_docs)]

mod field_errors;
pub mod protocol;

pub use self::field_errors::FieldErrors;

// Public only for the standalone client, which is built from this repository.
#[cfg(all(feature = "client", target_arch = "wasm32"))]
#[doc(hidden)]
pub mod client;
#[cfg(all(feature = "leptos", not(target_arch = "wasm32")))]
mod client;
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
        Advice, Builder, DedupGuard, InvalidSubmissionId, Onceform, Ran, RunError, Secret,
        SecretError, SettleError, Submission, SubmissionId,
    },
    http::{Notice, Page, Refusal, Settlement},
};

/// Compiles and runs the code in the manual.
#[cfg(all(
    doctest,
    feature = "leptos",
    feature = "redis",
    feature = "postgres",
    feature = "testing"
))]
mod manual {
    macro_rules! pages {
        ($($name:ident = $path:literal,)*) => {
            $(#[doc = include_str!(concat!("../../", $path))] mod $name {})*
        };
    }

    pages! {
        readme = "README.md",
        field_errors = "docs/field-errors.md",
        forms = "docs/forms.md",
        keys_and_queues = "docs/keys-and-queues.md",
        locks = "docs/locks.md",
        payments = "docs/payments.md",
        production = "docs/production.md",
        redis = "docs/redis.md",
        routes = "docs/routes.md",
        script_tag = "docs/script-tag.md",
        sql = "docs/sql.md",
        testing = "docs/testing.md",
        without_script = "docs/without-script.md",
    }
}
