//! Work that reaches outside the database, and is finished whether or not its sender returns.

mod attempt;
mod builder;
mod steps;
mod table;
mod worker;

use std::{sync::Arc, time::Duration};

use futures_util::future::BoxFuture;
use serde::{Serialize, de::DeserializeOwned};
use tokio::time;

use self::{
    attempt::{Finished, Start},
    table::{Owner, Rows, State},
};
pub use self::{
    builder::FlowBuilder,
    steps::{Halt, StepFailure, Steps},
};
use super::{Database, Error, Intent, Work};
use crate::{
    DedupGuard, Submission, SubmissionId,
    engine::{Finisher, framing::hash_parts},
};

/// How often a sender looks at a flow that is another server's, or is between attempts.
const POLL: Duration = Duration::from_millis(100);

/// A flow's input or result: any type that can be kept as JSON and sent between tasks.
pub trait Stored: Serialize + DeserializeOwned + Send + 'static {}

impl<T: Serialize + DeserializeOwned + Send + 'static> Stored for T {}

type Function<DB, I, O> = Box<dyn Fn(Steps<DB>, I) -> Work<'static, O, Halt> + Send + Sync>;
type Hook<DB, I, O> =
    Box<dyn Fn(Steps<DB>, I, StepFailure) -> Work<'static, Option<O>, Halt> + Send + Sync>;

/// A function of [`Steps`] that, once it has accepted a submission, is finished by whichever server
/// is alive. Clones are cheap. Pass one to the route's `resumable`.
///
/// ```no_run
/// use onceform::{Onceform, Submission, sql::{self, Halt, Steps}};
/// # async fn charge(key: String, cents: i64) -> std::io::Result<String> { Ok(key) }
///
/// async fn tip(mut steps: Steps<sqlx::Any>, cents: i64) -> Result<String, Halt> {
///     let charge = steps.call("charge", |key| charge(key, cents)).await?;
///     steps.transaction("count", |tx| Box::pin(async move {
///         sqlx::query("UPDATE jar SET tips = tips + 1").execute(&mut **tx).await?;
///         Ok(())
///     })).await?;
///     Ok(charge)
/// }
///
/// # async fn routes(once: Onceform, pool: sqlx::AnyPool) -> Result<axum::Router, sql::Error> {
/// let tips = once.flow("tips", &pool, tip).start();
/// tips.migrate().await?;
/// let flow = tips.clone();
/// let handler = async move |submission: Submission| {
///     let charge = flow.run(&submission, 500).await;
///     charge.map_err(|_| axum::http::StatusCode::SERVICE_UNAVAILABLE)
/// };
/// Ok(once.route("/tip", handler).resumable(tips).into())
/// # }
/// ```
pub struct Flow<DB: Database, I, O>(Arc<Definition<DB, I, O>>);

struct Definition<DB: Database, I, O> {
    rows: Arc<Rows<DB>>,
    function: Function<DB, I, O>,
    hook: Option<Hook<DB, I, O>>,
    attempts: i64,
    first_pause: Duration,
    timeout: Duration,
}

/// A submission whose flow has given up, or that no server is taking.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Stuck<I> {
    /// The submission's id.
    pub id: SubmissionId,
    /// Its input, unless this server can't read it.
    pub input: Option<I>,
    /// Its latest failure, if it has had one.
    pub failure: Option<StepFailure>,
}

impl<DB: Database, I: Stored, O: Stored> Flow<DB, I, O> {
    /// Creates the table `onceform_flows` if it is missing, and turns on SQLite's write-ahead log.
    ///
    /// Every server may call it on every start.
    pub fn migrate(&self) -> Work<'_, ()> {
        Box::pin(self.0.rows.migrate())
    }

    /// Stores `input`, runs the flow and gives its result. A repeat of the submission gets that
    /// result, and its own `input` is ignored.
    ///
    /// If the flow is not done within [`wait`](crate::Builder::wait), the error is
    /// [`Error::Unfinished`], and the flow goes on. On any error the submission is told what to
    /// say, so that a failure is never kept as its answer.
    pub fn run(&self, submission: &Submission, input: I) -> Work<'static, O> {
        let (flow, submission) = (self.0.clone(), submission.clone());
        Box::pin(self.0.rows.engine.detached(async move {
            submission.enter_dedup(flow.rows.name);
            if !submission.attempt().resumable {
                tracing::error!(
                    flow = flow.rows.name,
                    "a sender who returns can't get this flow's result; pass the flow to the route's `resumable`"
                );
            }
            let intent = Intent::from(&submission);
            let mut may_be_accepted = false;
            let finished = flow.run(&submission, &intent, input, &mut may_be_accepted);
            match finished.await {
                Ok(finished) => {
                    match finished.did_nothing {
                        true => submission.no_run_had_effect(),
                        false => intent.report_success(),
                    }
                    Ok(finished.result)
                }
                Err(error) => {
                    match may_be_accepted && !matches!(error, Error::ContentChanged) {
                        true => submission.uncertain(),
                        false => intent.report(&error, false),
                    }
                    Err(error)
                }
            }
        }))
    }

    /// Lists up to 1,000 submissions whose flow has given up, or has been due for three leases.
    pub fn stuck(&self) -> Work<'_, Vec<Stuck<I>>> {
        Box::pin(async move {
            let mut stuck = Vec::new();
            for id in self.0.rows.stuck().await? {
                let row = match self.0.rows.read(id).await {
                    Err(Error::ResultUnreadable) => None,
                    row => row?,
                };
                let input = row.as_ref().and_then(attempt::decode_input);
                stuck.push(Stuck {
                    id,
                    input: input.map(|(_, input)| input),
                    failure: row.as_ref().and_then(attempt::decode_failure),
                });
            }
            Ok(stuck)
        })
    }

    /// Runs a flow that gave up on from its stored steps, or its hook if that gave up too.
    /// Gives false if the flow is not waiting for an operator.
    pub fn retry(&self, id: SubmissionId) -> Work<'_, bool> {
        Box::pin(self.0.rows.retry(id))
    }

    /// Ends a flow that gave up with this result, which a sender who returns will get.
    /// Gives false if the flow is not waiting for an operator.
    pub fn settle(&self, id: SubmissionId, result: &O) -> Work<'_, bool> {
        let result = serde_json::to_vec(result).map_err(Error::ResultUnwritable);
        Box::pin(async move { self.0.rows.settle(id, &result?).await })
    }

    /// Deletes finished flows past their time now, as is done every ten minutes, and counts them.
    pub fn purge(&self) -> Work<'_, u64> {
        Box::pin(self.0.rows.purge())
    }
}

impl<DB: Database, I: Stored, O: Stored> Definition<DB, I, O> {
    async fn run(
        &self,
        submission: &Submission,
        intent: &Intent,
        input: I,
        may_be_accepted: &mut bool,
    ) -> Result<Finished<O>, Error> {
        let (rows, id) = (&self.rows, submission.id());
        let deadline = time::Instant::now() + rows.engine.settings.wait;
        let content = submission.attempt().content;
        let key_seed = hash_parts(&[
            b"flow",
            rows.name.as_bytes(),
            id.as_bytes(),
            content.as_bytes(),
        ]);
        let (encoded, owner) = (attempt::encode_input(key_seed, &input)?, Owner::new(id));
        let mut start = loop {
            let inserted = rows.insert(owner, intent, &encoded).await?;
            *may_be_accepted = true;
            if inserted {
                break Some(Start::accepted(owner, key_seed, input));
            }
            match rows.read(id).await? {
                Some(row) if intent.matches(&row.caller, &row.content) => break None,
                Some(row) if row.state == State::DidNothing && row.caller == intent.caller => {
                    rows.discard(id, &row.content).await?;
                }
                Some(_) => return Err(Error::ContentChanged),
                None => {}
            }
        };

        // Even with no time to wait, a sender gets one attempt.
        let mut has_tried = false;
        loop {
            if let Some(start) = start.take() {
                has_tried = true;
                if let Some(finished) = self.attempt(start).await? {
                    return Ok(finished);
                }
            }
            // A row that did nothing may have been replaced since the last look.
            let row = rows.read(id).await?.ok_or(Error::Unfinished)?;
            if !intent.matches(&row.caller, &row.content) {
                return Err(Error::ContentChanged);
            }
            let result = row.result.ok_or(Error::ResultUnreadable)?;
            if !result.is_empty() {
                return Ok(Finished {
                    result: serde_json::from_slice(&result).or(Err(Error::ResultUnreadable))?,
                    did_nothing: row.state == State::DidNothing,
                });
            }
            let is_late = time::Instant::now() >= deadline;
            if row.is_due && !(is_late && has_tried) {
                start = (rows.take(id).await?).map(|(owner, row)| Start::taken(owner, &row));
            }
            if start.is_none() {
                if is_late || matches!(row.state, State::Stuck | State::StuckInHook) {
                    return Err(Error::Unfinished);
                }
                time::sleep(POLL).await;
            }
        }
    }
}

impl<DB: Database, I, O> Finisher for Definition<DB, I, O> {
    fn has_accepted(&self, id: SubmissionId) -> BoxFuture<'_, bool> {
        Box::pin(async move { matches!(self.rows.read(id).await, Ok(Some(_))) })
    }

    fn may_take_effect(&self, id: SubmissionId) -> BoxFuture<'_, bool> {
        Box::pin(async move {
            let state = self.rows.read(id).await.map(|row| row.map(|row| row.state));
            !matches!(state, Ok(None | Some(State::DidNothing)))
        })
    }
}

impl<DB: Database, I: 'static, O: 'static> DedupGuard for Flow<DB, I, O> {
    fn has_guarded(&self, submission: &Submission) -> bool {
        submission.has_entered_dedup(self.0.rows.name)
    }
}

impl<DB: Database, I, O> Clone for Flow<DB, I, O> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<DB: Database, I, O> std::fmt::Debug for Flow<DB, I, O> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Flow({:?})", self.0.rows.name)
    }
}
