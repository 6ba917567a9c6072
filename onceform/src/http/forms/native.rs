//! A submit that the browser made by itself, with no script to remember what was sent.
//!
//! A reloaded page holds a new token, so the server looks for an earlier submission that this one
//! repeats, and joins it.

use axum::{body::Body, response::Response};
use http::{HeaderMap, Uri, header, request::Parts, uri::PathAndQuery};

use super::{
    Page, browser,
    join::join,
    refusal_page,
    routes::Route,
    submit::{Entered, Sent},
};
use crate::{
    engine::{Denied, framing::hash_parts, token::Token},
    http::{Refusal, guard::counted, request::Fields, service::Handler},
    protocol::{
        AGAIN_FIELD, CONFIRM_FIELD, Code, FORM_FIELD, OPEN_COOKIE_PREFIX, PAGE_FIELD, SPENT_FIELD,
        TOKEN_FIELD,
    },
    store::{Key, StoreError},
};

pub(super) struct Native {
    pub page: Page,
    pub entered: Entered,
    /// The page that held the form.
    pub back: String,
    route: Route,
    /// Names a note that stays for as long as the browser has not had the answer.
    unanswered: Key,
    /// The id of a submission that takes this one's place if it is refused. It follows from what
    /// was refused, so that showing the refusal twice doesn't offer two runs.
    successor: [u8; 16],
}

/// Which submission a native submit is.
#[derive(Clone, Copy)]
enum Identity {
    Plain(Token),
    /// It repeats an earlier one, whose result its own token is to share.
    Repeat {
        own: Token,
        earlier: Token,
    },
}

impl Identity {
    /// The token that the handler runs under.
    fn token(self) -> Token {
        match self {
            Self::Plain(token) | Self::Repeat { earlier: token, .. } => token,
        }
    }
}

pub(super) async fn submit(
    page: Page,
    route: Route,
    parts: Box<Parts>,
    body: Body,
    handler: impl Handler,
) -> Response {
    let cross_origin = browser::is_cross_origin(&parts);
    let (sent, entered) = match counted("form", Sent::receive(&page, route, parts, body).await) {
        Ok(received) => received,
        Err(refusal) => return refusal_page::plain(&refusal),
    };
    let native = Native::new(page, entered, &sent);
    let (token, answer) = match native.identify(&sent.parts.headers, &sent.content).await {
        Ok(identity) => (
            Some(identity.token()),
            native.run(identity, sent, handler).await,
        ),
        Err(refusal) => (None, Err(refusal)),
    };
    match counted("form", answer) {
        Ok(response) => response,
        // Another site must not get its fields put behind a button with a good token.
        Err(refusal) if cross_origin => refusal_page::plain(&refusal),
        Err(refusal) => refusal_page::with_form(&refusal, &native, token).await,
    }
}

impl Native {
    fn new(page: Page, entered: Entered, sent: &Sent) -> Self {
        // Only this browser's cookie leads to these.
        let derive = |name: &[u8], field| {
            let text = entered.fields.text(field).unwrap_or_default();
            let browser = &page.0.holder.browser;
            hash_parts(&[browser, name, text.as_bytes(), sent.content.as_bytes()])
        };
        Self {
            back: way_back(&page, &entered.fields, &sent.parts.headers),
            route: sent.route,
            unanswered: Key(derive(b"unanswered", FORM_FIELD)),
            successor: derive(b"successor", TOKEN_FIELD),
            page,
            entered,
        }
    }

    async fn identify(
        &self,
        headers: &HeaderMap,
        content: &blake3::Hash,
    ) -> Result<Identity, Refusal> {
        let fields = &self.entered.fields;
        let own = self.verify(fields.text(TOKEN_FIELD).ok_or(Code::TokenMissing)?)?;
        if fields.has(CONFIRM_FIELD) {
            let (armed, _) = self.page.engine().renew(&own, true).await?;
            return Ok(Identity::Plain(armed));
        }
        if fields.has(AGAIN_FIELD) {
            return Ok(Identity::Plain(own));
        }
        if let Some(spent) = self.spent_if_unchanged(content).await? {
            return Ok(Identity::Plain(spent));
        }
        let earlier = match self.left_open(headers) {
            Some(open) => Some(open),
            None => self.left_unanswered().await?,
        };
        Ok(match earlier {
            Some(earlier) if earlier.id != own.id => Identity::Repeat { own, earlier },
            _ => Identity::Plain(own),
        })
    }

    async fn run(
        &self,
        identity: Identity,
        sent: Sent,
        handler: impl Handler,
    ) -> Result<Response, Refusal> {
        let (page, engine) = (&self.page, self.page.engine());
        let note = page.sign(&identity.token());
        match engine.write_note(self.unanswered, note.as_bytes()).await {
            // A flood of tokens leaves no room for notes, and must not stop an open form.
            Ok(()) | Err(Denied::TooManyTokens | Denied::Unavailable(StoreError::Full)) => {}
            Err(denied) => return Err(denied.into()),
        }
        let answer = match identity {
            Identity::Plain(token) => sent.run(page, token, handler).await,
            Identity::Repeat { own, earlier } => join(page, sent, own, earlier, handler).await,
        };
        let keeps_note = match answer.as_ref().err().map(Refusal::code) {
            None | Some(Code::ResponseNotKept) => false,
            Some(Code::InProgress | Code::StoreUnavailable) => true,
            // The page's own token is unspent, so its next click must find the earlier one too.
            Some(_) => matches!(identity, Identity::Repeat { .. }),
        };
        if !keeps_note {
            let _ = engine.erase_note(self.unanswered, note.as_bytes()).await;
        }
        #[cfg(feature = "leptos")]
        if self.route.is_server_fn {
            return Ok(self.lead_to_result(identity.token(), answer?).await);
        }
        answer
    }

    /// The submission whose result the form shows, unless the form has been edited since.
    async fn spent_if_unchanged(&self, content: &blake3::Hash) -> Result<Option<Token>, Denied> {
        let spent = self.entered.fields.text(SPENT_FIELD);
        let Some(spent) = spent.and_then(|token| self.verify(token).ok()) else {
            return Ok(None);
        };
        let engine = self.page.engine();
        let standing = engine.standing(&spent).await?;
        let unchanged = standing
            .content()
            .and_then(|kept| engine.keyring.matches(kept, content));
        Ok((unchanged == Some(true)).then_some(spent))
    }

    /// The submission that this form's script left open.
    fn left_open(&self, headers: &HeaderMap) -> Option<Token> {
        let form = self.entered.fields.text(FORM_FIELD).unwrap_or_default();
        let name = [OPEN_COOKIE_PREFIX, form].concat();
        browser::cookie(headers, &name, |token| self.verify(token).ok())
    }

    /// An earlier native submit of this content, whose answer the browser never got.
    async fn left_unanswered(&self) -> Result<Option<Token>, Denied> {
        let note = self.page.engine().read_note(self.unanswered).await?;
        Ok(note.and_then(|token| self.page.verify(&token, Some(self.route)).ok()))
    }

    /// A token for a submission that takes this refused one's place.
    pub async fn arm_successor(&self) -> Result<Token, Denied> {
        let engine = self.page.engine();
        let successor = Token {
            id: self.successor,
            doubted: true,
            ..engine.mint(self.route.action, &self.page.0.holder)?
        };
        let (armed, _) = engine.renew(&successor, true).await?;
        Ok(armed)
    }

    fn verify(&self, token: &str) -> Result<Token, Refusal> {
        self.page.verify(token.as_bytes(), Some(self.route))
    }
}

/// A path on this site, whatever the form claims.
fn way_back(page: &Page, fields: &Fields, headers: &HeaderMap) -> String {
    let named = fields.text(PAGE_FIELD).and_then(|path| path.parse().ok());
    let referer = || {
        let uri = Uri::try_from(headers.get(header::REFERER)?.as_bytes()).ok()?;
        uri.into_parts().path_and_query
    };
    match named
        .filter(is_local)
        .or_else(|| referer().filter(is_local))
    {
        Some(path) => path.to_string(),
        None => format!("{}/", page.prefix()),
    }
}

/// To a browser, a second slash of either kind starts the name of a host.
fn is_local(path: &PathAndQuery) -> bool {
    let rest = path.as_str().strip_prefix('/');
    rest.is_some_and(|rest| !rest.starts_with(['/', '\\']))
}
