//! The Redis key of a record.

use std::ops::Deref;

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};

use crate::store::Key;

const ENCODED: usize = 22;
const INLINE: usize = 62;

/// The prefix, then the key in base64. Only an unusually long prefix costs an allocation.
pub(super) enum Name {
    Short([u8; INLINE], u8),
    Long(Vec<u8>),
}

impl Name {
    pub(super) fn new(prefix: &str, key: Key) -> Self {
        let length = prefix.len() + ENCODED;
        if length > INLINE {
            return Self::Long(format!("{prefix}{key}").into());
        }
        let mut bytes = [0; INLINE];
        let (front, back) = bytes.split_at_mut(prefix.len());
        front.copy_from_slice(prefix.as_bytes());
        URL_SAFE_NO_PAD
            .encode_slice(key.0, back)
            .expect("the length was checked");
        Self::Short(bytes, length as u8)
    }

    /// The key that a name stands for, if it is a record's.
    pub(super) fn parse(prefix: &str, name: &[u8]) -> Option<Key> {
        let bytes = URL_SAFE_NO_PAD.decode(name.strip_prefix(prefix.as_bytes())?);
        bytes.ok()?.try_into().ok().map(Key)
    }
}

impl Deref for Name {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Short(bytes, length) => &bytes[..usize::from(*length)],
            Self::Long(bytes) => bytes,
        }
    }
}
