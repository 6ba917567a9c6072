//! One person's way through one submission: waiting, double-clicking, retrying and coming back.

use std::{sync::Mutex, time::Duration};

use backon::{BackoffBuilder, ExponentialBuilder};
use onceform::protocol::{Code, Progress, Report};
use rand::{RngExt, rngs::StdRng};
use tokio::time::{sleep, timeout};

use crate::{
    app::payment::NO_CHARGE,
    bank::DECLINED,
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
    /// Whether they try a card that is declined first.
    is_declined: bool,
    leaves: Option<Leaving>,
}

/// How a payer goes away for good if the first try brings no result.
#[derive(Clone, Copy)]
enum Leaving {
    ClosesTheTab,
    /// They go back, send four times the amount once, and then close the tab.
    ChangesTheAmount,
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
                cents: 0,
                work_ms: work.unwrap_or_default().as_millis() as u64,
            },
            thinks,
            double_clicks: rng.random_ratio(1, 10),
            reloads: rng.random_ratio(1, 3),
            returns,
            is_declined: false,
            leaves: None,
        }
    }

    pub fn draw_payer(number: u64, rng: &mut StdRng) -> Self {
        let mut habits = Self::draw(number, rng);
        habits.entry.resumable = true;
        habits.entry.cents = rng.random_range(100..50_000);
        habits.is_declined = rng.random_ratio(1, 20);
        habits.leaves = match rng.random_range(0..10) {
            0..4 => Some(Leaving::ClosesTheTab),
            4 => Some(Leaving::ChangesTheAmount),
            _ => None,
        };
        habits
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
        if let Some(leaving) = self.habits.leaves {
            return self.send_and_leave(&token, leaving).await;
        }
        if self.habits.is_declined && !self.try_a_bad_card(&token).await {
            return self.hear(Told::Left);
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

    async fn send_and_leave(&self, token: &str, leaving: Leaving) {
        let mut entry = self.habits.entry;
        let mut answer = self.browser.submit(&entry, token).await;
        if let (Err(_), Leaving::ChangesTheAmount) = (&answer, leaving) {
            entry.cents *= 4;
            answer = self.browser.submit(&entry, token).await;
        }
        self.hear(match answer {
            Ok(run) => Told::Success(run),
            Err(Failure::Strange(answer)) => Told::Nonsense(answer),
            Err(_) => Told::Left,
        });
    }

    /// Whether they were told of the decline, and so go on with a good card.
    async fn try_a_bad_card(&self, token: &str) -> bool {
        let entry = Entry {
            cents: DECLINED,
            ..self.habits.entry
        };
        self.browser.submit(&entry, token).await == Ok(NO_CHARGE)
    }

    /// Retries as the kit's form does, and never confirms past a lost token.
    async fn send(&self, mut token: String) {
        let entry = &self.habits.entry;
        for pause in pauses() {
            let position = self.ledger.position();
            let renews = match self.browser.submit(entry, &token).await {
                Ok(run) => return self.hear(Told::Success(run)),
                Err(Failure::Open) => false,
                // The store lost the end of the decline, and kept its claim.
                Err(Failure::Refused(Code::ContentChanged)) if self.habits.is_declined => {
                    return self.hear(Told::Left);
                }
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
