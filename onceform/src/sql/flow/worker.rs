//! Finishes the flows that no sender is waiting for, and purges old ones.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use tokio::{sync::Semaphore, time};

use super::{Definition, Stored, attempt::Start, table::PAGE};
use crate::{
    engine::telemetry,
    sql::{Database, Error},
};

/// How many of one flow's submissions a server works on in the background.
const MOST_AT_ONCE: usize = 1000;
const PATIENCE: Duration = Duration::from_secs(10);
const PURGE_EVERY: Duration = Duration::from_secs(10 * 60);

/// Ends when the flow is dropped or the server drains.
pub(super) async fn work<DB: Database, I: Stored, O: Stored>(flow: Weak<Definition<DB, I, O>>) {
    let room = Arc::new(Semaphore::new(MOST_AT_ONCE));
    let mut purged: Option<time::Instant> = None;
    while let Some(lease) = flow.upgrade().map(|flow| flow.rows.engine.settings.lease) {
        time::sleep(lease / 3).await;
        let Some(flow) = flow
            .upgrade()
            .filter(|flow| !flow.rows.engine.tasks.is_closed())
        else {
            return;
        };
        // A connection that never answers must not end the work.
        if let Ok(Err(error)) = time::timeout(lease.max(PATIENCE), take_due(&flow, &room)).await {
            tracing::warn!(flow = flow.rows.name, %error, "abandoned flows were not looked for");
        }
        if purged.is_none_or(|at| at.elapsed() >= PURGE_EVERY) {
            purged = Some(time::Instant::now());
            let rows = flow.rows.clone();
            tokio::spawn(async move {
                if let Err(error) = rows.purge().await {
                    tracing::warn!(flow = rows.name, %error, "finished flows were not purged");
                }
            });
        }
    }
}

async fn take_due<DB: Database, I: Stored, O: Stored>(
    flow: &Arc<Definition<DB, I, O>>,
    room: &Arc<Semaphore>,
) -> Result<(), Error> {
    let (name, tasks) = (flow.rows.name, &flow.rows.engine.tasks);
    loop {
        let due = flow.rows.due().await?;
        for &id in &due {
            let Some(permit) =
                (room.clone().try_acquire_owned().ok()).filter(|_| !tasks.is_closed())
            else {
                return Ok(());
            };
            let Some((owner, row)) = flow.rows.take(id).await? else {
                continue;
            };
            telemetry::flow_resumed(name, id);
            let flow = flow.clone();
            tasks.spawn(async move {
                if let Err(error) = flow.attempt(Start::taken(owner, &row)).await {
                    tracing::warn!(flow = name, submission = %id, %error, "an attempt's end was not stored");
                }
                drop(permit);
            });
        }
        if due.len() < PAGE {
            return Ok(());
        }
    }
}
