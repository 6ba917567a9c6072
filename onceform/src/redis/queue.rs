//! The requests that wait on a link, and how many of them make the next batch.

use std::collections::VecDeque;

use redis::{Cmd, Pipeline, RedisWrite};
use tokio::sync::oneshot;

use super::{Answer, ConnectError};

/// A smaller batch is never split, as a write, a read and a wake-up cost more than that would gain.
const WORTH_SPLITTING: usize = 32;
/// Bounds the replies that Redis has to buffer for one connection.
const LARGEST_BATCH: usize = 128;
/// Bounds, in bytes, the buffer that a connection keeps for writing.
const HEAVIEST_BATCH: usize = 1 << 20;

/// A command's name and arguments.
pub(crate) type Command<'a> = &'a [&'a [u8]];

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
    commands: VecDeque<Cmd>,
    pub callers: VecDeque<Caller>,
}

#[derive(Default)]
pub(super) struct Batch {
    pub commands: Pipeline,
    pub callers: Vec<Caller>,
}

impl Queue {
    pub fn push<'a>(
        &mut self,
        wants_history: bool,
        commands: impl IntoIterator<Item = Command<'a>>,
        answer: oneshot::Sender<Result<Answer, ConnectError>>,
    ) {
        let (before, mut bytes) = (self.commands.len(), 0);
        for words in commands {
            let length = words.iter().map(|word| word.len()).sum();
            let mut command = Cmd::with_capacity(words.len(), length);
            words.iter().for_each(|word| command.write_arg(word));
            self.commands.push_back(command);
            bytes += length;
        }
        self.callers.push_back(Caller {
            commands: self.commands.len() - before,
            bytes,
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
            for command in self.commands.drain(..caller.commands) {
                batch.commands.add_command(command);
            }
            bytes += caller.bytes;
            batch.callers.push(caller);
        }
    }
}
