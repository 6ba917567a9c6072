//! Results, as JSON rows, Markdown tables and a chart.

mod chart;
mod docs;

use serde::{Deserialize, Serialize};

pub use self::docs::write_docs;
use crate::groups;

/// One comparison.
#[derive(Serialize, Deserialize)]
pub struct Row {
    name: String,
    ours: f64,
    peer: f64,
    /// Above one where ours is better.
    ratio: f64,
    /// The least ratio that will do, or zero if the row only informs.
    target: f64,
    unit: String,
    /// What `peer` is a figure of.
    against: String,
    group: String,
}

impl Row {
    /// A figure of which more is better.
    pub fn more(name: &str, unit: &str, ours: f64, peer: f64) -> Self {
        Self::new(name, unit, [ours, peer], ours / peer)
    }

    /// A figure of which less is better.
    pub fn less(name: &str, unit: &str, ours: f64, peer: f64) -> Self {
        Self::new(name, unit, [ours, peer], peer / ours)
    }

    /// A figure that must not pass a limit.
    pub fn within(name: &str, unit: &str, ours: f64, limit: f64) -> Self {
        Self::less(name, unit, ours, limit)
            .against("the limit")
            .target(1.0)
    }

    fn new(name: &str, unit: &str, [ours, peer]: [f64; 2], ratio: f64) -> Self {
        Self {
            name: name.into(),
            ours,
            peer,
            // JSON has no infinity, and a division by zero is no result.
            ratio: if ratio.is_finite() { ratio } else { 0.0 },
            target: 0.0,
            unit: unit.into(),
            against: String::new(),
            group: String::new(),
        }
    }

    pub fn against(mut self, what: &str) -> Self {
        self.against = what.into();
        self
    }

    pub fn target(mut self, ratio: f64) -> Self {
        self.target = ratio;
        self
    }

    pub fn in_group(mut self, group: &str) -> Self {
        self.group = group.into();
        self
    }

    fn misses_target(&self) -> bool {
        self.target > 0.0 && self.ratio < self.target
    }
}

/// A table for each group.
pub fn markdown(rows: &[Row]) -> String {
    let mut text = String::new();
    for group in rows.chunk_by(|a, b| a.group == b.group) {
        let name = &group[0].group;
        let known = groups::ALL.iter().find(|group| group.name == name);
        text += &format!(
            "### {}\n\n",
            known.map_or(name.as_str(), |group| group.title)
        );
        text += "| Row | Unit | Onceform | Other | The other is | Ratio | Target |\n";
        text += "|---|---|--:|--:|---|--:|---|\n";
        for row in group {
            let Row {
                name,
                unit,
                against,
                ratio,
                ..
            } = row;
            let (ours, peer) = (number(row.ours), number(row.peer));
            let target = match row.target {
                0.0 => String::new(),
                target if row.misses_target() => format!("{target}, **missed**"),
                target => format!("{target}, met"),
            };
            text += &format!(
                "| `{name}` | {unit} | {ours} | {peer} | {against} | {ratio:.2} | {target} |\n"
            );
        }
        text += "\n";
    }
    text
}

/// Three significant digits, which is as many as repeat, with thousands set apart.
fn number(value: f64) -> String {
    if value.abs() < 1e3 {
        let decimals = [100.0, 10.0]
            .iter()
            .filter(|&&step| value.abs() < step)
            .count();
        return format!(
            "{value:.0$}",
            if value.fract() == 0.0 { 0 } else { decimals }
        );
    }
    let step = 10_f64.powi(value.log10() as i32 - 2);
    let mut digits = format!("{:.0}", (value / step).round() * step);
    for comma in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(comma, ',');
    }
    digits
}
