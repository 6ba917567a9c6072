//! What a form tells the person who uses it.

use std::borrow::Cow;

/// Where a form stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Status {
    /// Nothing has been sent, or the form was edited or reset since.
    Ready,
    /// The submission is on its way.
    Sending,
    /// It is taking a while.
    Slow,
    /// An attempt left the outcome open, and the form is trying again by itself.
    Retrying,
    /// The browser is offline. The form goes on when it is back.
    Offline,
    /// It ran, and answered with a success.
    Done,
    /// It ran and succeeded earlier, and was not run again.
    Replayed,
    /// It ran and succeeded, but the fields have changed since it was sent.
    Edited,
    /// It answered with an error.
    Failed,
    /// It ran, and its answer was too large to keep.
    NotKept,
    /// Retries ran out with the outcome open. Checking again is safe.
    Unconfirmed,
    /// The page was replaced with the outcome open, and the person must send it again, with any
    /// password or file entered anew.
    Incomplete,
    /// The server lost its records, and can't tell whether this was sent before.
    Lost,
    /// This form was already sent with other content, as from a duplicated tab.
    Changed,
    /// It may have run, and nothing can tell.
    Unknown,
    /// It was not sent, because the press may be a stray one: it came at the same place as the
    /// press that sent the last submission, with nothing else done in between.
    Blocked,
    /// It did not run, and is safe to send again.
    NotSent,
    /// It did not run, because it is past the server's size limit.
    TooLarge,
    /// It did not run, because the browser blocks cookies.
    CookiesBlocked,
    /// It did not run, because the form is in another site's frame and gets no cookies there.
    Embedded,
    /// It did not run, because the server doesn't allow the page's origin.
    OriginRefused,
    /// The server doesn't guard this form. The log or the console names the fix.
    Misconfigured,
}

/// The wording of a [`Status`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Words {
    /// The sentence on the status line.
    pub message: Cow<'static, str>,
    /// The label of the button beside it. The status decides whether there is a button, so an
    /// empty label only brings back the English one.
    pub button: Cow<'static, str>,
}

impl Words {
    /// A message and a button label.
    pub fn new(
        message: impl Into<Cow<'static, str>>,
        button: impl Into<Cow<'static, str>>,
    ) -> Self {
        Self {
            message: message.into(),
            button: button.into(),
        }
    }
}

/// The wording of the checkbox that a person ticks before they repeat a submission.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CheckboxWords {
    /// The checkbox's label.
    pub label: Cow<'static, str>,
    /// Added to the status line when the button is pressed without the tick.
    pub reminder: Cow<'static, str>,
}

impl CheckboxWords {
    /// A label and a reminder.
    pub fn new(
        label: impl Into<Cow<'static, str>>,
        reminder: impl Into<Cow<'static, str>>,
    ) -> Self {
        Self {
            label: label.into(),
            reminder: reminder.into(),
        }
    }
}

pub const CHECKBOX_LABEL: &str = "Yes, I mean to";
pub const CHECKBOX_REMINDER: &str = "Tick the box first, then press the button.";

impl Default for CheckboxWords {
    fn default() -> Self {
        Self::new(CHECKBOX_LABEL, CHECKBOX_REMINDER)
    }
}

/// What the status line lets the person do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Offer {
    Nothing,
    /// One button, which can't run anything twice.
    Check,
    /// A checkbox and a button, which start a new submission.
    Again,
}

/// Everything that the status line shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Line {
    pub status: Status,
    pub offer: Offer,
    /// The button was pressed without the tick.
    pub reminds: bool,
}

impl Line {
    /// After an answer that `did_nothing`, the form's own button sends again.
    pub fn new(status: Status, did_nothing: bool) -> Self {
        let offer = match status {
            Status::Failed if did_nothing => Offer::Nothing,
            Status::Unconfirmed => Offer::Check,
            _ if status.texts().2.is_empty() => Offer::Nothing,
            _ => Offer::Again,
        };
        Self {
            status,
            offer,
            reminds: false,
        }
    }
}

impl Status {
    /// Whether the form is working on a submission, and ignores further submits.
    pub fn is_busy(self) -> bool {
        matches!(
            self,
            Self::Sending | Self::Slow | Self::Retrying | Self::Offline
        )
    }

    /// The name in kebab case, as in the `data-state` attribute.
    pub fn name(self) -> &'static str {
        self.texts().0
    }

    /// The English wording.
    pub fn words(self) -> Words {
        let (_, message, button) = self.texts();
        Words::new(message, button)
    }

    pub(crate) fn of_answer(http_status: u16, replayed: bool) -> Self {
        match (http_status, replayed) {
            (400.., _) => Self::Failed,
            (_, true) => Self::Replayed,
            (_, false) => Self::Done,
        }
    }

    /// The name, the English message and the English button.
    #[doc(hidden)]
    pub fn texts(self) -> (&'static str, &'static str, &'static str) {
        const AS_NEW: &str = "Send as new";
        match self {
            Self::Ready => ("ready", "", ""),
            Self::Sending => ("sending", "Sending…", ""),
            Self::Slow => ("slow", "Still working on it…", ""),
            Self::Retrying => (
                "retrying",
                "No answer yet. Trying again; it won't go through twice.",
                "",
            ),
            Self::Offline => (
                "offline",
                "You're offline. Waiting to send this when you're back.",
                "",
            ),
            Self::Done => ("done", "Done.", ""),
            Self::Replayed => (
                "replayed",
                "This went through. We didn't send it twice.",
                AS_NEW,
            ),
            Self::Edited => (
                "edited",
                "This went through as it was when you sent it. The changes made since have not been sent.",
                "",
            ),
            Self::Failed => ("failed", "That didn't work.", "Try again"),
            Self::NotKept => (
                "not-kept",
                "This was received, but its answer can't be shown again.",
                AS_NEW,
            ),
            Self::Unconfirmed => (
                "unconfirmed",
                "We couldn't confirm that this went through. Checking again won't send it twice.",
                "Check again",
            ),
            Self::Incomplete => (
                "incomplete",
                "This was interrupted. Fill in anything missing and send it again; it won't go through twice.",
                "",
            ),
            Self::Lost => (
                "lost",
                "We can't tell whether this was sent before. If it wasn't, send it now.",
                "Send again",
            ),
            Self::Changed => (
                "changed",
                "This form was already sent with other details. These details have not been sent.",
                AS_NEW,
            ),
            Self::Unknown => (
                "unknown",
                "We can't tell whether this went through. Please check before you send it as new.",
                AS_NEW,
            ),
            Self::Blocked => (
                "blocked",
                "You had just sent something, so this extra press was not sent.",
                "Send this too",
            ),
            Self::NotSent => (
                "not-sent",
                "This was not sent. It is safe to send it again.",
                "",
            ),
            Self::TooLarge => (
                "too-large",
                "This was not sent, because it is too large.",
                "",
            ),
            Self::CookiesBlocked => (
                "cookies-blocked",
                "This was not sent, because cookies are blocked. Allow cookies for this site and send it again.",
                "",
            ),
            Self::Embedded => (
                "embedded",
                "This was not sent, because the form is shown inside another site. Open it in a tab of its own.",
                "",
            ),
            Self::OriginRefused => (
                "origin-refused",
                "This was not sent, because the server doesn't accept forms from this site.",
                "",
            ),
            Self::Misconfigured => (
                "misconfigured",
                "This form has stopped, because the site's Onceform layer doesn't guard it.",
                "",
            ),
        }
    }
}
