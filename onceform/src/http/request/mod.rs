//! Reads a request whole, within the limits, and hashes what it means.

mod fields;
mod intake;
mod multipart;
mod room;

use std::borrow::Cow;

use axum::{
    body::Body,
    extract::{DefaultBodyLimit, OriginalUri},
};
use bytes::Bytes;
use http::{HeaderMap, Request, header, request::Parts};
use percent_encoding::percent_decode;

use self::intake::Intake;
pub(super) use self::{
    fields::{Field, Fields, Value},
    intake::{LONGEST_SILENCE, discard},
    room::Room,
};
use super::Refusal;
use crate::{
    engine::{
        Engine,
        framing::frame,
        json::{self, JsonError},
    },
    protocol::{Code, TOKEN_FIELD},
};

/// What axum's extractors take unless they are told otherwise.
const AXUM_BODY_LIMIT: usize = 2 << 20;

/// Hashing JSON takes up to this many times its length, as for a text of `[0,0,0]`.
const JSON_WORKING_FACTOR: usize = 3;

pub(super) struct Received {
    pub content: blake3::Hash,
    /// A form's fields. Of a JSON body, only its token.
    pub fields: Fields,
    pub encoding: Encoding,
    pub body: Body,
    pub room: Room,
}

/// How a form's fields were sent.
pub(super) enum Encoding {
    /// With the text, less the kit's own fields.
    UrlEncoded(Bytes),
    Multipart,
    /// The body is not a form.
    Other,
}

enum Format {
    Json,
    UrlEncoded,
    Multipart,
    Opaque,
}

/// What is known of a request before its body is read.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Source {
    Key,
    /// `is_verified` is whether it has a good token in its header.
    Form {
        is_verified: bool,
    },
}

/// For a form, the kit's own fields are taken out of a URL-encoded body.
pub(super) async fn receive(
    engine: &Engine,
    parts: &mut Parts,
    body: Body,
    source: Source,
) -> Result<Received, Refusal> {
    let (is_form, is_verified) = match source {
        Source::Key => (false, true),
        Source::Form { is_verified } => (true, is_verified),
    };
    let format = format(&parts.headers);
    let limit = match format {
        Format::Multipart => engine.settings.max_upload,
        _ => engine.settings.max_body,
    };
    let mut intake = Intake::new(engine, &parts.headers, body, limit, is_verified)?;
    let mut meaning = Vec::with_capacity(256);
    write_target(parts, &mut meaning)?;
    let (mut fields, mut encoding) = (Fields::default(), Encoding::Other);
    // Memory that is needed only to make the hash.
    let mut working = 0;
    let body = match format {
        Format::Json => {
            let text = intake.in_memory().await?;
            working = text.len() * JSON_WORKING_FACTOR;
            intake.room.add_memory(working)?;
            fields = write_json(&text, is_form, &mut meaning)?;
            text.into()
        }
        Format::UrlEncoded => {
            let mut text = intake.in_memory().await?;
            working = text.len();
            intake
                .room
                .add_memory(working + Fields::size_when_parsed(&text))?;
            if is_form {
                (fields, text) = Fields::of_form(&text)?;
                parts.headers.remove(header::TRANSFER_ENCODING);
                parts
                    .headers
                    .insert(header::CONTENT_LENGTH, text.len().into());
                encoding = Encoding::UrlEncoded(text.clone());
            } else {
                fields = Fields::parse(&text)?;
            }
            fields.write_meaning(true, &mut meaning);
            text.into()
        }
        Format::Multipart => {
            fields = Box::pin(multipart::read(&mut intake, &parts.headers)).await?;
            let body = Box::pin(intake.stored()).await?;
            working = fields.text_length();
            intake.room.add_memory(working)?;
            fields.write_meaning(true, &mut meaning);
            encoding = Encoding::Multipart;
            body
        }
        Format::Opaque => Box::pin(write_opaque(&mut intake, &parts.headers, &mut meaning)).await?,
    };
    if limit != AXUM_BODY_LIMIT {
        raise_extractor_limit(parts, limit);
    }
    intake.room.in_memory -= working;
    Ok(Received {
        content: blake3::hash(&meaning),
        fields,
        encoding,
        body,
        room: intake.room.keep()?,
    })
}

fn media_type(headers: &HeaderMap) -> &[u8] {
    let value = headers
        .get(header::CONTENT_TYPE)
        .map_or(&[][..], |value| value.as_bytes());
    value
        .split(|&byte| byte == b';')
        .next()
        .unwrap_or_default()
        .trim_ascii()
}

fn format(headers: &HeaderMap) -> Format {
    let media_type = media_type(headers);
    let is = |name: &str| media_type.eq_ignore_ascii_case(name.as_bytes());
    let suffix = media_type.last_chunk::<5>();
    let encoding = headers.get(header::CONTENT_ENCODING);
    if encoding.is_some_and(|encoding| !encoding.as_bytes().eq_ignore_ascii_case(b"identity")) {
        Format::Opaque
    } else if is("application/json") || suffix.is_some_and(|end| end.eq_ignore_ascii_case(b"+json"))
    {
        Format::Json
    } else if is("application/x-www-form-urlencoded") {
        Format::UrlEncoded
    } else if is("multipart/form-data") {
        Format::Multipart
    } else {
        Format::Opaque
    }
}

/// Each segment is decoded by itself, so that `%2F` stays apart from `/`.
pub(super) fn write_path(path: &str, out: &mut Vec<u8>) {
    for segment in path.as_bytes().split(|&byte| byte == b'/') {
        out.push(b'/');
        frame(out, &Cow::from(percent_decode(segment)));
    }
}

pub(super) fn write_target(parts: &Parts, out: &mut Vec<u8>) -> Result<(), Refusal> {
    // A nested router sees only the end of the path, which two routes may share.
    let uri = parts
        .extensions
        .get::<OriginalUri>()
        .map_or(&parts.uri, |original| &original.0);
    frame(out, parts.method.as_str().as_bytes());
    write_path(uri.path(), out);
    if let Some(query) = uri.query() {
        Fields::parse(&Bytes::copy_from_slice(query.as_bytes()))?.write_meaning(false, out);
    }
    out.push(b'\n');
    Ok(())
}

fn write_json(text: &[u8], is_form: bool, out: &mut Vec<u8>) -> Result<Fields, Refusal> {
    if text.trim_ascii().is_empty() {
        return Ok(Fields::default());
    }
    out.reserve(text.len() + 1);
    out.push(b'j');
    match json::write_meaning(text, is_form.then_some(TOKEN_FIELD), out) {
        Ok(token) => Ok(token.map(Fields::of_token).unwrap_or_default()),
        Err(JsonError::TooDeep) => Err(Refusal::too_large(
            "JSON's nesting",
            json::MAX_DEPTH,
            "levels",
        )),
        Err(JsonError::Malformed(why)) => Err(Refusal::because(
            Code::BodyInvalid,
            format!("The body is not JSON in UTF-8: {why}. Nothing was done."),
        )),
    }
}

async fn write_opaque(
    intake: &mut Intake<'_>,
    headers: &HeaderMap,
    out: &mut Vec<u8>,
) -> Result<Body, Refusal> {
    let mut hasher = blake3::Hasher::new();
    while let Some(chunk) = intake.next_stored().await? {
        hasher.update(&chunk);
    }
    if hasher.count() > 0 {
        out.push(b'o');
        frame(out, &media_type(headers).to_ascii_lowercase());
        out.extend_from_slice(hasher.finalize().as_bytes());
    }
    intake.stored().await
}

/// Otherwise an extractor would refuse, after the claim, a body that the guard has accepted.
fn raise_extractor_limit(parts: &mut Parts, limit: usize) {
    let mut carrier = Request::new(());
    DefaultBodyLimit::max(limit).apply(&mut carrier);
    parts.extensions.extend(carrier.into_parts().0.extensions);
}
