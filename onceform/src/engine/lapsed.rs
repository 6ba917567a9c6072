//! Finds the runs that were cut short, whether or not their senders return.
//!
//! Such a run leaves its claim in the store, so a scan finds it, and the usual request pays nothing.

use std::{
    collections::BTreeSet,
    sync::{Arc, Weak},
    time::Duration,
};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use tokio::{runtime::Handle, time};

use super::{
    Denied, Engine, Onceform, SubmissionId,
    framing::hash_parts,
    record::Record,
    standing::{Seen, Standing},
    telemetry,
};
use crate::store::{Key, StoreError};

/// After a search, all servers wait this many times its length, which bounds the load on the store.
const REST_PER_SEARCH: u32 = 100;
/// A search that earns less rest than this is too small to matter.
const SHORTEST_REST: Duration = Duration::from_secs(30);
const LONGEST_REST: Duration = Duration::from_secs(60 * 60);

/// Something that finishes submissions without their senders, and reports those that it can't.
pub(crate) trait Finisher: Send + Sync {
    fn has_accepted(&self, id: SubmissionId) -> BoxFuture<'_, bool>;

    /// Whether it has had an effect for this submission, or may yet.
    fn may_take_effect(&self, id: SubmissionId) -> BoxFuture<'_, bool>;
}

type Question = for<'a> fn(&'a (dyn Finisher + 'static), SubmissionId) -> BoxFuture<'a, bool>;

impl Onceform {
    /// The submissions whose run was cut short and that no one has [settled](Self::settle) or
    /// resumed. It reads the whole store, and fails if the store has no
    /// [`scan`](crate::store::Store::scan).
    pub async fn unsettled(&self) -> Result<Vec<SubmissionId>, StoreError> {
        let claims = self.engine.lapsed_claims().await?;
        Ok(claims.into_iter().map(|(id, _)| id).collect())
    }
}

impl Engine {
    /// Starts the search on the first call that is made inside a runtime. It ends with the engine.
    pub fn watch_for_lapses(self: &Arc<Self>) {
        if !self.watching.is_completed()
            && let Ok(runtime) = Handle::try_current()
        {
            self.watching.call_once(|| {
                if self.store.scan(Record::CLAIM_PREFIX).is_some() {
                    runtime.spawn(search_regularly(Arc::downgrade(self)));
                }
            });
        }
    }

    async fn lapsed_claims(&self) -> Result<Vec<(SubmissionId, Bytes)>, StoreError> {
        let no_scan = || StoreError::unavailable("it can't list records; implement `Store::scan`");
        let scan = self.store.scan(Record::CLAIM_PREFIX).ok_or_else(no_scan)?;
        let mut claims = Vec::new();
        for key in BTreeSet::from_iter(scan.await?) {
            let (id, seen) = (SubmissionId(key.0), Seen::from(self.read(key).await?));
            if matches!(seen.standing(None), Standing::Lapsed(_))
                && !self.any_finisher(Finisher::has_accepted, id).await
            {
                claims.extend(seen.value.map(|claim| (id, claim)));
            }
        }
        Ok(claims)
    }

    /// Whether any live finisher says yes to this question about a submission.
    pub(super) async fn any_finisher(&self, question: Question, id: SubmissionId) -> bool {
        let finishers = self.finishers.lock().clone();
        for finisher in finishers.iter().filter_map(Weak::upgrade) {
            if question(&*finisher, id).await {
                return true;
            }
        }
        false
    }

    /// Reports each lapsed claim that no server has reported, unless the servers are resting.
    async fn search(&self) -> Result<(), StoreError> {
        let resting = Key(hash_parts(&[b"search"]));
        if self.read_note(resting).await?.is_some() {
            return Ok(());
        }
        let started = time::Instant::now();
        let claims = self.lapsed_claims().await?;
        let rest = started.elapsed() * REST_PER_SEARCH;
        for (id, claim) in claims {
            let reported = Key(hash_parts(&[b"reported", id.as_bytes(), &claim]));
            if self.read_note(reported).await?.is_none() {
                // The note comes second, so a crash here repeats the report and doesn't lose it.
                telemetry::cut_short();
                self.report(id, &Denied::Unknown);
                let keep = self.settings.keep_receipts;
                self.swap_note(reported, None, Some(&[]), keep).await?;
            }
        }
        if rest > SHORTEST_REST {
            let rest = rest.min(LONGEST_REST);
            self.swap_note(resting, None, Some(&[]), rest).await?;
        }
        Ok(())
    }
}

async fn search_regularly(engine: Weak<Engine>) {
    while let Some(lease) = engine.upgrade().map(|engine| engine.settings.lease) {
        time::sleep(lease).await;
        let Some(engine) = engine.upgrade() else {
            return;
        };
        // In a task of its own, so that a hook that panics doesn't end the searching.
        if let Ok(Err(error)) = tokio::spawn(async move { engine.search().await }).await {
            tracing::warn!(%error, "the store was not searched for runs that were cut short");
        }
    }
}
