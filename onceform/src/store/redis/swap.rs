//! A swap as Redis commands: `SET` where that is enough, and a script elsewhere.

use std::time::Duration;

use bytes::Bytes;
use redis::Value;

use super::LONGEST_LIFE;
use crate::{
    redis::{Ack, Answer, Commands, ConnectError, Route, Script},
    store::{Kind, Put, Swap},
};

static SWAP: Script = Script::new(concat!("#!lua\n", include_str!("swap.lua")));
static SWAP_WHEN_FULL: Script =
    Script::new(concat!("#!lua flags=allow-oom\n", include_str!("swap.lua")));

/// Whether the swap lets a handler start, as a lease's renewal doesn't.
fn is_new_claim(swap: &Swap) -> bool {
    let put = swap.put.as_ref();
    put.is_some_and(|put| put.kind == Kind::Claim && swap.expect.as_ref() != Some(&put.value))
}

/// Tries the swap once. The reply is the record that was there before.
pub(super) async fn send(
    route: &Route<'_>,
    name: &[u8],
    swap: &Swap,
) -> Result<Answer, ConnectError> {
    let ack = match swap.put {
        Some(Put {
            kind: Kind::Claim, ..
        }) => Ack::Replica,
        _ => Ack::Primary,
    };
    let answer = match &swap.put {
        Some(put) if swap.expect.is_none() || route.facts.compares_natively => {
            let write = |commands: &mut Commands| set(commands, name, swap.expect.as_ref(), put);
            route.send(ack, swap.wants_generation, write).answer().await
        }
        _ => Box::pin(by_script(&SWAP, route, name, swap, ack)).await,
    };
    match answer {
        Err(error) if error.has_code("OOM") => {
            Box::pin(when_full(route, name, swap, ack, error)).await
        }
        answer => answer,
    }
}

/// A full Redis starts nothing new. It still replays, and still finishes what it has started.
async fn when_full(
    route: &Route<'_>,
    name: &[u8],
    swap: &Swap,
    ack: Ack,
    full: ConnectError,
) -> Result<Answer, ConnectError> {
    if swap.put.is_none() || (swap.expect.is_some() && !is_new_claim(swap)) {
        return by_script(&SWAP_WHEN_FULL, route, name, swap, ack).await;
    }
    let get = |commands: &mut Commands| _ = commands.add(&[b"GET", name]);
    let request = route.send(Ack::Primary, swap.wants_generation, get);
    let answer = request.answer().await?;
    if record(answer.reply.clone())?.as_deref() == swap.expect.as_deref() {
        return Err(full);
    }
    Ok(answer)
}

pub(super) fn record(reply: Value) -> Result<Option<Vec<u8>>, ConnectError> {
    match reply {
        Value::Nil => Ok(None),
        Value::BulkString(record) => Ok(Some(record)),
        _ => Err(ConnectError::Garbled),
    }
}

fn set(commands: &mut Commands, name: &[u8], expect: Option<&Bytes>, put: &Put) {
    commands.add(&[b"SET", name, &put.value]);
    match expect {
        Some(expect) => commands.words(&[b"IFEQ", expect]),
        None => commands.words(&[b"NX"]),
    };
    life(commands.words(&[b"GET", b"PX"]), put.ttl);
}

async fn by_script(
    script: &Script,
    route: &Route<'_>,
    name: &[u8],
    swap: &Swap,
    ack: Ack,
) -> Result<Answer, ConnectError> {
    let write = |commands: &mut Commands| {
        commands.words(&[b"1", name, swap.expect.as_deref().unwrap_or_default()]);
        match &swap.put {
            Some(put) => life(commands.words(&[&put.value]), put.ttl),
            None => _ = commands.words(&[b"", b""]),
        }
    };
    route.run(script, ack, swap.wants_generation, write).await
}

fn life(commands: &mut Commands, ttl: Duration) {
    let milliseconds = ttl.min(LONGEST_LIFE).as_millis().max(1) as u64;
    commands.words(&[itoa::Buffer::new().format(milliseconds).as_bytes()]);
}
