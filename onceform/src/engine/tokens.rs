//! Issuing and renewing tokens.

use std::{sync::atomic::Ordering::Relaxed, time::Duration};

use bytes::Bytes;

use super::{
    Denied, Engine, millis,
    standing::{Seen, Standing},
    token::{Action, Holder, Token},
};
use crate::{
    protocol::{Grant, Progress},
    store::{Key, Kind, Put, StoreError, Swap, SwapOutcome},
};

/// A token's record outlives the token by this long, in case servers' clocks differ.
const RECORD_SLACK: Duration = Duration::from_secs(60);

impl Engine {
    /// Makes a token for a new submission. It must not leave the server before it is armed.
    pub fn mint(&self, action: Action, holder: &Holder) -> Result<Token, Denied> {
        let now = self.now();
        let token = Token {
            id: rand::random(),
            action,
            expires_at: self.expiry(now),
            trusted_until: self.trust(now),
            generation: self.likely_generation.load(Relaxed),
            doubted: false,
            names_user: holder.user.is_some(),
        };
        match self
            .live_tokens
            .take(1, token.expires_at, now, self.settings.max_tokens)
        {
            true => Ok(token),
            false => Err(Denied::TooManyTokens),
        }
    }

    /// Stores a minted token, and gives it back with the generation that took it.
    pub async fn arm(&self, mut token: Token) -> Result<Token, Denied> {
        let mut expect = None;
        for _ in 0..3 {
            let value = token.record().encode();
            let put = Some(self.token_put(value.clone()));
            let swap = Swap {
                key: token.submission().key(),
                expect,
                put,
                wants_generation: true,
            };
            let swapped = self.swap(swap).await.map_err(|error| {
                self.live_tokens.give_back(token.expires_at);
                match error {
                    StoreError::Full => Denied::TooManyTokens,
                    error => error.into(),
                }
            })?;
            let generation = swapped.generation.map_or(0, |generation| generation.0);
            expect = match swapped.outcome {
                SwapOutcome::Done => Some(value.clone()),
                SwapOutcome::Found(found) => found,
            };
            if generation == token.generation && expect == Some(value) {
                return Ok(token);
            }
            self.likely_generation.store(generation, Relaxed);
            token.generation = generation;
        }
        Err(StoreError::unavailable("its generation keeps changing").into())
    }

    /// Lets the first page that a server renders carry the right generation.
    pub async fn learn_generation(&self) {
        if self.likely_generation.load(Relaxed) == 0
            && let Ok(snapshot) = self.read(Key(rand::random())).await
        {
            self.likely_generation.store(snapshot.generation.0, Relaxed);
        }
    }

    /// Gives a later token for the same submission. `confirmed` is a person's choice to go on
    /// although the store can't tell whether it ran.
    pub async fn renew(&self, held: &Token, confirmed: bool) -> Result<(Token, Progress), Denied> {
        let key = held.submission().key();
        loop {
            let seen = Seen::from(self.read(key).await?);
            let now = self.now();
            let mut token = Token {
                expires_at: self.expiry(now),
                ..*held
            };
            let standing = seen.standing(Some((held, now)));
            let may_resume = standing.may_resume(held.action.resumable, Some((held, now)));
            token.doubted = match standing {
                Standing::Unsent | Standing::UnsentHere => false,
                Standing::Rearmed => true,
                Standing::Lost if confirmed || may_resume => true,
                Standing::Lost => return Err(Denied::TokenLost),
                // It is claimed, so nothing is stored, and the token is trusted for no longer.
                _ => return Ok((token, standing.progress(may_resume))),
            };
            token.generation = seen.generation.unwrap_or_default();
            if !token.doubted {
                token.trusted_until = self.trust(now);
            }
            // Open forms have room to renew after new ones are refused.
            self.live_tokens.give_back(held.expires_at);
            let limit = self.settings.max_tokens.saturating_mul(2);
            if !self.live_tokens.take(1, token.expires_at, now, limit) {
                return Err(Denied::TooManyTokens);
            }
            let put = Some(self.token_put(token.record().encode()));
            let swap = Swap {
                key,
                expect: seen.value,
                put,
                wants_generation: false,
            };
            if self.swap(swap).await?.outcome == SwapOutcome::Done {
                return Ok((token, standing.progress(true)));
            }
        }
    }

    pub fn grant(&self, token: &Token, holder: &Holder, state: Progress) -> Grant {
        let expires_in = self
            .settings
            .token_ttl
            .as_secs()
            .try_into()
            .unwrap_or(u32::MAX);
        Grant {
            token: token.sign(&self.keyring, holder),
            expires_in,
            state,
        }
    }

    pub(super) fn token_put(&self, value: Bytes) -> Put {
        Put {
            value,
            ttl: self.settings.token_ttl + RECORD_SLACK,
            kind: Kind::Token,
        }
    }

    pub(super) fn expiry(&self, now: u64) -> u64 {
        now + millis(self.settings.token_ttl)
    }

    /// A 24th short of a receipt's life, in case this server's clock is behind.
    fn trust(&self, now: u64) -> u64 {
        now + millis(self.settings.keep_receipts) / 24 * 23
    }
}
