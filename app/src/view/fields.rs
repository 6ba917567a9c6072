//! Inputs and messages that show a server function's error.

use leptos::prelude::*;

use crate::model::ShopError;

/// The error of a form's latest answer.
pub type LastError = Signal<Option<ShopError>>;

/// A labelled input, with the server's objection to it beneath.
#[component]
pub fn Field(
    #[prop(into)] id: String,
    name: &'static str,
    label: &'static str,
    #[prop(into)] value: String,
    error: LastError,
    #[prop(optional)] required: bool,
    #[prop(optional)] inputmode: Option<&'static str>,
    #[prop(default = "off")] autocomplete: &'static str,
) -> impl IntoView {
    let error_id = format!("{id}-error");
    view! {
        <div class="field">
            <label for=id.clone()>{label}</label>
            <input
                id=id
                name=name
                value=value
                required=required
                inputmode=inputmode
                autocomplete=autocomplete
                aria-invalid=move || objection(error, name).map(|_| "true")
                aria-describedby=error_id.clone()
            />
            <FieldError id=error_id name error />
        </div>
    }
}

#[component]
pub fn FieldError(#[prop(into)] id: String, name: &'static str, error: LastError) -> impl IntoView {
    view! { <p id=id class="error">{move || objection(error, name)}</p> }
}

/// What is wrong with the request as a whole.
#[component]
pub fn FormError(error: LastError) -> impl IntoView {
    let message = move || {
        error
            .get()
            .map(|error| error.message)
            .filter(|text| !text.is_empty())
    };
    view! { <p class="notice bad" role="alert" hidden=move || message().is_none()>{message}</p> }
}

fn objection(error: LastError, field: &str) -> Option<String> {
    error.read().as_ref()?.about(field)
}
