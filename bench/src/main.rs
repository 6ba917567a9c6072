//! Measures Onceform side by side with its peers. `docs/performance.md` gives the method.

mod groups;
mod load;
mod report;
mod request;
mod sampling;
mod server;
mod trial;

use std::{fs, path::PathBuf, time::Instant};

use anyhow::{Context, Result, ensure};
use argh::FromArgs;

use crate::{report::Row, sampling::Bench};

/// Measures Onceform side by side with its peers, and prints the results as Markdown.
#[derive(FromArgs)]
struct Arguments {
    /// groups to run, `headline`, or a headline row's name; all by default
    #[argh(positional)]
    select: Vec<String>,
    /// list the groups, and stop
    #[argh(switch)]
    list: bool,
    /// write the rows to this file
    #[argh(option)]
    json: Option<PathBuf>,
    /// multiply each sample's length by this (default 1)
    #[argh(option, default = "1.0")]
    scale: f64,
    /// samples of each side to take the median of (default 5)
    #[argh(option, default = "5")]
    rounds: usize,
    /// write the tables and the chart into docs/
    #[argh(switch)]
    docs: bool,
    /// measure nothing, and take the rows from a file that --json wrote
    #[argh(option)]
    from: Option<PathBuf>,
    /// act as one of the servers under test
    #[argh(option, hidden_help)]
    serve: Option<String>,
}

fn main() -> Result<()> {
    let arguments: Arguments = argh::from_env();
    if let Some(settings) = &arguments.serve {
        return server::serve(serde_json::from_str(settings)?);
    }
    if arguments.list {
        for group in groups::ALL {
            println!("{:12} {}", group.name, group.title);
        }
        return Ok(());
    }

    let rows = match &arguments.from {
        Some(file) => serde_json::from_slice(&fs::read(file)?)?,
        None => measure(&arguments)?,
    };
    print!("{}", report::markdown(&rows));
    if arguments.docs {
        report::write_docs(&rows)?;
    }
    Ok(())
}

#[tokio::main(flavor = "current_thread")]
async fn measure(arguments: &Arguments) -> Result<Vec<Row>> {
    ensure!(
        arguments.scale > 0.0 && arguments.scale <= 100.0 && arguments.rounds > 0,
        "--scale must be above 0 and at most 100, and --rounds at least 1"
    );
    let bench = Bench::new(arguments.scale, arguments.rounds);
    let mut rows = Vec::new();
    for group in groups::select(&arguments.select)? {
        let started = Instant::now();
        eprint!("{}: ", group.name);
        let measured = (group.run)(&bench).await.context(group.name)?;
        eprintln!("{:.0} s", started.elapsed().as_secs_f64());
        rows.extend(measured.into_iter().map(|row| row.in_group(group.name)));
        // Written after each group, so that a later failure loses none of them.
        if let Some(file) = &arguments.json {
            fs::write(file, serde_json::to_string_pretty(&rows)? + "\n")?;
        }
    }
    Ok(rows)
}
