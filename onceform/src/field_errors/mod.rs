//! The fields that a handler found wrong.

#[cfg(all(not(target_arch = "wasm32"), feature = "garde"))]
mod garde;
#[cfg(feature = "leptos")]
pub(crate) mod server_fn;
#[cfg(all(not(target_arch = "wasm32"), feature = "validator"))]
mod validator;

use serde::{Deserialize, Serialize};

/// The wrong fields of a form, each with a message for the person.
///
/// Return it from a handler, or as a server function's `ServerFnError`. That answers 422 and counts
/// as having done nothing, so check the input before any effect. The form shows each message beside
/// its field. With an error type of your own, pass it to `Submission::reject`.
///
/// ```
/// use axum::Form;
/// use onceform::FieldErrors;
///
/// #[derive(serde::Deserialize)]
/// struct Booking { seats: u32 }
///
/// async fn book(Form(booking): Form<Booking>) -> Result<&'static str, FieldErrors> {
///     let mut errors = FieldErrors::new();
///     if booking.seats > 4 {
///         errors.add("seats", "Book at most 4 seats.");
///     }
///     errors.into_result()?;
///     Ok("Booked")
/// }
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FieldErrors(Vec<(String, String)>);

impl FieldErrors {
    /// No errors yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a message for the field that has this `name` in the form. A field's messages are
    /// joined. An empty name stands for the form as a whole.
    pub fn add(&mut self, name: impl Into<String>, message: impl Into<String>) {
        let (name, message) = (name.into(), message.into());
        match self.0.iter_mut().find(|(other, _)| *other == name) {
            Some((_, earlier)) => earlier.extend([" ", &message]),
            None => self.0.push((name, message)),
        }
    }

    /// Like [`add`](Self::add), for a chain of calls.
    #[must_use]
    pub fn with(mut self, name: impl Into<String>, message: impl Into<String>) -> Self {
        self.add(name, message);
        self
    }

    /// The same errors for fields that are nested in `parent`, as a server function's struct
    /// argument is: `seats` becomes `booking[seats]`.
    #[must_use]
    pub fn under(mut self, parent: &str) -> Self {
        for (name, _) in self.0.iter_mut().filter(|(name, _)| !name.is_empty()) {
            let (first, rest) = name.split_at(name.find('[').unwrap_or(name.len()));
            *name = [parent, "[", first, "]", rest].concat();
        }
        self
    }

    /// The message for one field.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.iter()
            .find_map(|(other, message)| (other == name).then_some(message))
    }

    /// Each name and its message, in the order they were added.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0
            .iter()
            .map(|(name, message)| (name.as_str(), message.as_str()))
    }

    /// Whether no field is wrong.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// `Ok` if no field is wrong.
    pub fn into_result(self) -> Result<(), Self> {
        if self.is_empty() { Ok(()) } else { Err(self) }
    }
}
