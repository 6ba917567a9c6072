//! Joins byte strings so that they can be told apart again, in hashes and in stored formats.

/// The first bytes of a hash.
pub(crate) fn truncate<const N: usize>(hash: &[u8; 32]) -> [u8; N] {
    std::array::from_fn(|index| hash[index])
}

/// Hashes parts so that no other list of parts gives the same result.
pub(crate) fn hash_parts<const N: usize>(parts: &[&[u8]]) -> [u8; N] {
    let mut framed = Vec::with_capacity(parts.iter().map(|part| part.len() + 2).sum());
    parts.iter().for_each(|part| frame(&mut framed, part));
    truncate(blake3::hash(&framed).as_bytes())
}

/// The same hash as 32 hex digits, which any service takes as an idempotency key.
pub(crate) fn hex_key(parts: &[&[u8]]) -> String {
    format!("{:032x}", u128::from_be_bytes(hash_parts(parts)))
}

/// Appends bytes after their length, which takes one byte when it is short.
#[inline]
pub(crate) fn frame(out: &mut Vec<u8>, bytes: &[u8]) {
    match u8::try_from(bytes.len()) {
        Ok(short) if short < u8::MAX => out.push(short),
        _ => {
            out.push(u8::MAX);
            out.extend_from_slice(&(bytes.len() as u64).to_le_bytes());
        }
    }
    out.extend_from_slice(bytes);
}

/// Takes what [`frame`] appended off the front of `input`.
pub(crate) fn unframe<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = match *input.split_off_first()? {
        u8::MAX => u64::from_le_bytes(input.split_off(..8)?.try_into().ok()?)
            .try_into()
            .ok()?,
        short => usize::from(short),
    };
    input.split_off(..length)
}
