//! Finds records by their first bytes, a page of keys at a time on each primary.

use super::name::Name;
use crate::{
    redis::{Ack, ConnectError, Redis, convert},
    store::Key,
};

pub(super) async fn keys(redis: &Redis, prefix: &[u8]) -> Result<Vec<Key>, ConnectError> {
    let escaped = redis.prefix().bytes().flat_map(|byte| [b'\\', byte]);
    let pattern: Vec<_> = escaped.chain([b'*']).collect();
    let last = prefix.len().saturating_sub(1).to_string();
    let mut keys = Vec::new();
    for route in redis.route_per_primary()? {
        let send = |command: &[&[u8]]| route.send(Ack::Primary, false, command).answer();
        let mut cursor = b"0".to_vec();
        loop {
            let page = send(&[b"SCAN", &cursor, b"MATCH", &pattern, b"COUNT", b"250"]);
            let (next, names): (Vec<u8>, Vec<Vec<u8>>) = convert(page.await?.reply)?;
            let ask = |name: &Vec<u8>| {
                let key = Name::parse(redis.prefix(), name)?;
                Some((key, send(&[b"GETRANGE", name, b"0", last.as_bytes()])))
            };
            // All are queued before the first is awaited, so that they share a round trip.
            for (key, start) in names.iter().filter_map(ask).collect::<Vec<_>>() {
                match start.await {
                    Ok(start) if convert::<Vec<u8>>(start.reply.clone())?.starts_with(prefix) => {
                        keys.push(key);
                    }
                    // A key that is not a string is a lock's, and one that has left is found next time.
                    Err(error)
                        if !["WRONGTYPE", "MOVED", "ASK"]
                            .iter()
                            .any(|code| error.has_code(code)) =>
                    {
                        return Err(error);
                    }
                    _ => {}
                }
            }
            if next == b"0" {
                break;
            }
            cursor = next;
        }
    }
    Ok(keys)
}
