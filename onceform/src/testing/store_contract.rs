//! What every [`Store`] must do.

use std::{sync::Arc, time::Duration};

use futures_util::future::join_all;
use tokio::time::{self, Instant};

use crate::store::{Bytes, Key, Kind, Put, Store, Swap, SwapOutcome};

const HOUR: Duration = Duration::from_secs(60 * 60);
/// Far longer than anything here should take, however loaded the machine.
const PATIENCE: Duration = Duration::from_secs(20);

/// Checks a store against the contract, races included. It writes only under random keys.
///
/// # Panics
/// At the first rule that the store breaks.
pub async fn check_store(store: impl Store) {
    let store = Probe(Arc::new(store));
    store.a_swap_needs_the_expected_record().await;
    store.any_bytes_come_back_whole().await;
    store.keys_that_differ_in_one_bit_are_apart().await;
    store.a_swap_sets_the_time_left().await;
    store.an_expired_record_is_absent().await;
    store.a_key_has_one_generation_while_nothing_is_lost().await;
    store.one_racer_wins_each_step().await;
    store.racing_swaps_lose_no_update().await;
    store.a_watch_ends_on_every_change().await;
    store.a_watch_leaves_the_record_as_it_was().await;
    store.a_scan_finds_the_live_records_with_its_prefix().await;
}

#[derive(Clone)]
struct Probe(Arc<dyn Store>);

fn new_key() -> Key {
    Key(rand::random())
}

fn found(value: &[u8]) -> SwapOutcome {
    SwapOutcome::Found(Some(Bytes::copy_from_slice(value)))
}

fn swap_of(key: Key, expect: Option<&[u8]>, put: Option<&[u8]>, ttl: Duration) -> Swap {
    let kind = [Kind::Token, Kind::Claim, Kind::Receipt][usize::from(key.0[1]) % 3];
    let put = put.map(|value| Put {
        value: Bytes::copy_from_slice(value),
        ttl,
        kind,
    });
    Swap {
        key,
        expect: expect.map(Bytes::copy_from_slice),
        put,
        wants_generation: key.0[2] > 127,
    }
}

impl Probe {
    async fn swap_for(
        &self,
        key: Key,
        expect: Option<&[u8]>,
        put: Option<&[u8]>,
        ttl: Duration,
    ) -> SwapOutcome {
        self.0
            .swap(swap_of(key, expect, put, ttl))
            .await
            .expect("a swap failed")
            .outcome
    }

    async fn swap(&self, key: Key, expect: Option<&[u8]>, put: Option<&[u8]>) -> SwapOutcome {
        self.swap_for(key, expect, put, HOUR).await
    }

    async fn record(&self, key: Key) -> Option<(Bytes, Duration)> {
        self.0.read(key).await.expect("a read failed").record
    }

    async fn value(&self, key: Key) -> Option<Bytes> {
        self.record(key).await.map(|(value, _)| value)
    }

    async fn holding(&self, value: &[u8]) -> Key {
        let key = new_key();
        assert_eq!(self.swap(key, None, Some(value)).await, SwapOutcome::Done);
        key
    }

    async fn a_scan_finds_the_live_records_with_its_prefix(&self) {
        let Some(scan) = self.0.scan(b"\xffs") else {
            return;
        };
        let wanted = [
            self.holding(b"\xffs").await,
            self.holding(b"\xffscan").await,
        ];
        let expired = new_key();
        self.swap_for(expired, None, Some(b"\xffs"), Duration::from_millis(1))
            .await;
        while self.value(expired).await.is_some() {
            time::sleep(Duration::from_millis(1)).await;
        }
        let others = [
            expired,
            self.holding(b"\xffS").await,
            self.holding(b"\xff").await,
        ];
        let keys = scan.await.expect("a scan failed");
        assert!(wanted.iter().all(|key| keys.contains(key)));
        assert!(!others.iter().any(|key| keys.contains(key)));
    }

    async fn a_swap_needs_the_expected_record(&self) {
        let key = new_key();
        assert_eq!(
            self.swap(key, Some(b"a"), Some(b"b")).await,
            SwapOutcome::Found(None)
        );
        assert_eq!(
            self.swap(key, Some(b"a"), None).await,
            SwapOutcome::Found(None)
        );
        assert_eq!(self.value(key).await, None);
        assert_eq!(self.swap(key, None, Some(b"a")).await, SwapOutcome::Done);
        for wrong in [None, Some(&b"A"[..]), Some(b"a "), Some(b"a\0")] {
            assert_eq!(self.swap(key, wrong, Some(b"b")).await, found(b"a"));
            assert_eq!(self.swap(key, wrong, None).await, found(b"a"));
        }
        assert_eq!(
            self.swap(key, Some(b"a"), Some(b"a")).await,
            SwapOutcome::Done
        );
        assert_eq!(
            self.swap(key, Some(b"a"), Some(b"b")).await,
            SwapOutcome::Done
        );
        assert_eq!(self.swap(key, Some(b"b"), None).await, SwapOutcome::Done);
        assert_eq!(self.value(key).await, None);
    }

    async fn any_bytes_come_back_whole(&self) {
        let large: Vec<u8> = (0..=u8::MAX).cycle().take((4 << 20) + 999).collect();
        let short = (0..=u8::MAX).step_by(17).map(|byte| vec![byte]);
        for value in short.chain([b"\r\n$-1\r\n'\"\\".to_vec(), large]) {
            let key = self.holding(&value).await;
            assert!(self.value(key).await.is_some_and(|read| read == value));
            assert!(self.swap(key, None, Some(b"other")).await == found(&value));
            assert!(self.swap(key, Some(&value), None).await == SwapOutcome::Done);
        }
    }

    async fn keys_that_differ_in_one_bit_are_apart(&self) {
        let key = u128::from_le_bytes(self.holding(b"a").await.0);
        for bit in 0..128 {
            assert_eq!(self.value(Key((key ^ 1 << bit).to_le_bytes())).await, None);
        }
    }

    async fn a_swap_sets_the_time_left(&self) {
        let key = self.holding(b"a").await;
        for ttl in [HOUR * 24 * 400, HOUR / 2] {
            assert_eq!(
                self.swap_for(key, Some(b"a"), Some(b"a"), ttl).await,
                SwapOutcome::Done
            );
            assert_eq!(self.swap(key, None, Some(b"b")).await, found(b"a"));
            let (_, left) = self.record(key).await.expect("the record is gone");
            assert!(
                ttl - PATIENCE < left && left <= ttl,
                "{left:?} left of {ttl:?}"
            );
        }
    }

    async fn an_expired_record_is_absent(&self) {
        let (key, ttl) = (new_key(), Duration::from_millis(200));
        let written = Instant::now();
        assert_eq!(
            self.swap_for(key, None, Some(b"a"), ttl).await,
            SwapOutcome::Done
        );
        while let Some((value, left)) = self.record(key).await {
            assert!(written.elapsed() < PATIENCE, "the record outlived its time");
            self.0
                .watch(key, value, left)
                .await
                .expect("a watch failed");
        }
        assert!(
            written.elapsed() > ttl - Duration::from_millis(20),
            "the record left early"
        );
        assert_eq!(
            self.swap(key, Some(b"a"), Some(b"b")).await,
            SwapOutcome::Found(None)
        );
        assert_eq!(self.swap(key, None, Some(b"b")).await, SwapOutcome::Done);
    }

    async fn a_key_has_one_generation_while_nothing_is_lost(&self) {
        let key = new_key();
        let first = self.0.read(key).await.expect("a read failed").generation;
        for (expect, put) in [
            (None, Some(&b"a"[..])),
            (None, Some(b"b")),
            (Some(&b"a"[..]), None),
        ] {
            let swap = Swap {
                wants_generation: true,
                ..swap_of(key, expect, put, HOUR)
            };
            assert_eq!(
                self.0.swap(swap).await.expect("a swap failed").generation,
                Some(first)
            );
        }
        assert_eq!(
            self.0.read(key).await.expect("a read failed").generation,
            first
        );
    }

    async fn race<T: Send + 'static, F>(&self, racers: u8, racer: impl Fn(Self, u8) -> F) -> Vec<T>
    where
        F: Future<Output = T> + Send + 'static,
    {
        let tasks = (0..racers).map(|number| tokio::spawn(racer(self.clone(), number)));
        join_all(tasks)
            .await
            .into_iter()
            .map(|result| result.expect("a racer failed"))
            .collect()
    }

    async fn one_racer_wins_each_step(&self) {
        for _ in 0..6 {
            let (key, mut expect) = (new_key(), None::<[u8; 2]>);
            for step in 0..3 {
                let outcomes = self.race(24, |store, racer| async move {
                    store
                        .swap(
                            key,
                            expect.as_ref().map(|value| &value[..]),
                            Some(&[step, racer]),
                        )
                        .await
                });
                let outcomes = outcomes.await;
                let winner = (0..)
                    .zip(&outcomes)
                    .find(|(_, outcome)| **outcome == SwapOutcome::Done);
                let won = [step, winner.expect("no racer won").0];
                let losers = outcomes.iter().filter(|outcome| **outcome == found(&won));
                assert_eq!(losers.count(), outcomes.len() - 1, "{outcomes:?}");
                expect = Some(won);
            }
        }
    }

    async fn racing_swaps_lose_no_update(&self) {
        let key = self.holding(&[0]).await;
        self.race(8, |store, _| async move {
            let (mut count, mut added) = (0, 0);
            while added < 10 {
                match store.swap(key, Some(&[count]), Some(&[count + 1])).await {
                    SwapOutcome::Done => (count, added) = (count + 1, added + 1),
                    SwapOutcome::Found(value) => count = value.expect("the record is gone")[0],
                }
            }
        })
        .await;
        assert_eq!(self.value(key).await.as_deref(), Some(&[80][..]));
    }

    /// The change races the watch, so it lands before, during and after its start.
    async fn a_watch_ends_on_every_change(&self) {
        for round in 0..12 {
            let key = self.holding(b"a").await;
            let put = (round % 2 == 0).then_some(&b"b"[..]);
            let watching = async {
                while self.value(key).await.is_some_and(|value| value == "a") {
                    self.0
                        .watch(key, "a".into(), HOUR)
                        .await
                        .expect("a watch failed");
                }
            };
            let changing = async {
                time::sleep(Duration::from_millis(round * round / 4)).await;
                assert_eq!(self.swap(key, Some(b"a"), put).await, SwapOutcome::Done);
            };
            let watched = time::timeout(PATIENCE, async { tokio::join!(watching, changing) });
            watched.await.expect("a watch missed a change");
            let late = time::timeout(PATIENCE, self.0.watch(key, "a".into(), HOUR));
            late.await
                .expect("a watch missed an earlier change")
                .expect("a watch failed");
        }
    }

    async fn a_watch_leaves_the_record_as_it_was(&self) {
        let key = self.holding(b"a").await;
        let watch = self.0.watch(key, "a".into(), Duration::from_millis(30));
        time::timeout(PATIENCE, watch)
            .await
            .expect("a watch outlasted its limit")
            .expect("a watch failed");
        let (value, left) = self.record(key).await.expect("the record is gone");
        assert!(value == "a" && HOUR - PATIENCE * 2 < left && left <= HOUR);
        assert_eq!(self.swap(key, None, Some(b"b")).await, found(b"a"));
        assert_eq!(
            self.swap(key, Some(b"a"), Some(b"b")).await,
            SwapOutcome::Done
        );
    }
}
