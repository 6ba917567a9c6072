//! Commands and replies as bytes.
//!
//! Building a `redis::Cmd` and parsing its reply costs more than the rest of a claim. So commands
//! are written straight into their batch, and the three replies that a swap gets are read here.
//! Every other reply goes to the `redis` crate's parser.

use std::{io, mem};

use bytes::{Buf, Bytes, BytesMut};
use redis::Value;

/// A value longer than this is sent from where it lies, not copied into the batch.
const LONGEST_COPY: usize = 16 * 1024;

/// Encoded commands.
#[derive(Default)]
pub(crate) struct Commands {
    chunks: Vec<Bytes>,
    tail: Vec<u8>,
    count: usize,
}

impl Commands {
    /// Adds a whole command.
    pub(crate) fn add(&mut self, words: &[&[u8]]) -> &mut Self {
        self.start(words.len()).words(words)
    }

    /// Starts a command, whose `words` words must follow.
    pub(crate) fn start(&mut self, words: usize) -> &mut Self {
        self.count += 1;
        self.header(b'*', words);
        self
    }

    pub(crate) fn words(&mut self, words: &[&[u8]]) -> &mut Self {
        for word in words {
            self.header(b'$', word.len());
            self.tail.extend_from_slice(word);
            self.tail.extend_from_slice(b"\r\n");
        }
        self
    }

    /// Adds a word that may be long.
    pub(crate) fn value(&mut self, value: &Bytes) -> &mut Self {
        if value.len() <= LONGEST_COPY {
            return self.words(&[value]);
        }
        self.header(b'$', value.len());
        let before = mem::replace(&mut self.tail, b"\r\n".into());
        self.chunks.extend([before.into(), value.clone()]);
        self
    }

    fn header(&mut self, kind: u8, length: usize) {
        if length < 10 {
            let digit = b'0' + length as u8;
            return self.tail.extend_from_slice(&[kind, digit, b'\r', b'\n']);
        }
        self.tail.push(kind);
        self.tail
            .extend_from_slice(itoa::Buffer::new().format(length).as_bytes());
        self.tail.extend_from_slice(b"\r\n");
    }

    pub(super) fn count(&self) -> usize {
        self.count
    }

    pub(super) fn chunks(&self) -> impl Iterator<Item = &[u8]> {
        let chunks = self.chunks.iter().map(|chunk| &chunk[..]);
        chunks.chain([&self.tail[..]])
    }

    /// Empties it, and keeps its buffer.
    pub(super) fn clear(&mut self) {
        self.chunks.clear();
        self.tail.clear();
        self.count = 0;
    }
}

/// Takes one reply from the front of `input`, if all of it has arrived.
pub(super) fn take_reply(input: &mut BytesMut) -> io::Result<Option<Value>> {
    if input.starts_with(b"_\r\n") {
        input.advance(3);
        return Ok(Some(Value::Nil));
    }
    let Some((body, end)) = measure(input)? else {
        return Ok(None);
    };
    let reply = match &input[..end] {
        b"+OK\r\n" => Value::Okay,
        [b'$', ..] if body < end => Value::BulkString(input[body..end - 2].to_vec()),
        frame => redis::parse_redis_value(frame).map_err(|_| not_redis())?,
    };
    input.advance(end);
    Ok(Some(reply))
}

/// Where the first line of the first reply ends, and where that reply does.
fn measure(input: &[u8]) -> io::Result<Option<(usize, usize)>> {
    let (mut first_line, mut end, mut missing) = (None, 0, 1_usize);
    while missing > 0 {
        let Some([kind, rest @ ..]) = input.get(end..) else {
            return Ok(None);
        };
        let Some(length) = rest.iter().position(|&byte| byte == b'\n') else {
            return Ok(None);
        };
        end += length + 2;
        first_line.get_or_insert(end);
        // The size of a null, -1, reads as no size.
        let size = str::from_utf8(rest[..length].trim_ascii_end()).ok();
        let size = size.and_then(|size| size.parse::<usize>().ok());
        missing -= 1;
        match (kind, size) {
            (b'$' | b'=' | b'!', Some(size)) => end = end.saturating_add(size).saturating_add(2),
            (b'*' | b'>' | b'~', Some(size)) => missing = missing.saturating_add(size),
            (b'%', Some(size)) => missing = missing.saturating_add(size.saturating_mul(2)),
            (b'+' | b'-' | b':' | b'_' | b',' | b'#' | b'(' | b'$' | b'*', _) => {}
            _ => return Err(not_redis()),
        }
    }
    Ok(first_line.zip((end <= input.len()).then_some(end)))
}

fn not_redis() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "it does not speak Redis")
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

    use super::*;

    fn frame() -> impl Strategy<Value = Vec<u8>> {
        let line = prop::sample::select(vec!["+OK", "+PONG", "_", "$-1", ":-5", "-ERR no"]);
        let leaf = prop_oneof![
            line.prop_map(|line| format!("{line}\r\n").into_bytes()),
            vec(any::<u8>(), 0..40).prop_map(|bytes| {
                [format!("${}\r\n", bytes.len()).as_bytes(), &bytes, b"\r\n"].concat()
            }),
        ];
        leaf.prop_recursive(3, 20, 4, |inner| {
            vec(inner, 0..4).prop_map(|items| {
                [format!("*{}\r\n", items.len()).into_bytes(), items.concat()].concat()
            })
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn replies_cut_anywhere_read_as_the_redis_crate_reads_them(
            frames in vec(frame(), 1..6),
            cut in 1_usize..20,
        ) {
            let (mut input, mut replies) = (BytesMut::new(), Vec::new());
            for piece in frames.concat().chunks(cut) {
                input.extend_from_slice(piece);
                replies.extend(std::iter::from_fn(|| take_reply(&mut input).unwrap()));
            }
            let parsed = frames.iter().map(|frame| redis::parse_redis_value(frame).unwrap());
            prop_assert_eq!(replies, parsed.collect::<Vec<_>>());
        }

        #[test]
        fn noise_is_consumed_only_when_it_is_a_reply(noise in "([$*%+_=>x-]-?[0-9]{0,21}\r?\n?){0,6}") {
            let mut input = BytesMut::from(noise.as_str());
            let taken = matches!(take_reply(&mut input), Ok(Some(_)));
            prop_assert_eq!(taken, input.len() < noise.len());
        }

        #[test]
        fn commands_are_written_as_the_redis_crate_writes_them(length in 0..2 * LONGEST_COPY) {
            let value = Bytes::from(vec![b'\n'; length]);
            let mut commands = Commands::default();
            commands.start(3).words(&[b"SET", b""]).value(&value);
            let packed = redis::cmd("SET").arg("").arg(&value[..]).get_packed_command();
            prop_assert_eq!(commands.chunks().collect::<Vec<_>>().concat(), packed);
        }
    }
}
