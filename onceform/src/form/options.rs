//! A form's settings.

use std::time::Duration;

use super::{CheckboxWords, Status, Words};

/// The settings of [`use_once_form`](super::use_once_form).
///
/// An [`OnceForm`](super::OnceForm) that is given a bare action takes them from context, so
/// `provide_context(FormOptions { .. })` sets them for a whole app.
#[derive(Clone)]
pub struct FormOptions {
    /// Tells this form from others of the same action on its page, by any text that is the same
    /// after a reload. Without one they are told apart by their order, so give one to each row of
    /// a list that can change.
    pub id: Option<String>,
    /// Lets the form be sent again unchanged, as a new submission each time. Presses less than
    /// half a second apart still count as one.
    pub repeatable: bool,
    /// Clears the fields after a success, and keeps its message until the next edit. The form is
    /// then ready for a new submission. It needs the WASM.
    pub reset_on_success: bool,
    /// Words each status. It may read signals and context, such as the current language.
    pub wording: fn(Status) -> Words,
    /// Words the checkbox that goes with "Send as new" and its like. It may read signals too.
    pub checkbox: fn() -> CheckboxWords,
    /// How long a submission takes before it is [`Status::Slow`]. Three seconds by default.
    pub slow_after: Duration,
    /// How long an attempt may go with no byte moving before it is retried. It should exceed the
    /// server's wait for a running duplicate. Thirty seconds by default.
    pub timeout: Duration,
    /// How often a failed attempt is retried before the form is [`Status::Unconfirmed`]. Eight
    /// by default, which take about a minute. Being offline uses none.
    pub retries: u32,
    /// The path prefix in front of the token routes. A server-rendered form passes it on to all
    /// later ones, so set it only where the first form may be mounted in the browser.
    pub prefix: Option<String>,
}

impl Default for FormOptions {
    fn default() -> Self {
        Self {
            id: None,
            repeatable: false,
            reset_on_success: false,
            wording: Status::words,
            checkbox: CheckboxWords::default,
            slow_after: Duration::from_secs(3),
            timeout: Duration::from_secs(30),
            retries: 8,
            prefix: None,
        }
    }
}
