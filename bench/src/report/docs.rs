//! Puts results into `docs/performance.md`, between its markers.

use std::{fs, path::Path, process::Command, thread};

use anyhow::{Context, Result};

use super::{Row, chart::chart, markdown, number};

const SUBMISSIONS_PER_SECOND: f64 = 10_000.0;

pub fn write_docs(rows: &[Row]) -> Result<()> {
    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs");
    let mut page = fs::read_to_string(docs.join("performance.md"))?;
    for (name, text) in [
        ("results", machine()? + &markdown(rows)),
        ("sizing", sizing(rows)?),
    ] {
        let (open, close) = (format!("<!-- {name} -->\n"), format!("<!-- /{name} -->"));
        let markers = page.find(&open).zip(page.find(&close));
        let (start, end) = markers.with_context(|| format!("performance.md lacks {open}"))?;
        page.replace_range(start + open.len()..end, &format!("\n{text}"));
    }
    fs::write(docs.join("performance.md"), page)?;
    Ok(fs::write(docs.join("performance.svg"), chart(rows))?)
}

/// Describes this machine, so `--from` must be given a file that was written on it.
fn machine() -> Result<String> {
    let cores = thread::available_parallelism()?;
    let cpus = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = cpus
        .lines()
        .find_map(|line| line.strip_prefix("model name\t: "));
    let model = model.unwrap_or(std::env::consts::ARCH);
    let version = |program, word| {
        let said = String::from_utf8(Command::new(program).arg("--version").output()?.stdout)?;
        let version = said.split(' ').nth(word).context("no version")?;
        anyhow::Ok(version.trim_start_matches("v=").to_owned())
    };
    let (rust, redis) = (version("rustc", 1)?, version("redis-server", 2)?);
    Ok(format!(
        "Measured by `scripts/bench` on {cores} cores ({model}), with Rust {rust} and Redis {redis}.\n\n"
    ))
}

fn sizing(rows: &[Row]) -> Result<String> {
    let ours = |name: &str| {
        let row = rows.iter().find(|row| row.name == name);
        row.map(|row| row.ours)
            .context("--docs needs the headline rows")
    };
    let bytes_per_second = ours("redis-bytes-per-receipt")? * SUBMISSIONS_PER_SECOND;
    let cores = ours("redis-first-redis-cpu")? * SUBMISSIONS_PER_SECOND / 1e6;
    let mut table =
        "| Receipts kept for | Redis memory | Shards of 25 GB | Redis CPU |\n".to_owned();
    table += "|---|--:|--:|--:|\n";
    for (label, seconds) in [
        ("15 minutes", 900.0),
        ("1 hour", 3_600.0),
        ("24 hours", 86_400.0),
    ] {
        let gigabytes = bytes_per_second * seconds / 1e9;
        let shards = (gigabytes / 25.0).max(cores * 2.0).ceil();
        let (gigabytes, percent) = (number(gigabytes), cores * 100.0);
        table += &format!("| {label} | {gigabytes} GB | {shards} | {percent:.0}% of a core |\n");
    }
    Ok(table + "\n")
}
