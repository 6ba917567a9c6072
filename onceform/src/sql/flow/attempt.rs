//! One attempt at a row: calling the flow's function or its hook, and writing what came of it.

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use backon::{BackoffBuilder, ExponentialBuilder};
use futures_util::FutureExt;
use parking_lot::Mutex;
use serde::{Serialize, de::DeserializeOwned};

use super::{
    Definition, StepFailure, Steps,
    steps::{CANCELLED, Progress, Results, Shared},
    table::{Owner, Release, Row, State},
};
use crate::{
    engine::telemetry,
    sql::{Database, Error},
};

/// Deaths are not the flow's failures, until so many in a row suggest that it causes them.
const EXTRA_TRIES_AFTER_CRASHES: i64 = 10;
const LONGEST_PAUSE: Duration = Duration::from_secs(10 * 60);
const UNREADABLE: &str = "the stored input can't be read; keep its type able to read its older \
    forms, and keep a retired secret with `previous_secret`";

/// A flow's result.
pub(super) struct Finished<O> {
    pub result: O,
    pub did_nothing: bool,
}

/// What an attempt starts from.
pub(super) struct Start<I> {
    owner: Owner,
    state: State,
    tries: i64,
    /// Why the flow gave up, if it has.
    failure: StepFailure,
    /// `None` if the row can't be read.
    stored: Option<([u8; 16], I, Results)>,
}

impl<I: DeserializeOwned> Start<I> {
    pub fn accepted(owner: Owner, key_seed: [u8; 16], input: I) -> Self {
        Self {
            owner,
            state: State::Running,
            tries: 1,
            failure: StepFailure::default(),
            stored: Some((key_seed, input, Results::new())),
        }
    }

    pub fn taken(owner: Owner, row: &Row) -> Self {
        let results = row.steps.as_deref().and_then(|steps| match steps {
            [] => Some(Results::new()),
            steps => postcard::from_bytes(steps).ok(),
        });
        let stored = decode_input(row).zip(results);
        Self {
            owner,
            state: row.state,
            tries: row.tries,
            failure: decode_failure(row).unwrap_or_default(),
            stored: stored.map(|((key_seed, input), results)| (key_seed, input, results)),
        }
    }
}

/// The stored input is the seed of the steps' keys, then JSON.
pub(super) fn encode_input(key_seed: [u8; 16], input: &impl Serialize) -> Result<Vec<u8>, Error> {
    let mut encoded = key_seed.to_vec();
    serde_json::to_writer(&mut encoded, input).map_err(Error::ResultUnwritable)?;
    Ok(encoded)
}

pub(super) fn decode_input<I: DeserializeOwned>(row: &Row) -> Option<([u8; 16], I)> {
    let (key_seed, json) = row.input.as_ref()?.split_first_chunk()?;
    Some((*key_seed, serde_json::from_slice(json).ok()?))
}

pub(super) fn decode_failure(row: &Row) -> Option<StepFailure> {
    serde_json::from_slice(row.failure.as_ref()?).ok()
}

/// How the flow's function, or its hook, ended.
enum Ending<O> {
    Returned(O),
    /// The hook left the flow to an operator.
    Left,
    Failed(String),
}

impl<DB: Database, I, O: Serialize> Definition<DB, I, O> {
    /// Gives the result if this attempt stored one.
    pub(super) async fn attempt(&self, start: Start<I>) -> Result<Option<Finished<O>>, Error> {
        let Start {
            owner,
            state,
            tries,
            mut failure,
            stored,
        } = start;
        let (ending, progress) = match stored {
            None => (Ending::Failed(UNREADABLE.into()), Progress::default()),
            Some(_) if tries > self.attempts + EXTRA_TRIES_AFTER_CRASHES => {
                let error = "every server that tried it stopped before a step was stored";
                (Ending::Failed(error.into()), Progress::default())
            }
            Some(stored) => {
                let given_up = (state == State::InHook).then(|| failure.clone());
                tokio::select! {
                    biased;
                    ended = self.call(owner, stored, given_up) => ended,
                    () = self.renew_until_taken_over(owner) => return Ok(None),
                }
            }
        };
        let error = match ending {
            Ending::Returned(result) => match serde_json::to_vec(&result) {
                Ok(json) => {
                    let did_nothing = progress.did_nothing;
                    let state = if did_nothing {
                        State::DidNothing
                    } else {
                        State::Done
                    };
                    let stored = self.rows.finish(owner, state, &json).await?;
                    return Ok(stored.then_some(Finished {
                        result,
                        did_nothing,
                    }));
                }
                Err(error) => Some(Error::ResultUnwritable(error).to_string()),
            },
            Ending::Left => None,
            Ending::Failed(error) => Some(error),
        };

        let tries = if progress.advanced { 1 } else { tries };
        let next = match state {
            _ if error.is_none() => State::Stuck,
            _ if tries < self.attempts => state,
            State::InHook => State::StuckInHook,
            _ if self.hook.is_some() => State::InHook,
            _ => State::Stuck,
        };
        let step = progress.reached.last().map_or("", String::as_str);
        match (state, error) {
            (State::Running, Some(error)) => (failure.step, failure.error) = (step.into(), error),
            (_, error) => failure.hook_error = error,
        }
        let (tries, pause) = match next == state {
            true => (tries, self.pause_after(tries)),
            false => (0, Duration::ZERO),
        };
        let release = Release {
            state: next,
            tries,
            pause,
            failure: &serde_json::to_vec(&failure).map_err(Error::ResultUnwritable)?,
            early_result: progress.early_result.as_deref(),
        };
        if self.rows.release(owner, release).await? {
            let name = self.rows.name;
            match (state, next) {
                _ if next == state => telemetry::step_failed(name, owner.id, step),
                (State::Running, _) => telemetry::flow_gave_up(name, owner.id, step),
                _ => {}
            }
            if matches!(next, State::Stuck | State::StuckInHook) {
                telemetry::flow_stuck(name, owner.id);
            }
        }
        Ok(None)
    }

    async fn call(
        &self,
        owner: Owner,
        (key_seed, input, results): ([u8; 16], I, Results),
        given_up: Option<StepFailure>,
    ) -> (Ending<O>, Progress) {
        let shared = Arc::new(Shared {
            rows: self.rows.clone(),
            owner,
            key_seed,
            timeout: self.timeout,
            progress: Mutex::new(Progress {
                results,
                ..Progress::default()
            }),
        });
        let steps = Steps(shared.clone());
        let calling = async {
            match (given_up, &self.hook) {
                (None, _) => (self.function)(steps, input).await.map(Some),
                (Some(failure), Some(hook)) => hook(steps, input, failure).await,
                (Some(_), None) => Ok(None),
            }
        };
        let returned = AssertUnwindSafe(calling).catch_unwind().await;
        // An error is left behind, so that steps which outlive the function run nothing.
        let ended = Progress {
            error: Some(String::new()),
            ..Progress::default()
        };
        let mut progress = std::mem::replace(&mut *shared.progress.lock(), ended);
        let ending = match (progress.error.take(), returned) {
            (Some(error), _) => Ending::Failed(error),
            (None, Err(_)) => Ending::Failed("it panicked".into()),
            (None, Ok(Ok(result))) if !progress.in_step => {
                result.map_or(Ending::Left, Ending::Returned)
            }
            (None, Ok(_)) => Ending::Failed(CANCELLED.into()),
        };
        (ending, progress)
    }

    async fn renew_until_taken_over(&self, owner: Owner) {
        loop {
            tokio::time::sleep(self.rows.engine.settings.lease / 3).await;
            if let Ok(false) = self.rows.renew(owner).await {
                return;
            }
        }
    }

    fn pause_after(&self, tries: i64) -> Duration {
        let mut pauses = ExponentialBuilder::new()
            .with_min_delay(self.first_pause)
            .with_max_delay(LONGEST_PAUSE.max(self.first_pause))
            .with_jitter()
            .without_max_times()
            .build();
        let earlier = usize::try_from(tries.clamp(1, 64) - 1).unwrap_or_default();
        pauses.nth(earlier).unwrap_or(LONGEST_PAUSE)
    }
}
