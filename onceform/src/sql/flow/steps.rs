//! The steps of a flow, as its function sees them.

use std::{collections::BTreeMap, fmt::Display, sync::Arc, time::Duration};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use sqlx::Transaction;

use super::table::{Owner, Rows};
use crate::{
    SubmissionId,
    engine::{framing::hex_key, telemetry},
    sql::{Database, Error, Retry, Work, transaction::commit_sound},
};

pub(super) const CANCELLED: &str = "a step was dropped before it ended; await each step to its end";
const TAKEN_OVER: &str = "another server has taken the flow over";

/// Ends an attempt of a [`Flow`](super::Flow) whose step has failed. Pass it up with `?`.
///
/// Ignoring it changes nothing: no later step runs, and the flow's result is dropped.
#[derive(Debug, thiserror::Error)]
#[error("a step failed, so this attempt of the flow has ended")]
pub struct Halt(());

/// Why a flow's attempt failed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StepFailure {
    /// The step that the flow had reached, or empty if it had reached none.
    pub step: String,
    /// The error's text, which is stored encrypted and never logged.
    pub error: String,
    /// The latest error of the [`on_give_up`](super::FlowBuilder::on_give_up) hook.
    pub hook_error: Option<String>,
}

/// Each step's result as JSON, by name. An empty one marks an at-most-once step that has begun.
pub(super) type Results = BTreeMap<String, Vec<u8>>;

/// What one attempt has done so far.
#[derive(Default)]
pub(super) struct Progress {
    pub results: Results,
    /// How many times it has stored them.
    pub revision: i64,
    /// Whether it is sure to have stored a step.
    pub advanced: bool,
    pub reached: Vec<String>,
    /// Still true after a step whose future was dropped, which may or may not have been stored.
    pub in_step: bool,
    pub error: Option<String>,
    pub early_result: Option<Vec<u8>>,
    pub did_nothing: bool,
}

pub(super) struct Shared<DB: Database> {
    pub rows: Arc<Rows<DB>>,
    pub owner: Owner,
    pub key_seed: [u8; 16],
    pub timeout: Duration,
    pub progress: Mutex<Progress>,
}

/// Runs the steps of one submission's [`Flow`](super::Flow).
///
/// Each attempt calls the flow's function from its start. A step whose result is stored returns
/// that result, and doesn't run. So put every effect, and every read that could give another answer
/// next time, in a step, and give each step its own name.
pub struct Steps<DB: Database>(pub(super) Arc<Shared<DB>>);

impl<DB: Database> Steps<DB> {
    /// Calls a service that takes an idempotency key, and stores the result.
    ///
    /// An `Err` is retried with the same key. Return a final refusal, such as a declined card, as
    /// an `Ok` value.
    pub async fn call<T, E, F>(
        &mut self,
        name: &str,
        call: impl FnOnce(String) -> F,
    ) -> Result<T, Halt>
    where
        T: Serialize + DeserializeOwned,
        E: Display,
        F: Future<Output = Result<T, E>>,
    {
        let key = self.key(name);
        self.at_least_once(name, || call(key)).await
    }

    /// Calls a service that takes no key, until a result is stored. A crash or an `Err` may repeat
    /// the effect.
    pub async fn at_least_once<T, E, F>(
        &mut self,
        name: &str,
        call: impl FnOnce() -> F,
    ) -> Result<T, Halt>
    where
        T: Serialize + DeserializeOwned,
        E: Display,
        F: Future<Output = Result<T, E>>,
    {
        if let Some(stored) = self.reach(name)? {
            return self.decode(&stored);
        }
        let value = (self.in_time(call()).await).map_err(|error| self.halt(error))?;
        self.store(name, self.encode(&value)?).await?;
        Ok(self.leave(value))
    }

    /// Calls a service that takes no key, once. After a crash or an `Err` it gives `None`, since
    /// the effect may be missing, and the flow goes on.
    pub async fn at_most_once<T, E, F>(
        &mut self,
        name: &str,
        call: impl FnOnce() -> F,
    ) -> Result<Option<T>, Halt>
    where
        T: Serialize + DeserializeOwned,
        E: Display,
        F: Future<Output = Result<T, E>>,
    {
        match self.reach(name)? {
            Some(stored) if !stored.is_empty() => return self.decode(&stored).map(Some),
            Some(_) => {}
            None => {
                self.store(name, Vec::new()).await?;
                if let Ok(value) = self.in_time(call()).await {
                    self.store(name, self.encode(&value)?).await?;
                    return Ok(self.leave(Some(value)));
                }
            }
        }
        telemetry::step_skipped(self.0.rows.name, self.id(), name);
        Ok(self.leave(None))
    }

    /// Runs `work` in a [`transaction`](crate::sql::transaction) that also stores its result, so
    /// it commits exactly once.
    pub fn transaction<'a, T, F>(&'a mut self, name: &'a str, work: F) -> Work<'a, T, Halt>
    where
        T: Serialize + DeserializeOwned + Send + 'a,
        F: for<'t> FnMut(&'t mut Transaction<'a, DB>) -> Work<'t, T> + Send + 'a,
    {
        let this = &*self;
        Box::pin(async move {
            if let Some(stored) = this.reach(name)? {
                return this.decode(&stored);
            }
            let Shared { rows, owner, .. } = &*this.0;
            let run =
                Retry::new().transaction_with(&rows.pool, commit_sound, work, move |tx, work| {
                    Box::pin(async move {
                        let value = work(tx).await?;
                        let json = serde_json::to_vec(&value).map_err(Error::ResultUnwritable)?;
                        let (revision, steps) = this.add(name, json)?;
                        match rows.save(*owner, revision, &steps).execute(tx).await? {
                            0 => Err(Error::Other(sqlx::Error::Protocol(TAKEN_OVER.into()))),
                            _ => Ok(value),
                        }
                    })
                });
            let value = this.in_time(run).await.map_err(|error| this.halt(error))?;
            Ok(this.leave(value))
        })
    }

    /// Gives the sender this result, of the flow's own type, if a later step has to be retried.
    /// Call it once what matters to the sender is done, so that a mail outage doesn't hide a booking.
    pub fn answer_early(&mut self, result: &impl Serialize) -> Result<(), Halt> {
        let result = self.encode(result)?;
        let mut progress = self.0.progress.lock();
        if progress.error.is_some() {
            return Err(Halt(()));
        }
        progress.early_result = Some(result);
        Ok(())
    }

    /// Says that the flow ends with no effect, as when a card is declined. The same token or key
    /// may then bring other content, which gets other keys.
    pub fn did_nothing(&mut self) {
        self.0.progress.lock().did_nothing = true;
    }

    /// A step's stored result, if it has one. It is for the hook, to see how far the flow came.
    pub fn stored<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, Halt> {
        let stored = self.0.progress.lock().results.get(name).cloned();
        let stored = stored.filter(|stored| !stored.is_empty());
        stored.map(|stored| self.decode(&stored)).transpose()
    }

    /// The key that [`call`](Self::call) gives the step of this name.
    pub fn key(&self, name: &str) -> String {
        hex_key(&[&self.0.key_seed, name.as_bytes()])
    }

    /// The submission's id.
    pub fn id(&self) -> SubmissionId {
        self.0.owner.id
    }

    /// Notes that the attempt has come to a step, and gives what is stored for it.
    fn reach(&self, name: &str) -> Result<Option<Vec<u8>>, Halt> {
        let mut progress = self.0.progress.lock();
        if progress.error.is_some() {
            return Err(Halt(()));
        }
        if progress.in_step {
            drop(progress);
            return Err(self.halt(CANCELLED));
        }
        if progress.reached.iter().any(|reached| reached == name) {
            drop(progress);
            return Err(self.halt(format!("two steps are named `{name}`; rename the second")));
        }
        progress.reached.push(name.to_owned());
        let stored = progress.results.get(name).cloned();
        progress.in_step = stored.is_none();
        Ok(stored)
    }

    /// Notes that the step has ended, and that what the attempt knows of it is stored.
    fn leave<T>(&self, value: T) -> T {
        let mut progress = self.0.progress.lock();
        progress.advanced |= std::mem::take(&mut progress.in_step);
        value
    }

    /// The lease is renewed meanwhile, so nothing else would end a wait on a dead connection.
    async fn in_time<T, E: Display>(
        &self,
        call: impl Future<Output = Result<T, E>>,
    ) -> Result<T, String> {
        match tokio::time::timeout(self.0.timeout, call).await {
            Ok(answer) => answer.map_err(|error| error.to_string()),
            Err(_) => Err(format!("no answer came in {:?}", self.0.timeout)),
        }
    }

    async fn store(&self, name: &str, result: Vec<u8>) -> Result<(), Halt> {
        let Shared { rows, owner, .. } = &*self.0;
        let (revision, steps) = self.add(name, result).map_err(|error| self.halt(error))?;
        let save = || rows.save(*owner, revision, &steps);
        match self.in_time(rows.change_persistently(save)).await {
            Ok(true) => Ok(()),
            Ok(false) => Err(self.halt(TAKEN_OVER)),
            Err(error) => Err(self.halt(error)),
        }
    }

    /// Gives the next revision of the results, sealed. If it isn't stored, the attempt must halt.
    fn add(&self, name: &str, result: Vec<u8>) -> Result<(i64, Vec<u8>), Error> {
        let mut progress = self.0.progress.lock();
        progress.results.insert(name.to_owned(), result);
        progress.revision += 1;
        let plain = postcard::to_allocvec(&progress.results).expect("a vector takes any length");
        Ok((
            progress.revision,
            self.0.rows.seal(self.id(), "steps", &plain)?,
        ))
    }

    fn encode(&self, value: &impl Serialize) -> Result<Vec<u8>, Halt> {
        serde_json::to_vec(value).map_err(|error| self.halt(Error::ResultUnwritable(error)))
    }

    fn decode<T: DeserializeOwned>(&self, stored: &[u8]) -> Result<T, Halt> {
        serde_json::from_slice(stored).map_err(|_| self.halt(Error::ResultUnreadable))
    }

    fn halt(&self, error: impl Display) -> Halt {
        (self.0.progress.lock().error).get_or_insert_with(|| error.to_string());
        Halt(())
    }
}
