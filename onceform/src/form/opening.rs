//! What a form starts with, and how the server hands it to the browser in the HTML.

use super::{FormOptions, Reply, Status, Target};

/// Holds the form's id.
pub const ID_ATTRIBUTE: &str = "data-onceform";
/// Holds the form's [`family`], until a hook in the browser has claimed the form.
pub const FAMILY_ATTRIBUTE: &str = "data-onceform-family";
/// Holds the prefix of the token routes, until the browser has taken over the form's token.
pub const PREFIX_ATTRIBUTE: &str = "data-onceform-prefix";
/// Holds the mark of the signed-in user, if there is one.
pub const USER_ATTRIBUTE: &str = "data-onceform-user";
/// Holds the reply to a native submit: status, whether replayed, and the body in base64.
pub const REPLY_ATTRIBUTE: &str = "data-onceform-reply";

/// The start of a form's life. In the browser the HTML already holds all but `reply`.
#[derive(Clone, Default)]
pub struct Opening {
    pub id: Option<String>,
    pub family: Option<String>,
    pub prefix: Option<String>,
    pub user: Option<String>,
    pub token: String,
    pub page: String,
    /// The reply to the native submit that led to this page.
    pub reply: Option<Reply>,
    pub encoded_reply: Option<String>,
    /// The token of that submit.
    pub spent: String,
    pub misconfigured: bool,
}

impl Opening {
    pub fn status(&self) -> Status {
        match &self.reply {
            _ if self.misconfigured => Status::Misconfigured,
            Some(reply) => Status::of_answer(reply.status, reply.replayed),
            None => Status::Ready,
        }
    }
}

/// Names the forms that only their order tells apart.
pub fn family(target: &Target, options: &FormOptions) -> String {
    // FNV-1a, since server and browser must agree, which the standard hasher doesn't promise.
    let id = options.id.as_deref().unwrap_or_default();
    let bytes = target.path().bytes().chain([0]).chain(id.bytes());
    let hash = bytes.fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    });
    hash.to_string()
}

/// The id of a family's form.
pub fn id(family: &str, number: usize) -> String {
    format!("{family}-{number}")
}
