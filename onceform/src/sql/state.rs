//! A state column that moves only along declared transitions.

use sqlx::Acquire;

use super::{Database, Error, Params, Retry, Work, keyed_row::KeyedRow, statement::Statement};

/// Moves a row from state to state, each step one conditional update.
#[derive(Clone, Copy, Debug)]
pub struct StateMachine {
    row: KeyedRow,
    column: &'static str,
    transitions: &'static [(&'static str, &'static str)],
}

/// What became of a [`StateMachine::advance`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub enum Advance {
    /// This call moved the row. Do what goes with the step, in the same transaction.
    Advanced,
    /// The row was in that state already.
    AlreadyThere,
    /// No transition leads there from the row's state, which is unchanged.
    NotAllowed {
        /// The row's state.
        current: String,
        /// Whether the step could have been, or may yet be, allowed.
        timing: Timing,
    },
    /// There is no such row.
    Missing,
}

/// How a step that is not allowed lies from the row's state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timing {
    /// Other steps lead there first, so try the event again later. A cycle counts as this.
    Early,
    /// The row is past that state, so drop the event.
    Late,
    /// The state is on another branch, or was never declared.
    Never,
}

impl StateMachine {
    /// The state is in `column`, as text or an enum, and moves along `(from, to)` transitions. The
    /// filter names one row, with `?` for each part of its key.
    ///
    /// # Panics
    /// If a state's name holds `'` or `\`. In a `const` that is a compile error.
    pub const fn new(
        table: &'static str,
        column: &'static str,
        filter: &'static str,
        transitions: &'static [(&'static str, &'static str)],
    ) -> Self {
        let mut rest = transitions;
        while let [(from, to), others @ ..] = rest {
            assert!(
                quotable(from) && quotable(to),
                "take ' and \\ out of the state's name"
            );
            rest = others;
        }
        Self {
            row: KeyedRow { table, filter },
            column,
            transitions,
        }
    }

    /// Moves the row to the state `to`, which may be any text. Of rival calls, one advances.
    pub fn advance<'a, DB: Database>(
        self,
        db: impl Acquire<'a, Database = DB, Connection: 'a>,
        key: &'a dyn Params<DB>,
        to: &'a str,
    ) -> Work<'a, Advance> {
        let connection = db.acquire();
        Box::pin(async move {
            let mut connection = connection.await?;
            let dialect = DB::dialect(&connection);
            let mut attempts = Retry::new().start();
            loop {
                if let Some(step) = self.step(to) {
                    let step = Statement::<DB>::spelled(dialect, step).params(key);
                    if step.execute(&mut connection).await? > 0 {
                        return Ok(Advance::Advanced);
                    }
                }
                let read = self.row.select(&dialect.as_text(self.column)) + dialect.newest();
                let read = Statement::<DB>::spelled(dialect, read).params(key);
                let Some(row) = read.row(&mut connection).await? else {
                    return Ok(Advance::Missing);
                };
                if let Some(outcome) = self.explain(DB::text(&row, 0)?.unwrap_or_default(), to) {
                    return Ok(outcome);
                }
                if !attempts.pause().await {
                    return Err(Error::Contended(None));
                }
            }
        })
    }

    /// States are written as literals, which suit enum columns too. Only a declared one gets here.
    fn step(&self, to: &str) -> Option<String> {
        let sources = (self.transitions.iter())
            .filter(|(from, target)| *target == to && *from != to)
            .map(|(from, _)| *from)
            .collect::<Vec<_>>();
        (!sources.is_empty()).then(|| {
            let (column, sources) = (self.column, sources.join("', '"));
            self.row.update_if(
                &format!("{column} = '{to}'"),
                &format!("{column} IN ('{sources}')"),
            )
        })
    }

    /// Says why the update matched nothing, unless the row has since moved to where it would.
    fn explain(&self, current: String, to: &str) -> Option<Advance> {
        if current == to {
            return Some(Advance::AlreadyThere);
        }
        if self.transitions.contains(&(current.as_str(), to)) {
            return None;
        }
        let timing = if self.leads(&current, to) {
            Timing::Early
        } else if self.leads(to, &current) {
            Timing::Late
        } else {
            Timing::Never
        };
        Some(Advance::NotAllowed { current, timing })
    }

    fn leads(&self, start: &str, goal: &str) -> bool {
        let mut reached = vec![start];
        while let Some((_, next)) = (self.transitions.iter())
            .find(|(from, to)| reached.contains(from) && !reached.contains(to))
        {
            reached.push(next);
        }
        reached.contains(&goal)
    }
}

const fn quotable(state: &str) -> bool {
    let mut rest = state.as_bytes();
    while let [byte, others @ ..] = rest {
        if matches!(byte, b'\'' | b'\\') {
            return false;
        }
        rest = others;
    }
    true
}
