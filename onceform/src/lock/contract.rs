//! The behaviour that every back end must show.

use std::{
    pin::pin,
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::{
    task::yield_now,
    time::{sleep, timeout},
};

use super::{LockError, LockGuard, Locks, line::Seat, unique_name};

/// Ample on a loaded machine, yet far less than the lease. So whatever happens within it was not
/// brought about by a lapsed lease, nor by a waiter that asked again.
const PROMPTLY: Duration = Duration::from_secs(8);
const LONG_LEASE: Duration = Duration::from_secs(40);
const SHORT_LEASE: Duration = Duration::from_secs(4);

/// Checks the locks' contract against a live store, in about five seconds.
///
/// `a` and `b` must exclude each other: two connections to one store, or two clones.
///
/// # Panics
///
/// At the first rule that is broken.
pub async fn check_lock(a: Locks, b: Locks) {
    let [a, b] = [a, b].map(|locks| locks.wait(PROMPTLY * 8).lease(LONG_LEASE));
    a.ready().await.expect("the store is reachable");
    b.ready().await.expect("the store is reachable");
    let in_turn = async {
        a_held_lock_is_busy_until_released(&a, &b).await;
        any_text_is_a_key_of_its_own(&a, &b).await;
        holders_never_overlap_and_fences_rise(&a, &b).await;
        waiters_are_served_in_order(&a, &b).await;
        a_drop_a_panic_or_a_cancelled_task_releases(&a, &b).await;
        a_cancelled_wait_leaves_the_line(&a, &b).await;
        a_place_that_is_gone_releases_nobody(&a, &b).await;
    };
    tokio::join!(in_turn, holder_and_waiter_outlast_their_leases(&a, &b));
}

async fn take(locks: &Locks, key: &str) -> LockGuard {
    timeout(PROMPTLY, locks.lock(key))
        .await
        .expect("a free lock is taken promptly")
        .expect("a free lock is taken")
}

async fn release(guard: LockGuard) {
    guard.release().await.expect("a held lock is released");
}

async fn assert_busy(locks: &Locks, key: &str, wait: Duration) {
    let tried = locks.wait(wait).lock(key).await;
    assert!(
        matches!(tried, Err(LockError::Busy)),
        "a held lock must be busy, not {tried:?}"
    );
}

/// Joins the line, and returns once the store has said so.
async fn stand_in_line(locks: &Locks, key: &str) -> Seat {
    let seat = locks.seat(key);
    seat.place().ask().await.expect("the line is joined");
    seat
}

async fn a_held_lock_is_busy_until_released(a: &Locks, b: &Locks) {
    let key = unique_name();
    let guard = take(a, &key).await;
    assert_busy(a, &key, Duration::ZERO).await;
    assert_busy(b, &key, Duration::ZERO).await;
    assert_busy(b, &key, Duration::from_millis(50)).await;
    release(guard).await;
    let tried = b.wait(Duration::ZERO).lock(&key).await;
    release(tried.expect("those who gave up have left the line")).await;
}

async fn any_text_is_a_key_of_its_own(a: &Locks, b: &Locks) {
    let long = "x".repeat(100_000);
    let keys = [
        "", " ", "a", "A", "a ", "á", "a\u{301}", "a/b", "/", "..", "{a}", "a\0", "a\r\n", "注文",
        &long,
    ];
    let guards = join_all(keys.map(|key| take(a, key))).await;
    join_all(keys.map(|key| assert_busy(b, key, Duration::ZERO))).await;
    join_all(guards.into_iter().map(release)).await;
}

async fn holders_never_overlap_and_fences_rise(a: &Locks, b: &Locks) {
    let key = unique_name();
    let inside = AtomicBool::new(false);
    let fences = Mutex::new(Vec::new());
    let contend = async |locks: &Locks| {
        for _ in 0..8 {
            let guard = take(locks, &key).await;
            assert!(!inside.swap(true, Ordering::SeqCst), "two hold one lock");
            fences.lock().push(guard.fence());
            sleep(Duration::from_millis(1)).await;
            inside.store(false, Ordering::SeqCst);
            release(guard).await;
        }
    };
    join_all([a, b, a, b, a, b].map(&contend)).await;
    let fences = fences.into_inner();
    assert!(
        fences[0] > 0 && fences.is_sorted_by(|earlier, later| earlier < later),
        "fences must rise: {fences:?}"
    );
}

async fn waiters_are_served_in_order(a: &Locks, b: &Locks) {
    let key = unique_name();
    let holder = take(a, &key).await;
    let mut seats = Vec::new();
    for locks in [b, a, a, b, b, a] {
        seats.push((locks, stand_in_line(locks, &key).await));
    }
    let served = Mutex::new(Vec::new());
    let waiters = seats.into_iter().enumerate().rev();
    let waiters = waiters.map(async |(arrival, (locks, seat))| {
        let guard = locks.wait_in(seat).await.expect("a waiter is served");
        served.lock().push(arrival);
        release(guard).await;
    });
    let barger = async {
        release(holder).await;
        let guard = take(a, &key).await;
        served.lock().push(6);
        release(guard).await;
    };
    tokio::join!(join_all(waiters), barger);
    assert_eq!(served.into_inner(), [0, 1, 2, 3, 4, 5, 6]);
}

async fn a_drop_a_panic_or_a_cancelled_task_releases(a: &Locks, b: &Locks) {
    let key = unique_name();
    drop(take(a, &key).await);

    let guard = take(b, &key).await;
    let panicked = tokio::spawn(async move {
        let _guard = guard;
        std::panic::resume_unwind(Box::new("a holder's panic"));
    });
    assert!(panicked.await.is_err_and(|error| error.is_panic()));

    let guard = take(a, &key).await;
    tokio::spawn(async move { guard.lost().await }).abort();

    let guard = take(b, &key).await;
    let outside_the_runtime = std::thread::spawn(|| drop(guard));
    outside_the_runtime.join().expect("a guard drops anywhere");
    release(take(a, &key).await).await;
}

async fn a_cancelled_wait_leaves_the_line(a: &Locks, b: &Locks) {
    let key = unique_name();
    let holder = take(a, &key).await;
    // Cancelled at each stage: unsent, sent and unanswered, and waiting.
    for polls in [1, 2, 4, 16, 64, 256] {
        let mut wait = pin!(b.lock(&key));
        for _ in 0..polls {
            assert!(futures_util::poll!(&mut wait).is_pending());
            yield_now().await;
        }
    }
    let handed_the_lock_unawares = stand_in_line(b, &key).await;
    release(holder).await;
    drop(handed_the_lock_unawares);
    release(take(a, &key).await).await;
}

async fn a_place_that_is_gone_releases_nobody(a: &Locks, b: &Locks) {
    let key = unique_name();
    let gone = a.seat(&key);
    let place = gone.place().clone();
    let stale = a.wait_in(gone).await.expect("a free lock is taken");
    assert!(place.leave().await.expect("the place is removed"));

    let holder = take(b, &key).await;
    assert!(holder.fence() > stale.fence());
    assert!(matches!(stale.release().await, Err(LockError::Lost)));
    assert_busy(a, &key, Duration::ZERO).await;
    release(holder).await;
}

async fn holder_and_waiter_outlast_their_leases(a: &Locks, b: &Locks) {
    let key = unique_name();
    let [a, b] = [a, b].map(|locks| locks.lease(SHORT_LEASE));
    let holder = take(&a, &key).await;
    let seat = b.seat(&key);
    let joined = seat.place().ask().await.expect("the line is joined");
    let mut waiter = pin!(b.wait_in(seat));
    tokio::select! {
        () = sleep(SHORT_LEASE * 5 / 4) => {}
        () = holder.lost() => panic!("a live holder's lease must be renewed"),
        taken = &mut waiter => panic!("a held lock must not be taken: {taken:?}"),
    }
    release(holder).await;
    let guard = waiter.await.expect("the waiter is served");
    assert_eq!(guard.fence(), joined.fence, "a waiter keeps its place");
    release(guard).await;
}
