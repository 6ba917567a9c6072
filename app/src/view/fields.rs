//! Inputs, and the message that shows a server function's error.
//!
//! Each input is the last child of its parent. Browser extensions insert elements after inputs,
//! and hydration would take one for the next child.

use leptos::prelude::*;

use super::text::escape;
use crate::model::ShopError;

/// The error of a form's latest answer, and the id of the element that shows it.
#[derive(Clone, Copy)]
pub struct LastError {
    id: StoredValue<String>,
    error: Signal<Option<ShopError>>,
}

impl LastError {
    pub fn new(form: &str, error: Signal<Option<ShopError>>) -> Self {
        let id = StoredValue::new(format!("{form}-error"));
        Self { id, error }
    }

    /// For a field's `aria-describedby`, while that field is wrong.
    pub fn describes(self, field: &str) -> Option<String> {
        let is_wrong = self.error.read().as_ref()?.is_about(field);
        is_wrong.then(|| self.id.get_value())
    }
}

/// A labelled input, which is marked when the server objects to it.
#[component]
pub fn Field(
    #[prop(into)] id: String,
    name: &'static str,
    label: &'static str,
    value: String,
    error: LastError,
    #[prop(optional)] required: bool,
    #[prop(optional)] inputmode: Option<&'static str>,
    #[prop(optional)] autocomplete: Option<&'static str>,
) -> impl IntoView {
    view! {
        <div class="field">
            <label for=id.clone() inner_html=escape(label) />
            <input
                id=id
                name=name
                value=value
                required=required
                inputmode=inputmode
                autocomplete=autocomplete
                aria-invalid=move || error.describes(name).map(|_| "true")
                aria-describedby=move || error.describes(name)
            />
        </div>
    }
}

#[component]
pub fn Hidden(name: &'static str, value: String) -> impl IntoView {
    view! { <span hidden><input type="hidden" name=name value=value /></span> }
}

/// All that is wrong with a request. It goes between the button and the status line, where it is
/// in view with the status and can't move the button.
#[component]
pub fn FormError(error: LastError) -> impl IntoView {
    let LastError { id, error } = error;
    let message = move || {
        error
            .read()
            .as_ref()
            .map(ShopError::to_string)
            .unwrap_or_default()
    };
    view! {
        <p id=id.get_value() class="error" role="alert" hidden=move || error.read().is_none() inner_html=move || escape(message()) />
    }
}
