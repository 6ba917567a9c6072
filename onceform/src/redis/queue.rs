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
/// Far above the engine's own limits. It bounds requests whose callers have left a slow link.
const LONGEST_QUEUE: usize = 1 << 18;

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
    is_closed: bool,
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
        is_urgent: bool,
        commands: impl IntoIterator<Item = Command<'a>>,
        answer: oneshot::Sender<Result<Answer, ConnectError>>,
    ) {
        if self.is_closed {
            return;
        }
        if self.callers.len() >= LONGEST_QUEUE && !is_urgent {
            let _ = answer.send(Err(ConnectError::Backlogged));
            return;
        }
        let (before, mut bytes) = (self.commands.len(), 0);
        for words in commands {
            let length = words.iter().map(|word| word.len()).sum();
            let mut command = Cmd::with_capacity(words.len(), length);
            words.iter().for_each(|word| command.write_arg(word));
            self.commands.push_back(command);
            bytes += length;
        }
        let count = self.commands.len() - before;
        self.callers.push_back(Caller {
            commands: count,
            bytes,
            wants_history,
            skips_wait: false,
            answer,
        });
        if is_urgent {
            self.commands.rotate_right(count);
            self.callers.rotate_right(1);
        }
    }

    /// Drops every caller, now and from now on, as nothing is left to answer them.
    pub fn close(&mut self) {
        *self = Self {
            is_closed: true,
            ..Self::default()
        };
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn push(queue: &mut Queue, commands: &[Command]) {
        queue.push(false, false, commands.iter().copied(), oneshot::channel().0);
    }

    fn take(queue: &mut Queue, returning: usize) -> Batch {
        let mut batch = Batch::default();
        queue.fill(&mut batch, returning);
        batch
    }

    #[test]
    fn a_batch_takes_half_of_many_callers_and_all_of_few() {
        for (waiting, returning, taken) in [
            (1, 0, 1),
            (32, 0, 32),
            (100, 0, 50),
            (90, 10, 50),
            (50, 50, 50),
            (1000, 0, LARGEST_BATCH),
        ] {
            let mut queue = Queue::default();
            (0..waiting).for_each(|_| push(&mut queue, &[&[b"PING"]]));
            assert_eq!(take(&mut queue, returning).callers.len(), taken);
        }
    }

    #[test]
    fn a_heavy_request_ends_its_batch() {
        let (mut queue, heavy) = (Queue::default(), vec![0; HEAVIEST_BATCH]);
        (0..3).for_each(|_| push(&mut queue, &[&[b"ECHO", &heavy]]));
        assert_eq!(take(&mut queue, 0).callers.len(), 1);
    }

    #[test]
    fn a_full_queue_refuses_at_once() {
        let mut queue = Queue::default();
        (0..LONGEST_QUEUE).for_each(|_| push(&mut queue, &[]));
        let (answer, mut answered) = oneshot::channel();
        queue.push(false, false, [], answer);
        assert!(matches!(
            answered.try_recv(),
            Ok(Err(ConnectError::Backlogged))
        ));
    }

    #[test]
    fn an_urgent_request_goes_first_even_when_the_queue_is_full() {
        let mut queue = Queue::default();
        (0..LONGEST_QUEUE).for_each(|_| push(&mut queue, &[&[b"PING"]]));
        let urgent: [Command; 2] = [&[b"ASKING"], &[b"SET"]];
        queue.push(false, true, urgent, oneshot::channel().0);
        let batch = take(&mut queue, 0);
        let mut start = Pipeline::new();
        start.cmd("ASKING").cmd("SET").cmd("PING");
        assert_eq!(batch.callers[0].commands, 2);
        let sent = batch.commands.get_packed_pipeline();
        assert!(sent.starts_with(&start.get_packed_pipeline()));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::with_cases(64)
        })]

        #[test]
        fn batches_keep_the_order_and_never_part_a_caller_from_its_commands(
            counts in prop::collection::vec(1..4_usize, 0..300),
            returning in 0..200_usize,
        ) {
            let mut queue = Queue::default();
            for (number, &count) in counts.iter().enumerate() {
                push(&mut queue, &vec![&[&number.to_be_bytes()[..]][..]; count]);
            }
            let mut number = 0_usize;
            while !queue.callers.is_empty() {
                let batch = take(&mut queue, returning);
                let mut expected = Pipeline::new();
                for caller in &batch.callers {
                    prop_assert_eq!(caller.commands, counts[number]);
                    for _ in 0..caller.commands {
                        expected.add_command(Cmd::new()).arg(&number.to_be_bytes()[..]);
                    }
                    number += 1;
                }
                prop_assert_eq!(batch.commands.get_packed_pipeline(), expected.get_packed_pipeline());
            }
            prop_assert_eq!(number, counts.len());
        }
    }
}
