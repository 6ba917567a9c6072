//! Compares what each sender was told with what ran. No I/O happens here.

use crate::effects::Effect;

/// One thing that a sender was told.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Told {
    /// It went through, as this run.
    Success(i64),
    /// It had not run. The ledger had this many entries before the question was sent.
    NotSent(usize),
    TryAgain,
    /// The store lost data, and can't tell whether it ran.
    TokenLost,
    /// Its server went silent, and can't tell whether it ran.
    Unknown,
    /// An answer that the protocol doesn't allow here.
    Nonsense(String),
    /// No final answer came in time.
    Nothing,
}

/// All that one submission's sender was told.
#[derive(Clone, Debug)]
pub struct History {
    pub resumable: bool,
    pub told: Vec<Told>,
}

impl History {
    pub fn successes(&self) -> impl Iterator<Item = i64> {
        self.told.iter().filter_map(|told| match told {
            Told::Success(run) => Some(*run),
            _ => None,
        })
    }

    pub fn was_doubted(&self) -> bool {
        self.told.contains(&Told::Unknown) || self.told.contains(&Told::TokenLost)
    }
}

/// A broken promise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Breach {
    RanTwice,
    SuccessWithoutItsEffect,
    AnswersDisagree,
    NotSentButRan,
    /// Where exactly once is promised: no effect, no success, or an "unknown".
    NotSettled,
    Nonsense,
    Stuck,
}

/// What a submission did.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    pub runs: Vec<i64>,
    /// The place in the ledger by which it had taken effect.
    pub first_entry: Option<usize>,
}

/// Sorts effects by submission. `rows` are the effects of submissions that went through dedup,
/// whose ledger entries only tell the time.
pub fn gather(count: usize, ledger: &[Effect], rows: &[Effect]) -> Vec<Facts> {
    let mut facts = vec![Facts::default(); count];
    for row in rows {
        facts[row.submission as usize].runs.push(row.run);
    }
    for (position, entry) in ledger.iter().enumerate() {
        let facts = &mut facts[entry.submission as usize];
        facts.first_entry.get_or_insert(position);
        if !facts.runs.contains(&entry.run) {
            facts.runs.push(entry.run);
        }
    }
    facts
}

/// `lossless` is whether the faults were so mild that even a plain route must settle.
pub fn check(history: &History, facts: &Facts, lossless: bool) -> Vec<Breach> {
    let first = history.successes().next();
    let told = |test: &dyn Fn(&Told) -> bool| history.told.iter().any(test);
    let ran_before = |asked| facts.first_entry.is_some_and(|entry| entry < asked);
    let settled = first.is_some() && !facts.runs.is_empty() && !history.was_doubted();
    let rules = [
        (Breach::RanTwice, facts.runs.len() > 1),
        (
            Breach::SuccessWithoutItsEffect,
            history.successes().any(|run| !facts.runs.contains(&run)),
        ),
        (
            Breach::AnswersDisagree,
            history.successes().any(|run| Some(run) != first),
        ),
        (
            Breach::NotSentButRan,
            told(&|it| matches!(*it, Told::NotSent(asked) if ran_before(asked))),
        ),
        (
            Breach::NotSettled,
            (history.resumable || lossless) && !settled,
        ),
        (
            Breach::Nonsense,
            told(&|it| matches!(it, Told::Nonsense(_))),
        ),
        (Breach::Stuck, history.told.contains(&Told::Nothing)),
    ];
    rules
        .into_iter()
        .filter_map(|(breach, broken)| broken.then_some(breach))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::{Breach::*, Told::*, *};

    fn breaches(resumable: bool, told: &[Told], runs: &[i64]) -> Vec<Breach> {
        let ledger: Vec<_> = runs
            .iter()
            .map(|&run| Effect { submission: 0, run })
            .collect();
        let history = History {
            resumable,
            told: told.into(),
        };
        check(&history, &gather(1, &ledger, &[])[0], false)
    }

    #[test]
    fn honest_histories_pass() {
        assert_eq!(
            breaches(true, &[NotSent(0), TryAgain, Success(7), Success(7)], &[7]),
            []
        );
        assert_eq!(breaches(false, &[Success(7), TokenLost], &[7]), []);
        assert_eq!(breaches(false, &[Unknown], &[]), []);
    }

    #[test]
    fn each_rule_catches_its_own_breach() {
        assert_eq!(breaches(false, &[Success(7)], &[7, 8]), [RanTwice]);
        assert_eq!(
            breaches(false, &[Success(7)], &[8]),
            [SuccessWithoutItsEffect]
        );
        assert_eq!(
            breaches(false, &[Success(7), Success(8)], &[7, 8]),
            [RanTwice, AnswersDisagree]
        );
        assert_eq!(breaches(false, &[NotSent(1)], &[7]), [NotSentButRan]);
        assert_eq!(breaches(true, &[Unknown, Success(7)], &[7]), [NotSettled]);
        assert_eq!(
            breaches(false, &[Told::Nonsense("418".into())], &[]),
            [Breach::Nonsense]
        );
        assert_eq!(breaches(false, &[Nothing], &[]), [Stuck]);
    }

    #[test]
    fn a_row_and_its_ledger_entry_are_one_effect() {
        let [first, second] = [7, 8].map(|run| Effect { submission: 0, run });
        assert_eq!(gather(1, &[first], &[first])[0].runs, [7]);
        assert_eq!(gather(1, &[first], &[first, second])[0].runs, [7, 8]);
    }
}
