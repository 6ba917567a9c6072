//! Decides whether a request runs, waits, is replayed or is refused.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;

use super::{
    Engine, Lease, Submission, SubmissionId,
    lease::Claim,
    record::{Fingerprint, Record},
    standing::{Seen, Standing},
    telemetry::StoreCall,
    token::Token,
};
use crate::{
    protocol::Code,
    store::{StoreError, SwapOutcome, Swapped},
};

/// A claim that fails sooner than this is sent once more, which keeps a refusal under two seconds.
const RESEND_WITHIN: Duration = Duration::from_millis(950);

/// One request for a submission.
pub(crate) struct Attempt {
    pub id: SubmissionId,
    pub caller: [u8; 16],
    pub content: blake3::Hash,
    pub door: Door,
    pub resumable: bool,
}

#[derive(Clone, Copy)]
pub(crate) enum Door {
    /// `late` is whether the token had expired when the request began to arrive.
    Form {
        token: Token,
        late: bool,
    },
    Key,
    Run,
}

pub(crate) enum Claimed {
    First(Lease),
    /// The kept result, which is empty if it was not kept.
    Replay(Bytes),
}

/// Why an attempt gets neither a run nor a result.
#[derive(Debug)]
pub(crate) enum Denied {
    InProgress,
    ContentChanged,
    TokenExpired,
    TokenLost,
    TooManyTokens,
    Unknown,
    UnknownSecret,
    Overloaded,
    Unavailable(StoreError),
}

impl From<StoreError> for Denied {
    fn from(error: StoreError) -> Self {
        Self::Unavailable(error)
    }
}

impl Denied {
    pub fn code(&self) -> Code {
        match self {
            Self::InProgress => Code::InProgress,
            Self::ContentChanged => Code::ContentChanged,
            Self::TokenExpired => Code::TokenExpired,
            Self::TokenLost => Code::TokenLost,
            Self::TooManyTokens => Code::TooManyTokens,
            Self::Unknown => Code::OutcomeUnknown,
            Self::UnknownSecret => Code::Misconfigured,
            Self::Overloaded | Self::Unavailable(_) => Code::StoreUnavailable,
        }
    }
}

impl Door {
    /// As spans and metrics give it.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Form { .. } => "form",
            Self::Key => "key",
            Self::Run => "run",
        }
    }

    pub fn token(&self) -> Option<&Token> {
        match self {
            Self::Form { token, .. } => Some(token),
            Self::Key | Self::Run => None,
        }
    }
}

/// What to do about a [`Standing`].
enum Step {
    /// `resumed` is whether an earlier run may have taken effect.
    Claim {
        resumed: bool,
    },
    Wait(Duration),
    Replay(Bytes),
}

fn decide(standing: Standing, late: bool, may_resume: bool) -> Result<Step, Denied> {
    match standing {
        Standing::Unsent if late => Err(Denied::TokenExpired),
        Standing::Unsent => Ok(Step::Claim { resumed: false }),
        Standing::UnsentHere | Standing::Rearmed if !late => Ok(Step::Claim { resumed: true }),
        Standing::UnsentHere | Standing::Rearmed | Standing::Lost | Standing::Lapsed(_)
            if may_resume =>
        {
            Ok(Step::Claim { resumed: true })
        }
        Standing::UnsentHere | Standing::Rearmed | Standing::Lost => Err(Denied::TokenLost),
        Standing::Lapsed(_) | Standing::Unreadable => Err(Denied::Unknown),
        Standing::Running(_, lease) => Ok(Step::Wait(lease)),
        Standing::Done(_, result) => Ok(Step::Replay(result)),
    }
}

impl Submission {
    /// Must be polled to its end, or a claim may be left with no run: see [`Self::detached`].
    pub(crate) async fn claim(&self) -> Result<Claimed, Denied> {
        let (engine, attempt) = (self.engine(), self.attempt());
        engine.watch_for_lapses();
        let token = attempt.door.token();
        let late = matches!(attempt.door, Door::Form { late: true, .. });
        // The first guess is the usual case, so that one swap settles it.
        let mut seen = match late {
            true => engine.read(attempt.id.key()).await?.into(),
            false => Seen {
                value: token.and_then(Token::unused_record),
                left: None,
                replicated: false,
                generation: token.map(|token| token.generation),
            },
        };
        let content = engine.keyring.fingerprint(&attempt.content);
        let mut deadline = None;
        loop {
            seen = match self.next_step(&seen, &content, late)? {
                Step::Replay(result) => return Ok(Claimed::Replay(engine.resolve(result).await?)),
                Step::Wait(_) if seen.left.is_none() => engine.read(attempt.id.key()).await?.into(),
                Step::Wait(lease) => {
                    let deadline = *deadline
                        .get_or_insert_with(|| tokio::time::Instant::now() + engine.settings.wait);
                    let claim = seen.value.unwrap_or_default();
                    Box::pin(engine.wait(attempt.id.key(), claim, lease, deadline)).await?
                }
                Step::Claim { resumed } => {
                    let claim = Claim::new(engine, attempt, content, seen.value);
                    match self.take(claim, seen.generation, resumed).await? {
                        Ok(lease) => return Ok(Claimed::First(lease)),
                        Err(found) => found,
                    }
                }
            };
        }
    }

    fn next_step(&self, seen: &Seen, content: &Fingerprint, late: bool) -> Result<Step, Denied> {
        let (engine, attempt) = (self.engine(), self.attempt());
        let token = attempt.door.token().map(|token| (token, engine.now()));
        let standing = seen.standing(token);
        match standing
            .content()
            .filter(|&kept| kept != content)
            .map(|kept| engine.keyring.matches(kept, &attempt.content))
        {
            Some(Some(false)) => return Err(Denied::ContentChanged),
            Some(None) => return Err(Denied::UnknownSecret),
            Some(Some(true)) | None => {}
        }
        let may_resume = standing.may_resume(attempt.resumable, token);
        decide(standing, late, may_resume).inspect_err(|denied| engine.report(attempt.id, denied))
    }

    /// Swaps a claim in for what was seen in that generation, or tells what is there instead.
    async fn take(
        &self,
        mut claim: Box<Claim>,
        seen_in: Option<u64>,
        resumed: bool,
    ) -> Result<Result<Lease, Seen>, Denied> {
        let engine = self.engine();
        let slot = engine.running.clone().try_acquire_owned();
        let slot = slot
            .inspect_err(|_| engine.note_overload("max_running"))
            .map_err(|_| Denied::Overloaded)?;
        let mut call = engine.send_claim(&claim, claim.replaced.clone());
        let answer = match (&mut call).await {
            // Nothing was written, so there is nothing to withdraw.
            Err(StoreError::Full) => return Err(StoreError::Full.into()),
            Ok(swapped) if !claim.is_found_by(&swapped) => Ok(swapped),
            unsure => {
                claim.may_land_late = true;
                Box::pin(engine.resend_claim(&claim, unsure, call.elapsed())).await
            }
        };
        let Swapped {
            outcome,
            generation,
        } = match answer {
            Ok(swapped) => swapped,
            Err(error) => {
                engine.tasks.spawn(engine.clone().withdraw(claim, slot));
                return Err(error.into());
            }
        };
        let generation = generation.map(|generation| generation.0);
        if let SwapOutcome::Found(value) = outcome {
            return Ok(Err(Seen {
                value,
                left: None,
                replicated: false,
                generation,
            }));
        }
        // A token from before a loss looks like any other until now, if an old snapshot brought its
        // record back or it never had one.
        let revived = claim.is_for_form && generation != seen_in;
        self.set_resumed(resumed || revived);
        self.set_keys_cover_content(claim.keys_cover_content);
        let lease = Lease::new(self.clone(), claim, slot);
        if revived && !self.attempt().resumable {
            Box::pin(lease.free()).await;
            return Err(Denied::TokenLost);
        }
        Ok(Ok(lease))
    }
}

impl Engine {
    fn send_claim(&self, claim: &Claim, expect: Option<Bytes>) -> StoreCall<'_, Swapped> {
        self.swap(claim.swap_in(expect, self.settings.lease))
    }

    async fn resend_claim(
        &self,
        claim: &Claim,
        first_answer: Result<Swapped, StoreError>,
        took: Duration,
    ) -> Result<Swapped, StoreError> {
        let swapped = match first_answer {
            Err(_) if took < RESEND_WITHIN => {
                self.send_claim(claim, claim.replaced.clone()).await?
            }
            answer => answer?,
        };
        if claim.is_found_by(&swapped) {
            // An earlier send landed. Writing it again has a replica acknowledge it.
            return self.send_claim(claim, Some(claim.value.clone())).await;
        }
        Ok(swapped)
    }

    /// What the store says of a token's submission.
    pub async fn standing(&self, token: &Token) -> Result<Standing, StoreError> {
        let seen = Seen::from(self.read(token.submission().key()).await?);
        self.with_result(seen.standing(Some((token, self.now()))))
            .await
    }

    async fn with_result(&self, standing: Standing) -> Result<Standing, StoreError> {
        Ok(match standing {
            Standing::Done(content, result) => Standing::Done(content, self.resolve(result).await?),
            standing => standing,
        })
    }

    /// The same, after waiting as a duplicate does for a run that is under way.
    pub async fn final_standing(self: &Arc<Self>, token: &Token) -> Result<Standing, Denied> {
        let key = token.submission().key();
        let deadline = tokio::time::Instant::now() + self.settings.wait;
        let mut seen = Seen::from(self.read(key).await?);
        loop {
            let standing = seen.standing(Some((token, self.now())));
            let Standing::Running(_, lease) = standing else {
                return Ok(self.with_result(standing).await?);
            };
            let claim = seen.value.unwrap_or_default();
            seen = self.wait(key, claim, lease, deadline).await?;
        }
    }
}

/// Whether a value is a token's record or none at all, so that no one has a run in it.
pub(super) fn is_unclaimed(value: Option<&Bytes>) -> bool {
    value.is_none_or(|value| matches!(Record::decode(value), Some((Record::Token { .. }, _))))
}
