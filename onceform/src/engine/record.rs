//! What a store holds for a submission.
//!
//! Format 1 is the byte 1, a [`Record`] in postcard, and the rest as the record's tail. Postcard
//! names variants and fields by position, so any change here is a new format.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::secret::SecretId;

const FORMAT: u8 = 1;
const LONGEST_HEAD: usize = 48;

/// A keyed hash of a submission's content, which names its key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Fingerprint {
    pub secret: SecretId,
    #[serde(with = "postcard::fixint::le")]
    pub hash: u128,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Record {
    Token {
        #[serde(with = "postcard::fixint::le")]
        generation: u64,
        /// Armed again after a loss, so it may have run before.
        doubted: bool,
    },
    Claim {
        #[serde(with = "postcard::fixint::le")]
        attempt: u64,
        content: Fingerprint,
        /// The record outlives its lease by this long, so its time left tells whether the lease
        /// has lapsed, by the store's clock alone. It is odd if the run's outgoing keys cover its
        /// content. Release 0.1's didn't, and a flag here leaves the claim readable to its servers.
        outlives_lease_ms: u64,
        from_token: bool,
    },
    /// The tail is the result, and empty if that was not kept.
    Receipt { content: Fingerprint },
    /// The tail is a door's own short-lived data.
    Note,
}

impl Record {
    /// How every claim starts: the format, and the variant's position.
    pub const CLAIM_PREFIX: &[u8] = &[FORMAT, 1];

    /// One allocation, which its clones share.
    pub fn encode(&self) -> Bytes {
        Bytes::from_owner(self.head())
    }

    pub fn encode_with(&self, tail: &[&[u8]]) -> Bytes {
        let head = self.head();
        let length = head.length + tail.iter().map(|part| part.len()).sum::<usize>();
        let mut value = Vec::with_capacity(length);
        value.extend_from_slice(head.as_ref());
        tail.iter().for_each(|part| value.extend_from_slice(part));
        value.into()
    }

    fn head(&self) -> Head {
        let mut bytes = [FORMAT; LONGEST_HEAD];
        let written = postcard::to_slice(self, &mut bytes[1..]).expect("every record's head fits");
        let length = 1 + written.len();
        Head { bytes, length }
    }

    /// The record and its tail, or `None` if it is damaged or of a later format.
    pub fn decode(value: &Bytes) -> Option<(Self, Bytes)> {
        let (&FORMAT, rest) = value.split_first()? else {
            return None;
        };
        let (record, tail) = postcard::take_from_bytes(rest).ok()?;
        let has_tail = matches!(record, Self::Receipt { .. } | Self::Note);
        (has_tail || tail.is_empty()).then(|| (record, value.slice_ref(tail)))
    }
}

/// A record up to its tail.
struct Head {
    bytes: [u8; LONGEST_HEAD],
    length: usize,
}

impl AsRef<[u8]> for Head {
    fn as_ref(&self) -> &[u8] {
        &self.bytes[..self.length]
    }
}
