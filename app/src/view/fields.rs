//! Inputs, and the message that shows a server function's error.
//!
//! Browser extensions insert elements after inputs, and hydration would take one for the next child.
//! So each input is the last child of its parent, or is followed by one of the kit's, which skip them.

use leptos::prelude::*;
use onceform::form::FieldError;

use super::text::escape;
use crate::model::ShopError;

/// A labelled input, with the server's objection to it beneath.
#[component]
pub fn Field(
    #[prop(into)] id: String,
    name: &'static str,
    label: &'static str,
    value: String,
    #[prop(optional)] required: bool,
    #[prop(optional)] inputmode: Option<&'static str>,
    #[prop(optional)] autocomplete: Option<&'static str>,
) -> impl IntoView {
    view! {
        <div class="field">
            <label for=id.clone() inner_html=escape(label) />
            <input id=id name=name value=value required=required inputmode=inputmode autocomplete=autocomplete />
            <FieldError name />
        </div>
    }
}

#[component]
pub fn Hidden(name: &'static str, value: String) -> impl IntoView {
    view! { <span hidden><input type="hidden" name=name value=value /></span> }
}

/// What is wrong with a request as a whole. It goes between the button and the status line, where
/// it is in view with the status and can't move the button.
#[component]
pub fn FormError(error: Signal<Option<ShopError>>) -> impl IntoView {
    let message = move || error.get().map(|error| error.message).unwrap_or_default();
    view! {
        <p class="error" role="alert" hidden=move || message().is_empty() inner_html=move || escape(message()) />
    }
}
