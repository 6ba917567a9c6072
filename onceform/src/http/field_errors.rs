//! Field errors as a response: to an API's client, and to the kit's script.

use axum::{
    body::Body,
    response::{IntoResponse, Response},
};
use futures_util::{StreamExt, stream};
use http::{StatusCode, header};

use crate::{FieldErrors, protocol::FIELD_ERRORS_HEADER};

/// A 422 in `application/problem+json`, whose `errors` member maps each name to its message.
impl IntoResponse for FieldErrors {
    fn into_response(self) -> Response {
        const DETAIL: &str =
            "Some fields are wrong, so nothing was done. Correct them and send it again.";
        let errors = self
            .iter()
            .map(|(name, message)| (name.to_owned(), message.into()));
        let problem = serde_json::json!({
            "type": "urn:onceform:fields-invalid",
            "title": "Wrong fields",
            "status": StatusCode::UNPROCESSABLE_ENTITY.as_u16(),
            "detail": DETAIL,
            "code": "fields-invalid",
            "errors": errors.collect::<serde_json::Map<_, _>>(),
            "error": { "type": "invalid_request_error", "code": "fields-invalid", "message": DETAIL },
        });
        let kind = [(header::CONTENT_TYPE, "application/problem+json")];
        let mut response =
            (StatusCode::UNPROCESSABLE_ENTITY, kind, problem.to_string()).into_response();
        response.extensions_mut().insert(self);
        response
    }
}

/// Puts a response's field errors before its body, URL-encoded, with their length in a header. They
/// would be too long for a proxy as a header themselves.
pub(super) fn prepend(mut response: Response) -> Response {
    let Some(errors) = response.extensions_mut().remove::<FieldErrors>() else {
        return response;
    };
    let encoded = form_urlencoded::Serializer::new(String::new())
        .extend_pairs(errors.iter())
        .finish();
    let headers = response.headers_mut();
    headers.remove(header::CONTENT_LENGTH);
    headers.insert(FIELD_ERRORS_HEADER, encoded.len().into());
    response.map(|body| {
        Body::from_stream(stream::iter([Ok(encoded.into())]).chain(body.into_data_stream()))
    })
}
