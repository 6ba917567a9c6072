//! The hook beneath the components.

use std::sync::Arc;

use leptos::prelude::*;

use super::{FormOptions, Reply, Status, Target, Words, opening::Opening, platform};
use crate::client::status::{Line, Offer};

/// A form's signals. Pass it to [`OnceForm`](super::OnceForm) as the `action`; the form's
/// children also find it in context.
#[derive(Clone, Copy)]
pub struct FormHandle {
    /// Where the form stands.
    pub status: ReadSignal<Status>,
    /// The handler's latest answer.
    pub reply: ReadSignal<Option<Reply>>,
    /// How much of a multipart form has been uploaded, from 0 to 1, while it is being sent.
    pub progress: ReadSignal<Option<f64>>,
    pub(super) line: ReadSignal<Line>,
    core: StoredValue<Arc<Core>>,
}

/// What the components and the browser's client share.
pub(super) struct Core {
    pub target: Target,
    pub options: FormOptions,
    pub opening: Opening,
    pub seat: platform::Seat,
    #[cfg(target_arch = "wasm32")]
    pub set_status: WriteSignal<Status>,
    #[cfg(target_arch = "wasm32")]
    pub set_line: WriteSignal<Line>,
    #[cfg(target_arch = "wasm32")]
    pub set_progress: WriteSignal<Option<f64>>,
    pub set_reply: WriteSignal<Option<Reply>>,
}

impl Core {
    pub fn show(&self, reply: Option<Reply>) {
        if let Some(action) = &self.target.action {
            action.show(reply.as_ref());
        }
        self.set_reply.try_set(reply);
    }
}

/// Prepares a form, for an app that wants its signals or other than the default options.
///
/// After a submit without WASM, this is the call that gives the action its value. Make it next
/// to the action if the value is shown outside a `Suspense` or `Show` that holds the form.
pub fn use_once_form(target: impl Into<Target>, options: FormOptions) -> FormHandle {
    FormHandle::new(target.into(), options)
}

impl<T: Into<Target>> From<T> for FormHandle {
    fn from(target: T) -> Self {
        Self::new(target.into(), use_context().unwrap_or_default())
    }
}

impl FormHandle {
    fn new(target: Target, options: FormOptions) -> Self {
        let (opening, seat) = platform::open(&target, &options);
        let (status, _set_status) = signal(opening.line().status);
        let (line, _set_line) = signal(opening.line());
        let (progress, _set_progress) = signal(None);
        let (reply, set_reply) = signal(None);
        let core = Core {
            target,
            options,
            opening,
            seat,
            #[cfg(target_arch = "wasm32")]
            set_status: _set_status,
            #[cfg(target_arch = "wasm32")]
            set_line: _set_line,
            #[cfg(target_arch = "wasm32")]
            set_progress: _set_progress,
            set_reply,
        };
        if core.opening.reply.is_some() {
            core.show(core.opening.reply.clone());
        }
        Self {
            status,
            reply,
            progress,
            line,
            core: StoredValue::new(Arc::new(core)),
        }
    }

    /// Whether the form is working on a submission. Tracks [`status`](Self::status).
    pub fn busy(&self) -> bool {
        self.status.get().is_busy()
    }

    /// The current status in the form's wording. Tracks [`status`](Self::status).
    pub fn words(&self) -> Words {
        let Line { status, offer, .. } = self.line.get();
        let mut words = (self.core().options.wording)(status);
        if offer == Offer::Nothing {
            words.button = "".into();
        } else if words.button.is_empty() {
            words.button = status.words().button;
        }
        words
    }

    /// Makes a spent form ready for a new submission, and leaves its fields as they are.
    ///
    /// It does nothing while an outcome is open, or after a redirect.
    pub fn reset(&self) {
        #[cfg(target_arch = "wasm32")]
        if let Some(core) = self.core.try_get_value() {
            core.seat.reset();
        }
    }

    pub(super) fn core(&self) -> Arc<Core> {
        self.core.get_value()
    }
}
