//! A swap as Redis commands: `SET` where that is enough, and a script elsewhere.

use std::time::Duration;

use bytes::Bytes;
use redis::Value;

use super::LONGEST_LIFE;
use crate::{
    redis::{Ack, Answer, ConnectError, Pending, Route, Script},
    store::{Kind, Swap, SwapOutcome},
};

static SWAP: Script = Script::new(concat!("#!lua\n", include_str!("swap.lua")));
static SWAP_WHEN_FULL: Script =
    Script::new(concat!("#!lua flags=allow-oom\n", include_str!("swap.lua")));

/// Whether the swap lets a handler start, as a lease's renewal doesn't.
fn is_new_claim(swap: &Swap) -> bool {
    let put = swap.put.as_ref();
    put.is_some_and(|put| put.kind == Kind::Claim && swap.expect.as_ref() != Some(&put.value))
}

fn ack(swap: &Swap) -> Ack {
    match &swap.put {
        _ if is_new_claim(swap) => Ack::Replica,
        Some(put) if put.kind == Kind::Claim => Ack::ReplicaUrgently,
        _ => Ack::Primary,
    }
}

/// Queues the swap as one `SET`, unless it takes more than this server's `SET` can do.
pub(super) fn natively(route: &Route<'_>, name: &[u8], swap: &Swap) -> Option<Pending> {
    let put = swap.put.as_ref()?;
    if swap.expect.is_some() && !route.facts.compares_natively {
        return None;
    }
    let mut life = itoa::Buffer::new();
    let life = life.format(milliseconds(put.ttl)).as_bytes();
    let value = &put.value[..];
    let command: &[&[u8]] = match &swap.expect {
        None => &[b"SET", name, value, b"PX", life, b"NX", b"GET"],
        Some(old) if is_unlikely_to_fail(swap) => &[b"SET", name, value, b"PX", life, b"IFEQ", old],
        Some(old) => &[b"SET", name, value, b"PX", life, b"IFEQ", old, b"GET"],
    };
    Some(route.send(ack(swap), swap.wants_generation, command))
}

/// A receipt nearly always finds its claim, so Redis is spared sending that back.
fn is_unlikely_to_fail(swap: &Swap) -> bool {
    matches!((&swap.expect, &swap.put), (Some(_), Some(put)) if put.kind == Kind::Receipt)
}

/// Whether the answer to [`natively`] tells how the swap went.
pub(super) fn is_conclusive(answer: &Answer, swap: &Swap) -> bool {
    matches!(answer.reply, Value::Okay) || !is_unlikely_to_fail(swap)
}

/// Takes any swap to its end on any server. `failure` is that of [`natively`], if it failed.
pub(super) async fn thoroughly(
    route: &mut Route<'_>,
    name: &[u8],
    swap: &Swap,
    mut failure: Option<ConnectError>,
) -> Result<Answer, ConnectError> {
    loop {
        let answer = match failure.take() {
            Some(error) => Err(error),
            None => by_script(&SWAP, route, name, swap).await,
        };
        let answer = match answer {
            Err(error) if error.has_code("OOM") => when_full(route, name, swap, error).await,
            answer => answer,
        };
        match answer {
            Ok(answer) => return Ok(answer),
            Err(error) => route.follow(error).await?,
        }
    }
}

pub(super) fn outcome(answer: Answer, swap: &Swap) -> Result<SwapOutcome, ConnectError> {
    if !matches!(answer.reply, Value::Okay) {
        let found = record(answer.reply)?;
        if found.as_deref() != swap.expect.as_deref() {
            return Ok(SwapOutcome::Found(found.map(Bytes::from)));
        }
    }
    match answer.acknowledged {
        true => Ok(SwapOutcome::Done),
        false => Err(ConnectError::Unacknowledged),
    }
}

/// A full Redis starts nothing new. It still replays, and still finishes what it has started.
async fn when_full(
    route: &Route<'_>,
    name: &[u8],
    swap: &Swap,
    full: ConnectError,
) -> Result<Answer, ConnectError> {
    if swap.put.is_none() || (swap.expect.is_some() && !is_new_claim(swap)) {
        return by_script(&SWAP_WHEN_FULL, route, name, swap).await;
    }
    let request = route.send(Ack::Primary, swap.wants_generation, &[b"GET", name]);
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

async fn by_script(
    script: &Script,
    route: &Route<'_>,
    name: &[u8],
    swap: &Swap,
) -> Result<Answer, ConnectError> {
    let expect = swap.expect.as_deref().unwrap_or_default();
    let (value, life) = match &swap.put {
        Some(put) => (&put.value[..], milliseconds(put.ttl).to_string()),
        None => Default::default(),
    };
    let args = [expect, value, life.as_bytes()];
    route
        .run(script, ack(swap), swap.wants_generation, &[name], &args)
        .await
}

fn milliseconds(ttl: Duration) -> u64 {
    ttl.min(LONGEST_LIFE).as_millis().max(1) as u64
}
