//! Runs the store's operations on a pool, and hides the pool's driver.

use sqlx::{Pool, pool::PoolConnection};

use super::{generation::Generations, records, writer::Writer};
use crate::{
    sql::{Database, Dialect, Error, Retry, Work},
    store::{Bytes, Key, Snapshot, StoreError, StoreFuture, Swap, Swapped},
};

pub(super) trait Backend: Send + Sync {
    fn swap(&self, swap: Swap) -> StoreFuture<'_, Swapped>;
    fn read(&self, key: Key) -> StoreFuture<'_, Snapshot>;
    fn value(&self, key: Key) -> StoreFuture<'_, Option<Bytes>>;
    fn page(&self, after: &[u8], prefix: &'static [u8]) -> StoreFuture<'_, records::Page>;
    fn migrate(&self) -> Work<'_, ()>;
    fn purge(&self) -> Work<'_, u64>;
    fn count_tokens(&self) -> Work<'_, u64>;
}

pub(super) struct Pooled<DB: Database> {
    pool: Pool<DB>,
    generations: Generations,
    writer: Option<Writer>,
}

impl<DB: Database> Pooled<DB> {
    pub async fn new(pool: Pool<DB>) -> Result<Self, Error> {
        let generations = Generations::probe::<DB>(&mut *pool.acquire().await?).await?;
        let writer = (Dialect::of(&pool) == Dialect::Sqlite)
            .then(|| Writer::start(pool.clone(), generations));
        Ok(Self {
            pool,
            generations,
            writer,
        })
    }

    /// Runs an operation whose every step commits by itself, so that a deadlock can start over.
    async fn run<S: Sync, T: Send>(
        &self,
        input: &S,
        operation: impl for<'c> Fn(&'c mut DB::Connection, &'c S) -> Work<'c, T>,
    ) -> Result<T, StoreError> {
        let connection = self.pool.acquire().await.map_err(Error::from);
        let mut lent = DiscardOnCancel(Some(connection.map_err(StoreError::unavailable)?));
        let connection = lent.0.as_mut().expect("it was just put there");
        let mut attempts = Retry::new().start();
        loop {
            match operation(connection, input).await {
                Err(Error::Contended(_)) if attempts.pause().await => {}
                done => {
                    lent.0 = None;
                    return done.map_err(StoreError::unavailable);
                }
            }
        }
    }
}

impl<DB: Database> Backend for Pooled<DB> {
    fn swap(&self, swap: Swap) -> StoreFuture<'_, Swapped> {
        if let Some(writer) = &self.writer {
            return Box::pin(writer.swap(swap));
        }
        let generations = self.generations;
        Box::pin(async move {
            self.run(&swap, move |connection, swap| {
                Box::pin(async move {
                    let outcome = records::swap::<DB>(connection, swap).await?;
                    let generation = match swap.wants_generation {
                        true => Some(generations.current::<DB>(connection).await?),
                        false => None,
                    };
                    Ok(Swapped {
                        outcome,
                        generation,
                    })
                })
            })
            .await
        })
    }

    fn read(&self, key: Key) -> StoreFuture<'_, Snapshot> {
        let generations = self.generations;
        Box::pin(self.run(&(), move |connection, ()| {
            Box::pin(async move {
                let record = records::read::<DB>(connection, key).await?;
                let generation = generations.current::<DB>(connection).await?;
                Ok(Snapshot {
                    record,
                    generation,
                    replicated: false,
                })
            })
        }))
    }

    fn value(&self, key: Key) -> StoreFuture<'_, Option<Bytes>> {
        Box::pin(self.run(&(), move |connection, ()| {
            Box::pin(records::value::<DB>(connection, key))
        }))
    }

    fn page(&self, after: &[u8], prefix: &'static [u8]) -> StoreFuture<'_, records::Page> {
        let after = after.to_vec();
        Box::pin(async move {
            self.run(&after, move |connection, after| {
                Box::pin(records::page::<DB>(connection, after, prefix))
            })
            .await
        })
    }

    fn migrate(&self) -> Work<'_, ()> {
        Box::pin(records::TABLE.create(&self.pool))
    }

    fn purge(&self) -> Work<'_, u64> {
        Box::pin(records::purge(&self.pool))
    }

    fn count_tokens(&self) -> Work<'_, u64> {
        Box::pin(records::count_tokens(&self.pool))
    }
}

/// A connection that was given up on may never answer, and would hold its place in the pool.
struct DiscardOnCancel<DB: Database>(Option<PoolConnection<DB>>);

impl<DB: Database> Drop for DiscardOnCancel<DB> {
    fn drop(&mut self) {
        drop(self.0.take().map(PoolConnection::detach));
    }
}
