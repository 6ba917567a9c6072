//! The headline ratios as an SVG bar chart, for light and dark pages.

use super::{Row, number};

const HEADLINES: [(&str, &str); 6] = [
    ("redis-first-throughput", "First calls on Redis"),
    ("redis-replay-throughput", "Replays on Redis"),
    ("redis-added-cpu", "CPU added, on Redis"),
    ("redis-bytes-per-receipt", "Redis memory per receipt"),
    ("memory-added-cpu", "CPU added, in memory"),
    ("redis-lock-handoff", "Redis lock, 16 contenders"),
];
const LEFT: f64 = 260.0;
const BARS_WIDTH: f64 = 400.0;
const TOP: usize = 64;
const ROW_HEIGHT: usize = 46;

const STYLE: &str = "\
svg { --ink: #1f2430; --faint: #5d6675; --bar: #2f6fde; --page: #fff; font: 14px system-ui, sans-serif }
@media (prefers-color-scheme: dark) { svg { --ink: #e8ebf0; --faint: #a3acba; --bar: #5b93f5; --page: #14171c } }
text { fill: var(--ink) } .faint { fill: var(--faint); font-size: 12px } .bold { font-weight: 600 }
.page { fill: var(--page) } .bar { fill: var(--bar) }
.peer { stroke: var(--faint); stroke-dasharray: 3 3 } .target { stroke: var(--ink); stroke-width: 2 }";

pub fn chart(rows: &[Row]) -> String {
    let find = |(name, label)| Some((label, rows.iter().find(|row| row.name == name)?));
    let bars: Vec<_> = HEADLINES.into_iter().filter_map(find).collect();
    let reach = |row: &Row| row.ratio.max(row.target);
    let largest = bars.iter().map(|(_, row)| reach(row)).fold(1.0, f64::max);
    let x = |ratio: f64| (LEFT + ratio.max(0.0) / largest * BARS_WIDTH).round();
    let height = TOP + bars.len() * ROW_HEIGHT + 8;

    let mut svg = format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 740 {height}" width="740" role="img">
<title>Onceform against its peers</title>
<style>{STYLE}</style>
<rect class="page" width="740" height="{height}" rx="8"/>
<text class="bold" x="20" y="28">How many times better than the peer</text>
<text class="faint" x="20" y="46">The dashed line is the peer: idempotent, or rslock for the lock. The upright mark is the target.</text>
"#
    );
    for (index, (label, row)) in bars.iter().enumerate() {
        let (ours, peer, unit, ratio) = (number(row.ours), number(row.peer), &row.unit, row.ratio);
        svg += &format!(
            r#"<g transform="translate(0 {top})">
<text x="20" y="15">{label}</text><text class="faint" x="20" y="31">{ours} against {peer} {unit}</text>
<rect class="bar" x="{LEFT}" y="7" width="{width}" height="20" rx="2"/>
<path class="target" d="M{target} 2v30"/><text class="bold" x="{end}" y="22">{ratio:.2}×</text>
</g>
"#,
            top = TOP + index * ROW_HEIGHT,
            width = x(ratio) - LEFT,
            target = x(row.target),
            end = x(reach(row)) + 10.0,
        );
    }
    svg + &format!(
        "<path class=\"peer\" d=\"M{} {TOP}V{}\"/>\n</svg>\n",
        x(1.0),
        height - 16
    )
}
