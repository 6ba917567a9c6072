//! The handler's answer.

use std::borrow::Cow;

use leptos::server_fn::{
    Bytes, Decodes, Http, ServerFn,
    codec::Post,
    error::{FromServerFnError, ServerFnErrorErr},
};

/// What the handler answered.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reply {
    /// The HTTP status.
    pub status: u16,
    /// The body.
    pub body: Bytes,
    /// Whether it came from the receipt of an earlier request.
    pub replayed: bool,
}

impl Reply {
    /// The body as text.
    pub fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.body)
    }

    /// The result of the server function `S`. A `ServerAction` gets this as its value; call it
    /// for a multipart function, which can't have one.
    pub fn decode<S>(&self) -> Result<S::Output, S::Error>
    where
        S: ServerFn<Protocol: DecodesOutput<S::Output>>,
    {
        if self.status >= 400 {
            return Err(S::Error::de(self.body.clone()));
        }
        S::Protocol::decode(self.body.clone())
            .map_err(|why| S::Error::from_server_fn_error(ServerFnErrorErr::Deserialization(why)))
    }
}

/// A server function's protocol whose output is one encoded value, and not a stream.
pub trait DecodesOutput<T> {
    fn decode(body: Bytes) -> Result<T, String>;
}

impl<T, Input, Codec: Decodes<T>> DecodesOutput<T> for Http<Input, Post<Codec>> {
    fn decode(body: Bytes) -> Result<T, String> {
        Codec::decode(body).map_err(|error| error.to_string())
    }
}
