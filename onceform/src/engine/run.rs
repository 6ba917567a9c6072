//! The door for any async work, such as handling a queue message.

use std::{fmt::Display, future::Future, pin::pin, sync::Arc};

use serde::{Serialize, de::DeserializeOwned};

use super::{
    Attempt, Claimed, DedupGuard, Denied, Door, Engine, Lease, Onceform, Resumable, Submission,
    SubmissionId, Verdict,
    framing::hash_parts,
    json::{self, JsonError},
    telemetry,
};
use crate::store::StoreError;

/// A kept result starts with one of these. JSON follows the first, and a message the second.
const RETURNED: &[u8] = b"v";
const FAILED: &[u8] = b"e";

/// The result of [`Onceform::run`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ran<T> {
    /// What the work returned.
    pub value: T,
    /// Whether an earlier call did the work.
    pub replayed: bool,
}

/// Why [`Onceform::run`] has no value. [`advice`](Self::advice) tells what to do about it.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RunError<E> {
    /// The work failed, and may have had an effect. It will not run again.
    #[error("the work failed: {0}")]
    Failed(E),
    /// The work failed after saying that it [did nothing](Submission::did_nothing).
    #[error("the work did nothing, and may run again: {0}")]
    DidNothing(E),
    /// The work panicked, or failed in an earlier call, with this message.
    #[error("the work failed, and will not run again: {0}")]
    FailedForGood(String),
    /// The work is done, but its value was too large to keep, or is no longer of this type.
    #[error("the work is done, and its result was not kept")]
    ResultNotKept,
    /// Another call is still doing the work.
    #[error("the work is still running; try again later")]
    InProgress,
    /// The id was already used for other content.
    #[error("this id was already used for other content; give each piece of work its own id")]
    ContentChanged,
    /// The content can't be written as JSON.
    #[error("the content can't be hashed as JSON: {0}")]
    ContentInvalid(String),
    /// A process died while doing the work.
    #[error("the outcome of submission {0} is unknown; check, then settle it")]
    Unknown(SubmissionId),
    /// The store gave no answer, or this process can't take the work now.
    #[error(transparent)]
    Unavailable(StoreError),
}

/// What a consumer should do with a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Advice {
    /// Its work is done: acknowledge it.
    Ack,
    /// Leave it to be delivered again.
    RetryLater,
    /// Delivering it again won't help: move it where a person will see it.
    SetAside,
}

impl<E> RunError<E> {
    /// What a consumer should do with the message.
    pub fn advice(&self) -> Advice {
        match self {
            Self::ResultNotKept => Advice::Ack,
            Self::DidNothing(_) | Self::InProgress | Self::Unavailable(_) => Advice::RetryLater,
            Self::Failed(_)
            | Self::FailedForGood(_)
            | Self::ContentChanged
            | Self::ContentInvalid(_)
            | Self::Unknown(_) => Advice::SetAside,
        }
    }

    fn denied(denied: Denied, id: SubmissionId) -> Self {
        telemetry::outcome("run", denied.code().as_str());
        match denied {
            Denied::InProgress => Self::InProgress,
            Denied::ContentChanged => Self::ContentChanged,
            Denied::Unknown | Denied::TokenExpired | Denied::TokenLost => Self::Unknown(id),
            Denied::Unavailable(error) => Self::Unavailable(error),
            Denied::UnknownSecret => Self::Unavailable(StoreError::unavailable(
                "its record was made with a secret that this process lacks; give every process \
                 the same secret, and keep a retired one with `previous_secret`",
            )),
            Denied::Overloaded | Denied::TooManyTokens => Self::Unavailable(
                StoreError::unavailable("too much work is running; raise `max_running`"),
            ),
        }
    }
}

impl Onceform {
    /// Does `work` once for an `id` within a `scope`, and gives every call the first result.
    ///
    /// `scope` names the job, so that two consumers of one message each run. `content` is what the
    /// work depends on: the same id with other content is refused. The value is kept as JSON. The
    /// work goes on if this future is dropped.
    ///
    /// ```
    /// # use onceform::{Onceform, Secret, store::MemoryStore};
    /// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// let once = Onceform::new(MemoryStore::new(), Secret::random());
    /// let send = |_| async { Ok::<_, std::io::Error>("sent".to_owned()) };
    ///
    /// assert!(!once.run("confirmations", "order-7", "ada@example.com", send).await?.replayed);
    /// assert!(once.run("confirmations", "order-7", "ada@example.com", send).await?.replayed);
    /// # Ok(()) }
    /// ```
    pub fn run<T, E, C, W, F>(
        &self,
        scope: &str,
        id: &str,
        content: &C,
        work: W,
    ) -> impl Future<Output = Result<Ran<T>, RunError<E>>> + Send + use<T, E, C, W, F>
    where
        T: Serialize + DeserializeOwned + Send + 'static,
        E: Display + Send + 'static,
        C: Serialize + ?Sized,
        W: FnOnce(Submission) -> F + Send + 'static,
        F: Future<Output = Result<T, E>> + Send + 'static,
    {
        run(
            self.engine.clone(),
            attempt(scope, id, content, false),
            work,
        )
    }

    /// Like [`run`](Self::run), but runs `work` again after a crash, so the outcome is never
    /// unknown. All the work must be inside `dedup`, keyed by its [`Submission`].
    pub fn run_resumable<T, E, C, W, F, D>(
        &self,
        dedup: D,
        scope: &str,
        id: &str,
        content: &C,
        work: W,
    ) -> impl Future<Output = Result<Ran<T>, RunError<E>>> + Send + use<T, E, C, W, F, D>
    where
        D: DedupGuard,
        T: Serialize + DeserializeOwned + Send + 'static,
        E: Display + Send + 'static,
        C: Serialize + ?Sized,
        W: FnOnce(Submission) -> F + Send + 'static,
        F: Future<Output = Result<T, E>> + Send + 'static,
    {
        let checked = async move |submission: Submission| {
            let output = work(submission.clone()).await;
            if output.is_ok() {
                Resumable::new(dedup).check(&submission);
            }
            output
        };
        run(
            self.engine.clone(),
            attempt(scope, id, content, true),
            checked,
        )
    }
}

fn attempt(
    scope: &str,
    id: &str,
    content: &(impl Serialize + ?Sized),
    resumable: bool,
) -> Result<Attempt, String> {
    let text = serde_json::to_vec(content).map_err(|error| error.to_string())?;
    let mut meaning = Vec::with_capacity(2 * text.len());
    json::write_meaning(&text, None, &mut meaning).map_err(|error| match error {
        JsonError::Malformed(why) => why,
        JsonError::TooDeep => format!("it is nested more than {} deep", json::MAX_DEPTH),
    })?;
    let caller = hash_parts(&[b"scope", scope.as_bytes()]);
    let id = SubmissionId(hash_parts(&[&caller, id.as_bytes()]));
    Ok(Attempt {
        id,
        caller,
        content: blake3::hash(&meaning),
        door: Door::Run,
        resumable,
    })
}

async fn run<T, E, F>(
    engine: Arc<Engine>,
    attempt: Result<Attempt, String>,
    work: impl FnOnce(Submission) -> F + Send + 'static,
) -> Result<Ran<T>, RunError<E>>
where
    T: Serialize + DeserializeOwned + Send + 'static,
    E: Display + Send + 'static,
    F: Future<Output = Result<T, E>> + Send + 'static,
{
    let attempt = attempt.map_err(RunError::ContentInvalid)?;
    let guarded = async |submission: Submission| match submission.claim().await {
        Ok(Claimed::First(lease)) => {
            let output = lease.hold(pin!(async { work(submission).await })).await;
            conclude(lease, output).await
        }
        Ok(Claimed::Replay(result)) => replay(&result),
        Err(denied) => Err(RunError::denied(denied, submission.id())),
    };
    Submission::new(engine, attempt).detached(guarded).await
}

/// `output` is `None` if the work panicked.
async fn conclude<T: Serialize, E: Display>(
    lease: Lease,
    output: Option<Result<T, E>>,
) -> Result<Ran<T>, RunError<E>> {
    const PANICKED: &str = "it panicked";
    let submission = &lease.submission;
    let (id, limit) = (submission.id(), submission.engine().settings.max_result);
    let verdict = submission.verdict_after(output.is_none());
    let kept = match &output {
        _ if verdict != Verdict::Ran => None,
        Some(Ok(value)) => serde_json::to_vec(value).ok().map(|json| (RETURNED, json)),
        Some(Err(error)) => Some((FAILED, error.to_string().into_bytes())),
        None => Some((FAILED, PANICKED.into())),
    };
    let concluding = match kept.filter(|(_, bytes)| bytes.len() <= limit) {
        Some((kind, bytes)) => lease.conclude(verdict, &[kind, &bytes]),
        None if matches!(output, Some(Ok(_))) => lease.conclude(verdict, &[]),
        None => lease.conclude(verdict, &[FAILED, b"its message was too long to keep"]),
    };
    if let Err(denied) = concluding.await {
        return Err(RunError::denied(denied, id));
    }
    match output {
        Some(Ok(value)) => Ok(Ran {
            value,
            replayed: false,
        }),
        Some(Err(error)) if verdict == Verdict::DidNothing => Err(RunError::DidNothing(error)),
        Some(Err(error)) => Err(RunError::Failed(error)),
        None => Err(RunError::FailedForGood(PANICKED.into())),
    }
}

fn replay<T: DeserializeOwned, E>(result: &[u8]) -> Result<Ran<T>, RunError<E>> {
    telemetry::outcome("run", "replayed");
    if let Some(message) = result.strip_prefix(FAILED) {
        return Err(RunError::FailedForGood(
            String::from_utf8_lossy(message).into_owned(),
        ));
    }
    let value = result
        .strip_prefix(RETURNED)
        .and_then(|json| serde_json::from_slice(json).ok());
    value
        .map(|value| Ran {
            value,
            replayed: true,
        })
        .ok_or(RunError::ResultNotKept)
}
