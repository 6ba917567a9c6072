//! Sends a large body that the kit has made, within the memory budget.

use std::{
    collections::VecDeque,
    io,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use http_body::{Frame, SizeHint};
use parking_lot::Mutex;

use super::Refusal;
use crate::engine::{
    Engine,
    budget::{ALLOWANCE, Reservation, Transfer},
};

/// A connection holds a few pieces until its client reads them, so each has its own allocation.
const PIECE: usize = 16 << 10;

/// If its client stops reading and another request needs the room, the connection is broken.
struct Outgoing {
    pieces: Arc<Mutex<VecDeque<Bytes>>>,
    left: usize,
    transfer: Arc<Transfer>,
    reservation: Reservation,
}

/// A kept result, which had room when it was read.
pub(super) fn result(engine: &Engine, bytes: Bytes) -> Body {
    if bytes.len() <= ALLOWANCE {
        return bytes.into();
    }
    let mut body = Outgoing::new(&bytes, true);
    drop(bytes);
    body.reservation = Reservation::overdraw(&engine.buffered, body.left, Some(&body.transfer));
    Body::new(body)
}

/// A page or a report. `is_verified` is whether its request had a good token.
pub(super) fn page(engine: &Engine, bytes: Bytes, is_verified: bool) -> Result<Body, Refusal> {
    if bytes.len() <= ALLOWANCE {
        return Ok(bytes.into());
    }
    let mut body = Outgoing::new(&bytes, is_verified);
    let transfer = Some(&body.transfer);
    let reserved = body
        .reservation
        .resize(&engine.buffered, body.left, transfer);
    reserved.map_err(|_| Refusal::overloaded())?;
    Ok(Body::new(body))
}

impl Outgoing {
    fn new(bytes: &[u8], is_verified: bool) -> Self {
        let pieces = bytes.chunks(PIECE).map(Bytes::copy_from_slice);
        let pieces = Arc::new(Mutex::new(pieces.collect::<VecDeque<_>>()));
        let to_drop = pieces.clone();
        Self {
            pieces,
            left: bytes.len(),
            transfer: Transfer::new(is_verified, move || to_drop.lock().clear()),
            reservation: Reservation::default(),
        }
    }
}

impl HttpBody for Outgoing {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        if self.left == 0 {
            return Poll::Ready(None);
        }
        let Some(piece) = self.pieces.lock().pop_front() else {
            let why = "the response was read too slowly while the server was busy";
            return Poll::Ready(Some(Err(io::Error::other(why))));
        };
        self.left -= piece.len();
        self.transfer.advance(piece.len());
        Poll::Ready(Some(Ok(Frame::data(piece))))
    }

    fn is_end_stream(&self) -> bool {
        self.left == 0
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.left as u64)
    }
}
