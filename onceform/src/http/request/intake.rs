//! Takes in a request's body: in memory while it is small, then in a temporary file.

use std::{io, time::Duration};

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use futures_util::FutureExt;
use http::{HeaderMap, header};
use http_body::Frame;
use http_body_util::BodyExt;
use tokio::{
    fs::File,
    io::{AsyncSeekExt, AsyncWriteExt},
    time,
};
use tokio_util::io::ReaderStream;

use super::room::GrowingRoom;
use crate::{engine::Engine, http::Refusal, protocol::Code};

const SPOOL_OVER: usize = 2 << 20;
const FILE_CHUNK: usize = 256 << 10;
const READ_CHUNK: usize = 64 << 10;
pub(in crate::http) const LONGEST_SILENCE: Duration = Duration::from_secs(60);
/// In bytes a second. Each byte earns the body time, up to the longest silence.
const MIN_RATE: u32 = 500;
const LINGER: Duration = Duration::from_secs(30);

pub(super) struct Intake<'a> {
    pub engine: &'a Engine,
    source: Body,
    limit: usize,
    length: usize,
    /// Whether the client is sending, and not waiting to be told to.
    sending: bool,
    /// A body that comes in one chunk is never copied.
    first: Bytes,
    joined: Vec<u8>,
    file: Option<Box<File>>,
    /// How long the sender may still keep this waiting.
    patience: Duration,
    pub room: GrowingRoom<'a>,
}

impl<'a> Intake<'a> {
    pub fn new(
        engine: &'a Engine,
        headers: &HeaderMap,
        source: Body,
        limit: usize,
        is_verified: bool,
    ) -> Result<Self, Refusal> {
        let declared = source.size_hint().lower();
        let mut intake = Self {
            engine,
            source,
            limit,
            length: 0,
            sending: true,
            first: Bytes::new(),
            joined: Vec::new(),
            file: None,
            patience: LONGEST_SILENCE,
            room: GrowingRoom::new(engine, is_verified),
        };
        if declared > limit as u64 {
            intake.sending = !headers.contains_key(header::EXPECT);
            return Err(intake.too_large());
        }
        Ok(intake)
    }

    fn too_large(&self) -> Refusal {
        Refusal::too_large("request's body", self.limit, "bytes")
    }

    async fn next(&mut self) -> Result<Option<Bytes>, Refusal> {
        while self.sending && !self.source.is_end_stream() {
            // A piece that has already arrived needs no timer.
            let frame = match self.source.frame().now_or_never() {
                Some(frame) => frame,
                None => Box::pin(self.wait_for_frame()).await?,
            };
            self.sending = matches!(frame, Some(Ok(_)));
            let frame = frame.transpose().map_err(|_| Code::BodyInvalid)?;
            if let Some(chunk) = frame.and_then(|frame| frame.into_data().ok()) {
                self.length += chunk.len();
                self.room.advance(chunk.len());
                let earned = Duration::from_secs(chunk.len() as u64) / MIN_RATE;
                self.patience = (self.patience + earned).min(LONGEST_SILENCE);
                return if self.length > self.limit {
                    Err(self.too_large())
                } else {
                    Ok(Some(chunk))
                };
            }
        }
        Ok(None)
    }

    async fn wait_for_frame(
        &mut self,
    ) -> Result<Option<Result<Frame<Bytes>, axum::Error>>, Refusal> {
        let began = time::Instant::now();
        let frame = tokio::select! {
            frame = time::timeout(self.patience, self.source.frame()) => frame,
            () = self.room.lost() => return Err(Refusal::overloaded()),
        };
        self.patience = self.patience.saturating_sub(began.elapsed());
        self.sending = frame.is_ok();
        frame.map_err(|_| {
            let why = "The request arrived too slowly, so nothing was done. Send it again.";
            Refusal::because(Code::BodyInvalid, why)
        })
    }

    fn hold(&mut self, chunk: Bytes) -> Result<(), Refusal> {
        if self.length == chunk.len() {
            self.room.add_memory(chunk.len())?;
            self.first = chunk;
            return Ok(());
        }
        // Room grows with what has arrived, since a sender can declare any length.
        if self.length > self.joined.capacity() {
            let coming = usize::try_from(self.source.size_hint().upper().unwrap_or(u64::MAX));
            let spare = coming.unwrap_or(usize::MAX).min(self.length);
            let capacity = (self.length + spare).min(self.limit);
            (self.room).add_memory(capacity - self.joined.capacity() - self.first.len())?;
            self.joined.reserve_exact(capacity - self.joined.len());
        }
        self.joined
            .extend_from_slice(&std::mem::take(&mut self.first));
        self.joined.extend_from_slice(&chunk);
        Ok(())
    }

    fn held(&mut self) -> Bytes {
        match std::mem::take(&mut self.joined) {
            joined if joined.is_empty() => std::mem::take(&mut self.first),
            joined => joined.into(),
        }
    }

    pub async fn in_memory(&mut self) -> Result<Bytes, Refusal> {
        while let Some(chunk) = self.next().await? {
            self.hold(chunk)?;
        }
        Ok(self.held())
    }

    /// The next chunk, which is also put by for [`Self::stored`].
    pub async fn next_stored(&mut self) -> Result<Option<Bytes>, Refusal> {
        let Some(chunk) = self.next().await? else {
            return Ok(None);
        };
        if self.belongs_in_memory() {
            self.hold(chunk.clone())?;
        } else {
            let held = self.first.len() + self.joined.len();
            self.room.add_disk(held + chunk.len())?;
            self.room.in_memory -= self.first.len() + self.joined.capacity();
            self.room.add_memory(if self.file.is_none() {
                FILE_CHUNK + READ_CHUNK
            } else {
                0
            })?;
            self.spool(&chunk).await.map_err(disk_failed)?;
        }
        Ok(Some(chunk))
    }

    /// A body that is known to be large leaves memory early, but not before 256 KiB has arrived.
    fn belongs_in_memory(&self) -> bool {
        let expected = self.length as u64 + self.source.size_hint().lower();
        self.file.is_none() && (self.length <= FILE_CHUNK || expected <= SPOOL_OVER as u64)
    }

    async fn spool(&mut self, chunk: &[u8]) -> io::Result<()> {
        let held = self.held();
        let file = match &mut self.file {
            Some(file) => file,
            None => {
                let file = tokio::task::spawn_blocking(tempfile::tempfile).await??;
                let file = self.file.insert(Box::new(file.into()));
                file.set_max_buf_size(FILE_CHUNK);
                file
            }
        };
        file.write_all(&held).await?;
        file.write_all(chunk).await
    }

    /// The whole body again, for the handler.
    pub async fn stored(&mut self) -> Result<Body, Refusal> {
        while self.next_stored().await?.is_some() {}
        let Some(mut file) = self.file.take() else {
            return Ok(self.held().into());
        };
        file.flush().await.map_err(disk_failed)?;
        file.rewind().await.map_err(disk_failed)?;
        Ok(Body::from_stream(ReaderStream::with_capacity(
            file, READ_CHUNK,
        )))
    }
}

impl Drop for Intake<'_> {
    fn drop(&mut self) {
        if self.sending {
            discard(std::mem::take(&mut self.source));
        }
    }
}

/// A browser that is cut off mid-upload shows a network error in place of the refusal, so the rest
/// of a refused body is read for a while and thrown away.
pub(in crate::http) fn discard(mut rest: Body) {
    if !rest.is_end_stream()
        && let Ok(runtime) = tokio::runtime::Handle::try_current()
    {
        runtime.spawn(time::timeout(LINGER, async move {
            while let Some(Ok(_)) = rest.frame().await {
                tokio::task::consume_budget().await;
            }
        }));
    }
}

fn disk_failed(error: io::Error) -> Refusal {
    tracing::error!(%error, "an upload could not be written to a temporary file; check TMPDIR");
    Refusal::overloaded()
}
