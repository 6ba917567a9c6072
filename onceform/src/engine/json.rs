//! Writes a JSON text's meaning, so that two texts give the same bytes only if they hold the same
//! value. Spacing, escapes, the order of differently named keys and a number's spelling don't
//! count. Numbers are compared as exact decimals, never as floats.

use std::ops::Range;

use jiter::{Jiter, JiterError, Peek};

use super::record::{frame, unframe};

pub(crate) const MAX_DEPTH: usize = 128;
/// A number with a larger exponent is beyond any float, and is compared as it is written.
const MAX_EXPONENT: isize = 400;
/// An object longer than this is replaced by its hash, so nested ones are not sorted over again.
const LONG_OBJECT: usize = 16 * 1024;

#[derive(Debug)]
pub(crate) enum JsonError {
    /// Where and why, without any of the text.
    Malformed(String),
    TooDeep,
}

/// Appends the meaning of `text` to `out`. A top-level string under the key `set_aside` is left
/// out, and returned.
pub(crate) fn write_meaning(
    text: &[u8],
    set_aside: Option<&str>,
    out: &mut Vec<u8>,
) -> Result<Option<String>, JsonError> {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    let mut writer = Writer {
        parser: Jiter::new(text),
        out,
        members: Vec::new(),
        scratch: Vec::new(),
        set_aside,
        found: None,
    };
    match writer.document() {
        Ok(()) => Ok(writer.found),
        Err(Stop::TooDeep) => Err(JsonError::TooDeep),
        Err(Stop::Malformed(error)) => Err(JsonError::Malformed(error.description(&writer.parser))),
    }
}

enum Stop {
    Malformed(Box<JiterError>),
    TooDeep,
}

impl From<JiterError> for Stop {
    #[cold]
    fn from(error: JiterError) -> Self {
        Self::Malformed(Box::new(error))
    }
}

struct Writer<'a> {
    parser: Jiter<'a>,
    out: &'a mut Vec<u8>,
    /// The members of every open object: the first bytes of the key, and the place in `out`.
    members: Vec<(u64, Range<usize>)>,
    scratch: Vec<u8>,
    set_aside: Option<&'a str>,
    found: Option<String>,
}

impl Writer<'_> {
    fn document(&mut self) -> Result<(), Stop> {
        let peek = self.parser.peek()?;
        self.value(peek, 0)?;
        Ok(self.parser.finish()?)
    }

    #[inline(always)]
    fn value(&mut self, peek: Peek, depth: usize) -> Result<(), Stop> {
        match peek {
            Peek::String => {
                self.out.push(b'"');
                frame(self.out, self.parser.known_str()?.as_bytes());
            }
            Peek::Array | Peek::Object if depth == MAX_DEPTH => return Err(Stop::TooDeep),
            Peek::Array => self.array(depth)?,
            Peek::Object => self.object(depth)?,
            Peek::Null | Peek::True | Peek::False => {
                self.parser.known_skip(peek)?;
                self.out.push(peek.into_inner());
            }
            _ => {
                self.out.push(b'#');
                write_number(self.out, self.parser.known_number_bytes(peek)?);
            }
        }
        Ok(())
    }

    fn array(&mut self, depth: usize) -> Result<(), Stop> {
        self.out.push(b'[');
        let mut next = self.parser.known_array()?;
        while let Some(peek) = next {
            self.value(peek, depth + 1)?;
            next = self.parser.array_step()?;
        }
        self.out.push(b']');
        Ok(())
    }

    fn object(&mut self, depth: usize) -> Result<(), Stop> {
        self.out.push(b'{');
        let (start, outer_members) = (self.out.len(), self.members.len());
        let mut next = self.parser.known_object()?;
        while let Some(key) = next {
            let member = self.out.len();
            let is_set_aside = depth == 0 && Some(key) == self.set_aside;
            let lead = key
                .bytes()
                .take(8)
                .fold(0, |lead, byte| lead << 8 | u64::from(byte));
            self.out.push(b':');
            frame(self.out, key.as_bytes());
            match self.parser.peek()? {
                Peek::String if is_set_aside => {
                    self.out.truncate(member);
                    self.found = Some(self.parser.known_str()?.to_owned());
                }
                peek => {
                    self.value(peek, depth + 1)?;
                    self.members.push((lead, member..self.out.len()));
                }
            }
            next = self.parser.next_key()?;
        }
        self.sort_members(start, outer_members);
        if depth > 0 && self.out.len() - start > LONG_OBJECT {
            let hash = blake3::hash(&self.out[start..]);
            self.out.truncate(start);
            self.out.push(b'=');
            self.out.extend_from_slice(hash.as_bytes());
        }
        self.out.push(b'}');
        Ok(())
    }

    /// Members with one key keep their order, since parsers differ on which of them wins.
    fn sort_members(&mut self, start: usize, outer_members: usize) {
        let members = &mut self.members[outer_members..];
        let key = |place: &Range<usize>| unframe(&mut &self.out[place.start + 1..]);
        members.sort_by(|a, b| a.0.cmp(&b.0).then_with(|| key(&a.1).cmp(&key(&b.1))));
        if !members.is_sorted_by_key(|(_, place)| place.start) {
            self.scratch.clear();
            for (_, place) in members {
                self.scratch.extend_from_slice(&self.out[place.clone()]);
            }
            self.out[start..].copy_from_slice(&self.scratch);
        }
        self.members.truncate(outer_members);
    }
}

#[inline]
fn write_number(out: &mut Vec<u8>, text: &[u8]) {
    let has_exponent = text.iter().any(|byte| byte | 0x20 == b'e');
    match has_exponent.then(|| without_exponent(text)) {
        None => frame(out, shortest(text)),
        Some(Some(plain)) => frame(out, shortest(&plain)),
        Some(None) => frame(out, text),
    }
}

/// Drops the zeros that end a fraction, and the sign of zero.
#[inline]
fn shortest(mut plain: &[u8]) -> &[u8] {
    if plain.ends_with(b"0") && plain.contains(&b'.') {
        while let [rest @ .., b'0'] = plain {
            plain = rest;
        }
        plain = plain.strip_suffix(b".").unwrap_or(plain);
    }
    if plain == b"-0" { b"0" } else { plain }
}

/// Spells a number with its point moved, as `1.5e2` to `150.0`.
#[cold]
fn without_exponent(text: &[u8]) -> Option<Vec<u8>> {
    let (mantissa, exponent) = str::from_utf8(text).ok()?.split_once(['e', 'E'])?;
    let exponent = exponent
        .parse()
        .ok()
        .filter(|e| (-MAX_EXPONENT..=MAX_EXPONENT).contains(e))?;
    let (sign, mantissa) = mantissa.split_at(usize::from(mantissa.starts_with('-')));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let padding = "0".repeat(isize::unsigned_abs(exponent) + 1);
    let digits = [&padding, whole, fraction, &padding].concat();
    let (whole, fraction) =
        digits.split_at((padding.len() + whole.len()).checked_add_signed(exponent)?);
    let whole = Some(whole.trim_start_matches('0')).filter(|whole| !whole.is_empty());
    Some(
        [sign, whole.unwrap_or("0"), ".", fraction]
            .concat()
            .into_bytes(),
    )
}
