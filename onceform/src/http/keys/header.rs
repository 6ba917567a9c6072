//! Reads the `Idempotency-Key` header, however a client or a proxy has written it.

use std::borrow::Cow;

use http::{HeaderMap, HeaderName};

use crate::protocol::{Code, KEY_HEADER};

const MAX_KEY_CHARACTERS: usize = 255;
pub(in crate::http) static KEY: HeaderName = HeaderName::from_static(KEY_HEADER);

pub(super) fn read_key(headers: &HeaderMap) -> Result<Option<Cow<'_, str>>, Code> {
    let mut found = None;
    for value in headers.get_all(&KEY) {
        let text = str::from_utf8(value.as_bytes()).map_err(|_| Code::KeyInvalid)?;
        let key = unfold(text)
            .or_else(|| parse_key(text))
            .ok_or(Code::KeyInvalid)?;
        if *found.get_or_insert_with(|| key.clone()) != key {
            return Err(Code::KeyInvalid);
        }
    }
    Ok(found)
}

/// The one key in a header that was sent several times, and that a proxy joined with commas. The
/// key may hold commas of its own.
fn unfold(text: &str) -> Option<Cow<'_, str>> {
    if !text.contains(',') {
        return None;
    }
    let ends = text.match_indices(',').map(|(comma, _)| comma);
    let ends: Vec<usize> = ends.chain([text.len()]).collect();
    let mut sizes = (1..=ends.len() / 2).filter(|&size| ends.len().is_multiple_of(size));
    sizes.find_map(|size| {
        let mut start = 0;
        let mut copies = ends
            .iter()
            .skip(size - 1)
            .step_by(size)
            .map(|&end| parse_key(&text[std::mem::replace(&mut start, end + 1)..end]));
        let first = copies.next()??;
        copies
            .all(|copy| copy.as_ref() == Some(&first))
            .then_some(first)
    })
}

/// The draft's key is a structured-field string. Most clients send it bare.
fn parse_key(text: &str) -> Option<Cow<'_, str>> {
    let text = text.trim();
    let key = match text.strip_prefix('"') {
        None => text.into(),
        Some(_) if text.is_ascii() => {
            let item: sfv::Item = sfv::Parser::new(text).parse().ok()?;
            item.bare_item.as_string()?.as_str().to_owned().into()
        }
        // Structured fields are ASCII only, but a key that is good bare is good quoted.
        Some(rest) => rest
            .strip_suffix('"')
            .filter(|key| !key.contains(['"', '\\']))?
            .into(),
    };
    let fits =
        |key: &str| key.len() <= MAX_KEY_CHARACTERS || key.chars().count() <= MAX_KEY_CHARACTERS;
    Some(key).filter(|key: &Cow<str>| !key.is_empty() && fits(key))
}
