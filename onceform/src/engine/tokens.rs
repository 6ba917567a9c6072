//! Issuing and renewing tokens.

use std::time::Duration;

use bytes::Bytes;

use super::{
    Denied, Engine, millis,
    standing::{Seen, Standing},
    token::{Action, Holder, Token},
};
use crate::{
    protocol::{Grant, Progress},
    store::{Generation, Kind, Put, StoreError, Swap, SwapOutcome},
};

/// A token's record outlives the token by this long, in case servers' clocks differ.
const RECORD_SLACK: Duration = Duration::from_secs(60);

impl Engine {
    /// Makes a token for a new submission, and asks nothing of the store.
    pub fn mint(&self, action: Action, holder: &Holder) -> Token {
        let (now, (id, generation)) = (self.now(), self.new_id());
        Token {
            id,
            action,
            expires_at: self.expiry(now),
            trusted_until: self.trust(now),
            generation,
            doubted: false,
            names_user: holder.user.is_some(),
            is_stored: false,
        }
    }

    /// Stores a minted token, and gives it back with the generation that took it.
    ///
    /// Anyone can ask for tokens. With no room for more, it stays only signed, so that a flood
    /// keeps no one from sending a form.
    pub async fn arm(&self, minted: Token) -> Result<Token, Denied> {
        let limit = self.settings.max_tokens;
        if !(self.live_tokens).take(1, minted.expires_at, self.now(), limit) {
            return Ok(minted);
        }
        let stored = self.store_token(minted).await;
        match stored.inspect_err(|_| self.live_tokens.give_back(minted.expires_at)) {
            Err(StoreError::Full) => Ok(minted),
            stored => Ok(stored?),
        }
    }

    async fn store_token(&self, minted: Token) -> Result<Token, StoreError> {
        let mut token = Token {
            is_stored: true,
            ..minted
        };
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
            let swapped = self.swap(swap).await?;
            let generation = swapped.generation.unwrap_or(Generation(0));
            expect = match swapped.outcome {
                SwapOutcome::Done => Some(value.clone()),
                SwapOutcome::Found(found) => found,
            };
            if generation.0 == token.generation && expect == Some(value) {
                return Ok(token);
            }
            self.note_generation(token.submission().key(), generation);
            token.generation = generation.0;
        }
        Err(StoreError::unavailable("its generation keeps changing"))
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
            if held.is_stored {
                self.live_tokens.give_back(held.expires_at);
            }
            // A doubted token is good only by its record, so it has room after others are refused.
            let limit = (self.settings.max_tokens).saturating_mul(1 + usize::from(token.doubted));
            let swap = Swap {
                key,
                expect: seen.value,
                put: Some(self.token_put(token.record().encode())),
                wants_generation: false,
            };
            let outcome = match self.live_tokens.take(1, token.expires_at, now, limit) {
                true => self.swap(swap).await.map(|swapped| swapped.outcome),
                false => Err(StoreError::Full),
            };
            token.is_stored = match outcome {
                Ok(SwapOutcome::Found(_)) => continue,
                Ok(SwapOutcome::Done) => true,
                Err(StoreError::Full) if token.doubted => return Err(Denied::TooManyTokens),
                Err(StoreError::Full) => false,
                Err(error) => return Err(error.into()),
            };
            return Ok((token, standing.progress(true)));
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
