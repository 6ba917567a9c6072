//! SQLite's one writer. Swaps queue here in order, where they would otherwise poll for the file's
//! lock, and those that arrive during a commit share the next one.

use sqlx::Pool;
use tokio::sync::{mpsc, oneshot};

use super::{DEADLINE, generation::Generations, records};
use crate::{
    sql::{Database, Error, Retry},
    store::{StoreError, Swap, Swapped},
};

const LARGEST_BATCH: usize = 256;

type Job = (Swap, oneshot::Sender<Result<Swapped, StoreError>>);

pub(super) struct Writer(mpsc::Sender<Job>);

impl Writer {
    /// Its task ends when it is dropped.
    pub fn start<DB: Database>(pool: Pool<DB>, generations: Generations) -> Self {
        let (sender, mut queue) = mpsc::channel::<Job>(LARGEST_BATCH);
        tokio::spawn(async move {
            let mut jobs = Vec::new();
            while queue.recv_many(&mut jobs, LARGEST_BATCH).await > 0 {
                let awaited = jobs.drain(..).filter(|(_, reply)| !reply.is_closed());
                let (swaps, replies): (Vec<_>, Vec<_>) = awaited.unzip();
                let answers = match write(&pool, generations, &swaps).await {
                    Ok(answers) => answers.into_iter().map(Ok).collect(),
                    Err(error) => vec![Err(StoreError::unavailable(error)); swaps.len()],
                };
                for (reply, answer) in replies.into_iter().zip(answers) {
                    let _ = reply.send(answer);
                }
            }
        });
        Self(sender)
    }

    pub async fn swap(&self, swap: Swap) -> Result<Swapped, StoreError> {
        let (reply, answer) = oneshot::channel();
        // A refused job drops its reply, which fails the wait below.
        let _ = self.0.send((swap, reply)).await;
        answer.await.map_err(StoreError::unavailable)?
    }
}

async fn write<DB: Database>(
    pool: &Pool<DB>,
    generations: Generations,
    swaps: &[Swap],
) -> Result<Vec<Swapped>, Error> {
    let transaction = Retry::new().wait(DEADLINE).transaction(pool, |tx| {
        Box::pin(async move {
            // Nothing else writes during the transaction, so one generation holds for all of it.
            let generation = match swaps.iter().any(|swap| swap.wants_generation) {
                true => Some(generations.current::<DB>(tx).await?),
                false => None,
            };
            let mut answers = Vec::with_capacity(swaps.len());
            for swap in swaps {
                let outcome = records::swap::<DB>(tx, swap).await?;
                answers.push(Swapped {
                    outcome,
                    generation,
                });
            }
            Ok(answers)
        })
    });
    transaction.await
}
