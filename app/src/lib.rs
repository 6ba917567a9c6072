//! The shop: a checkout, a wallet and a list of orders, built on the kit's public API.

pub mod api;
#[cfg(feature = "ssr")]
pub mod backend;
pub mod model;
mod quantity;
mod view;

pub use view::App;

/// The id of the element that holds [`App`]. The page around it is static, and stays out of WASM.
pub const ROOT_ID: &str = "shop";

/// Starts the app in the browser.
#[cfg(feature = "hydrate")]
#[wasm_bindgen::prelude::wasm_bindgen]
pub fn hydrate() {
    use wasm_bindgen::JsCast;

    if let Some(root) = leptos::prelude::document().get_element_by_id(ROOT_ID) {
        leptos::mount::hydrate_from(root.unchecked_into(), App).forget();
    }
}
