//! One person's way through one submission: waiting, double-clicking, retrying and coming back.

use std::{sync::Mutex, time::Duration};

use backon::{BackoffBuilder, ExponentialBuilder};
use onceform::protocol::{Code, Progress, Report};
use rand::{RngExt, rngs::StdRng};
use tokio::time::{sleep, timeout};

use crate::{
    browser::{Browser, Entry, Failure},
    checker::{History, Told},
    effects::Ledger,
};

/// A submission that takes longer than this counts as stuck.
const LONGEST_WAIT: Duration = Duration::from_secs(120);

/// What a person will do, all drawn from the seed.
pub struct Habits {
    pub entry: Entry,
    /// The time between loading the form and sending it.
    pub thinks: Option<Duration>,
    double_clicks: bool,
    /// Whether they reload, which asks for the receipt, when no answer comes.
    reloads: bool,
    /// When they go back to the spent form and send it again.
    returns: Option<Duration>,
}

impl Habits {
    pub fn draw(number: u64, rng: &mut StdRng) -> Self {
        let mut sometimes = |one_in, milliseconds| {
            let time = Duration::from_millis(rng.random_range(milliseconds));
            rng.random_ratio(1, one_in).then_some(time)
        };
        let thinks = sometimes(50, 0..4000).or(sometimes(10, 0..400));
        let returns = sometimes(if thinks.is_some() { 1 } else { 10 }, 700..3000);
        let work = sometimes(1000, 0..3500).or(sometimes(20, 0..50));
        Self {
            entry: Entry {
                number,
                resumable: rng.random_ratio(1, 8),
                work_ms: work.unwrap_or_default().as_millis() as u64,
            },
            thinks,
            double_clicks: rng.random_ratio(1, 10),
            reloads: rng.random_ratio(1, 3),
            returns,
        }
    }
}

pub struct Person<'a> {
    browser: &'a Browser,
    ledger: &'a Ledger,
    habits: Habits,
    told: Mutex<Vec<Told>>,
}

impl<'a> Person<'a> {
    pub fn new(browser: &'a Browser, ledger: &'a Ledger, habits: Habits) -> Self {
        Self {
            browser,
            ledger,
            habits,
            told: Mutex::default(),
        }
    }

    /// Goes through the submission. `turn` is dropped once the person stops to do something else.
    pub async fn submit(self, turn: impl Send) -> History {
        if timeout(LONGEST_WAIT, self.visit(Some(turn))).await.is_err() {
            self.hear(Told::Nothing);
        }
        History {
            resumable: self.habits.entry.resumable,
            told: self.told.into_inner().expect("no panic"),
        }
    }

    async fn visit(&self, mut turn: Option<impl Send>) {
        let mut pauses = pauses();
        let token = loop {
            match self.browser.token(&self.habits.entry, None).await {
                Ok(grant) => break grant.token,
                Err(Failure::Open) => sleep(pauses.next().unwrap_or_default()).await,
                Err(failure) => return self.hear(Told::Nonsense(format!("{failure:?}"))),
            }
        };
        if let Some(time) = self.habits.thinks {
            turn.take();
            sleep(time).await;
        }
        if self.habits.double_clicks {
            tokio::join!(self.send(token.clone()), self.send(token.clone()));
        } else {
            self.send(token.clone()).await;
        }
        drop(turn);
        if let Some(time) = self.habits.returns {
            sleep(time).await;
            self.send(token).await;
        }
    }

    /// Retries as the kit's form does, and never confirms past a lost token.
    async fn send(&self, mut token: String) {
        let entry = &self.habits.entry;
        for pause in pauses() {
            let position = self.ledger.position();
            let renews = match self.browser.submit(entry, &token).await {
                Ok(run) => return self.hear(Told::Success(run)),
                Err(Failure::Open) => false,
                Err(Failure::Refused(Code::TokenExpired)) => {
                    self.hear(Told::NotSent(position));
                    true
                }
                Err(Failure::Refused(Code::TokenLost)) if entry.resumable => true,
                Err(failure) => return self.give_up(failure),
            };
            let position = self.ledger.position();
            if renews {
                match self.browser.token(entry, Some(&token)).await {
                    Ok(grant) => {
                        self.hear_progress(grant.state, position);
                        token = grant.token;
                        continue;
                    }
                    Err(Failure::Open) => {}
                    Err(failure) => return self.give_up(failure),
                }
            } else if self.habits.reloads {
                match self.browser.receipt(&token).await {
                    Ok(Report {
                        result: Some(result),
                        ..
                    }) => {
                        let run = result.body.parse().map(Told::Success);
                        return self.hear(run.unwrap_or(Told::Nonsense(result.body)));
                    }
                    Ok(report) => self.hear_progress(report.state, position),
                    Err(_) => {}
                }
            }
            self.hear(Told::TryAgain);
            sleep(pause).await;
        }
    }

    fn give_up(&self, failure: Failure) {
        self.hear(match failure {
            Failure::Refused(Code::TokenLost) => Told::TokenLost,
            Failure::Refused(Code::OutcomeUnknown) => Told::Unknown,
            failure => Told::Nonsense(format!("{failure:?}")),
        });
    }

    fn hear_progress(&self, progress: Progress, position: usize) {
        match progress {
            Progress::Unsent => self.hear(Told::NotSent(position)),
            Progress::Unknown => self.hear(Told::Unknown),
            Progress::Running | Progress::Done | Progress::Resend => {}
        }
    }

    fn hear(&self, told: Told) {
        self.told.lock().expect("no panic").push(told);
    }
}

fn pauses() -> impl Iterator<Item = Duration> {
    ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(20))
        .with_max_delay(Duration::from_millis(200))
        .with_jitter()
        .without_max_times()
        .build()
}
