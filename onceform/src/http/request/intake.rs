//! Takes in a request's body: in memory while it is small, then in a temporary file.

use std::{io, sync::Arc, time::Duration};

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use futures_util::FutureExt;
use http::{HeaderMap, header};
use http_body_util::BodyExt;
use tokio::{
    fs::File,
    io::{AsyncSeekExt, AsyncWriteExt},
    sync::{OwnedSemaphorePermit, Semaphore},
    time,
};
use tokio_util::io::ReaderStream;

use crate::{engine::Engine, http::Refusal, protocol::Code};

const SPOOL_OVER: usize = 2 << 20;
const FILE_CHUNK: usize = 256 << 10;
pub(in crate::http) const LONGEST_SILENCE: Duration = Duration::from_secs(60);
const LINGER: Duration = Duration::from_secs(30);

/// A body's share of the process's memory and disk, given back on drop.
#[derive(Default)]
pub(in crate::http) struct Room {
    memory: Option<OwnedSemaphorePermit>,
    disk: Option<OwnedSemaphorePermit>,
}

fn reserve(
    held: &mut Option<OwnedSemaphorePermit>,
    from: &Arc<Semaphore>,
    amount: usize,
) -> Result<(), Refusal> {
    let more = u32::try_from(amount)
        .ok()
        .and_then(|amount| from.clone().try_acquire_many_owned(amount).ok());
    let more = more.ok_or_else(Refusal::overloaded)?;
    match held {
        Some(held) => held.merge(more),
        None => *held = Some(more),
    }
    Ok(())
}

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
    room: Room,
}

impl<'a> Intake<'a> {
    pub fn new(
        engine: &'a Engine,
        headers: &HeaderMap,
        source: Body,
        limit: usize,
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
            room: Room::default(),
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
                Some(frame) => Ok(frame),
                None => Box::pin(time::timeout(LONGEST_SILENCE, self.source.frame())).await,
            };
            self.sending = matches!(frame, Ok(Some(Ok(_))));
            let frame = frame
                .map_err(|_| Code::BodyInvalid)?
                .transpose()
                .map_err(|_| Code::BodyInvalid)?;
            if let Some(chunk) = frame.and_then(|frame| frame.into_data().ok()) {
                self.length += chunk.len();
                return if self.length > self.limit {
                    Err(self.too_large())
                } else {
                    Ok(Some(chunk))
                };
            }
        }
        Ok(None)
    }

    pub fn reserve_memory(&mut self, bytes: usize) -> Result<(), Refusal> {
        reserve(&mut self.room.memory, &self.engine.buffered, bytes)
    }

    fn hold(&mut self, chunk: Bytes) -> Result<(), Refusal> {
        self.reserve_memory(chunk.len())?;
        if self.length == chunk.len() {
            self.first = chunk;
        } else {
            if self.joined.is_empty() {
                let coming = usize::try_from(self.source.size_hint().lower()).unwrap_or(SPOOL_OVER);
                self.joined.reserve(self.length + coming.min(SPOOL_OVER));
            }
            self.joined
                .extend_from_slice(&std::mem::take(&mut self.first));
            self.joined.extend_from_slice(&chunk);
        }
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
            let reserved = self.room.disk.as_ref().map_or(0, |disk| disk.num_permits());
            reserve(
                &mut self.room.disk,
                &self.engine.spooled,
                self.length.div_ceil(1024) - reserved,
            )?;
            self.spool(&chunk).await.map_err(disk_failed)?;
        }
        Ok(Some(chunk))
    }

    /// A body that is known to be large leaves memory early, but not before it has earned a file.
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
        if !held.is_empty() {
            file.write_all(&held).await?;
            if let Some(memory) = &mut self.room.memory {
                drop(memory.split(held.len()));
            }
        }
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
            file, FILE_CHUNK,
        )))
    }

    pub fn into_room(mut self) -> Room {
        std::mem::take(&mut self.room)
    }
}

/// A browser that is cut off mid-upload shows a network error in place of the refusal, so the rest
/// of a refused body is read for a while and thrown away.
impl Drop for Intake<'_> {
    fn drop(&mut self) {
        if self.sending
            && !self.source.is_end_stream()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            let mut rest = std::mem::take(&mut self.source);
            runtime.spawn(time::timeout(LINGER, async move {
                while let Some(Ok(_)) = rest.frame().await {
                    tokio::task::consume_budget().await;
                }
            }));
        }
    }
}

fn disk_failed(error: io::Error) -> Refusal {
    tracing::error!(%error, "an upload could not be written to a temporary file; check TMPDIR");
    Refusal::overloaded()
}
