//! Shows a server function's result, or any handler's field errors, on the form's own page, after a native submit.
//!
//! The result and the fields wait in a sealed note, and the browser is redirected to the page with
//! the submission's id, so that a refresh sends nothing.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use axum::{
    body::Body,
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use http::{HeaderValue, Request, StatusCode, header};
use serde::{Deserialize, Serialize};

use super::{Notice, NoticeReason, Shown, read, repeated, way_back};
use crate::{
    FieldErrors, SubmissionId,
    engine::{Engine, framing::hash_parts},
    http::{
        forms::{
            Page,
            deliver::did_nothing,
            rendering::{Rendering, is_html},
            submit::Submitted,
        },
        kept::REPLAYED,
        outgoing,
        request::Value,
        service::Handler,
    },
    protocol::{FORM_FIELD, RESULT_PARAMETER, is_secret},
    store::Key,
};

/// The note is this byte and an [`Outcome`] in postcard, sealed. The fields that serde skips follow
/// as a tuple. Format 1 lacks them.
const FORMAT: u8 = 2;

/// What a native submit came to.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Outcome {
    pub status: u16,
    /// The server function's result, encoded as for a script.
    pub body: Bytes,
    pub replayed: bool,
    pub token: String,
    pub(super) action: [u8; 12],
    pub(super) form: String,
    /// What was entered. Secrets and files are blank.
    pub(super) fields: Vec<(String, String)>,
    #[serde(skip)]
    pub did_nothing: bool,
    /// The id of the submission that ran, which is another if this one was a repeat.
    #[serde(skip)]
    pub run: String,
    #[serde(skip)]
    pub(super) errors: FieldErrors,
    /// Whether the page being rendered has asked for it.
    #[serde(skip)]
    pub(super) is_shown: AtomicBool,
}

impl Outcome {
    fn new(page: &Page, submitted: &Submitted, result: &http::Response<Bytes>) -> Option<Self> {
        let (token, errors) = (submitted.token?, result.extensions().get::<FieldErrors>());
        // Only an `OnceForm`, which has an id, can show any other result.
        (errors.is_some() || submitted.fields.text(FORM_FIELD).is_some()).then_some(())?;
        Some(Self {
            status: result.status().as_u16(),
            body: result.body().clone(),
            replayed: result.headers().contains_key(&REPLAYED),
            token: page.sign(&token),
            action: token.action.path,
            form: submitted
                .fields
                .text(FORM_FIELD)
                .unwrap_or_default()
                .to_owned(),
            fields: Vec::new(),
            did_nothing: did_nothing(result),
            run: repeated(result).unwrap_or(token.submission()).to_string(),
            errors: errors.cloned().unwrap_or_default(),
            is_shown: AtomicBool::new(false),
        })
    }

    async fn write(&self, page: &Page, id: SubmissionId) -> Option<()> {
        let plain = postcard::to_extend(
            &(self, self.did_nothing, &self.run, &self.errors),
            vec![FORMAT],
        )
        .ok()?;
        let note = page.engine().keyring.seal(page.browser(), &plain)?;
        page.engine()
            .write_note(note_key(page, id), &note)
            .await
            .ok()
    }

    async fn read(page: &Page, id: SubmissionId) -> Option<Self> {
        let note = page.engine().read_note(note_key(page, id)).await.ok()??;
        let plain = page.engine().keyring.open(page.browser(), &note)?;
        let (format, encoded) = plain.split_first()?;
        let (mut outcome, rest): (Self, _) = postcard::take_from_bytes(encoded).ok()?;
        (outcome.did_nothing, outcome.run, outcome.errors) = match *format {
            1 => (false, id.to_string(), FieldErrors::new()),
            FORMAT => postcard::from_bytes(rest).ok()?,
            _ => return None,
        };
        Some(outcome)
    }
}

fn note_key(page: &Page, id: SubmissionId) -> Key {
    Key(hash_parts(&[b"result", page.browser(), id.as_bytes()]))
}

fn location(page: &Page, submitted: &Submitted, id: SubmissionId) -> String {
    let back = way_back(page, Some(submitted));
    let joint = if back.contains('?') { '&' } else { '?' };
    format!("{back}{joint}{RESULT_PARAMETER}={id}")
}

pub(super) async fn lead_to_result(
    page: &Page,
    submitted: &Submitted,
    response: Response,
) -> Response {
    let result = read(page, response).await;
    let stored = async {
        let id = submitted.token?.submission();
        let outcome = Outcome {
            fields: storable(submitted),
            ..Outcome::new(page, submitted, result.as_ref()?)?
        };
        outcome.write(page, id).await?;
        HeaderValue::try_from(location(page, submitted, id)).ok()
    };
    match (stored.await, result) {
        (Some(location), Some(result)) => {
            let mut headers = result.into_parts().0.headers;
            headers.remove(header::CONTENT_LENGTH);
            headers.insert(header::LOCATION, location);
            (StatusCode::SEE_OTHER, headers).into_response()
        }
        (_, result) => {
            let mut notice = Notice::new(page, Some(submitted), NoticeReason::Answered);
            let errors = result
                .as_ref()
                .and_then(|result| result.extensions().get().cloned());
            notice.errors = errors.unwrap_or_default();
            notice.result = result.map(|result| Shown::new(result, true));
            notice.respond(page)
        }
    }
}

/// Links a notice to the page that shows the result which this submit's token already has.
pub(super) async fn link(page: &Page, submitted: &Submitted, shown: &mut Shown) -> Option<()> {
    let id = submitted
        .token
        .filter(|_| shown.link.is_none())?
        .submission();
    if Outcome::read(page, id).await.is_none() {
        Outcome::new(page, submitted, &shown.response)?
            .write(page, id)
            .await?;
    }
    shown.link = Some(location(page, submitted, id));
    Some(())
}

fn storable(submitted: &Submitted) -> Vec<(String, String)> {
    let text = |bytes: &Bytes| String::from_utf8_lossy(bytes).into_owned();
    let fields = submitted.fields.iter().map(|field| {
        let name = text(&field.name);
        let value = match &field.value {
            Value::Text(value) => Some(text(value)),
            Value::File(_) | Value::NoFile => None,
        };
        let value = value.filter(|value| !is_secret(&name, "", "", value));
        (name, value.unwrap_or_default())
    });
    fields.collect()
}

impl Page {
    /// The result of a native submit, if this page was asked to show it for that form.
    #[cfg(feature = "leptos")]
    pub(crate) fn outcome(&self, action: &str, form: &str) -> Option<&Outcome> {
        self.take_outcome(action, |outcome| outcome.form == form)
    }

    pub(super) fn take_outcome(
        &self,
        action: &str,
        fits: impl Fn(&Outcome) -> bool,
    ) -> Option<&Outcome> {
        let outcome = self.0.outcome.get().filter(|outcome| {
            fits(outcome) && self.is_action(&outcome.action, action) && self.may_see(outcome)
        })?;
        outcome.is_shown.store(true, Relaxed);
        Some(outcome)
    }

    /// A result is not for the next user at this browser.
    fn may_see(&self, outcome: &Outcome) -> bool {
        self.verify(outcome.token.as_bytes(), None).is_ok()
    }

    pub(in crate::http::forms) async fn show_result<H: Handler>(
        self,
        mut request: Request<Body>,
        handler: H,
    ) -> Result<Response, H::Error> {
        let query = request.uri().query().unwrap_or_default().to_owned();
        let Some(outcome) = self.asked_outcome(&query).await else {
            return Rendering(self, handler).handle(request).await;
        };
        let outcome = self.0.outcome.get_or_init(|| outcome);
        // The page must come back as text, to have its fields filled in.
        request.headers_mut().remove(header::ACCEPT_ENCODING);
        let response = Rendering(self.clone(), handler).handle(request).await?;
        if !self.may_see(outcome) {
            return Ok(response);
        }
        // A streamed page asks for the outcome as it is read.
        let response = match is_html(response.headers()) {
            true => fill_in(self.engine(), response, outcome).await,
            false => response,
        };
        if outcome.errors.is_empty() || outcome.is_shown.load(Relaxed) {
            return Ok(response);
        }
        let mut notice = Notice::new(&self, None, NoticeReason::Answered);
        notice.errors = outcome.errors.clone();
        Ok(notice.respond(&self))
    }

    async fn asked_outcome(&self, query: &str) -> Option<Outcome> {
        let (_, id) = form_urlencoded::parse(query.as_bytes())
            .filter(|(name, _)| name == RESULT_PARAMETER)
            .last()?;
        Outcome::read(self, id.parse().ok()?).await
    }
}

async fn fill_in(engine: &Engine, page: Response, outcome: &Outcome) -> Response {
    let (mut head, body) = page.into_parts();
    head.headers.remove(header::CONTENT_LENGTH);
    let Ok(html) = axum::body::to_bytes(body, usize::MAX).await else {
        return StatusCode::INTERNAL_SERVER_ERROR.into_response();
    };
    let filled = str::from_utf8(&html)
        .ok()
        .and_then(|html| fill_once_form(html, outcome));
    let body = outgoing::page(engine, filled.map_or(html, Bytes::from), true);
    body.map(|body| Response::from_parts(head, body))
        .into_response()
}

#[cfg(feature = "leptos")]
fn fill_once_form(html: &str, outcome: &Outcome) -> Option<String> {
    let html = super::refill::refill(html, outcome)?;
    match outcome.errors.is_empty() {
        true => Some(html),
        false => super::annotate::annotate(&html, &outcome.form, &outcome.errors),
    }
}

/// A template fills in its own form.
#[cfg(not(feature = "leptos"))]
fn fill_once_form(_: &str, _: &Outcome) -> Option<String> {
    None
}
