//! Secrets, and everything that is signed, hashed or sealed with them.

use std::{fmt, str::FromStr};

use chacha20poly1305::{
    XChaCha20Poly1305,
    aead::{Aead, KeyInit},
};

use super::{framing::truncate, record::Fingerprint};

const MIN_LENGTH: usize = 32;

/// Tells which secret was used, and nothing about it.
pub(crate) type SecretId = [u8; 4];

/// What signs tokens and keys the content hash. Every server of an app needs the same one.
///
/// ```
/// # fn main() -> Result<(), onceform::SecretError> {
/// let secret: onceform::Secret = "from `openssl rand -hex 32`, kept in a setting".parse()?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Secret {
    pub(crate) id: SecretId,
    pub(crate) signing: [u8; 32],
    hashing: [u8; 32],
    sealing: [u8; 32],
}

/// A secret that is too short.
#[derive(thiserror::Error)]
#[error(
    "the secret has {0} bytes and needs at least {MIN_LENGTH}; make one with `openssl rand -hex 32`"
)]
pub struct SecretError(usize);

/// This is what `main` and `unwrap` print, so it names the fix too.
impl fmt::Debug for SecretError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Secret {
    /// Takes at least 32 random bytes.
    pub fn new(bytes: impl AsRef<[u8]>) -> Result<Self, SecretError> {
        match bytes.as_ref() {
            bytes if bytes.len() < MIN_LENGTH => Err(SecretError(bytes.len())),
            bytes => Ok(Self::derive(bytes)),
        }
    }

    /// A secret that ends with the process, for tests and for use with a
    /// [`MemoryStore`](crate::store::MemoryStore).
    pub fn random() -> Self {
        Self::derive(&rand::random::<[u8; MIN_LENGTH]>())
    }

    fn derive(bytes: &[u8]) -> Self {
        Self {
            id: truncate(&blake3::derive_key("onceform 1 secret id", bytes)),
            signing: blake3::derive_key("onceform 1 token signature", bytes),
            hashing: blake3::derive_key("onceform 1 content hash", bytes),
            sealing: blake3::derive_key("onceform 1 sealed data", bytes),
        }
    }

    fn fingerprint(&self, content: &blake3::Hash) -> Fingerprint {
        let hash = blake3::keyed_hash(&self.hashing, content.as_bytes());
        Fingerprint {
            secret: self.id,
            hash: u128::from_le_bytes(truncate(hash.as_bytes())),
        }
    }

    fn cipher(&self, reader: &[u8]) -> XChaCha20Poly1305 {
        XChaCha20Poly1305::new(&(*blake3::keyed_hash(&self.sealing, reader).as_bytes()).into())
    }
}

/// Ignores the space around the text, so a trailing line end doesn't make a different secret.
impl FromStr for Secret {
    type Err = SecretError;

    fn from_str(text: &str) -> Result<Self, SecretError> {
        Self::new(text.trim())
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}

/// One secret that signs, and any number that only verify.
pub(crate) struct Keyring {
    pub current: Secret,
    previous: Vec<Secret>,
}

impl Keyring {
    pub fn new(current: Secret) -> Self {
        Self {
            current,
            previous: Vec::new(),
        }
    }

    pub fn accept(&mut self, secret: Secret) {
        self.previous.push(secret);
    }

    pub fn find(&self, id: SecretId) -> Option<&Secret> {
        std::iter::once(&self.current)
            .chain(&self.previous)
            .find(|secret| secret.id == id)
    }

    pub fn fingerprint(&self, content: &blake3::Hash) -> Fingerprint {
        self.current.fingerprint(content)
    }

    /// Whether `kept` is of this content, or `None` if its secret is not on the ring.
    pub fn matches(&self, kept: &Fingerprint, content: &blake3::Hash) -> Option<bool> {
        Some(self.find(kept.secret)?.fingerprint(content) == *kept)
    }

    /// Encrypts so that opening takes both the secret and `reader`, which the store never sees.
    pub fn seal(&self, reader: &[u8], plain: &[u8]) -> Option<Vec<u8>> {
        let nonce: [u8; 24] = rand::random();
        let sealed = self
            .current
            .cipher(reader)
            .encrypt(&nonce.into(), plain)
            .ok()?;
        Some([&self.current.id[..], &nonce, &sealed].concat())
    }

    pub fn open(&self, reader: &[u8], sealed: &[u8]) -> Option<Vec<u8>> {
        let (id, rest) = sealed.split_first_chunk()?;
        let (nonce, sealed) = rest.split_first_chunk::<24>()?;
        self.find(*id)?
            .cipher(reader)
            .decrypt(&(*nonce).into(), sealed)
            .ok()
    }
}
