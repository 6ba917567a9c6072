//! What a form starts with, and how the server hands it to the browser in the HTML.

use super::{FormOptions, Reply, Status, Target};
use crate::client::status::Line;

/// Holds the form's [`family`], until a hook in the browser has claimed the form.
pub const FAMILY_ATTRIBUTE: &str = "data-onceform-family";
/// Holds the reply to a native submit: status, whether replayed, the body in base64, and
/// [`Opening::spent`].
pub const REPLY_ATTRIBUTE: &str = "data-onceform-reply";

/// The start of a form's life. In the browser the HTML already holds all but `reply` and `spent`.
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
    /// The token of that submit, unless it did nothing.
    pub spent: Option<String>,
    /// The id of the submission that ran for it.
    #[cfg(not(target_arch = "wasm32"))]
    pub run: Option<String>,
    pub misconfigured: bool,
}

impl Opening {
    pub fn line(&self) -> Line {
        let status = match &self.reply {
            _ if self.misconfigured => Status::Misconfigured,
            Some(reply) => Status::of_answer(reply.status, reply.replayed),
            None => Status::Ready,
        };
        Line::new(status, self.spent.is_none())
    }
}

/// Names the forms that only their order tells apart.
pub fn family(target: &Target, options: &FormOptions) -> String {
    let id = options.id.as_deref().unwrap_or_default();
    let mut family = hash(&[target.path(), "\0", id].concat());
    if let Some((_, query)) = target.url.split_once('?') {
        family.extend(["_", &hash(query)]);
    }
    family
}

/// FNV-1a, since server and browser must agree, which the standard hasher doesn't promise.
fn hash(text: &str) -> String {
    let hash = text.bytes().fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    });
    hash.to_string()
}
