//! The token a form holds.
//!
//! Format 1 is URL-safe base64 of the byte 1, the secret's id, a [`Token`] in postcard, and a
//! 16-byte signature over all that and the [`Holder`]. The token's last field is left out. Format 2
//! is the same after the byte 2, and is that of a token that was not stored.

use base64::{Engine as _, engine::general_purpose::URL_SAFE_NO_PAD};
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{
    SubmissionId,
    framing::truncate,
    record::Record,
    secret::{Keyring, Secret},
};

const STORED: u8 = 1;
const ONLY_SIGNED: u8 = 2;
const HEAD: usize = 5;
const SIGNATURE: usize = 16;
const MAX_BYTES: usize = 96;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Token {
    pub id: [u8; 16],
    pub action: Action,
    pub expires_at: u64,
    /// Until then, a run of this submission would still have its record.
    pub trusted_until: u64,
    #[serde(with = "postcard::fixint::le")]
    pub generation: u64,
    pub doubted: bool,
    pub names_user: bool,
    /// Whether its record was written when it was issued.
    pub is_stored: bool,
}

/// The route a token is for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Action {
    pub path: [u8; 12],
    pub resumable: bool,
}

/// Whom a token is for.
#[derive(Clone, Copy)]
pub(crate) struct Holder {
    pub browser: [u8; 16],
    /// A hash of the app's name for the user.
    pub user: Option<[u8; 16]>,
}

#[derive(Debug, PartialEq)]
pub(crate) enum TokenError {
    Invalid,
    UnknownSecret,
}

impl Token {
    pub fn submission(&self) -> SubmissionId {
        SubmissionId(self.id)
    }

    /// The record that stands for this token in the store.
    pub fn record(&self) -> Record {
        Record::Token {
            generation: self.generation,
            doubted: self.doubted,
        }
    }

    /// What the store holds for this token until it is used.
    pub fn unused_record(&self) -> Option<Bytes> {
        self.is_stored.then(|| self.record().encode())
    }

    /// The holder, as far as the token binds it.
    pub fn binding(&self, holder: &Holder) -> [u8; 32] {
        let user = holder.user.filter(|_| self.names_user).unwrap_or_default();
        let mut binding = [0; 32];
        binding[..16].copy_from_slice(&holder.browser);
        binding[16..].copy_from_slice(&user);
        binding
    }

    pub fn sign(&self, keyring: &Keyring, holder: &Holder) -> String {
        let secret = &keyring.current;
        let format = if self.is_stored { STORED } else { ONLY_SIGNED };
        let head = [&[format][..], &secret.id].concat();
        let mut signed = postcard::to_extend(self, head).expect("a vector takes any length");
        signed.pop();
        signed.extend(self.signature(secret, &signed, holder));
        URL_SAFE_NO_PAD.encode(signed)
    }

    pub fn verify(text: &[u8], keyring: &Keyring, holder: &Holder) -> Result<Self, TokenError> {
        use TokenError::*;
        let mut bytes = [0; MAX_BYTES];
        let length = URL_SAFE_NO_PAD
            .decode_slice(text, &mut bytes)
            .map_err(|_| Invalid)?;
        let (signed, signature) = bytes[..length]
            .split_last_chunk::<SIGNATURE>()
            .ok_or(Invalid)?;
        let Some(([format @ (STORED | ONLY_SIGNED), secret @ ..], body)) =
            signed.split_first_chunk::<HEAD>()
        else {
            return Err(Invalid);
        };
        let fields = [body, &[u8::from(*format == STORED)]].concat();
        let token: Self = postcard::from_bytes(&fields).map_err(|_| Invalid)?;
        let secret = keyring.find(*secret).ok_or(UnknownSecret)?;
        let expected = token.signature(secret, signed, holder);
        constant_time_eq::constant_time_eq_16(&expected, signature)
            .then_some(token)
            .ok_or(Invalid)
    }

    fn signature(&self, secret: &Secret, signed: &[u8], holder: &Holder) -> [u8; SIGNATURE] {
        let mut message = [0; 32 + MAX_BYTES];
        let message = &mut message[..32 + signed.len()];
        message[..32].copy_from_slice(&self.binding(holder));
        message[32..].copy_from_slice(signed);
        truncate(blake3::keyed_hash(&secret.signing, message).as_bytes())
    }
}
