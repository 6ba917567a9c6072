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
        let (page, engine) = (&self.page, self.page.engine());
        let again = self.fields.has(AGAIN_FIELD);
        let earlier = match again {
            true => None,
            false => self.earlier(sent.request.headers(), &sent.content).await?,
        };
        let mut token = match earlier {
            Some(earlier) => earlier,
            None => self.verify(self.fields.text(TOKEN_FIELD).ok_or(Code::TokenMissing)?)?,
        };
        self.token = Some(token);
        if self.fields.has(CONFIRM_FIELD) {
            token = engine.renew(&token, true).await?.0;
        }

        // This note stays only while the browser has not had the answer.
        let form = self.fields.text(FORM_FIELD).unwrap_or_default().as_bytes();
        let key = Key(hash_parts(&[
            b"unanswered",
            &page.0.holder.browser,
            form,
            sent.content.as_bytes(),
        ]));
        let mut note = bytes::Bytes::from(token.sign(&engine.keyring, &page.0.holder));
        let overwrite = again || self.fields.has(CONFIRM_FIELD);
        if let Some(unanswered) = engine.write_note(key, &note, overwrite).await? {
            let other = page.verify(&unanswered, Some(self.route)).ok();
            token = other.filter(|other| other.id != token.id).unwrap_or(token);
            note = unanswered;
        }
        self.token = Some(token);
        let answer = sent.run(page, token, handler).await;
        if !answer.as_ref().is_err_and(|refusal| {
            matches!(refusal.code(), Code::InProgress | Code::StoreUnavailable)
        }) {
            let _ = engine.erase_note(key, &note).await;
        }
        answer
    }

    fn verify(&self, token: &str) -> Result<Token, Refusal> {
        self.page.verify(token.as_bytes(), Some(self.route))
    }

    /// The submission that a script left open, or the one on show if its content is unchanged.
    async fn earlier(
        &self,
        headers: &HeaderMap,
        content: &blake3::Hash,
    ) -> Result<Option<Token>, Denied> {
        let open = self.fields.text(FORM_FIELD).and_then(|form| {
            let name = [OPEN_COOKIE_PREFIX, form].concat();
            browser::cookie(headers, &name, |token| self.verify(token).ok())
        });
        let spent = self
            .fields
            .text(SPENT_FIELD)
            .and_then(|token| self.verify(token).ok());
        let (None, Some(spent)) = (open, spent) else {
            return Ok(open);
        };
        let engine = self.page.engine();
        let standing = engine.standing(&spent).await?;
        let unchanged = standing
            .content()
            .and_then(|kept| engine.keyring.matches(kept, content));
        Ok((unchanged == Some(true)).then_some(spent))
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
