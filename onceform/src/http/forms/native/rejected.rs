//! What a template needs to show a form again after its fields were found wrong.

use super::Outcome;
use crate::{FieldErrors, http::forms::Page};

/// A submit without a script whose fields were wrong. [`Page::rejected`] gives it.
#[derive(Clone, Copy)]
pub struct Rejected<'a>(&'a Outcome);

impl Page {
    /// The errors and the typed values of the form that posts to `action`, if the browser has just
    /// been sent back to this page with [`FieldErrors`].
    ///
    /// If the page never asks, the kit shows the errors on a page of its own.
    ///
    /// ```
    /// # use onceform::Page;
    /// fn seats(page: &Page) -> (&str, Option<&str>) {
    ///     match page.rejected("/book") {
    ///         Some(rejected) => (rejected.value("seats").unwrap_or_default(), rejected.error("seats")),
    ///         None => ("1", None),
    ///     }
    /// }
    /// ```
    pub fn rejected(&self, action: &str) -> Option<Rejected<'_>> {
        let outcome = self.take_outcome(action, |outcome| !outcome.errors.is_empty())?;
        Some(Rejected(outcome))
    }
}

impl<'a> Rejected<'a> {
    /// Every message.
    pub fn errors(self) -> &'a FieldErrors {
        &self.0.errors
    }

    /// The message for one field.
    pub fn error(self, name: &str) -> Option<&'a str> {
        self.0.errors.get(name)
    }

    /// What one field held. A secret or a file is blank. Escape it as any other text of a user's.
    pub fn value(self, name: &str) -> Option<&'a str> {
        self.values()
            .find_map(|(other, value)| (other == name).then_some(value))
    }

    /// Every name and value, in the form's order.
    pub fn values(self) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.0
            .fields
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_str()))
    }
}

impl std::fmt::Debug for Rejected<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Rejected").field(self.errors()).finish()
    }
}
