//! The server's backstop: it remembers a browser's latest submission, so that the same intent from
//! a newly loaded page doesn't run again.
//!
//! A submit claims its own token first, and only then reads and replaces the note. So the
//! submission that a note names has always been claimed, and two tabs can't both get past it.

use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::Page;
use crate::{
    SubmissionId,
    engine::{Denied, Standing, framing::hash_parts, millis, token::Token},
    store::{Key, StoreError, SwapOutcome},
};

const REMEMBER_FOR: Duration = Duration::from_secs(10 * 60);
/// A click that comes this soon after another, or after its page was rendered, was not thought about.
const DOUBLE_CLICK_MS: u64 = 1500;
/// The note is this byte and an [`Entry`] in postcard, sealed.
const FORMAT: u8 = 1;

/// A browser's submission, as the note holds it.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Entry {
    pub token: Token,
    pub content: [u8; 32],
    pub intent: [u8; 16],
    pub user: Option<[u8; 16]>,
    /// The rows of a list share a route, and differ in their form.
    pub route: [u8; 8],
    pub form: [u8; 8],
    pub at: u64,
}

/// A submit whose own token has just been claimed.
pub(super) struct Candidate {
    pub entry: Entry,
    pub consent: Consent,
    /// The submission whose result its page showed, if the form was not edited since.
    pub shown: Option<Earlier>,
    /// Whether it was a click on a rendered page, with no script to tell where it fell.
    pub may_be_stray: bool,
}

/// Which repeats the person, or the app, has agreed to.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Consent {
    None,
    After(SubmissionId),
    Any,
}

#[derive(Clone, Copy)]
pub(super) struct Earlier {
    /// A token that has its record.
    pub token: Token,
    /// The submission that ran. It is another than the token's if that was a repeat too.
    pub run: SubmissionId,
    pub content: Option<[u8; 32]>,
}

pub(super) enum Decision {
    /// It runs. If it does nothing, the note goes back to what it was.
    New(Option<Replaced>),
    /// It repeats one that ran, with this result.
    Repeat(Earlier, Bytes),
    /// It repeats one that may have run.
    Unsettled(Earlier),
    /// It may be the second half of a double click on this other submission's form.
    Stray(SubmissionId),
}

pub(super) struct Replaced {
    before: Option<Bytes>,
    after: Vec<u8>,
}

impl Entry {
    /// A guest's submission may itself have signed them in.
    pub fn repeats(&self, earlier: &Self) -> bool {
        self.intent == earlier.intent && (earlier.user.is_none() || earlier.user == self.user)
    }

    pub fn is_double_click_after(&self, earlier: &Self) -> bool {
        self.at < earlier.at + DOUBLE_CLICK_MS
    }
}

/// The note as it was read.
pub(super) struct Latest {
    pub entry: Entry,
    sealed: Bytes,
}

impl Latest {
    pub async fn read(page: &Page) -> Result<Option<Self>, Denied> {
        let sealed = page.engine().read_note(key(page)).await?;
        Ok(sealed.and_then(|sealed| {
            let entry = open(page, &sealed)?;
            Some(Self { entry, sealed })
        }))
    }

    /// Does nothing if another submission has come since.
    pub async fn replace(self, page: &Page, entry: Option<&Entry>) {
        let (engine, note) = (page.engine(), entry.and_then(|entry| seal(page, entry)));
        let swap = engine.swap_note(key(page), Some(&self.sealed), note.as_deref(), REMEMBER_FOR);
        let _ = swap.await;
    }
}

impl Candidate {
    fn repeats(&self, latest: Option<&Entry>) -> Option<Earlier> {
        let earlier = match latest {
            Some(latest) if self.entry.repeats(latest) => Earlier {
                token: latest.token,
                run: latest.token.submission(),
                content: Some(latest.content),
            },
            Some(latest) => self
                .shown
                .filter(|shown| shown.run == latest.token.submission())?,
            None => self.shown?,
        };
        Some(earlier).filter(|earlier| self.needs_consent_after(earlier.run))
    }

    fn is_stray_after(&self, latest: &Entry, rendered_at: u64) -> bool {
        self.may_be_stray
            && latest.route == self.entry.route
            && latest.form != self.entry.form
            && latest.at <= rendered_at
            && self.entry.at < rendered_at + DOUBLE_CLICK_MS
            && self.needs_consent_after(latest.token.submission())
    }

    fn needs_consent_after(&self, earlier: SubmissionId) -> bool {
        earlier != self.entry.token.submission()
            && ![Consent::Any, Consent::After(earlier)].contains(&self.consent)
    }
}

/// Decides whether a submit runs, and if so makes it the browser's latest.
pub(super) async fn decide(page: &Page, candidate: &Candidate) -> Result<Decision, Denied> {
    let engine = page.engine();
    let note = seal(page, &candidate.entry).ok_or(Denied::Overloaded)?;
    let life = millis(engine.settings.token_ttl);
    let rendered_at = candidate.entry.token.expires_at.saturating_sub(life);
    // Guessing that there is no note saves a read, unless that guess itself could be a repeat.
    let mut before = match candidate.shown {
        Some(_) => engine.read_note(key(page)).await?,
        None => None,
    };
    loop {
        let latest = before.as_ref().and_then(|note| open(page, note));
        if let Some(earlier) = candidate.repeats(latest.as_ref()) {
            match engine.final_standing(&earlier.token).await? {
                Standing::Done(_, result) => return Ok(Decision::Repeat(earlier, result)),
                // It did nothing.
                Standing::Unsent | Standing::UnsentHere | Standing::Rearmed => {}
                _ => return Ok(Decision::Unsettled(earlier)),
            }
        }
        if let Some(latest) = latest.filter(|latest| candidate.is_stray_after(latest, rendered_at))
        {
            return Ok(Decision::Stray(latest.token.submission()));
        }
        let swap = engine.swap_note(key(page), before.as_deref(), Some(&note), REMEMBER_FOR);
        before = match swap.await {
            Ok(SwapOutcome::Found(found)) => found,
            Ok(SwapOutcome::Done) => {
                return Ok(Decision::New(Some(Replaced {
                    before,
                    after: note,
                })));
            }
            // The claim found room, and an open form must not be stopped for want of a note.
            Err(StoreError::Full) => return Ok(Decision::New(None)),
            Err(error) => return Err(error.into()),
        };
    }
}

impl Replaced {
    /// A submission that did nothing is not the latest.
    pub async fn undo(self, page: &Page) {
        let (engine, before) = (page.engine(), self.before.as_deref());
        let _ = (engine.swap_note(key(page), Some(&self.after), before, REMEMBER_FOR)).await;
    }
}

fn key(page: &Page) -> Key {
    Key(hash_parts(&[b"latest", page.browser()]))
}

fn seal(page: &Page, entry: &Entry) -> Option<Vec<u8>> {
    let plain = postcard::to_extend(entry, vec![FORMAT]).ok()?;
    page.engine().keyring.seal(page.browser(), &plain)
}

fn open(page: &Page, note: &[u8]) -> Option<Entry> {
    let plain = page.engine().keyring.open(page.browser(), note)?;
    postcard::from_bytes(plain.strip_prefix(&[FORMAT])?).ok()
}
