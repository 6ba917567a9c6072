//! Compares what each sender was told with what ran. No I/O happens here.

use crate::{bank::Charge, effects::Effect};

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
    /// The sender went away without a final answer.
    Left,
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
    ChargedTwice,
    ChargeWithoutBooking,
    /// A booking names no charge, or one of another amount.
    BookingWithoutItsCharge,
    MailedTwice,
}

/// What a submission did.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    pub runs: Vec<i64>,
    /// The place in the ledger by which it had taken effect.
    pub first_entry: Option<usize>,
    pub charges: Vec<Charge>,
    pub bookings: Vec<Charge>,
    pub mails: usize,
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

/// Sorts payments by submission. A booking is a run, and a ledger entry is a mail.
pub fn gather_payments(
    count: usize,
    ledger: &[Effect],
    charges: &[Charge],
    bookings: &[Charge],
) -> Vec<Facts> {
    let run = |&Charge { id, submission, .. }| Effect {
        submission,
        run: id,
    };
    let mut facts = gather(count, ledger, &bookings.iter().map(run).collect::<Vec<_>>());
    for charge in charges {
        facts[charge.submission as usize].charges.push(*charge);
    }
    for booking in bookings {
        facts[booking.submission as usize].bookings.push(*booking);
    }
    for mail in ledger {
        facts[mail.submission as usize].mails += 1;
    }
    facts
}

/// `lossless` is whether the faults were so mild that even a plain route must settle.
pub fn check(history: &History, facts: &Facts, lossless: bool) -> Vec<Breach> {
    let first = history.successes().next();
    let told = |test: &dyn Fn(&Told) -> bool| history.told.iter().any(test);
    let ran_before = |asked| facts.first_entry.is_some_and(|entry| entry < asked);
    let succeeded = first.is_some() && !facts.runs.is_empty();
    let settled = (succeeded || history.told.contains(&Told::Left)) && !history.was_doubted();
    let Facts {
        charges, bookings, ..
    } = facts;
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
        (Breach::ChargedTwice, charges.len() > 1),
        (
            Breach::ChargeWithoutBooking,
            charges.iter().any(|charge| !bookings.contains(charge)),
        ),
        (
            Breach::BookingWithoutItsCharge,
            bookings.iter().any(|booking| !charges.contains(booking)),
        ),
        (Breach::MailedTwice, facts.mails > 1),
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
    fn every_charge_needs_exactly_one_booking_of_its_amount() {
        let charge = |id, cents| Charge {
            id,
            submission: 0,
            cents,
        };
        let (paid, other, larger) = (charge(7, 100), charge(8, 100), charge(7, 400));
        let history = History {
            resumable: true,
            told: vec![Left],
        };
        let breaches = |mails, charges: &[Charge], bookings: &[Charge]| {
            let ledger = vec![
                Effect {
                    submission: 0,
                    run: 7
                };
                mails
            ];
            check(
                &history,
                &gather_payments(1, &ledger, charges, bookings)[0],
                false,
            )
        };
        assert_eq!(breaches(0, &[], &[]), []);
        assert_eq!(breaches(1, &[paid], &[paid]), []);
        assert_eq!(breaches(2, &[paid], &[paid]), [MailedTwice]);
        assert_eq!(breaches(0, &[paid], &[]), [ChargeWithoutBooking]);
        assert_eq!(breaches(0, &[], &[paid]), [BookingWithoutItsCharge]);
        assert_eq!(breaches(0, &[paid], &[paid, paid]), [RanTwice]);
        assert_eq!(
            breaches(0, &[paid], &[larger]),
            [ChargeWithoutBooking, BookingWithoutItsCharge]
        );
        assert_eq!(
            breaches(0, &[paid, other], &[paid]),
            [ChargedTwice, ChargeWithoutBooking]
        );
    }

    #[test]
    fn a_row_and_its_ledger_entry_are_one_effect() {
        let [first, second] = [7, 8].map(|run| Effect { submission: 0, run });
        assert_eq!(gather(1, &[first], &[first])[0].runs, [7]);
        assert_eq!(gather(1, &[first], &[first, second])[0].runs, [7, 8]);
    }
}
