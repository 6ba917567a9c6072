//! What a campaign did and found.

use std::{collections::BTreeMap, fmt, time::Duration};

use crate::{
    checker::{Breach, Facts, History, Told, check},
    faults::Fault,
};

#[derive(Default)]
pub struct Report {
    pub time: Duration,
    pub faults: BTreeMap<Fault, u64>,
    pub counts: BTreeMap<Count, u64>,
    /// How many submissions broke each promise, and the story of one.
    pub violations: BTreeMap<Breach, (u64, String)>,
}

/// Kinds of submission. One may be of several.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Count {
    Submissions,
    Resumable,
    TookEffect,
    Succeeded,
    SucceededMoreThanOnce,
    Retried,
    ToldNotSent,
    EndedTokenLost,
    EndedUnknown,
    /// Of those that ended without a success, the ones that had run.
    RanUnconfirmed,
    Charged,
    Mailed,
    SenderLeft,
}

impl Report {
    pub fn new(plan: &[Fault], histories: &[History], facts: &[Facts], lossless: bool) -> Self {
        let mut report = Self::default();
        for fault in plan {
            *report.faults.entry(*fault).or_default() += 1;
        }
        for (number, (history, facts)) in histories.iter().zip(facts).enumerate() {
            for (count, applies) in classify(history, facts) {
                *report.counts.entry(count).or_default() += u64::from(applies);
            }
            for breach in check(history, facts, lossless) {
                let story = || (0, format!("submission {number}: {history:?}, {facts:?}"));
                report.violations.entry(breach).or_insert_with(story).0 += 1;
            }
        }
        report
    }

    pub fn merge(&mut self, other: Self) {
        for (fault, times) in other.faults {
            *self.faults.entry(fault).or_default() += times;
        }
        for (count, times) in other.counts {
            *self.counts.entry(count).or_default() += times;
        }
        for (breach, (times, story)) in other.violations {
            self.violations.entry(breach).or_insert((0, story)).0 += times;
        }
    }
}

fn classify(history: &History, facts: &Facts) -> [(Count, bool); 13] {
    let (successes, ran) = (history.successes().count(), !facts.runs.is_empty());
    let ended = |told| successes == 0 && history.told.last() == Some(&told);
    [
        (Count::Submissions, true),
        (Count::Resumable, history.resumable),
        (Count::TookEffect, ran),
        (Count::Succeeded, successes > 0),
        (Count::SucceededMoreThanOnce, successes > 1),
        (Count::Retried, history.told.contains(&Told::TryAgain)),
        (
            Count::ToldNotSent,
            history.told.iter().any(|it| matches!(it, Told::NotSent(_))),
        ),
        (Count::EndedTokenLost, ended(Told::TokenLost)),
        (Count::EndedUnknown, ended(Told::Unknown)),
        (Count::RanUnconfirmed, successes == 0 && ran),
        (Count::Charged, !facts.charges.is_empty()),
        (Count::Mailed, facts.mails > 0),
        (Count::SenderLeft, ended(Told::Left)),
    ]
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (fault, times) in &self.faults {
            writeln!(f, "{times:>9}  {fault:?}")?;
        }
        writeln!(
            f,
            "{:>9}  faults in all\n",
            self.faults.values().sum::<u64>()
        )?;
        for (count, times) in &self.counts {
            writeln!(f, "{times:>9}  {count:?}")?;
        }
        writeln!(f)?;
        for (breach, (times, story)) in &self.violations {
            writeln!(f, "{times:>9}  VIOLATION {breach:?}, such as {story}")?;
        }
        let violations: u64 = self.violations.values().map(|(times, _)| times).sum();
        write!(f, "{violations:>9}  violations, in {:.0?}", self.time)
    }
}
