//! Knows the store's generation without asking, so that a page can be given a token at no cost.
//!
//! A store may have many places, each with a generation of its own. This follows a few of them in
//! the background, and new submissions get ids that fall in those.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::Duration,
};

use futures_util::future::join_all;
use parking_lot::RwLock;
use tokio::{sync::OnceCell, time};

use super::Engine;
use crate::store::{Generation, Key};

/// For this long after a loss in the store, a page's token may be from before it.
const READ_EVERY: Duration = Duration::from_secs(1);
/// More places make an id quicker to find, and cost a read each.
const MOST_PLACES: usize = 64;

pub(super) struct Generations {
    /// For each place that is followed: a key in it, and its generation, or 0 before a reading.
    places: RwLock<HashMap<u32, (Key, u64)>>,
    following: OnceCell<()>,
}

impl Generations {
    pub fn new(place_of: impl Fn(Key) -> u32) -> Self {
        let keys = (0..MOST_PLACES).map(|_| Key(rand::random()));
        Self {
            places: RwLock::new(keys.map(|key| (place_of(key), (key, 0))).collect()),
            following: OnceCell::new(),
        }
    }
}

impl Engine {
    /// A new submission's id, and the generation of its place as it was last seen.
    pub(super) fn new_id(&self) -> ([u8; 16], u64) {
        let places = self.generations.places.read();
        loop {
            let id = rand::random();
            if let Some(&(_, generation)) = places.get(&self.store.place(Key(id))) {
                return (id, generation);
            }
        }
    }

    pub(super) fn note_generation(&self, key: Key, generation: Generation) {
        let place = self.store.place(key);
        if let Some((_, known)) = self.generations.places.write().get_mut(&place) {
            *known = generation.0;
        }
    }

    /// Call it before a page may ask for a token. Only a server's first requests wait.
    pub async fn follow_generations(self: &Arc<Self>) {
        let start = || async {
            self.read_generations().await;
            tokio::spawn(keep_reading(Arc::downgrade(self)));
        };
        self.generations.following.get_or_init(start).await;
    }

    async fn read_generations(&self) {
        let keys: Vec<_> = (self.generations.places.read().values())
            .map(|&(key, _)| key)
            .collect();
        let read = async |key| {
            if let Ok(snapshot) = self.read(key).await {
                self.note_generation(key, snapshot.generation);
            }
        };
        join_all(keys.into_iter().map(read)).await;
    }
}

async fn keep_reading(engine: Weak<Engine>) {
    loop {
        time::sleep(READ_EVERY).await;
        match engine.upgrade() {
            Some(engine) => engine.read_generations().await,
            None => return,
        }
    }
}
