//! Shares a limited amount of memory, or of disk, among requests.
//!
//! A request that finds no room takes it from transfers that have stalled, or whose sender is not
//! known to have a token or key. So slow senders and slow readers can't shut others out.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use parking_lot::Mutex;
use tokio::time::Instant;

use super::telemetry;

/// What a request may hold without counting, so that an ordinary form never finds the budget full.
pub(crate) const ALLOWANCE: usize = 32 << 10;
/// A transfer has stalled if it takes longer than this to move [`PROGRESS`] bytes.
pub(crate) const STALL: Duration = Duration::from_secs(1);
const PROGRESS: usize = 16 << 10;

pub(crate) struct Budget {
    /// The setting that is its limit.
    name: &'static str,
    limit: u64,
    ledger: Mutex<Ledger>,
}

#[derive(Default)]
struct Ledger {
    used: u64,
    last_id: u64,
    shares: HashMap<u64, Share>,
}

struct Share {
    bytes: u64,
    /// While there is one, the share can be taken away.
    transfer: Option<Arc<Transfer>>,
}

/// A body on its way in or out, at its peer's pace.
pub(crate) struct Transfer {
    is_verified: bool,
    moved: AtomicUsize,
    progressed_at: Mutex<Instant>,
    /// Ends the transfer and frees what it holds. It must not use a budget.
    abort: Box<dyn Fn() + Send + Sync>,
}

/// There is no room, or the room has been taken away.
#[derive(Debug)]
pub(crate) struct NoRoom;

/// A request's part of a budget, given back on drop.
#[derive(Default)]
pub(crate) struct Reservation(Option<(Arc<Budget>, u64)>);

impl Transfer {
    pub fn new(is_verified: bool, abort: impl Fn() + Send + Sync + 'static) -> Arc<Self> {
        Arc::new(Self {
            is_verified,
            moved: AtomicUsize::new(0),
            progressed_at: Mutex::new(Instant::now()),
            abort: Box::new(abort),
        })
    }

    pub fn advance(&self, bytes: usize) {
        if self.moved.fetch_add(bytes, Relaxed) + bytes >= PROGRESS {
            self.moved.store(0, Relaxed);
            *self.progressed_at.lock() = Instant::now();
        }
    }
}

impl Budget {
    pub fn new(name: &'static str, limit: u64) -> Arc<Self> {
        Arc::new(Self {
            name,
            limit,
            ledger: Mutex::default(),
        })
    }

    /// The shares to take away so that `own` can grow by `more`, or `None` if that can't be enough.
    fn victims(&self, ledger: &Ledger, own: u64, more: u64, is_verified: bool) -> Option<Vec<u64>> {
        let mut missing = (ledger.used + more).saturating_sub(self.limit);
        if more == 0 || missing == 0 {
            return Some(Vec::new());
        }
        let now = Instant::now();
        let candidates = ledger.shares.iter().filter_map(|(&id, share)| {
            let transfer = share.transfer.as_ref().filter(|_| id != own)?;
            let idle = now.saturating_duration_since(*transfer.progressed_at.lock());
            let waste = u128::from(share.bytes) * (idle.as_millis() + 1);
            let rank = (!transfer.is_verified, idle > STALL, waste);
            (idle > STALL || is_verified && !transfer.is_verified).then_some((
                rank,
                id,
                share.bytes,
            ))
        });
        let mut candidates: Vec<_> = candidates.collect();
        candidates.sort_unstable();
        let mut victims = Vec::new();
        while missing > 0 {
            let (_, id, bytes) = candidates.pop()?;
            missing = missing.saturating_sub(bytes);
            victims.push(id);
        }
        Some(victims)
    }
}

impl Reservation {
    /// Makes it `bytes` in all. With a `transfer`, it can be taken away again.
    pub fn resize(
        &mut self,
        budget: &Arc<Budget>,
        bytes: usize,
        transfer: Option<&Arc<Transfer>>,
    ) -> Result<(), NoRoom> {
        self.set(budget, bytes, transfer, false)
    }

    /// Counts memory that is held already, so that others are refused in its place.
    pub fn overdraw(budget: &Arc<Budget>, bytes: usize, transfer: Option<&Arc<Transfer>>) -> Self {
        let mut reservation = Self::default();
        let _ = reservation.set(budget, bytes, transfer, true);
        reservation
    }

    fn set(
        &mut self,
        budget: &Arc<Budget>,
        bytes: usize,
        transfer: Option<&Arc<Transfer>>,
        may_overdraw: bool,
    ) -> Result<(), NoRoom> {
        let bytes = bytes.saturating_sub(ALLOWANCE) as u64;
        if bytes == 0 && self.0.is_none() {
            return Ok(());
        }
        let ledger = &mut *budget.ledger.lock();
        let (id, before) = match &self.0 {
            Some((_, id)) => (*id, ledger.shares.get(id).ok_or(NoRoom)?.bytes),
            None => (ledger.last_id + 1, 0),
        };
        let is_verified = transfer.is_none_or(|transfer| transfer.is_verified);
        let victims = budget.victims(ledger, id, bytes.saturating_sub(before), is_verified);
        for victim in victims.or(may_overdraw.then(Vec::new)).ok_or(NoRoom)? {
            if let Some(transfer) = ledger.remove(victim) {
                (transfer.abort)();
                telemetry::transfer_dropped(budget.name);
            }
        }
        let transfer = transfer.cloned();
        ledger.shares.insert(id, Share { bytes, transfer });
        ledger.used = ledger.used - before + bytes;
        ledger.last_id = ledger.last_id.max(id);
        telemetry::held(budget.name, ledger.used);
        self.0.get_or_insert_with(|| (budget.clone(), id));
        Ok(())
    }
}

impl Ledger {
    fn remove(&mut self, id: u64) -> Option<Arc<Transfer>> {
        let share = self.shares.remove(&id)?;
        self.used -= share.bytes;
        share.transfer
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        if let Some((budget, id)) = &self.0 {
            let mut ledger = budget.ledger.lock();
            ledger.remove(*id);
            telemetry::held(budget.name, ledger.used);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicBool;

    use proptest::prelude::*;

    use super::*;

    const LIMIT: u64 = 1000;

    struct Holder {
        reservation: Reservation,
        transfer: Option<Arc<Transfer>>,
        is_aborted: Arc<AtomicBool>,
        bytes: u64,
    }

    /// `verified` is `None` for a request that has arrived whole.
    fn holder(verified: Option<bool>) -> Holder {
        let is_aborted = Arc::<AtomicBool>::default();
        let flag = is_aborted.clone();
        Holder {
            reservation: Reservation::default(),
            transfer: verified.map(|it| Transfer::new(it, move || flag.store(true, Relaxed))),
            is_aborted,
            bytes: 0,
        }
    }

    impl Holder {
        fn resize(&mut self, budget: &Arc<Budget>, bytes: u64) -> bool {
            let (whole, transfer) = (ALLOWANCE + bytes as usize, self.transfer.as_ref());
            let resized = self.reservation.resize(budget, whole, transfer);
            resized.inspect(|()| self.bytes = bytes).is_ok()
        }
    }

    #[tokio::test(start_paused = true)]
    async fn room_is_taken_from_the_unverified_first_and_never_from_a_body_that_has_arrived() {
        let budget = Budget::new("test", LIMIT);
        let mut held = [None, Some(true), Some(false)].map(holder);
        assert!(held.iter_mut().all(|held| held.resize(&budget, 300)));
        let aborted = || held.each_ref().map(|held| held.is_aborted.load(Relaxed));

        let mut new = [Some(false), None, None, None].map(holder);
        assert!(!new[0].resize(&budget, 300));
        assert!(new[1].resize(&budget, 300));
        assert_eq!(aborted(), [false, false, true]);
        assert!(!new[2].resize(&budget, 300));

        tokio::time::sleep(STALL * 2).await;
        assert!(new[2].resize(&budget, 300));
        assert_eq!(aborted(), [false, true, true]);
        assert!(!new[3].resize(&budget, 300));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::with_cases(128)
        })]

        #[test]
        fn what_is_counted_is_what_is_held_and_is_within_the_limit(
            steps in prop::collection::vec((0..6_usize, prop::option::of(0..LIMIT)), 0..60),
        ) {
            let budget = Budget::new("test", LIMIT);
            let new = |index: usize| holder([None, Some(true), Some(false)][index % 3]);
            let mut holders: Vec<_> = (0..6).map(new).collect();
            for (index, bytes) in steps {
                match bytes {
                    Some(bytes) => drop(holders[index].resize(&budget, bytes)),
                    None => holders[index] = new(index),
                }
                let live = holders.iter().filter(|held| !held.is_aborted.load(Relaxed));
                let held: u64 = live.map(|held| held.bytes).sum();
                prop_assert_eq!(budget.ledger.lock().used, held);
                prop_assert!(held <= LIMIT);
            }
        }
    }
}
