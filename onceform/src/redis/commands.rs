//! The commands of one batch.

use redis::{Cmd, Pipeline};

/// Room for a claim or a short receipt, so that writing one doesn't grow its buffer.
const USUAL_COMMAND: usize = 256;

#[derive(Default)]
pub(crate) struct Commands {
    pub(super) pipeline: Pipeline,
    pub(super) bytes: usize,
}

impl Commands {
    /// Starts a command with these words.
    pub(crate) fn add(&mut self, words: &[&[u8]]) -> &mut Self {
        self.pipeline
            .add_command(Cmd::with_capacity(8, USUAL_COMMAND));
        self.words(words)
    }

    /// Adds words to the last command.
    pub(crate) fn words(&mut self, words: &[&[u8]]) -> &mut Self {
        for word in words {
            self.pipeline.arg(word);
            self.bytes += word.len();
        }
        self
    }

    pub(super) fn clear(&mut self) {
        self.pipeline.clear();
        self.bytes = 0;
    }
}
