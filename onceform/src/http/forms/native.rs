//! A submit that the browser made by itself, with no script to remember what was sent.
//!
//! A reloaded page holds a new token, so the server looks for an earlier submission that this one
//! repeats, and joins it.

use axum::{body::Body, response::Response};
use http::{HeaderMap, Request, Uri, header, request::Parts, uri::PathAndQuery};

use super::{
    Page, browser,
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
    store::Key,
};

pub(super) struct Native {
    pub page: Page,
    pub route: Route,
    pub fields: Fields,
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
    let mut native = Native {
        page,
        route,
        fields: received.fields,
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
            native
                .page
                .clone()
                .finish(refusal_page::with_form(&refusal, &native, resend))
                .await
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
        let unanswered = self.note_key(&[b"unanswered", form.as_bytes(), sent.content.as_bytes()]);

        let token = if self.fields.has(CONFIRM_FIELD) {
            engine.renew(&own, true).await?.0
        } else if self.fields.has(AGAIN_FIELD) {
            own
        } else if let Some(spent) = self.spent_if_unchanged(&sent.content).await? {
            spent
        } else {
            let open = [OPEN_COOKIE_PREFIX, form].concat();
            let open = browser::cookie(sent.request.headers(), &open, |token| {
                self.verify(token).ok()
            });
            self.join(own, open, unanswered).await?
        };
        self.token = Some(token);
        let note = self.sign(&token);
        engine.write_note(unanswered, note.as_bytes()).await?;
        let answer = sent.run(&page, token, handler).await;
        let code = answer.as_ref().err().map(Refusal::code);
        if !matches!(code, Some(Code::InProgress | Code::StoreUnavailable)) {
            let _ = engine.erase_note(unanswered, note.as_bytes()).await;
        }
        answer
    }

    /// The submission whose result the form shows, unless the form has been edited since.
    async fn spent_if_unchanged(&self, content: &blake3::Hash) -> Result<Option<Token>, Denied> {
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
            .and_then(|kept| engine.keyring.matches(kept, content));
        Ok((unchanged == Some(true)).then_some(spent))
    }

    /// The submission that this browser left open, if there is one, and otherwise the form's own.
    /// A form that has joined another stays with it, or its next click would run.
    async fn join(
        &self,
        own: Token,
        open: Option<Token>,
        unanswered: Key,
    ) -> Result<Token, Denied> {
        let joined = self.note_key(&[b"joined", &own.id]);
        let noted = tokio::try_join!(self.noted(joined), self.noted(unanswered))?;
        let token = noted
            .0
            .or(open)
            .or(noted.1)
            .filter(|other| other.id != own.id);
        if let Some(other) = &token {
            self.page
                .engine()
                .write_note(joined, self.sign(other).as_bytes())
                .await?;
        }
        Ok(token.unwrap_or(own))
    }

    async fn noted(&self, key: Key) -> Result<Option<Token>, Denied> {
        let note = self.page.engine().read_note(key).await?;
        Ok(note.and_then(|token| self.page.verify(&token, Some(self.route)).ok()))
    }

    fn note_key(&self, name: &[&[u8]]) -> Key {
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
