//! Carries what a person entered through a notice, sealed, and gives it back byte for byte.
//!
//! Format 1 is the byte 1 and a [`Sealed`] in postcard, encrypted for one action.

use axum::body::Body;
use base64::{Engine as _, engine::general_purpose::URL_SAFE_NO_PAD};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::{HeaderValue, header, request::Parts};
use serde::{Deserialize, Serialize};

use crate::{
    engine::millis,
    http::{
        Refusal,
        forms::{Page, submit::Submitted},
        request::{self, Encoding, Fields, Room, Source, Value},
    },
    protocol::{Code, SEALED_FIELD},
};

const FORMAT: u8 = 1;

#[derive(Serialize, Deserialize)]
struct Sealed {
    /// `None` if the browser had no cookie, and so may go on having none.
    browser: Option<[u8; 16]>,
    user: Option<[u8; 16]>,
    expires_at: u64,
    entered: Entered,
}

#[derive(Serialize, Deserialize)]
enum Entered {
    UrlEncoded(Bytes),
    /// The names and bytes of the parts that are not files.
    Multipart(Vec<(Bytes, Bytes)>),
}

/// `None` if the body was not a form.
pub(super) fn seal(page: &Page, submitted: &Submitted) -> Option<String> {
    let texts = submitted
        .fields
        .iter()
        .filter_map(|field| match &field.value {
            Value::Text(text) => Some((field.name.clone(), text.clone())),
            Value::File(_) | Value::NoFile => None,
        });
    let engine = page.engine();
    let sealed = Sealed {
        browser: Some(*page.browser()).filter(|_| !page.is_new_browser()),
        user: page.holder().user,
        expires_at: engine.now() + millis(engine.settings.keep_receipts),
        entered: match &submitted.encoding {
            Encoding::UrlEncoded(text) => Entered::UrlEncoded(text.clone()),
            Encoding::Multipart => Entered::Multipart(texts.collect()),
            Encoding::Other => return None,
        },
    };
    let plain = postcard::to_extend(&sealed, vec![FORMAT]).ok()?;
    let sealed = engine
        .keyring
        .seal(&page.hash_action(page.path()), &plain)?;
    Some(URL_SAFE_NO_PAD.encode(sealed))
}

fn open(page: &Page, text: &str) -> Option<Sealed> {
    let (engine, sealed) = (page.engine(), URL_SAFE_NO_PAD.decode(text).ok()?);
    let plain = engine
        .keyring
        .open(&page.hash_action(page.path()), &sealed)?;
    let sealed: Sealed = postcard::from_bytes(plain.strip_prefix(&[FORMAT])?).ok()?;
    let is_theirs = sealed
        .browser
        .is_none_or(|browser| browser == *page.browser());
    (is_theirs && engine.now() < sealed.expires_at).then_some(sealed)
}

fn not_theirs() -> Refusal {
    Refusal::because(
        Code::TokenInvalid,
        "This page is too old, or was shown to someone else, so nothing was done.",
    )
}

/// A request extension, for the guard: what a notice's submit holds beside what was entered.
#[derive(Clone)]
struct Unsealed {
    shown_to: Option<[u8; 16]>,
    fields: Fields,
}

/// Adds a notice's token and choices to the fields that the guard has read. Only the guard, which
/// is inside the app's sign-in, can check who has sent them.
pub fn add_notice_fields(page: &Page, parts: &mut Parts, to: &mut Fields) -> Result<(), Refusal> {
    let Some(Unsealed { shown_to, fields }) = parts.extensions.remove() else {
        return Ok(());
    };
    if shown_to.is_some() && shown_to != page.holder().user {
        return Err(not_theirs());
    }
    to.adopt_kit_fields(fields);
    Ok(())
}

/// Turns the submit of a notice's form into the request that the person first made.
pub(super) async fn unseal(
    page: &Page,
    parts: &mut Parts,
    body: Body,
) -> Result<(Body, Room), Refusal> {
    let source = Source::Form { is_verified: false };
    let outer = request::receive(page.engine(), parts, body, source).await?;
    let sealed = outer.fields.text(SEALED_FIELD);
    let sealed = sealed.map(|text| open(page, text).ok_or_else(not_theirs));
    let (shown_to, entered) = match (sealed.transpose()?, outer.encoding) {
        (Some(sealed), _) => (sealed.user, sealed.entered),
        // The field's name was only part of somebody's text.
        (None, Encoding::UrlEncoded(text)) => (None, Entered::UrlEncoded(text)),
        (None, _) => return Ok((outer.body, outer.room)),
    };
    let fields = outer.fields;
    parts.extensions.insert(Unsealed { shown_to, fields });
    parts.headers.remove(header::CONTENT_LENGTH);
    let body = match entered {
        Entered::UrlEncoded(text) => {
            let kind = HeaderValue::from_static("application/x-www-form-urlencoded");
            parts.headers.insert(header::CONTENT_TYPE, kind);
            text.into()
        }
        // The notice's own parts follow: the files, chosen again, and the kit's fields.
        Entered::Multipart(texts) => {
            let kind = parts
                .headers
                .get(header::CONTENT_TYPE)
                .and_then(|kind| kind.to_str().ok());
            let boundary = multer::parse_boundary(kind.unwrap_or_default());
            let start = multipart_start(&boundary.map_err(|_| Code::BodyInvalid)?, &texts);
            Body::from_stream(stream::iter([Ok(start)]).chain(outer.body.into_data_stream()))
        }
    };
    Ok((body, outer.room))
}

fn multipart_start(boundary: &str, texts: &[(Bytes, Bytes)]) -> Bytes {
    let mut start = Vec::new();
    for (name, text) in texts {
        // Browsers have escaped a name's quotes already.
        let name = String::from_utf8_lossy(name).replace('"', "%22");
        let head =
            format!("--{boundary}\r\nContent-Disposition: form-data; name=\"{name}\"\r\n\r\n");
        start.extend([head.as_bytes(), text, b"\r\n"].into_iter().flatten());
    }
    start.into()
}
