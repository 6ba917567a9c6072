//! A Leptos form that takes effect once. [`OnceForm`] replaces `ActionForm` in place.
//!
//! ```no_run
//! use leptos::prelude::*;
//! use onceform::form::{OnceForm, SubmitButton};
//!
//! #[component]
//! fn Contact() -> impl IntoView {
//!     view! {
//!         <OnceForm action="/contact">
//!             <textarea name="message"></textarea>
//!             <SubmitButton>"Send"</SubmitButton>
//!         </OnceForm>
//!     }
//! }
//! ```
//!
//! The action is a `ServerAction` or a path, and the server's forms layer must guard it.

mod components;
mod handle;
mod opening;
mod options;
mod reply;
mod seek;
mod target;

#[cfg(target_arch = "wasm32")]
mod browser;
#[cfg(not(target_arch = "wasm32"))]
mod server;

#[cfg(target_arch = "wasm32")]
use browser as platform;
#[cfg(not(target_arch = "wasm32"))]
use server as platform;

pub use components::{
    FieldError, FieldErrorProps, FormStatus, OnceForm, OnceFormProps, SubmitButton,
    SubmitButtonProps,
};
pub use handle::{FormHandle, use_once_form};
pub use options::FormOptions;
pub use reply::Reply;
pub use target::Target;

pub use crate::client::status::{CheckboxWords, Status, Words};
