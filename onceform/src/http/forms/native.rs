//! A submit that the browser made by itself, with no script to remember what was sent.
//!
//! A reloaded page holds a new token, so the server looks for an earlier submission that this one
//! repeats, and joins it.

use axum::{body::Body, response::Response};
use http::{HeaderMap, Request, Uri, header, request::Parts, uri::PathAndQuery};

use super::{
    Page, browser,
    join::join,
    refusal_page::{self, Resend},
    routes::Route,
    submit::Sent,
};
use crate::{
    engine::{Denied, record::hash_parts, token::Token},
    http::{
        Refusal,
        guard::counted,
        request::{self, Fields},
        service::Handler,
    },
    protocol::{
        AGAIN_FIELD, CONFIRM_FIELD, Code, FORM_FIELD, OPEN_COOKIE_PREFIX, PAGE_FIELD, SPENT_FIELD,
        TOKEN_FIELD,
    },
    store::{Key, StoreError},
};

pub(super) struct Native {
    pub page: Page,
    pub route: Route,
    pub fields: Fields,
    pub is_multipart: bool,
    pub content: blake3::Hash,
    /// The page that held the form.
    pub back: String,
    /// The submission that it turned out to be, once that is known.
    pub token: Option<Token>,
}

pub(super) async fn submit(
    page: Page,
    route: Route,
    mut parts: Parts,
    body: Body,
    handler: impl Handler,
) -> Response {
    let began = page.engine().now();
    let cross_origin = browser::is_cross_origin(&parts);
    let received = match counted(
        "form",
        request::receive(page.engine(), &mut parts, body, true).await,
    ) {
        Ok(received) => received,
        Err(refusal) => return refusal_page::plain(&refusal),
    };
    let back = way_back(&page, &received.fields, &parts.headers);
    let content_type = parts
        .headers
        .get(header::CONTENT_TYPE)
        .and_then(|value| value.to_str().ok());
    let mut native = Native {
        page,
        route,
        fields: received.fields,
        is_multipart: multer::parse_boundary(content_type.unwrap_or_default()).is_ok(),
        content: received.content,
        back,
        token: None,
    };
    let request = Request::from_parts(parts, received.body);
    let sent = Sent {
        route,
        began,
        content: received.content,
        request,
        room: received.room,
    };
    match counted("form", native.run(sent, handler).await) {
        #[cfg(feature = "leptos")]
        Ok(response) if route.is_server_fn => native.lead_to_result(response).await,
        Ok(response) => response,
        // Another site must not get its fields put behind a button with a good token.
        Err(refusal) if cross_origin => refusal_page::plain(&refusal),
        Err(refusal) => {
            let resend = Resend::offer(&native, &refusal).await;
            let mut page = refusal_page::with_form(&refusal, &native, resend);
            native.page.set_cookie(page.headers_mut());
            page
        }
    }
}

impl Native {
    async fn run(&mut self, sent: Sent, handler: impl Handler) -> Result<Response, Refusal> {
        let page = self.page.clone();
        let engine = page.engine();
        let own = self.verify(self.fields.text(TOKEN_FIELD).ok_or(Code::TokenMissing)?)?;
        let form = self.fields.text(FORM_FIELD).unwrap_or_default();
        // This note stays for as long as the browser has not had the answer.
        let unanswered = self.own_key(&[b"unanswered", form.as_bytes(), sent.content.as_bytes()]);

        let mut joined = None;
        let token = if self.fields.has(CONFIRM_FIELD) {
            engine.renew(&own, true).await?.0
        } else if self.fields.has(AGAIN_FIELD) {
            own
        } else if let Some(spent) = self.spent_if_unchanged().await? {
            spent
        } else {
            let open = self.left_open(sent.request.headers(), form);
            joined = self.or_noted(open, unanswered).await?;
            own
        };
        let joined = joined.filter(|other| other.id != token.id);
        self.token = joined.or(Some(token));
        let note = self.sign(&joined.unwrap_or(token));
        match engine.write_note(unanswered, note.as_bytes()).await {
            // A flood of tokens leaves no room for notes, and must not stop an open form.
            Ok(()) | Err(Denied::TooManyTokens | Denied::Unavailable(StoreError::Full)) => {}
            Err(denied) => return Err(denied.into()),
        }
        let answer = match joined {
            Some(other) => join(&page, sent, token, other, handler).await,
            None => sent.run(&page, token, handler).await,
        };
        let code = answer.as_ref().err().map(Refusal::code);
        if !matches!(code, Some(Code::InProgress | Code::StoreUnavailable)) {
            let _ = engine.erase_note(unanswered, note.as_bytes()).await;
        }
        answer
    }

    /// The submission whose result the form shows, unless the form has been edited since.
    async fn spent_if_unchanged(&self) -> Result<Option<Token>, Denied> {
        let Some(Ok(spent)) = self
            .fields
            .text(SPENT_FIELD)
            .map(|token| self.verify(token))
        else {
            return Ok(None);
        };
        let engine = self.page.engine();
        let standing = engine.standing(&spent).await?;
        let unchanged = standing
            .content()
            .and_then(|kept| engine.keyring.matches(kept, &self.content));
        Ok((unchanged == Some(true)).then_some(spent))
    }

    /// The submission that this form's script left open.
    fn left_open(&self, headers: &HeaderMap, form: &str) -> Option<Token> {
        browser::cookie(headers, &[OPEN_COOKIE_PREFIX, form].concat(), |token| {
            self.verify(token).ok()
        })
    }

    async fn or_noted(&self, token: Option<Token>, key: Key) -> Result<Option<Token>, Denied> {
        if token.is_some() {
            return Ok(token);
        }
        let note = self.page.engine().read_note(key).await?;
        Ok(note.and_then(|token| self.page.verify(&token, Some(self.route)).ok()))
    }

    /// A token for a submission that takes this refused one's place. Its id follows from what was
    /// refused, so that showing the refusal twice doesn't offer two runs.
    pub async fn successor(&self) -> Result<Token, Denied> {
        let (engine, refused) = (
            self.page.engine(),
            self.fields.text(TOKEN_FIELD).unwrap_or_default(),
        );
        let Key(id) = self.own_key(&[b"successor", refused.as_bytes(), self.content.as_bytes()]);
        let minted = engine.mint(self.route.action, &self.page.0.holder)?;
        Ok(engine
            .renew(
                &Token {
                    id,
                    doubted: true,
                    ..minted
                },
                true,
            )
            .await?
            .0)
    }

    /// A key that only this browser's cookie leads to.
    fn own_key(&self, name: &[&[u8]]) -> Key {
        Key(hash_parts(
            &[&[&self.page.0.holder.browser[..]], name].concat(),
        ))
    }

    fn verify(&self, token: &str) -> Result<Token, Refusal> {
        self.page.verify(token.as_bytes(), Some(self.route))
    }

    pub fn sign(&self, token: &Token) -> String {
        token.sign(&self.page.engine().keyring, &self.page.0.holder)
    }
}

/// A path on this site, whatever the form claims.
fn way_back(page: &Page, fields: &Fields, headers: &HeaderMap) -> String {
    let is_local = |path: &PathAndQuery| matches!(path.as_str().as_bytes(), [b'/'] | [b'/', 0..=b'.' | b'0'..=b'[' | b']'.., ..]);
    let named = fields.text(PAGE_FIELD).and_then(|path| path.parse().ok());
    let referer = || {
        Uri::try_from(headers.get(header::REFERER)?.as_bytes())
            .ok()?
            .into_parts()
            .path_and_query
    };
    match named
        .filter(is_local)
        .or_else(|| referer().filter(is_local))
    {
        Some(path) => path.to_string(),
        None => format!("{}/", page.prefix()),
    }
}
