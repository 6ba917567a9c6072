//! Carries field errors out of a server function inside its `ServerFnError`.

use leptos::prelude::ServerFnError;

use super::FieldErrors;

const MARK: &str = "wrong fields: ";

impl From<FieldErrors> for ServerFnError {
    fn from(errors: FieldErrors) -> Self {
        Self::Args([MARK, &serde_json::to_string(&errors).unwrap_or_default()].concat())
    }
}

/// Takes the errors out of a server function's error, and leaves their messages in it.
#[cfg(not(target_arch = "wasm32"))]
pub fn take(error: &mut dyn std::any::Any) -> Option<FieldErrors> {
    let error = error.downcast_mut::<ServerFnError>()?;
    let ServerFnError::Args(text) = error else {
        return None;
    };
    let errors: FieldErrors = serde_json::from_str(text.strip_prefix(MARK)?).ok()?;
    let messages: Vec<_> = errors.iter().map(|(_, message)| message).collect();
    *error = ServerFnError::new(messages.join(" "));
    Some(errors)
}
