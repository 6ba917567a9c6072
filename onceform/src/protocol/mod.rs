//! The names and messages that browser and server share.

#![cfg_attr(
    target_arch = "wasm32",
    allow(dead_code, reason = "only the server uses every name")
)]

mod fields;

use serde::{Deserialize, Serialize};

#[cfg(all(feature = "client", target_arch = "wasm32"))]
pub(crate) use self::fields::holds;
pub use self::fields::{changes_by_itself, is_secret};

/// `GET` with `?action=PATH` answers with a [`Grant`].
///
/// With a token in [`TOKEN_HEADER`] it renews that one. Adding `&confirm=1` arms a lost token's
/// submission again, which only a person's explicit choice may ask for.
///
/// With `batch=1` it takes `action` up to [`MAX_BATCH`] times, and as many tokens, which commas
/// part and which may be empty. It answers with an array of each one's [`Grant`] or [`Problem`].
pub const TOKEN_PATH: &str = "/onceform/token";
/// The most tokens that one request may ask for.
pub const MAX_BATCH: usize = 100;
/// The module script that guards each `<form data-onceform>` of a page.
pub const CLIENT_PATH: &str = "/onceform/client.js";
/// `GET` with a token in [`TOKEN_HEADER`] answers with a [`Report`].
pub const RECEIPT_PATH: &str = "/onceform/receipt";

/// The header that carries a token.
pub const TOKEN_HEADER: &str = "onceform-token";
/// The header that carries an API call's key.
pub const KEY_HEADER: &str = "idempotency-key";
/// The header, set to `true`, that marks a replay.
pub const REPLAYED_HEADER: &str = "idempotent-replayed";
/// In an answer of the token route, an opaque mark of the signed-in user, if there is one.
pub const USER_HEADER: &str = "onceform-user";
/// The header by which the kit's own form says that it sent a request.
pub const SCRIPT_HEADER: &str = "onceform-script";
/// Marks a handler's answer to the kit's own form, which tells it from a proxy's.
pub const ANSWER_HEADER: &str = "onceform-answer";
/// The value of [`ANSWER_HEADER`] when the handler did nothing, so that the token is still good.
pub const DID_NOTHING: &str = "did-nothing";
/// The header by which the kit's own form says that the person means to repeat a submission.
pub const AGAIN_HEADER: &str = "onceform-again";
/// Marks the answer to a repeat, and holds the id of the submission whose result it is.
pub const REPEAT_HEADER: &str = "onceform-repeat";
/// In an answer to the kit's own form, the length of the URL-encoded field errors that its body
/// starts with.
pub const FIELD_ERRORS_HEADER: &str = "onceform-field-errors";
/// Holds a redirect's target in an answer to the kit's own form, whose status is then 200.
pub const LOCATION_HEADER: &str = "onceform-location";

/// Fields that start with this are the kit's, and are no part of a submission's content.
pub const FIELD_PREFIX: &str = "onceform_";
/// The field that carries a token.
pub const TOKEN_FIELD: &str = "onceform_token";
/// The field that tells a form from the others on its page. Letters, digits, `-` and `_`.
pub(crate) const FORM_FIELD: &str = "onceform_form";
/// The field that holds the path and query of the page to return to after a native submit.
pub(crate) const PAGE_FIELD: &str = "onceform_page";
/// The field that holds the token of the submission whose result the form shows.
pub(crate) const SPENT_FIELD: &str = "onceform_spent";
/// The field that tells whether a form that shows a result has been edited since.
pub(crate) const SHOWN_FIELD: &str = "onceform_shown";
/// The field in which a notice carries what the person entered, sealed.
pub(crate) const SEALED_FIELD: &str = "onceform_sealed";
/// The submit button that repeats a submission, together with [`SURE_FIELD`].
pub(crate) const AGAIN_FIELD: &str = "onceform_again";
/// The checkbox that goes with [`AGAIN_FIELD`]. It holds the id of the submission to repeat.
pub(crate) const SURE_FIELD: &str = "onceform_sure";
/// The field by which a form says that every submit is meant.
pub(crate) const REPEATABLE_FIELD: &str = "onceform_repeatable";
/// Marks a hidden input whose value the kit must never put back to what was sent.
#[cfg(any(feature = "leptos", target_arch = "wasm32"))]
pub(crate) const FRESH_ATTRIBUTE: &str = "data-onceform-fresh";
/// Marks the element that shows a field's error, and holds that field's name.
#[cfg(any(feature = "leptos", target_arch = "wasm32"))]
pub(crate) const ERROR_ATTRIBUTE: &str = "data-onceform-error";
/// The class of such an element, where the kit makes it.
#[cfg(any(feature = "leptos", target_arch = "wasm32"))]
pub(crate) const ERROR_CLASS: &str = "onceform-error";
/// Starts the id of an error's text.
#[cfg(any(feature = "leptos", target_arch = "wasm32"))]
pub(crate) const ERROR_ID_PREFIX: &str = "onceform-error-";
/// The field by which a person says to send a lost token's submission all the same.
pub(crate) const CONFIRM_FIELD: &str = "onceform_confirm";

/// The query parameter that makes a page show the result of a native submit.
pub const RESULT_PARAMETER: &str = "onceform_result";

/// A token, as the token route gives it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Grant {
    /// The token.
    pub token: String,
    /// Seconds until it must be renewed.
    pub expires_in: u32,
    /// What has become of its submission. Anything but `Unsent` means that it may have been sent.
    pub state: Progress,
}

/// What has become of a submission.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Progress {
    /// It has not run.
    Unsent,
    /// Its handler is running.
    Running,
    /// It ran.
    Done,
    /// It may have run, and sending it again under the same token is the way to settle it.
    Resend,
    /// It may have run, and nothing can tell.
    Unknown,
}

/// The answer of the receipt route.
#[derive(Clone, Serialize, Deserialize)]
pub struct Report {
    /// What has become of the submission.
    pub state: Progress,
    /// With `Unknown`: `token-lost`, which a person may confirm past, or `outcome-unknown`.
    /// With `Done` and no result: `response-not-kept`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<Code>,
    /// The first response, once the submission is done.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<KeptResponse>,
}

/// A response, as a [`Report`] holds it.
#[derive(Clone, Serialize, Deserialize)]
pub struct KeptResponse {
    /// The HTTP status.
    pub status: u16,
    /// Names, in lower case, and values. Cookies are never among them.
    pub headers: Vec<(String, String)>,
    /// The body: text if it is UTF-8, else standard base64.
    pub body: String,
    /// Whether `body` is base64.
    pub base64: bool,
}

/// Why a request was refused: the `code` of an `application/problem+json` answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Code {
    /// The submission has no token.
    TokenMissing,
    /// The route needs an `Idempotency-Key`.
    KeyMissing,
    /// The `Idempotency-Key` is empty, too long or malformed.
    KeyInvalid,
    /// The body is not what its `Content-Type` says, or was cut short.
    BodyInvalid,
    /// The app named no caller for a keyed request.
    CallerMissing,
    /// The token is forged, or another browser's, user's or action's.
    TokenInvalid,
    /// The token route was asked about a path that is not guarded.
    ActionUnguarded,
    /// The first request is still running.
    InProgress,
    /// A browser sent a list's form a moment after another row's, so the click may be a stray one.
    TooSoon,
    /// The token is past its time, and known never to have run.
    TokenExpired,
    /// The store can't tell whether the token ran.
    TokenLost,
    /// It ran, and its response was too large to keep.
    ResponseNotKept,
    /// The request is past a limit. Its token or key stays good.
    TooLarge,
    /// The token or key was already used for other content.
    ContentChanged,
    /// Too many tokens are live.
    TooManyTokens,
    /// The server died while it ran, on a route that is not resumable.
    OutcomeUnknown,
    /// The app is set up wrongly, and the detail names the fix.
    Misconfigured,
    /// The store is down, or the server is overloaded. The same token or key may be sent again.
    StoreUnavailable,
}

impl Code {
    /// The code as it is sent.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::TokenMissing => "token-missing",
            Self::KeyMissing => "key-missing",
            Self::KeyInvalid => "key-invalid",
            Self::BodyInvalid => "body-invalid",
            Self::CallerMissing => "caller-missing",
            Self::TokenInvalid => "token-invalid",
            Self::ActionUnguarded => "action-unguarded",
            Self::InProgress => "in-progress",
            Self::TooSoon => "too-soon",
            Self::TokenExpired => "token-expired",
            Self::TokenLost => "token-lost",
            Self::ResponseNotKept => "response-not-kept",
            Self::TooLarge => "too-large",
            Self::ContentChanged => "content-changed",
            Self::TooManyTokens => "too-many-tokens",
            Self::OutcomeUnknown => "outcome-unknown",
            Self::Misconfigured => "misconfigured",
            Self::StoreUnavailable => "store-unavailable",
        }
    }
}

/// The body of a refusal (RFC 9457), as far as a client needs it.
#[derive(Clone, Debug, Deserialize)]
pub struct Problem {
    /// Why the request was refused.
    pub code: Code,
    /// What happened and what to do, in English.
    pub detail: String,
    /// Set with `token-invalid` when the request came without the browser cookie.
    #[serde(default)]
    pub cookie_missing: bool,
}
