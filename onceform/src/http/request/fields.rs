//! The fields of a form or a query, whichever way they were encoded.

use std::borrow::Cow;

use bytes::Bytes;
use percent_encoding::percent_decode;

use crate::{
    engine::framing::frame,
    http::Refusal,
    protocol::{AGAIN_FIELD, FIELD_PREFIX, TOKEN_FIELD},
};

const MAX_FIELDS: usize = 100_000;
/// The memory that a parsed field takes beside its name and text, with its allocations' overhead.
pub(super) const FIELD_SIZE: usize = 256;

/// Names and texts are bytes, since decoding another charset as UTF-8 would make unlike ones equal.
#[derive(Clone, Default)]
pub(in crate::http) struct Fields(Vec<Field>);

#[derive(Clone)]
pub(in crate::http) struct Field {
    pub name: Bytes,
    pub value: Value,
}

#[derive(Clone)]
pub(in crate::http) enum Value {
    Text(Bytes),
    /// A hash of the file's name, type and bytes.
    File(blake3::Hash),
    /// A file input in which nothing was chosen.
    NoFile,
}

impl Field {
    fn parse(pair: &[u8], within: &Bytes) -> Self {
        let decode = |part: &[u8]| match part.iter().any(|byte| matches!(byte, b'+' | b'%')) {
            true => {
                let spaced: Vec<u8> = part
                    .iter()
                    .map(|&byte| if byte == b'+' { b' ' } else { byte })
                    .collect();
                Cow::from(percent_decode(&spaced)).into_owned().into()
            }
            false => within.slice_ref(part),
        };
        let mut halves = pair.splitn(2, |&byte| byte == b'=');
        let mut half = || decode(halves.next().unwrap_or_default());
        Self {
            name: half(),
            value: Value::Text(half()),
        }
    }

    pub fn is_the_kits(&self) -> bool {
        self.name.starts_with(FIELD_PREFIX.as_bytes())
    }
}

impl FromIterator<Field> for Fields {
    fn from_iter<I: IntoIterator<Item = Field>>(fields: I) -> Self {
        Self(fields.into_iter().collect())
    }
}

fn pairs(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|&byte| byte == b'&')
        .filter(|pair| !pair.is_empty())
}

impl Fields {
    /// At most how much memory a URL-encoded text's fields take, with the copy that a form needs.
    pub fn size_when_parsed(text: &[u8]) -> usize {
        pairs(text).take(MAX_FIELDS).count() * FIELD_SIZE + 2 * text.len()
    }

    pub fn text_length(&self) -> usize {
        let length = |field: &Field| match &field.value {
            Value::Text(text) => field.name.len() + text.len(),
            Value::File(_) | Value::NoFile => field.name.len(),
        };
        self.iter().map(length).sum()
    }

    pub fn parse(text: &Bytes) -> Result<Self, Refusal> {
        let mut fields = Self::default();
        pairs(text).try_for_each(|pair| fields.push(Field::parse(pair, text)))?;
        Ok(fields)
    }

    /// A form's fields, and its text without the kit's.
    pub fn of_form(text: &Bytes) -> Result<(Self, Bytes), Refusal> {
        let mut fields = Self::default();
        let mut rest = Vec::with_capacity(text.len());
        let mut keep = |pair: &[u8]| {
            if !rest.is_empty() {
                rest.push(b'&');
            }
            rest.extend_from_slice(pair);
        };
        for pair in pairs(text) {
            let field = Field::parse(pair, text);
            match &field.value {
                // "Try again" stands in for the named button that sent the form the first time.
                Value::Text(button) if field.name == AGAIN_FIELD && button.contains(&b'=') => {
                    for pair in pairs(button) {
                        keep(pair);
                        fields.push(Field::parse(pair, button))?;
                    }
                }
                _ if field.is_the_kits() => {}
                _ => keep(pair),
            }
            fields.push(field)?;
        }
        Ok((fields, rest.into()))
    }

    pub fn of_token(token: String) -> Self {
        Self(vec![Field {
            name: TOKEN_FIELD.into(),
            value: Value::Text(token.into()),
        }])
    }

    pub fn push(&mut self, field: Field) -> Result<(), Refusal> {
        if self.0.len() == MAX_FIELDS {
            return Err(Refusal::too_large("form", MAX_FIELDS, "fields"));
        }
        self.0.push(field);
        Ok(())
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.iter().any(|field| field.name == name)
    }

    /// The first text under this name that is not blank, trimmed.
    pub fn text(&self, name: &str) -> Option<&str> {
        self.0
            .iter()
            .filter(|field| field.name == name)
            .find_map(|field| match &field.value {
                Value::Text(text) => str::from_utf8(text.trim_ascii())
                    .ok()
                    .filter(|text| !text.is_empty()),
                Value::File(_) | Value::NoFile => None,
            })
    }

    /// The app's own fields, as they were sent.
    pub fn iter(&self) -> impl Iterator<Item = &Field> {
        self.0.iter().filter(|field| !field.is_the_kits())
    }

    /// Adds the kit's own fields of another form.
    pub fn adopt_kit_fields(&mut self, other: Self) {
        self.0
            .extend(other.0.into_iter().filter(Field::is_the_kits));
    }

    /// Fields of one name keep their order. `in_body` makes every kind of line end alike.
    pub fn write_meaning(&self, in_body: bool, out: &mut Vec<u8>) {
        let plain = |text| {
            if in_body {
                unify_line_ends(text)
            } else {
                Cow::Borrowed(text)
            }
        };
        let mut sorted: Vec<_> = self
            .iter()
            .map(|field| (plain(&field.name), &field.value))
            .collect();
        sorted.sort_by(|a, b| a.0.cmp(&b.0));
        for (name, value) in sorted {
            let (kind, value) = match value {
                Value::Text(text) => (b't', plain(text)),
                Value::File(hash) => (b'f', hash.as_bytes().into()),
                // This is how a URL-encoded form sends it.
                Value::NoFile => (b't', Cow::default()),
            };
            out.push(kind);
            frame(out, &name);
            frame(out, &value);
        }
    }
}

fn unify_line_ends(text: &[u8]) -> Cow<'_, [u8]> {
    if !text.contains(&b'\r') {
        return text.into();
    }
    let mut lines = text.split(|&byte| byte == b'\r');
    let mut unified = lines.next().unwrap_or_default().to_vec();
    for line in lines {
        unified.push(b'\n');
        unified.extend_from_slice(line.strip_prefix(b"\n").unwrap_or(line));
    }
    unified.into()
}
