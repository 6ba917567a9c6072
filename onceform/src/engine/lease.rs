//! A claim from its owner's side: holding it, and each way of ending it.

use std::{convert::Infallible, panic::AssertUnwindSafe, pin::Pin, sync::Arc, time::Duration};

use backon::{ExponentialBuilder, Retryable};
use bytes::Bytes;
use futures_util::FutureExt;
use tokio::{sync::OwnedSemaphorePermit, time};

use super::{
    Attempt, Denied, Engine, Finisher, Submission, Verdict,
    claim::is_unclaimed,
    large::is_large,
    millis,
    record::{Fingerprint, Record},
    telemetry,
};
use crate::store::{Key, Kind, Put, StoreError, Swap, SwapOutcome, Swapped};

/// How long a server keeps trying to write a claim's ending to a store that is down.
const PERSIST_FOR: Duration = Duration::from_secs(5 * 60);

pub(super) struct Claim {
    key: Key,
    pub value: Bytes,
    /// What it took the place of, which freeing puts back.
    pub replaced: Option<Bytes>,
    /// Whether a send of it got no answer, and so may yet land.
    pub may_land_late: bool,
    pub keys_cover_content: bool,
    content: Fingerprint,
    keep: Duration,
    outlives_lease: Duration,
    pub is_for_form: bool,
}

impl Claim {
    pub fn new(
        engine: &Engine,
        attempt: &Attempt,
        content: Fingerprint,
        replaced: Option<Bytes>,
    ) -> Box<Self> {
        // A run that takes over from another must send the keys that the other sent.
        let keys_cover_content = match replaced.as_ref().and_then(Record::decode) {
            Some((
                Record::Claim {
                    outlives_lease_ms, ..
                },
                _,
            )) => outlives_lease_ms % 2 == 1,
            _ => true,
        };
        let keep = engine.settings.keep_receipts;
        let outlives_lease_ms = millis(keep) & !1 | u64::from(keys_cover_content);
        let is_for_form = attempt.door.token().is_some();
        let record = Record::Claim {
            attempt: rand::random(),
            content,
            outlives_lease_ms,
            from_token: is_for_form,
        };
        Box::new(Self {
            key: attempt.id.key(),
            value: record.encode(),
            replaced,
            may_land_late: false,
            keys_cover_content,
            outlives_lease: Duration::from_millis(outlives_lease_ms),
            content,
            keep,
            is_for_form,
        })
    }

    pub fn is_found_by(&self, swapped: &Swapped) -> bool {
        matches!(&swapped.outcome, SwapOutcome::Found(Some(found)) if *found == self.value)
    }

    pub fn swap_in(&self, expect: Option<Bytes>, lease: Duration) -> Swap {
        let put = Some(self.with_lease(lease));
        Swap {
            key: self.key,
            expect,
            put,
            wants_generation: self.is_for_form,
        }
    }

    fn with_lease(&self, lease: Duration) -> Put {
        Put {
            value: self.value.clone(),
            ttl: self.outlives_lease + lease,
            kind: Kind::Claim,
        }
    }

    fn receipt(&self, result: &[&[u8]]) -> Put {
        let value = Record::Receipt {
            content: self.content,
        }
        .encode_with(result);
        Put {
            value,
            ttl: self.keep,
            kind: Kind::Receipt,
        }
    }
}

/// What takes a claim's place.
enum Ending {
    /// Something that tells of a run. It is also written over a record that the store has lost.
    Ran(Put),
    /// What was there before the claim.
    Freed,
}

impl Engine {
    /// Returns whether the claim was still this server's to replace.
    async fn replace(&self, claim: &Claim, ending: &Ending) -> Result<bool, StoreError> {
        let mut put = match ending {
            Ending::Ran(put) => Some(put.clone()),
            Ending::Freed => claim
                .replaced
                .clone()
                .map(|value| match is_unclaimed(Some(&value)) {
                    true => self.token_put(value),
                    // A claim that was taken over goes back as lapsed.
                    false => Put {
                        value,
                        ttl: claim.outlives_lease,
                        kind: Kind::Receipt,
                    },
                }),
        };
        let mut expect = Some(claim.value.clone());
        loop {
            let swap = Swap {
                key: claim.key,
                expect: expect.clone(),
                put: put.clone(),
                wants_generation: false,
            };
            let found = match self.swap(swap).await.map(|swapped| swapped.outcome) {
                Ok(SwapOutcome::Done) => return Ok(true),
                Ok(SwapOutcome::Found(found)) => found,
                // With no room for the result, a receipt without it still tells of the run.
                Err(StoreError::Full)
                    if put
                        .as_ref()
                        .is_some_and(|put| put.value.len() > claim.value.len()) =>
                {
                    put = Some(claim.receipt(&[]));
                    continue;
                }
                Err(error) => return Err(error),
            };
            let ours = found.as_ref() == Some(&claim.value);
            if !(ours || matches!(ending, Ending::Ran(_)) && is_unclaimed(found.as_ref())) {
                return Ok(found == put.map(|put| put.value));
            }
            expect = found;
        }
    }

    async fn replace_persistently(
        &self,
        claim: &Claim,
        ending: &Ending,
    ) -> Result<bool, StoreError> {
        let backoff = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(25))
            .with_max_delay(Duration::from_millis(500).min(self.settings.lease / 8))
            .with_jitter()
            .without_max_times();
        let until = time::Instant::now() + PERSIST_FOR;
        (|| self.replace(claim, ending))
            .retry(backoff)
            .when(|_| time::Instant::now() < until)
            .await
    }

    /// Frees a claim that got no answer, and so may have landed, or may yet.
    pub(super) async fn withdraw(self: Arc<Self>, claim: Box<Claim>, slot: OwnedSemaphorePermit) {
        if self
            .replace_persistently(&claim, &Ending::Freed)
            .await
            .is_err()
        {
            return;
        }
        drop(slot);
        self.keep_freeing(claim);
    }

    /// The network may deliver a claim after its free. Shutdown doesn't wait for that.
    fn keep_freeing(self: Arc<Self>, claim: Box<Claim>) {
        let Ok(permit) = self.late_claims.clone().try_acquire_owned() else {
            return;
        };
        tokio::spawn(async move {
            let _permit = permit;
            for _ in 0..6 {
                time::sleep(self.settings.lease / 3).await;
                let _ = self.replace(&claim, &Ending::Freed).await;
            }
        });
    }
}

/// The right to run a submission.
pub(crate) struct Lease {
    pub submission: Submission,
    claim: Box<Claim>,
    _slot: OwnedSemaphorePermit,
}

impl Lease {
    pub(super) fn new(
        submission: Submission,
        claim: Box<Claim>,
        slot: OwnedSemaphorePermit,
    ) -> Self {
        Self {
            submission,
            claim,
            _slot: slot,
        }
    }

    /// Runs `work` while renewing the lease. Gives `None` if it panics.
    pub async fn hold<T>(&self, work: Pin<&mut impl Future<Output = T>>) -> Option<T> {
        // Work that is ready at once never sets a timer.
        tokio::select! {
            biased;
            output = AssertUnwindSafe(work).catch_unwind() => output.ok(),
            never = async { Box::pin(self.renew()).await } => match never {},
        }
    }

    async fn renew(&self) -> Infallible {
        let engine = self.submission.engine();
        let lease = engine.settings.lease;
        let renewal = Ending::Ran(self.claim.with_lease(lease));
        loop {
            time::sleep(lease / 3).await;
            if let Ok(false) = engine.replace_persistently(&self.claim, &renewal).await {
                // It was taken over. The receipt's write will find the same, and report it.
                return std::future::pending().await;
            }
        }
    }

    /// Ends the lease as the verdict asks. An error is what the sender gets in place of the result.
    ///
    /// The result is given in parts. With none, duplicates learn only that it ran.
    pub fn conclude(
        self,
        verdict: Verdict,
        result: &[&[u8]],
    ) -> impl Future<Output = Result<(), Denied>> + use<> {
        let submission = &self.submission;
        if verdict != Verdict::DidNothing || !submission.is_resumed() || submission.is_as_new() {
            return self.end_with(verdict, result).left_future();
        }
        // This run did nothing, but a flow may be finishing the one that it took over from.
        let checked = async move {
            let (engine, id) = (self.submission.engine(), self.submission.id());
            let verdict = match engine.any_finisher(Finisher::may_take_effect, id).await {
                true => Verdict::Uncertain,
                false => Verdict::DidNothing,
            };
            self.end_with(verdict, &[]).await
        };
        checked.boxed().right_future()
    }

    fn end_with(
        mut self,
        verdict: Verdict,
        result: &[&[u8]],
    ) -> impl Future<Output = Result<(), Denied>> + use<> {
        if verdict == Verdict::DidNothing && self.submission.is_as_new() {
            // A lapsed claim is not put back, as it would refuse other content.
            let token = self.submission.attempt().door.token();
            self.claim.replaced = token.map(|token| token.record().encode());
        }
        let ending = match verdict {
            Verdict::Ran => self.receipt(result),
            Verdict::DidNothing | Verdict::ContentChanged => Ending::Freed,
            // The outcome is left open, as a crash would leave it.
            Verdict::Uncertain => Ending::Ran(self.claim.with_lease(Duration::ZERO)),
        };
        self.end(ending)
            .map(move |submission| submission.tell(verdict))
    }

    /// Ends the claim, with no run, as a copy of another submission's result.
    pub async fn share_result(self, result: &[u8]) {
        let ending = self.receipt(&[result]);
        self.end(ending).await;
    }

    fn receipt(&self, result: &[&[u8]]) -> Ending {
        let token = self.submission.attempt().door.token();
        if let Some(token) = token.filter(|token| token.is_stored) {
            (self.submission.engine().live_tokens).give_back(token.expires_at);
        }
        Ending::Ran(self.claim.receipt(result))
    }

    /// Undoes the claim before its handler has started.
    pub async fn free(self) {
        self.end(Ending::Freed).await;
    }

    /// An ending is tried once before the sender is answered, and then in the background.
    async fn end(self, ending: Ending) -> Submission {
        let engine = self.submission.engine();
        let ending = match ending {
            Ending::Ran(put) if is_large(&put) => {
                Ending::Ran(Box::pin(engine.store_apart(put)).await)
            }
            ending => ending,
        };
        let written = engine.replace(&self.claim, &ending).await;
        if let Ok(written) = written {
            return self.close(&ending, written);
        }
        let submission = self.submission.clone();
        submission.engine().tasks.spawn(async move {
            let engine = self.submission.engine();
            let written = engine.replace_persistently(&self.claim, &ending).await;
            self.close(&ending, written.unwrap_or(false));
        });
        submission
    }

    fn close(self, ending: &Ending, written: bool) -> Submission {
        match ending {
            Ending::Ran(_) if !written => telemetry::lease_lost(self.submission.id()),
            Ending::Freed if self.claim.may_land_late => {
                self.submission.engine().clone().keep_freeing(self.claim);
            }
            Ending::Ran(_) | Ending::Freed => {}
        }
        self.submission
    }
}

impl Submission {
    /// Counts a run's outcome. An error is what the sender gets in place of its result.
    fn tell(&self, verdict: Verdict) -> Result<(), Denied> {
        let attempt = self.attempt();
        let outcome = match verdict {
            Verdict::Ran => "ran",
            Verdict::DidNothing => "did-nothing",
            Verdict::ContentChanged => {
                // The other service may have acted for content that will never be committed.
                if self.has_given_out_key() {
                    self.engine().report(attempt.id, &Denied::Unknown);
                }
                return Err(Denied::ContentChanged);
            }
            Verdict::Uncertain if attempt.resumable => {
                let why = "the handler could not tell whether it took effect";
                return Err(StoreError::unavailable(why).into());
            }
            Verdict::Uncertain => {
                self.engine().report(attempt.id, &Denied::Unknown);
                return Err(Denied::Unknown);
            }
        };
        telemetry::outcome(attempt.door.name(), outcome);
        Ok(())
    }
}
