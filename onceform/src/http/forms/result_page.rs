//! Shows a server function's result on the form's own page, after a native submit.
//!
//! The result and the fields wait in a sealed note, and the browser is redirected to the page with
//! the submission's id, so that a refresh sends nothing.

use axum::{
    body::Body,
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use http::{HeaderValue, Request, StatusCode, header};
use serde::{Deserialize, Serialize};

use super::{
    Page,
    html::{CONTENT_TYPE, document, link_back},
    native::Native,
    refill::refill,
    rendering::{Rendering, is_html},
};
use crate::{
    SubmissionId,
    engine::{framing::hash_parts, token::Token},
    http::{kept::REPLAYED, request::Value, service::Handler},
    protocol::{FORM_FIELD, RESULT_PARAMETER},
    store::Key,
};

/// The note is this byte and an [`Outcome`] in postcard, sealed.
const FORMAT: u8 = 1;

/// What a native submit came to.
#[derive(Serialize, Deserialize)]
pub(crate) struct Outcome {
    pub status: u16,
    /// The server function's result, encoded as for a script.
    pub body: Bytes,
    pub replayed: bool,
    pub token: String,
    action: [u8; 12],
    form: String,
    fields: Vec<(String, String)>,
}

fn note_key(page: &Page, id: SubmissionId) -> Key {
    Key(hash_parts(&[
        b"result",
        &page.0.holder.browser,
        id.as_bytes(),
    ]))
}

impl Native {
    pub async fn lead_to_result(&self, token: Token, response: Response) -> Response {
        if response.headers().contains_key(header::CONTENT_DISPOSITION) {
            return response;
        }
        let (mut head, body) = response.into_parts();
        let mut page = Body::empty();
        if !head.headers.contains_key(header::LOCATION) {
            match self.write_outcome(token, &head, body).await {
                Some(location) => drop(head.headers.insert(header::LOCATION, location)),
                None => page = self.summary(head.status).into(),
            }
        }
        head.headers.remove(header::CONTENT_LENGTH);
        head.headers
            .insert(header::CONTENT_TYPE, HeaderValue::from_static(CONTENT_TYPE));
        if head.headers.contains_key(header::LOCATION) {
            head.status = StatusCode::SEE_OTHER;
        }
        Response::from_parts(head, page)
    }

    /// Returns where the result can be seen.
    async fn write_outcome(
        &self,
        token: Token,
        head: &http::response::Parts,
        body: Body,
    ) -> Option<HeaderValue> {
        let (engine, holder) = (self.page.engine(), &self.page.0.holder);
        let fields = &self.entered.fields;
        let text = |bytes: &Bytes| String::from_utf8_lossy(bytes).into_owned();
        let texts = fields.iter().filter_map(|field| match &field.value {
            Value::Text(value) => Some((text(&field.name), text(value))),
            Value::File(_) | Value::NoFile => None,
        });
        let texts = texts.collect();
        let outcome = Outcome {
            status: head.status.as_u16(),
            body: axum::body::to_bytes(body, engine.settings.max_result)
                .await
                .ok()?,
            replayed: head.headers.contains_key(&REPLAYED),
            token: self.page.sign(&token),
            action: token.action.path,
            form: fields.text(FORM_FIELD)?.to_owned(),
            fields: texts,
        };
        let note = engine.keyring.seal(
            &holder.browser,
            &postcard::to_extend(&outcome, vec![FORMAT]).ok()?,
        )?;
        engine
            .write_note(note_key(&self.page, token.submission()), &note)
            .await
            .ok()?;
        let joint = if self.back.contains('?') { '&' } else { '?' };
        format!(
            "{}{joint}{RESULT_PARAMETER}={}",
            self.back,
            token.submission()
        )
        .try_into()
        .ok()
    }

    /// For when the result can't be put on its page.
    fn summary(&self, status: StatusCode) -> String {
        let (title, text) = match status.is_success() {
            true => ("Sent", "This went through, and was done only once."),
            false => (
                "Failed",
                "The server answered with an error. Your browser's Back button returns to what you entered.",
            ),
        };
        document(title, text, &link_back(&self.back))
    }
}

impl Page {
    /// The result of a native submit, if this page was asked to show it for that form.
    pub(crate) fn outcome(&self, action: &str, form: &str) -> Option<&Outcome> {
        let outcome = self
            .0
            .outcome
            .get()
            .filter(|outcome| outcome.form == form)?;
        (self.route(action)?.action.path == outcome.action).then_some(outcome)
    }

    pub(super) async fn show_result<H: Handler>(
        self,
        mut request: Request<Body>,
        handler: H,
    ) -> Result<Response, H::Error> {
        let query = request.uri().query().unwrap_or_default().to_owned();
        let Some(outcome) = self.read_outcome(&query).await else {
            return Rendering(self, handler).handle(request).await;
        };
        let outcome = self.0.outcome.get_or_init(|| outcome);
        // The page must come back as text, to have its fields filled in.
        request.headers_mut().remove(header::ACCEPT_ENCODING);
        let response = Rendering(self.clone(), handler).handle(request).await?;
        if !is_html(response.headers()) {
            return Ok(response);
        }
        let (mut head, body) = response.into_parts();
        head.headers.remove(header::CONTENT_LENGTH);
        let Ok(html) = axum::body::to_bytes(body, usize::MAX).await else {
            return Ok(StatusCode::INTERNAL_SERVER_ERROR.into_response());
        };
        let refilled = str::from_utf8(&html)
            .ok()
            .and_then(|html| refill(html, &outcome.form, &outcome.fields));
        Ok(Response::from_parts(
            head,
            refilled.map_or_else(|| html.into(), Body::from),
        ))
    }

    async fn read_outcome(&self, query: &str) -> Option<Outcome> {
        let (_, id) = form_urlencoded::parse(query.as_bytes())
            .filter(|(name, _)| name == RESULT_PARAMETER)
            .last()?;
        let note = self
            .engine()
            .read_note(note_key(self, id.parse().ok()?))
            .await
            .ok()??;
        let plain = self.engine().keyring.open(&self.0.holder.browser, &note)?;
        let outcome: Outcome = postcard::from_bytes(plain.strip_prefix(&[FORMAT])?).ok()?;
        // It is not for the next user at this browser.
        self.verify(outcome.token.as_bytes(), None)
            .is_ok()
            .then_some(outcome)
    }
}
