//! The pages that the kit itself shows: what happened to a submit, and a way on.

use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use html_escape::{encode_quoted_attribute, encode_text};
use http::{HeaderMap, HeaderValue, header};

use super::{
    Offer,
    html::{CONTENT_TYPE, document},
    way_back,
};
use crate::{
    FieldErrors,
    http::{
        Refusal,
        forms::{Page, rendering::is_html, submit::Submitted},
        kept::REPLAYED,
        outgoing,
    },
    protocol::Code,
};

/// For the kit's own page. A result that is shown in a frame keeps the site's styles and pictures.
const POLICY: &str = "default-src 'none'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; \
    font-src 'self'";

/// A page that the kit shows to a browser with no script, in place of a handler's answer.
///
/// [`FormsLayer::pages`](crate::http::FormsLayer::pages) lets an app put it in its own layout and
/// language:
///
/// ```
/// # use onceform::{Notice, Onceform, Secret, http::NoticeReason, store::MemoryStore};
/// # let once = Onceform::new(MemoryStore::new(), Secret::random());
/// fn page(notice: &Notice) -> String {
///     let mut words = notice.words();
///     if notice.reason() == NoticeReason::Repeat {
///         words.title = "Schon gesendet".into();
///         words.button = "Noch einmal senden".into();
///     }
///     format!("<!DOCTYPE html><link rel=stylesheet href=/site.css>{}", notice.html(&words))
/// }
///
/// let layer = once.forms().pages(page);
/// ```
pub struct Notice {
    reason: NoticeReason,
    headers: HeaderMap,
    back: String,
    /// Whether its request had a good token.
    is_verified: bool,
    pub(super) refusal: Option<Refusal>,
    pub(super) result: Option<Shown>,
    pub(super) offer: Option<Offer>,
    pub(super) errors: FieldErrors,
}

/// Why a [`Notice`] is shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NoticeReason {
    /// The submit was refused.
    Refused(Code),
    /// The same was sent a moment ago from another page, so this didn't run.
    Repeat,
    /// The handler answered, and its result or its field errors can't be put on the form's own page.
    Answered,
}

/// Every word of a [`Notice`], as plain text.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct NoticeWords {
    /// The heading.
    pub title: String,
    /// What happened, and what to do.
    pub text: String,
    /// What became of the submission whose [result](Notice::result) is shown.
    pub outcome: String,
    /// The link to that result, or the title of its frame.
    pub see_result: String,
    /// Says that what was entered is kept.
    pub kept: String,
    /// Asks for a file again. Its field's name follows.
    pub choose_file: String,
    /// The label of the box to tick before something may be done a second time.
    pub confirm: String,
    /// The button that sends it.
    pub button: String,
    /// The link to the form's page.
    pub back: String,
}

/// A result, and how a person can see it.
pub(super) struct Shown {
    pub response: http::Response<Bytes>,
    pub link: Option<String>,
    /// A server function's is not, since it is encoded for a script.
    is_readable: bool,
}

impl Shown {
    pub fn new(response: http::Response<Bytes>, is_server_fn: bool) -> Self {
        let link = response
            .headers()
            .get(header::LOCATION)
            .and_then(|link| link.to_str().ok());
        // A browser doesn't follow a redirect to a script either.
        let is_web = |link: &&str| {
            let start = link.split(['/', '?', '#']).next().unwrap_or_default();
            !start.contains(':')
                || ["http:", "https:"]
                    .iter()
                    .any(|web| start.eq_ignore_ascii_case(web))
        };
        Self {
            link: link.filter(is_web).map(str::to_owned),
            is_readable: !is_server_fn
                && !response.headers().contains_key(header::CONTENT_DISPOSITION),
            response,
        }
    }

    fn html(&self, words: &NoticeWords) -> String {
        let text = str::from_utf8(self.response.body()).ok();
        let see = encode_quoted_attribute(&words.see_result);
        let result = match (
            &self.link,
            text.filter(|text| self.is_readable && !text.is_empty()),
        ) {
            (Some(link), _) => format!(
                r#"<p><a href="{}">{see}</a></p>"#,
                encode_quoted_attribute(link)
            ),
            // The sandbox runs no script and sends no form, so a stray click in it does nothing.
            (None, Some(html)) if is_html(self.response.headers()) => format!(
                r#"<iframe sandbox="allow-same-origin" title="{see}" width="100%" height="320" srcdoc="{}"></iframe>"#,
                encode_quoted_attribute(html)
            ),
            (None, Some(text)) => format!("<blockquote>{}</blockquote>", encode_text(text)),
            (None, None) => String::new(),
        };
        format!("<p>{}</p>{result}", encode_text(&words.outcome))
    }
}

impl Notice {
    pub(super) fn new(page: &Page, submitted: Option<&Submitted>, reason: NoticeReason) -> Self {
        Self {
            reason,
            headers: page.headers().clone(),
            back: way_back(page, submitted),
            is_verified: submitted.is_some_and(|submitted| submitted.token.is_some()),
            refusal: None,
            result: None,
            offer: None,
            errors: FieldErrors::new(),
        }
    }

    /// Why it is shown.
    pub fn reason(&self) -> NoticeReason {
        self.reason
    }

    /// The request's headers, such as `Accept-Language` and `Cookie`.
    pub fn headers(&self) -> &HeaderMap {
        &self.headers
    }

    /// The answer of the submission that did run, if there was one.
    pub fn result(&self) -> Option<&http::Response<Bytes>> {
        self.result.as_ref().map(|shown| &shown.response)
    }

    /// Its words in English.
    pub fn words(&self) -> NoticeWords {
        let (title, mut text) = match (&self.refusal, self.reason) {
            (Some(refusal), _) => (refusal.title(), refusal.to_string()),
            (None, NoticeReason::Repeat) => (
                "Already sent",
                "You sent this a moment ago, so it was not sent again.".into(),
            ),
            (None, _) if !self.errors.is_empty() => (
                "Not sent",
                "Some fields are wrong. Your browser's Back button returns to what you entered."
                    .into(),
            ),
            (None, _) => ("Sent", "This was received, and was run only once.".into()),
        };
        let code = self.refusal.as_ref().map(Refusal::code);
        text += match (code, &self.offer) {
            (Some(_), None) => " Go back to the form, which still has what you entered.",
            // A token that can't be checked hides its history, as after a change of secret.
            (Some(Code::TokenInvalid), _) => {
                " We can't tell whether this was sent before. If it was, sending it again will do \
                 it a second time."
            }
            _ => "",
        };
        let succeeded = self
            .result()
            .is_some_and(|result| result.status().as_u16() < 400);
        let outcome = match (self.reason, succeeded) {
            (NoticeReason::Answered, true) => "It went through.",
            (NoticeReason::Answered, false) => "It ended in an error.",
            (_, true) => "What you sent before went through.",
            (_, false) => "What you sent before ended in an error.",
        };
        let (confirm, button) = match code {
            Some(Code::InProgress) => ("", "Check again"),
            Some(Code::ContentChanged | Code::TooSoon) => ("Yes, send this too", "Send as new"),
            Some(Code::OutcomeUnknown) => ("Yes, even if it is done twice", "Send as new"),
            Some(Code::ResponseNotKept) | None => ("Yes, do it a second time", "Send as new"),
            Some(_) => ("Yes, even if it is done twice", "Send again"),
        };
        NoticeWords {
            title: title.into(),
            text,
            outcome: outcome.into(),
            see_result: "See the result".into(),
            kept: "What you entered is kept.".into(),
            choose_file: "Choose this file again:".into(),
            confirm: confirm.into(),
            button: button.into(),
            back: "Back to the page".into(),
        }
    }

    /// The notice in these words, as HTML to put in a page unescaped. It is a
    /// `<div class="onceform-notice">` with no styling.
    pub fn html(&self, words: &NoticeWords) -> String {
        let [title, text, back] = [&words.title, &words.text, &words.back].map(encode_text);
        let result = self
            .result
            .as_ref()
            .map(|shown| shown.html(words))
            .unwrap_or_default();
        let form = self
            .offer
            .as_ref()
            .map(|offer| offer.html(words))
            .unwrap_or_default();
        let errors = self
            .errors
            .iter()
            .map(|(_, message)| format!("<p>{}</p>", encode_text(message)));
        let errors: String = errors.collect();
        let link = encode_quoted_attribute(&self.back);
        format!(
            r#"<div class="onceform-notice"><h1>{title}</h1><p>{text}</p>{errors}{result}{form}<p><a href="{link}">{back}</a></p></div>"#
        )
    }

    fn document(&self, page: &Page) -> String {
        match &page.forms().render_notice {
            Some(render) => render(self),
            None => {
                let words = self.words();
                document(&words.title, &self.html(&words))
            }
        }
    }

    pub(super) fn respond(mut self, page: &Page) -> Response {
        let forms = page.forms();
        let html = outgoing::page(page.engine(), self.document(page).into(), self.is_verified);
        // With no room for what was entered, the notice sends the person back to the form.
        let html = html.unwrap_or_else(|_| {
            self.offer = None;
            self.result
                .iter_mut()
                .for_each(|shown| shown.is_readable = false);
            self.document(page).into()
        });
        let mut response = match &self.refusal {
            Some(refusal) => refusal.respond(CONTENT_TYPE, html),
            None => {
                let headers = [
                    (header::CONTENT_TYPE, CONTENT_TYPE),
                    (header::CACHE_CONTROL, "no-store"),
                ];
                (headers, html).into_response()
            }
        };
        let headers = response.headers_mut();
        if let Some(result) = self.result().filter(|_| self.refusal.is_none()) {
            for name in [&header::SET_COOKIE, &REPLAYED] {
                for value in result.headers().get_all(name) {
                    headers.append(name, value.clone());
                }
            }
        }
        let own = if forms.render_notice.is_none() {
            POLICY
        } else {
            "object-src 'none'"
        };
        // With nothing to press or to give away, it may say why in any site's frame.
        let policy = match (&self.offer, &self.result) {
            (None, None) => own.to_owned(),
            _ => format!(
                "{own}; frame-ancestors 'self' {}",
                forms.allowed_origins.join(" ")
            ),
        };
        headers.extend(
            HeaderValue::from_str(policy.trim_end())
                .ok()
                .map(|policy| (header::CONTENT_SECURITY_POLICY, policy)),
        );
        if self.offer.is_some() {
            page.set_cookie(headers);
        }
        response
    }
}

impl std::fmt::Debug for Notice {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Notice({:?})", self.reason)
    }
}
