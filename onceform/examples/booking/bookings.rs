//! The site's data, in memory. Nothing here looks for duplicates: the guard has done that.

use std::{collections::HashMap, ops::RangeInclusive};

use parking_lot::Mutex;

pub const TOURS: RangeInclusive<u32> = 1..=50;

#[derive(Clone, serde::Serialize)]
pub struct Booking {
    /// Counts one visitor's bookings from 1.
    pub number: usize,
    pub tour: u32,
    pub name: String,
    pub seats: u8,
    pub cancelled: bool,
}

/// Each visitor's bookings.
#[derive(Default)]
pub struct Bookings(Mutex<HashMap<u64, Vec<Booking>>>);

impl Bookings {
    pub fn of(&self, visitor: u64) -> Vec<Booking> {
        self.0.lock().get(&visitor).cloned().unwrap_or_default()
    }

    pub fn add(&self, visitor: u64, tour: u32, name: &str, seats: u8) {
        let mut all = self.0.lock();
        let own = all.entry(visitor).or_default();
        own.push(Booking {
            number: own.len() + 1,
            tour,
            name: name.to_owned(),
            seats,
            cancelled: false,
        });
    }

    pub fn cancel(&self, visitor: u64, number: usize) -> Option<()> {
        let mut all = self.0.lock();
        let booking = all.get_mut(&visitor)?.get_mut(number.checked_sub(1)?)?;
        booking.cancelled = true;
        Some(())
    }
}
