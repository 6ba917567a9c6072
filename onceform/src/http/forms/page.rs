//! Who a request is from, and where in the app it is.

use std::sync::Arc;

use axum::extract::OriginalUri;
use http::{HeaderMap, HeaderValue, Uri, header, request::Parts};
use parking_lot::Mutex;

use super::{Forms, browser, rendering::Tokens, routes::Route};
use crate::{
    engine::{
        Engine,
        framing::hash_parts,
        token::{Holder, Token, TokenError},
    },
    http::Refusal,
    protocol::{Code, RESULT_PARAMETER},
};

/// The page being rendered, which can ask for tokens. An axum extractor under the forms layer.
///
/// The layer stores each token before the bytes that hold it leave, sets the browser's cookie, and
/// keeps the page out of shared caches.
#[derive(Clone)]
pub struct Page(pub(super) Arc<Visit>);

pub(super) struct Visit {
    forms: Arc<Forms>,
    pub holder: Holder,
    /// For a browser that came without one.
    new_cookie: Option<HeaderValue>,
    /// Before any router took a prefix off.
    uri: Uri,
    /// How much of the path that was.
    nested: usize,
    pub tokens: Mutex<Tokens>,
    #[cfg(feature = "leptos")]
    pub outcome: std::sync::OnceLock<super::result_page::Outcome>,
}

impl Page {
    pub(super) fn new(forms: Arc<Forms>, parts: &Parts) -> Self {
        let known = browser::id(&parts.headers);
        let browser = known.unwrap_or_else(rand::random);
        let new_cookie = known
            .is_none()
            .then(|| browser::set_cookie(&browser, forms.https || browser::came_over_https(parts)));
        let user = forms.user.as_ref().and_then(|user| user(parts));
        let user = user.map(|user| hash_parts(&[b"user", user.as_bytes()]));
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
        Self(Arc::new(Visit {
            forms,
            holder: Holder { browser, user },
            new_cookie,
            uri: uri.clone(),
            nested,
            tokens: Mutex::default(),
            #[cfg(feature = "leptos")]
            outcome: Default::default(),
        }))
    }

    /// The page's path and query, as the browser has them.
    pub(crate) fn location(&self) -> String {
        let (path, prefix) = (self.0.uri.path(), self.prefix());
        let has_prefix = path
            .strip_prefix(prefix)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
        let mut location = [if has_prefix { "" } else { prefix }, path].concat();
        let query = self.0.uri.query().unwrap_or_default().split('&');
        let query = query.filter(|pair| !pair.is_empty() && !pair.starts_with(RESULT_PARAMETER));
        for (index, pair) in query.enumerate() {
            location.extend([if index == 0 { "?" } else { "&" }, pair]);
        }
        location
    }

    /// Tells the signed-in user from others at this browser. The browser's id, which scripts can't
    /// read, keeps it from naming them.
    pub(crate) fn user_mark(&self) -> Option<String> {
        let Holder { browser, user } = &self.0.holder;
        let mark = hash_parts(&[b"user mark", browser, user.as_ref()?]);
        Some(u128::from_le_bytes(mark).to_string())
    }

    /// What comes before the token routes' paths.
    pub(crate) fn prefix(&self) -> &str {
        match self.0.forms.routes.prefix.as_str() {
            "" => &self.0.uri.path()[..self.0.nested],
            prefix => prefix,
        }
    }

    pub(super) fn engine(&self) -> &Arc<Engine> {
        &self.0.forms.engine
    }

    /// The guarded route that a path, or a URL with a query, leads to.
    pub(super) fn route(&self, action: &str) -> Option<Route> {
        let path = action.split(['?', '#']).next()?;
        self.0.forms.routes.find(path, self.prefix())
    }

    pub(super) fn sign(&self, token: &Token) -> String {
        token.sign(&self.engine().keyring, &self.0.holder)
    }

    /// Checks that a token was issued to this visitor, and for this route if one is given.
    pub(super) fn verify(&self, token: &[u8], route: Option<Route>) -> Result<Token, Refusal> {
        if self.is_new_browser() {
            return Err(Refusal::cookie_missing());
        }
        match Token::verify(token.trim_ascii(), &self.engine().keyring, &self.0.holder) {
            Ok(token) if route.is_none_or(|route| route.action.path == token.action.path) => {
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

    pub(super) fn is_new_browser(&self) -> bool {
        self.0.new_cookie.is_some()
    }

    pub(super) fn set_cookie(&self, headers: &mut HeaderMap) {
        if let Some(cookie) = &self.0.new_cookie {
            headers.append(header::SET_COOKIE, cookie.clone());
        }
    }
}
