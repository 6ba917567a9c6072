//! The memory store.

use onceform::{
    Onceform, RunError, Secret,
    store::{Key, Kind, MemoryStore, Put, Store, Swap},
    testing::check_store,
};

use crate::support::*;

#[tokio::test(flavor = "multi_thread")]
async fn the_memory_store_keeps_the_contract() {
    check_store(MemoryStore::new()).await;
}

#[tokio::test(start_paused = true)]
async fn a_million_records_give_their_room_back_when_they_expire() {
    let store = MemoryStore::new();
    for number in 0..1_000_000u128 {
        let put = Some(Put {
            value: "receipt".into(),
            ttl: MINUTE,
            kind: Kind::Receipt,
        });
        store
            .swap(Swap {
                key: Key(number.to_le_bytes()),
                expect: None,
                put,
                wants_generation: false,
            })
            .await
            .unwrap();
    }
    assert!(store.used() > 100_000_000);
    pass(MINUTE * 2).await;
    assert_eq!(store.used(), 0);
}

#[tokio::test]
async fn a_result_with_no_room_is_still_known_to_have_run() {
    let once = Onceform::new(MemoryStore::with_capacity(1000), Secret::random());
    let work = |_| async { Ok::<_, String>("x".repeat(5000)) };
    assert_eq!(
        once.run("s", "id", &(), work).await.unwrap().value.len(),
        5000
    );
    assert!(matches!(
        once.run("s", "id", &(), work).await,
        Err(RunError::ResultNotKept)
    ));
}
