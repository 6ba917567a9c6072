//! What a handler knows of its submission, and what it can say about it.

use std::{
    fmt,
    str::FromStr,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use base64::{Engine as _, engine::general_purpose::URL_SAFE_NO_PAD};
use parking_lot::Mutex;

use super::{Attempt, Engine, framing::hex_key};
use crate::{FieldErrors, store::Key};

/// Names one submission among all callers' and doors', through every retry and renewal.
///
/// It displays as 22 characters of URL-safe base64, in which case matters. It grants nothing, so
/// it is safe to log.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SubmissionId(pub(crate) [u8; 16]);

impl SubmissionId {
    /// The id as bytes.
    pub fn as_bytes(&self) -> &[u8; 16] {
        &self.0
    }

    pub(crate) fn key(self) -> Key {
        Key(self.0)
    }
}

impl fmt::Display for SubmissionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.key().fmt(f)
    }
}

impl fmt::Debug for SubmissionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SubmissionId({self})")
    }
}

/// Text that is not a [`SubmissionId`].
#[derive(Debug, thiserror::Error)]
#[error("a submission id is 22 letters, digits, `-` and `_`")]
pub struct InvalidSubmissionId;

impl FromStr for SubmissionId {
    type Err = InvalidSubmissionId;

    fn from_str(text: &str) -> Result<Self, InvalidSubmissionId> {
        let bytes = URL_SAFE_NO_PAD
            .decode(text.trim())
            .map_err(|_| InvalidSubmissionId)?;
        bytes.try_into().map(Self).map_err(|_| InvalidSubmissionId)
    }
}

/// What a handler has said of its run. A later variant outranks an earlier one.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Verdict {
    #[default]
    Ran,
    DidNothing,
    /// The dedup guard has a row for this id and other content, whose record the store has lost.
    #[cfg_attr(not(feature = "sql"), expect(dead_code))]
    ContentChanged,
    Uncertain,
}

#[derive(Default)]
struct Said {
    verdict: Verdict,
    /// The dedup guard speaks only for one call, of several that a handler may make.
    dedup_failed: bool,
    dedup_committed: bool,
    /// A rollback can't undo what another service did with an outgoing key.
    gave_out_key: bool,
    /// Earlier runs that were cut short did nothing either.
    no_run_had_effect: bool,
    field_errors: Option<FieldErrors>,
    /// The scopes of the dedup guards that were given this submission.
    #[cfg(feature = "sql")]
    dedup_scopes: Vec<&'static str>,
}

/// The submission that a handler is running.
///
/// It is an axum extractor, which refuses the request on a route that has no guard. In a Leptos
/// server function, use it as any other: `let submission: Submission = leptos_axum::extract().await?`.
#[derive(Clone)]
pub struct Submission(Arc<Run>);

struct Run {
    engine: Arc<Engine>,
    attempt: Attempt,
    resumed: AtomicBool,
    keys_cover_content: AtomicBool,
    said: Mutex<Said>,
}

impl Submission {
    /// No handler sees it before it is [claimed](Self::claim).
    pub(crate) fn new(engine: Arc<Engine>, attempt: Attempt) -> Self {
        Self(Arc::new(Run {
            engine,
            attempt,
            resumed: AtomicBool::new(false),
            keys_cover_content: AtomicBool::new(true),
            said: Mutex::default(),
        }))
    }

    pub(crate) fn engine(&self) -> &Arc<Engine> {
        &self.0.engine
    }

    pub(crate) fn attempt(&self) -> &Attempt {
        &self.0.attempt
    }

    pub(super) fn set_resumed(&self, resumed: bool) {
        self.0.resumed.store(resumed, Relaxed);
    }

    pub(super) fn set_keys_cover_content(&self, covered: bool) {
        self.0.keys_cover_content.store(covered, Relaxed);
    }

    /// The submission's id, for a unique index or a log.
    pub fn id(&self) -> SubmissionId {
        self.attempt().id
    }

    /// An `Idempotency-Key` for a call that the handler makes, the same on every run of this
    /// submission with this content. Give each call its own name.
    ///
    /// Once a key is given out, a rollback in the dedup guard leaves the run
    /// [uncertain](Self::uncertain), since the other service may have acted.
    pub fn outgoing_key(&self, call: &str) -> String {
        self.0.said.lock().gave_out_key = true;
        let Attempt { id, content, .. } = self.attempt();
        let parts: [&[u8]; 4] = [b"outgoing", &id.0, call.as_bytes(), content.as_bytes()];
        hex_key(match self.0.keys_cover_content.load(Relaxed) {
            true => &parts,
            false => &parts[..3],
        })
    }

    pub(super) fn has_given_out_key(&self) -> bool {
        self.0.said.lock().gave_out_key
    }

    /// Says that this run had no effect, as when input is rejected. Its answer is not kept, and
    /// the same token or key may run again, with any content.
    pub fn did_nothing(&self) {
        self.say(Verdict::DidNothing);
    }

    /// Says that this run did nothing because these fields are wrong. Its answer gets the status
    /// 422, and the form shows the errors.
    ///
    /// It is for an error type of your own. A handler can simply return [`FieldErrors`].
    pub fn reject(&self, errors: FieldErrors) {
        self.did_nothing();
        self.0.said.lock().field_errors = Some(errors);
    }

    pub(crate) fn take_field_errors(&self) -> Option<FieldErrors> {
        self.0.said.lock().field_errors.take()
    }

    /// Says that this run can't tell whether it took effect, as when a commit gets no reply.
    ///
    /// Its answer is dropped. On a resumable route the sender is told to retry, and the handler
    /// runs again. On any other the outcome is unknown. This outranks [`did_nothing`](Self::did_nothing).
    pub fn uncertain(&self) {
        self.say(Verdict::Uncertain);
    }

    /// Whether an earlier run of this submission may have taken effect.
    pub fn is_resumed(&self) -> bool {
        self.0.resumed.load(Relaxed)
    }

    /// A hash of who sent it: the browser and user, the API caller, or the scope.
    pub fn caller(&self) -> [u8; 16] {
        self.attempt().caller
    }

    /// A keyed hash of the content, in 20 bytes, to keep and give to [`has_content`](Self::has_content).
    pub fn content_hash(&self) -> Vec<u8> {
        let content = self.engine().keyring.fingerprint(&self.attempt().content);
        [&content.secret[..], &content.hash.to_le_bytes()].concat()
    }

    /// Whether a kept [`content_hash`](Self::content_hash) is of this content. It may have been
    /// made with a previous secret.
    pub fn has_content(&self, hash: &[u8]) -> bool {
        postcard::from_bytes(hash).is_ok_and(|kept| {
            self.engine()
                .keyring
                .matches(&kept, &self.attempt().content)
                == Some(true)
        })
    }

    pub(crate) fn verdict(&self) -> Verdict {
        let said = self.0.said.lock();
        match said.dedup_failed && !said.dedup_committed {
            true if said.gave_out_key => Verdict::Uncertain,
            true => said.verdict.max(Verdict::DidNothing),
            false => said.verdict,
        }
    }

    /// Work that panicked may have had an effect after it said that it had none.
    pub(crate) fn verdict_after(&self, panicked: bool) -> Verdict {
        match self.verdict() {
            Verdict::DidNothing if panicked => Verdict::Ran,
            verdict => verdict,
        }
    }

    fn say(&self, verdict: Verdict) {
        let mut said = self.0.said.lock();
        said.verdict = verdict.max(said.verdict);
    }

    #[cfg(feature = "sql")]
    pub(crate) fn enter_dedup(&self, scope: &'static str) {
        if !self.has_entered_dedup(scope) {
            self.0.said.lock().dedup_scopes.push(scope);
        }
    }

    #[cfg(feature = "sql")]
    pub(crate) fn has_entered_dedup(&self, scope: &'static str) -> bool {
        self.0.said.lock().dedup_scopes.contains(&scope)
    }

    /// Like [`did_nothing`](Self::did_nothing), from a guard that can speak for every run.
    #[cfg(feature = "sql")]
    pub(crate) fn no_run_had_effect(&self) {
        self.did_nothing();
        self.0.said.lock().no_run_had_effect = true;
    }

    pub(super) fn is_as_new(&self) -> bool {
        self.0.said.lock().no_run_had_effect
    }

    /// Takes note of how one call of the dedup guard ended.
    #[cfg(feature = "sql")]
    pub(crate) fn dedup_ended(&self, verdict: Verdict) {
        match verdict {
            Verdict::Ran => self.0.said.lock().dedup_committed = true,
            Verdict::DidNothing => self.0.said.lock().dedup_failed = true,
            Verdict::ContentChanged | Verdict::Uncertain => self.say(verdict),
        }
    }
}

impl fmt::Debug for Submission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Submission({})", self.id())
    }
}
