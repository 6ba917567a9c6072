//! Text that survives page translation.
//!
//! A translator replaces text nodes with its own elements. Leptos would then fail to hydrate them,
//! or go on updating nodes that have left the page. So text is set through `inner_html`, which
//! holds on to the element alone. Markup with nothing dynamic in it is skipped, and is safe as it is.

use leptos::prelude::*;

/// Escapes text for `inner_html`.
pub fn escape(text: impl AsRef<str>) -> String {
    html_escape::encode_text(text.as_ref()).into_owned()
}

/// Fixed text, for a component's children.
pub fn text(text: &str) -> impl IntoView + use<> {
    view! { <span inner_html=escape(text) /> }
}
