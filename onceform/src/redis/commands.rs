//! Commands that wait to be sent.

use std::collections::VecDeque;

use redis::Cmd;

/// Room for a claim or a short receipt, so that writing one doesn't grow its buffer.
const USUAL_COMMAND: usize = 256;

#[derive(Default)]
pub(crate) struct Commands {
    pub(super) list: VecDeque<Cmd>,
    /// The length of the words added since this was last reset.
    pub(super) bytes: usize,
}

impl Commands {
    /// Starts a command with these words.
    pub(crate) fn add(&mut self, words: &[&[u8]]) -> &mut Self {
        self.list.push_back(Cmd::with_capacity(8, USUAL_COMMAND));
        self.words(words)
    }

    /// Adds words to the last command.
    pub(crate) fn words(&mut self, words: &[&[u8]]) -> &mut Self {
        let command = self.list.back_mut().expect("a command was started");
        for word in words {
            redis::RedisWrite::write_arg(command, word);
            self.bytes += word.len();
        }
        self
    }
}
