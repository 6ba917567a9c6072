//! Shorthands for using a store directly.

use std::time::Duration;

use onceform::store::{Bytes, Generation, Key, Kind, Put, Store, StoreError, Swap, SwapOutcome};

pub const MINUTE: Duration = Duration::from_secs(60);

pub fn new_key() -> Key {
    Key(rand::random())
}

pub fn swap(key: Key, expect: Option<&'static str>, value: impl Into<Bytes>, kind: Kind) -> Swap {
    Swap {
        key,
        expect: expect.map(Bytes::from),
        put: Some(Put {
            value: value.into(),
            ttl: MINUTE,
            kind,
        }),
        wants_generation: false,
    }
}

pub async fn outcome(store: &impl Store, swap: Swap) -> Result<SwapOutcome, StoreError> {
    Ok(store.swap(swap).await?.outcome)
}

/// Writes the record `claim` under a new key.
pub async fn claim(store: &impl Store) -> Result<Key, StoreError> {
    let key = new_key();
    let outcome = outcome(store, swap(key, None, "claim", Kind::Claim)).await?;
    assert_eq!(outcome, SwapOutcome::Done);
    Ok(key)
}

pub async fn finish(store: &impl Store, key: Key) {
    let receipt = swap(key, Some("claim"), "receipt", Kind::Receipt);
    assert_eq!(outcome(store, receipt).await.unwrap(), SwapOutcome::Done);
}

/// Waits until the store takes a claim, and gives its key.
pub async fn recovered(store: &impl Store) -> Key {
    let attempt = || async { claim(store).await.ok() };
    testbed::eventually("the store takes a claim", attempt).await
}

/// Waits until the store can be read, and gives the key's generation.
pub async fn generation(store: &impl Store, key: Key) -> Generation {
    let read = || async { store.read(key).await.ok() };
    testbed::eventually("the store can be read", read)
        .await
        .generation
}

pub async fn value(store: &impl Store, key: Key) -> Option<Bytes> {
    let record = store.read(key).await.unwrap().record;
    record.map(|(value, _)| value)
}
