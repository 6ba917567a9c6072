//! The browser's half of the kit. It knows nothing of Leptos.
//!
//! [`machine`] decides, free of I/O. [`browser`] feeds it the page's events and carries out its
//! steps, for a form whose owner implements [`browser::Host`]. The server shares the wording and
//! the markup.

pub mod markup;
pub mod status;

#[cfg(target_arch = "wasm32")]
pub mod browser;
#[cfg(target_arch = "wasm32")]
pub mod machine;
#[cfg(target_arch = "wasm32")]
pub mod wire;
