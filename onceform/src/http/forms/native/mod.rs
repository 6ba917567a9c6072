//! Submits that a browser makes by itself, with no script to read the answer.

#[cfg(feature = "leptos")]
mod annotate;
mod arrival;
mod html;
mod notice;
mod offer;
#[cfg(feature = "leptos")]
mod refill;
mod rejected;
mod result_page;
mod sealed;
mod shown;

use axum::response::Response;
use http::{Uri, header, uri::PathAndQuery};

pub(crate) use self::result_page::Outcome;
pub(super) use self::{
    arrival::{Arrival, receive},
    html::hidden_input,
    sealed::add_notice_fields,
    shown::shown_unedited,
};
use self::{notice::Shown, offer::Offer};
pub use self::{
    notice::{Notice, NoticeReason, NoticeWords},
    rejected::Rejected,
};
use super::{Page, browser, submit::Submitted};
use crate::{
    FieldErrors, SubmissionId,
    http::{Refusal, kept},
    protocol::{PAGE_FIELD, REPEAT_HEADER},
};

/// `submitted` is `None` if the body was refused unread.
pub(super) async fn deliver(
    page: &Page,
    submitted: Option<Box<Submitted>>,
    answer: Result<Response, Refusal>,
) -> Response {
    let submitted = submitted.as_deref();
    match (answer, submitted) {
        (Err(refusal), _) => refuse(page, submitted, refusal).await,
        (Ok(response), Some(submitted)) if belongs_on_its_page(page, &response) => {
            result_page::lead_to_result(page, submitted, response).await
        }
        (Ok(response), Some(submitted)) if let Some(earlier) = repeated(&response) => {
            ask_to_repeat(page, submitted, earlier, response).await
        }
        (Ok(mut response), _) => {
            // A server function names its redirect without a status for it.
            if is_server_fn(page) && response.headers().contains_key(header::LOCATION) {
                *response.status_mut() = http::StatusCode::SEE_OTHER;
            }
            response
        }
    }
}

fn is_server_fn(page: &Page) -> bool {
    page.forms().mounts.server_fn(page.path()).is_some()
}

/// Field errors do, and so does a server function's answer unless it is a redirect or a download.
fn belongs_on_its_page(page: &Page, response: &Response) -> bool {
    let has = |name| response.headers().contains_key(name);
    response.extensions().get::<FieldErrors>().is_some()
        || (is_server_fn(page) && !has(header::LOCATION) && !has(header::CONTENT_DISPOSITION))
}

/// The submission that an answer is the result of, if this one only repeats it.
fn repeated<B>(response: &http::Response<B>) -> Option<SubmissionId> {
    response
        .headers()
        .get(REPEAT_HEADER)?
        .to_str()
        .ok()?
        .parse()
        .ok()
}

async fn ask_to_repeat(
    page: &Page,
    submitted: &Submitted,
    earlier: SubmissionId,
    response: Response,
) -> Response {
    let result = read(page, response).await;
    let mut notice = Notice::new(page, Some(submitted), NoticeReason::Repeat);
    notice.offer = Offer::repeat(page, submitted, earlier);
    notice.result = result.map(|result| Shown::new(result, is_server_fn(page)));
    notice.respond(page)
}

async fn refuse(page: &Page, submitted: Option<&Submitted>, refusal: Refusal) -> Response {
    // Another site must not get its fields put behind a button with a good token.
    let submitted = submitted.filter(|sent| sent.token.is_some() || !page.is_from_stranger());
    let mut notice = Notice::new(page, submitted, NoticeReason::Refused(refusal.code()));
    // A frame that is denied the cookie would be denied it again, so a button there can't help.
    let is_shut_out = refusal.is_cookie_missing() && browser::is_framed(page.headers());
    if let Some(submitted) = submitted.filter(|_| !is_shut_out) {
        notice.offer = Offer::after(refusal.code(), page, submitted).await;
        let first = submitted.first_result.as_ref().and_then(kept::decode);
        notice.result = first.map(|(first, _)| Shown::new(first, is_server_fn(page)));
        if let Some(shown) = notice.result.as_mut().filter(|_| is_server_fn(page)) {
            result_page::link(page, submitted, shown).await;
        }
    }
    notice.refusal = Some(refusal);
    notice.respond(page)
}

async fn read(page: &Page, response: Response) -> Option<http::Response<bytes::Bytes>> {
    let (head, body) = response.into_parts();
    let body = axum::body::to_bytes(body, page.engine().settings.max_result).await;
    Some(http::Response::from_parts(head, body.ok()?))
}

/// The page that held the form: a path on this site, whatever the form claims.
fn way_back(page: &Page, submitted: Option<&Submitted>) -> String {
    let named = submitted.and_then(|submitted| submitted.fields.text(PAGE_FIELD)?.parse().ok());
    let referer = || {
        let uri = Uri::try_from(page.headers().get(header::REFERER)?.as_bytes()).ok()?;
        uri.into_parts()
            .path_and_query
            .filter(|_| !page.is_from_stranger())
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
