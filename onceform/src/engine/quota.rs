//! Counts what this server has put in the store for anyone who asked, until it expires.

use std::collections::BTreeMap;

use parking_lot::Mutex;

#[derive(Default)]
pub(super) struct Quota(Mutex<Counts>);

#[derive(Default)]
struct Counts {
    by_second_of_expiry: BTreeMap<u64, usize>,
    total: usize,
}

impl Quota {
    /// Counts `amount` until `expiry`, unless that would pass `limit`.
    pub fn take(&self, amount: usize, expiry: u64, now: u64, limit: usize) -> bool {
        let counts = &mut *self.0.lock();
        while let Some(oldest) = counts.by_second_of_expiry.first_entry()
            && *oldest.key() < now / 1000
        {
            counts.total -= oldest.remove();
        }
        let fits = counts.total + amount <= limit;
        if fits {
            *counts.by_second_of_expiry.entry(expiry / 1000).or_default() += amount;
            counts.total += amount;
        }
        fits
    }

    /// Stops counting one token. It may be another server's, but then that server's count stays
    /// up, so the sum over servers is still a bound.
    pub fn give_back(&self, expiry: u64) {
        let counts = &mut *self.0.lock();
        if let Some(count @ 1..) = counts.by_second_of_expiry.get_mut(&(expiry / 1000)) {
            *count -= 1;
            counts.total -= 1;
        }
    }
}
