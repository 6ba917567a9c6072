//! What an arriving request takes of the memory and disk budgets.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use crate::{
    engine::{
        Engine,
        budget::{ALLOWANCE, NoRoom, Reservation, Transfer},
    },
    http::Refusal,
};

/// A request's share of the process's memory and disk, given back on drop.
#[derive(Default)]
pub(in crate::http) struct Room {
    memory: Reservation,
    disk: Reservation,
}

/// A [`Room`] that is still growing, and that another request may take away.
pub(super) struct GrowingRoom<'a> {
    engine: &'a Engine,
    is_verified: bool,
    room: Room,
    pub in_memory: usize,
    on_disk: usize,
    /// A small request never has one.
    transfer: Option<(Arc<Transfer>, CancellationToken)>,
}

impl<'a> GrowingRoom<'a> {
    pub fn new(engine: &'a Engine, is_verified: bool) -> Self {
        Self {
            engine,
            is_verified,
            room: Room::default(),
            in_memory: 0,
            on_disk: 0,
            transfer: None,
        }
    }

    pub fn add_memory(&mut self, bytes: usize) -> Result<(), Refusal> {
        self.in_memory = self.in_memory.saturating_add(bytes);
        if self.in_memory <= ALLOWANCE {
            return Ok(());
        }
        let transfer = self.transfer();
        let budget = &self.engine.buffered;
        let resized = (self.room.memory).resize(budget, self.in_memory, Some(&transfer));
        resized.map_err(|NoRoom| self.refusal("max_buffered"))
    }

    pub fn add_disk(&mut self, bytes: usize) -> Result<(), Refusal> {
        self.on_disk += bytes;
        let transfer = self.transfer();
        let resized = (self.room.disk).resize(&self.engine.spooled, self.on_disk, Some(&transfer));
        resized.map_err(|NoRoom| self.refusal("max_spooled"))
    }

    pub fn advance(&self, bytes: usize) {
        if let Some((transfer, _)) = &self.transfer {
            transfer.advance(bytes);
        }
    }

    /// Ends when the room has been taken away.
    pub async fn lost(&self) {
        match &self.transfer {
            Some((_, lost)) => lost.cancelled().await,
            None => std::future::pending().await,
        }
    }

    /// The body has arrived, so its room is no longer anyone else's to take.
    pub fn keep(&mut self) -> Result<Room, Refusal> {
        let (engine, mut room) = (self.engine, std::mem::take(&mut self.room));
        (room.memory.resize(&engine.buffered, self.in_memory, None))
            .and(room.disk.resize(&engine.spooled, self.on_disk, None))
            .map_err(|NoRoom| Refusal::overloaded())?;
        Ok(room)
    }

    fn transfer(&mut self) -> Arc<Transfer> {
        let (transfer, _) = self.transfer.get_or_insert_with(|| {
            let lost = CancellationToken::new();
            let to_cancel = lost.clone();
            (
                Transfer::new(self.is_verified, move || to_cancel.cancel()),
                lost,
            )
        });
        transfer.clone()
    }

    /// Refusing a stranger, or a transfer that has stalled, is no sign of overload.
    fn refusal(&self, limit: &'static str) -> Refusal {
        let was_taken = (self.transfer.as_ref()).is_some_and(|(_, lost)| lost.is_cancelled());
        if self.is_verified && !was_taken {
            self.engine.note_overload(limit);
        }
        Refusal::overloaded()
    }
}
