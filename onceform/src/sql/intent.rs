//! What a dedup guard knows a piece of work by.

use super::Error;

/// An id and the content that goes with it: your own, or a `&Submission`'s.
#[derive(Clone)]
pub struct Intent {
    id: Vec<u8>,
    pub(super) caller: Vec<u8>,
    pub(super) content: Vec<u8>,
}

impl Intent {
    /// The longest id, in bytes.
    pub const MAX_ID: usize = 255;

    /// Ids and content are compared byte for byte. Only a hash of the content is stored.
    pub fn new(id: impl AsRef<[u8]>, content: impl AsRef<[u8]>) -> Self {
        Self {
            id: id.as_ref().to_vec(),
            caller: Vec::new(),
            content: blake3::hash(content.as_ref()).as_bytes().to_vec(),
        }
    }

    pub(super) fn id(&self) -> Result<&[u8], Error> {
        match self.id.len() {
            1..=Self::MAX_ID => Ok(&self.id),
            length => Err(Error::IdLength(length)),
        }
    }

    /// Whether a row with this caller and content hash was written for the same intent.
    pub(super) fn matches(&self, caller: &[u8], content: &[u8]) -> bool {
        caller == self.caller && content == self.content
    }
}
