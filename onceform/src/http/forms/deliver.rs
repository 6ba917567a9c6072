//! Gives a guard's answer the shape that its sender understands.

use axum::response::{IntoResponse, Response};
use http::{HeaderName, HeaderValue, StatusCode, header};

use super::{Page, browser::Sender, native};
use crate::{
    http::{Refusal, field_errors, receipt::DidNothing},
    protocol::{ANSWER_HEADER, DID_NOTHING, LOCATION_HEADER},
};

static ANSWER: HeaderName = HeaderName::from_static(ANSWER_HEADER);

pub(super) async fn deliver(page: &Page, answer: Result<Response, Refusal>) -> Response {
    if !page.has_entered_form_guard() {
        return answer.into_response();
    }
    let mut submitted = page.take_submitted();
    if answer.as_ref().is_ok_and(did_nothing)
        && let Some(replaced) = submitted.as_mut().and_then(|sent| sent.replaced.take())
    {
        Box::pin(replaced.undo(page)).await;
    }
    match page.sender() {
        Sender::Native => Box::pin(native::deliver(page, submitted, answer)).await,
        Sender::Script => answer
            .map(mark_as_answer)
            .map(field_errors::prepend)
            .into_response(),
        Sender::Client { .. } => answer.into_response(),
    }
}

pub(super) fn did_nothing<B>(response: &http::Response<B>) -> bool {
    response.extensions().get::<DidNothing>().is_some()
}

/// Lets the form tell the app's answer from a proxy's, and see a redirect that a browser's request
/// would otherwise follow by itself.
fn mark_as_answer(mut response: Response) -> Response {
    let mark = if did_nothing(&response) {
        DID_NOTHING
    } else {
        "1"
    };
    (response.headers_mut()).insert(&ANSWER, HeaderValue::from_static(mark));
    if response.status().is_redirection()
        && let Some(location) = response.headers_mut().remove(header::LOCATION)
    {
        response.headers_mut().insert(LOCATION_HEADER, location);
        *response.status_mut() = StatusCode::OK;
    }
    response
}
