//! The requests that wait on a link, and how many of them make the next batch.

use std::{collections::VecDeque, mem};

use redis::Pipeline;
use tokio::sync::oneshot;

use super::{Answer, Commands, ConnectError};

/// A smaller batch is never split, as a write, a read and a wake-up cost more than that would gain.
const WORTH_SPLITTING: usize = 32;
/// Bounds the replies that Redis has to buffer for one connection.
const LARGEST_BATCH: usize = 128;
/// Bounds, in bytes, the buffer that a connection keeps for writing.
const HEAVIEST_BATCH: usize = 1 << 20;

pub(super) struct Caller {
    pub commands: usize,
    bytes: usize,
    pub wants_history: bool,
    /// It queued behind a `WAIT` that failed, and must not wait out another.
    pub skips_wait: bool,
    pub answer: oneshot::Sender<Result<Answer, ConnectError>>,
}

#[derive(Default)]
pub(super) struct Queue {
    commands: Commands,
    pub callers: VecDeque<Caller>,
}

#[derive(Default)]
pub(super) struct Batch {
    pub commands: Pipeline,
    pub callers: Vec<Caller>,
}

impl Queue {
    pub fn push(
        &mut self,
        wants_history: bool,
        write: impl FnOnce(&mut Commands),
        answer: oneshot::Sender<Result<Answer, ConnectError>>,
    ) {
        let before = self.commands.list.len();
        write(&mut self.commands);
        self.callers.push_back(Caller {
            commands: self.commands.list.len() - before,
            bytes: mem::take(&mut self.commands.bytes),
            wants_history,
            skips_wait: false,
            answer,
        });
    }

    /// Whether a batch would gain little from waiting for more callers.
    pub fn is_ample(&self) -> bool {
        self.callers.len() >= WORTH_SPLITTING / 2
    }

    /// Moves the oldest requests into an empty batch. `returning` callers have just been answered,
    /// and may soon ask again.
    ///
    /// A batch takes half of all these callers. Otherwise busy ones bunch into one batch, and this
    /// process and Redis each sit idle while the other works on it.
    pub fn fill(&mut self, batch: &mut Batch, returning: usize) {
        let half = (returning + self.callers.len()).div_ceil(2);
        let (size, mut bytes) = (half.clamp(WORTH_SPLITTING, LARGEST_BATCH), 0);
        while batch.callers.len() < size
            && bytes < HEAVIEST_BATCH
            && let Some(caller) = self.callers.pop_front()
        {
            for command in self.commands.list.drain(..caller.commands) {
                batch.commands.add_command(command);
            }
            bytes += caller.bytes;
            batch.callers.push(caller);
        }
    }
}
