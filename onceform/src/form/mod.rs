//! The Leptos form.
