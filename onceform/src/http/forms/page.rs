//! Who a request is from, and where in the app it is.

use std::sync::{
    Arc, OnceLock,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use axum::extract::OriginalUri;
use http::{HeaderMap, Uri, header, request::Parts};
use parking_lot::Mutex;

use super::{
    Forms,
    browser::{self, CookieScope, Sender},
    rendering::Tokens,
    submit::Submitted,
};
use crate::{
    engine::{
        Engine,
        framing::{hash_parts, truncate},
        token::{Action, Holder, Token, TokenError},
    },
    http::{Refusal, request::write_path},
    protocol::{Code, RESULT_PARAMETER},
};

/// The page being rendered, which can ask for tokens. An axum extractor under the forms layer.
///
/// The layer sets the browser's cookie, and keeps a page that has a token out of shared caches.
#[derive(Clone)]
pub struct Page(pub(super) Arc<Inner>);

pub(super) struct Inner {
    forms: Arc<Forms>,
    browser: [u8; 16],
    is_new_browser: bool,
    /// A hash of the app's name for the user, once its layer has given one or none.
    user: OnceLock<Option<[u8; 16]>>,
    sender: Sender,
    /// The request's, wherever a cookie may be set or a notice shown.
    headers: HeaderMap,
    /// Before any router took a prefix off.
    uri: Uri,
    /// How much of the path that was.
    nested: usize,
    entered_form_guard: AtomicBool,
    submitted: Mutex<Option<Box<Submitted>>>,
    pub tokens: Mutex<Tokens>,
    pub outcome: OnceLock<super::native::Outcome>,
}

impl Page {
    pub(super) fn new(forms: Arc<Forms>, parts: &Parts) -> Self {
        let known = browser::id(&parts.headers);
        let (sender, is_safe) = (Sender::of(&parts.headers), parts.method.is_safe());
        let uri = parts
            .extensions
            .get::<OriginalUri>()
            .map_or(&parts.uri, |original| &original.0);
        let inner = parts.uri.path().trim_end_matches('/');
        let nested = uri
            .path()
            .trim_end_matches('/')
            .strip_suffix(inner)
            .map_or(0, str::len);
        Self(Arc::new(Inner {
            forms,
            browser: known.unwrap_or_else(rand::random),
            is_new_browser: known.is_none(),
            user: OnceLock::new(),
            sender,
            headers: match known.is_none() || !is_safe || asks_for_result(&parts.uri) {
                true => parts.headers.clone(),
                false => HeaderMap::new(),
            },
            uri: uri.clone(),
            nested,
            entered_form_guard: AtomicBool::new(false),
            submitted: Mutex::default(),
            tokens: Mutex::default(),
            outcome: OnceLock::new(),
        }))
    }

    pub(super) fn forms(&self) -> &Forms {
        &self.0.forms
    }

    pub(super) fn engine(&self) -> &Arc<Engine> {
        &self.0.forms.engine
    }

    pub(super) fn sender(&self) -> Sender {
        self.0.sender
    }

    pub(super) fn headers(&self) -> &HeaderMap {
        &self.0.headers
    }

    pub(super) fn path(&self) -> &str {
        self.0.uri.path()
    }

    /// The page's path and query, as the browser has them.
    pub(crate) fn location(&self) -> String {
        let mut location = [self.prefix(), self.without_prefix(self.path())].concat();
        let query = self.0.uri.query().unwrap_or_default().split('&');
        let query = query.filter(|pair| !pair.is_empty() && !pair.starts_with(RESULT_PARAMETER));
        for (index, pair) in query.enumerate() {
            location.extend([if index == 0 { "?" } else { "&" }, pair]);
        }
        location
    }

    /// What comes before the token routes' paths.
    pub(crate) fn prefix(&self) -> &str {
        match self.0.forms.prefix.as_str() {
            "" => &self.path()[..self.0.nested],
            prefix => prefix,
        }
    }

    /// Browser and server may each have the prefix or not, and both name one route.
    pub(super) fn without_prefix<'a>(&self, path: &'a str) -> &'a str {
        let rest = path.strip_prefix(self.prefix());
        rest.filter(|rest| rest.is_empty() || rest.starts_with('/'))
            .unwrap_or(path)
    }

    /// The action that a path or URL names, unless no guarded route can be there.
    pub(super) fn action(&self, url: &str) -> Option<Action> {
        let path = path_of(url);
        let full = [self.prefix(), self.without_prefix(path)].concat();
        Some(Action {
            resumable: self.0.forms.mounts.is_resumable(&full)?,
            path: self.hash_action(path),
        })
    }

    pub(super) fn hash_action(&self, path: &str) -> [u8; 12] {
        hash_path(self.without_prefix(path).trim_end_matches('/'))
    }

    /// Whether a token's action is this URL's, in any spelling that a token may hold.
    pub(super) fn is_action(&self, action: &[u8; 12], url: &str) -> bool {
        let path = path_of(url);
        let inner = self.without_prefix(path);
        *action == self.hash_action(path)
            || *action == hash_path(if inner.is_empty() { "/" } else { inner })
            || *action == hash_path(&[self.prefix(), inner].concat())
    }

    pub(super) fn browser(&self) -> &[u8; 16] {
        &self.0.browser
    }

    pub(super) fn is_new_browser(&self) -> bool {
        self.0.is_new_browser
    }

    pub(super) fn set_user(&self, name: Option<String>) {
        let user = name.map(|name| hash_parts(&[b"user", name.as_bytes()]));
        let _ = self.0.user.set(user);
    }

    /// Whether the app's layer has said that nobody is signed in.
    pub(super) fn is_signed_out(&self) -> bool {
        self.0.user.get() == Some(&None)
    }

    pub(super) fn check_user_is_named(&self) -> Result<(), Refusal> {
        match self.0.user.get().is_some() || !self.0.forms.mounts.names_users() {
            true => Ok(()),
            false => Err(Refusal::misconfigured(
                "This request didn't pass the `once.user(..)` layer. Add that layer after the \
                 routes and the fallback, and before `once.forms()`.",
            )),
        }
    }

    pub(super) fn holder(&self) -> Holder {
        Holder {
            browser: self.0.browser,
            user: self.0.user.get().copied().flatten(),
        }
    }

    /// Tells the signed-in user from others at this browser. The browser's id, which scripts can't
    /// read, keeps it from naming them.
    pub(crate) fn user_mark(&self) -> Option<String> {
        let mark = hash_parts(&[b"user mark", self.browser(), &self.holder().user?]);
        Some(u128::from_le_bytes(mark).to_string())
    }

    pub(super) fn sign(&self, token: &Token) -> String {
        token.sign(&self.engine().keyring, &self.holder())
    }

    /// Checks that a token was issued to this visitor, and for this action if one is given.
    pub(super) fn verify(&self, token: &[u8], action: Option<&str>) -> Result<Token, Refusal> {
        self.check_user_is_named()?;
        if self.is_new_browser() {
            return Err(Refusal::cookie_missing(browser::is_on_another_site(
                self.headers(),
            )));
        }
        match Token::verify(token.trim_ascii(), &self.engine().keyring, &self.holder()) {
            Ok(token) if action.is_none_or(|action| self.is_action(&token.action.path, action)) => {
                Ok(token)
            }
            Ok(_) | Err(TokenError::Invalid) => Err(Code::TokenInvalid.into()),
            Err(TokenError::UnknownSecret) => Err(Refusal::because(
                Code::TokenInvalid,
                "The form's token was signed with a secret that this server lacks, so this request \
                 did nothing. Every server needs the same secret, and a retired one in `previous_secret`.",
            ))
            .inspect_err(|refusal| tracing::warn!("{refusal}")),
        }
    }

    /// Whether a page of an origin that the app doesn't allow sent the request.
    pub(super) fn is_from_stranger(&self) -> bool {
        let headers = self.headers();
        browser::is_cross_origin(headers, &self.0.uri, !self.is_new_browser())
            && !browser::is_sent_by(headers, &self.0.forms.allowed_origins)
    }

    pub(super) fn set_cookie(&self, headers: &mut HeaderMap) {
        if self.is_new_browser() {
            headers.append(header::SET_COOKIE, self.scope().cookie(self.browser()));
        }
    }

    fn scope(&self) -> CookieScope {
        let (forms, headers) = (self.forms(), self.headers());
        if browser::is_on_another_site(headers)
            && browser::is_sent_by(headers, &forms.allowed_origins)
        {
            CookieScope::Partitioned
        } else if forms.https || browser::came_over_https(headers, &self.0.uri) {
            CookieScope::Secure
        } else {
            CookieScope::Plain
        }
    }

    pub(super) fn enter_form_guard(&self) {
        self.0.entered_form_guard.store(true, Relaxed);
    }

    pub(super) fn has_entered_form_guard(&self) -> bool {
        self.0.entered_form_guard.load(Relaxed)
    }

    pub(super) fn set_submitted(&self, submitted: Submitted) {
        *self.0.submitted.lock() = Some(Box::new(submitted));
    }

    pub(super) fn take_submitted(&self) -> Option<Box<Submitted>> {
        self.0.submitted.lock().take()
    }
}

pub(super) fn asks_for_result(uri: &Uri) -> bool {
    uri.query()
        .is_some_and(|query| query.contains(RESULT_PARAMETER))
}

/// A URL's path, without its origin, query or fragment.
fn path_of(url: &str) -> &str {
    let url = url.split(['?', '#']).next().unwrap_or_default();
    match url.split_once("://").filter(|_| !url.starts_with('/')) {
        Some((_, rest)) => rest.find('/').map_or("/", |slash| &rest[slash..]),
        None => url,
    }
}

fn hash_path(path: &str) -> [u8; 12] {
    let mut canonical = Vec::with_capacity(path.len() + 16);
    write_path(path, &mut canonical);
    truncate(blake3::hash(&canonical).as_bytes())
}
