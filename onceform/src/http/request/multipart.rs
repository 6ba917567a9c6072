//! Reads a multipart body's fields as it arrives. Files are hashed, and never held in memory.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bytes::Bytes;
use futures_util::stream;
use http::{HeaderMap, header};

use super::{Field, Fields, Intake, Value, fields::FIELD_SIZE};
use crate::{
    engine::framing::frame,
    http::Refusal,
    protocol::{Code, SEALED_FIELD},
};

/// The parser holds all that it can't place yet, so a body with no boundaries must be stopped.
const MAX_UNPLACED: usize = 1 << 20;
/// The parser is fed this much at a time, so that one large chunk doesn't count as unplaced.
const LARGEST_PIECE: usize = MAX_UNPLACED / 8;

pub(super) async fn read(intake: &mut Intake<'_>, headers: &HeaderMap) -> Result<Fields, Refusal> {
    let content_type = headers
        .get(header::CONTENT_TYPE)
        .and_then(|value| value.to_str().ok());
    let boundary = multer::parse_boundary(content_type.unwrap_or_default()).map_err(refusal)?;
    let max_text = intake.engine.settings.max_body;
    let (unplaced, unreserved) = (AtomicUsize::new(0), AtomicUsize::new(0));
    // The parser's buffer keeps the largest size that it has had.
    let largest = AtomicUsize::new(0);
    let chunks = stream::try_unfold((&mut *intake, Bytes::new()), |(intake, mut rest)| async {
        // The parser takes chunks for as long as they are ready. This makes it stop and parse.
        tokio::task::yield_now().await;
        if unplaced.load(Relaxed) > MAX_UNPLACED {
            return Err(refusal(multer::Error::IncompleteHeaders));
        }
        intake.room.add_memory(unreserved.swap(0, Relaxed))?;
        if rest.is_empty() {
            let Some(chunk) = intake.next_stored().await? else {
                return Ok(None);
            };
            rest = chunk;
        }
        let piece = rest.split_to(rest.len().min(LARGEST_PIECE));
        let buffered = unplaced.fetch_add(piece.len(), Relaxed) + piece.len();
        let growth = buffered.saturating_sub(largest.fetch_max(buffered, Relaxed));
        intake.room.add_memory(2 * growth)?;
        Ok(Some((piece, (intake, rest))))
    });
    let mut parts = multer::Multipart::new(chunks, boundary);
    let (mut fields, mut text_left) = (Fields::default(), max_text);
    // A whole form, sealed and in base64, is longer than the form was.
    let mut sealed_left = max_text.saturating_mul(2).saturating_add(1024);
    let mut count_text = |name: &Bytes, length: usize| {
        unreserved.fetch_add(length, Relaxed);
        let left = match name == SEALED_FIELD {
            true => &mut sealed_left,
            false => &mut text_left,
        };
        *left = (left.checked_sub(length))
            .ok_or_else(|| Refusal::too_large("form's text", max_text, "bytes"))?;
        Ok::<_, Refusal>(())
    };
    while let Some(mut part) = parts.next_field().await.map_err(refusal)? {
        unplaced.store(0, Relaxed);
        let name = Bytes::copy_from_slice(part.name().unwrap_or_default().as_bytes());
        unreserved.fetch_add(FIELD_SIZE, Relaxed);
        count_text(&name, name.len())?;
        let (mut file, mut text, mut length) = (start_file(&part), Vec::new(), 0);
        while let Some(chunk) = part.chunk().await.map_err(refusal)? {
            unplaced.store(0, Relaxed);
            length += chunk.len();
            if let Some(file) = &mut file {
                file.update(&chunk);
            } else {
                count_text(&name, chunk.len())?;
                text.extend_from_slice(&chunk);
            }
        }
        let value = match file {
            Some(_) if length == 0 && part.file_name() == Some("") => Value::NoFile,
            Some(file) => Value::File(file.finalize()),
            None => Value::Text(text.into_boxed_slice().into()),
        };
        fields.push(Field { name, value })?;
    }
    drop(parts);
    intake.room.in_memory -= 2 * largest.into_inner();
    intake.room.add_memory(unreserved.into_inner())?;
    Ok(fields)
}

/// A hasher that has taken the file's name and type, or `None` if the part is text.
fn start_file(part: &multer::Field<'_>) -> Option<blake3::Hasher> {
    let media_type = part
        .content_type()
        .map(|media_type| media_type.essence_str());
    if part.file_name().is_none() && media_type.is_none_or(|media_type| media_type == "text/plain")
    {
        return None;
    }
    let mut label = Vec::new();
    frame(&mut label, part.file_name().unwrap_or_default().as_bytes());
    frame(&mut label, media_type.unwrap_or_default().as_bytes());
    let mut hasher = blake3::Hasher::new();
    hasher.update(&label);
    Some(hasher)
}

/// The parser's own messages quote field names, so they are not passed on.
fn refusal(error: multer::Error) -> Refusal {
    let why = match error {
        multer::Error::StreamReadFailed(cause) => match cause.downcast() {
            Ok(refusal) => return *refusal,
            Err(_) => "it could not be read",
        },
        multer::Error::NoBoundary | multer::Error::DecodeContentType(_) => {
            "its Content-Type names no boundary"
        }
        multer::Error::IncompleteStream | multer::Error::IncompleteFieldData { .. } => {
            "it ends before its last boundary, or its lines don't end in CRLF"
        }
        _ => "a part's boundary or headers are malformed",
    };
    Refusal::because(
        Code::BodyInvalid,
        format!("The body is not multipart: {why}. Nothing was done."),
    )
}
