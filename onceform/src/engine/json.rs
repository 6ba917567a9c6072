//! Writes a JSON text's meaning, so that two texts give the same bytes only if they hold the same
//! value. Spacing, escapes, the order of differently named keys and a number's spelling don't
//! count. Numbers are compared as exact decimals, never as floats.

use std::ops::Range;

use jiter::{Jiter, JiterError, Peek};

use super::framing::{frame, unframe};

pub(crate) const MAX_DEPTH: usize = 128;
/// A number that needs this many zeros beside its digits is written with an exponent instead.
const MANY_ZEROS: &str = "0000000";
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
        members: Vec::with_capacity(16),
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
            let end = self.out.len();
            for (_, place) in members {
                self.out.extend_from_within(place.clone());
            }
            self.out.copy_within(end.., start);
            self.out.truncate(end);
        }
        self.members.truncate(outer_members);
    }
}

#[inline(always)]
fn write_number(out: &mut Vec<u8>, text: &[u8]) {
    // A short whole number has only one spelling without a point or an exponent.
    if text.len() <= MANY_ZEROS.len() && text.iter().all(u8::is_ascii_digit) {
        return frame(out, text);
    }
    let has_exponent = text.iter().any(|byte| byte | 0x20 == b'e');
    let plain = shortest(text);
    let after_point = plain.strip_prefix(b"0.").or(plain.strip_prefix(b"-0."));
    let zeros = MANY_ZEROS.as_bytes();
    if has_exponent
        || plain.ends_with(zeros)
        || after_point.is_some_and(|rest| rest.starts_with(zeros))
    {
        // One whose exponent is beyond counting is compared as it is written.
        frame(out, respelled(text).as_ref().map_or(text, String::as_bytes));
    } else {
        frame(out, plain);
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

/// The one spelling of a number's value, which is never much longer than any other.
#[cold]
fn respelled(text: &[u8]) -> Option<String> {
    let text = str::from_utf8(text).ok()?;
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (sign, mantissa) = mantissa.split_at(usize::from(mantissa.starts_with('-')));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let all = [whole, fraction].concat();
    let leading = all.trim_end_matches('0');
    let digits = leading.trim_start_matches('0');
    if digits.is_empty() {
        return Some("0".into());
    }
    // The value is `digits` times ten to this power.
    let power =
        i128::from(exponent.parse::<i64>().ok()?) + whole.len() as i128 - leading.len() as i128;
    let point = digits.len() as i128 + power;
    let few = 0..MANY_ZEROS.len() as i128;
    Some(if few.contains(&power) {
        [sign, digits, &MANY_ZEROS[..power as usize]].concat()
    } else if few.contains(&-point) {
        [sign, "0.", &MANY_ZEROS[..-point as usize], digits].concat()
    } else if power < 0 && point > 0 {
        let (whole, fraction) = digits.split_at(point as usize);
        [sign, whole, ".", fraction].concat()
    } else {
        format!("{sign}{digits}e{power}")
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn meaning(text: &str) -> Vec<u8> {
        let mut out = Vec::new();
        write_meaning(text.as_bytes(), None, &mut out).unwrap();
        out
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::with_cases(2000)
        })]

        #[test]
        fn a_number_has_one_short_meaning_however_its_point_is_moved(
            digits in -2000..2000_i32,
            power in prop_oneof![-12..12_i32, -500..500_i32],
        ) {
            let short = format!("{digits}e{power}");
            let (sign, size) = (if digits < 0 { "-" } else { "" }, digits.abs().to_string());
            let places = power.unsigned_abs() as usize;
            let plain = if power < 0 {
                let padded = format!("{size:0>0$}", places + 1);
                let (whole, fraction) = padded.split_at(padded.len() - places);
                format!("{sign}{whole}.{fraction}")
            } else {
                format!("{digits}{}", "0".repeat(if digits == 0 { 0 } else { places }))
            };
            prop_assert_eq!(meaning(&short), meaning(&plain));
            prop_assert!(meaning(&short).len() <= 3 * short.len());
            let ten_times = format!("{digits}e{}", power + 1);
            prop_assert_eq!(meaning(&short) == meaning(&ten_times), digits == 0);
        }
    }
}
