//! The campaign's command line. The same program is also its server.

use std::process::ExitCode;

use campaign::{app, run::Campaign};

const USAGE: &str = "usage: scripts/campaign [--seed N] [--submissions N] [--faults N] [--sites N] \
                     [--guard onceform|plain-delete|no-generation|payment-flow|payment-recipe] \
                     [--rolling-restarts]";

fn main() -> ExitCode {
    let mut arguments = pico_args::Arguments::from_env();
    if let Ok(Some(settings)) =
        arguments.opt_value_from_fn("--serve", |it| serde_json::from_str(it))
    {
        app::serve(settings);
        return ExitCode::SUCCESS;
    }
    let campaign = match parse(arguments) {
        Ok(campaign) => campaign,
        Err(error) => {
            eprintln!("{error}\n{USAGE}");
            return ExitCode::from(2);
        }
    };
    let runtime = tokio::runtime::Runtime::new().expect("a runtime");
    let report = runtime.block_on(campaign.run());
    println!("{report}");
    ExitCode::from(u8::from(!report.violations.is_empty()))
}

fn parse(mut arguments: pico_args::Arguments) -> Result<Campaign, Box<dyn std::error::Error>> {
    let guard = |name: &str| serde_json::from_value(name.into());
    let campaign = Campaign {
        program: std::env::current_exe()?,
        seed: arguments.opt_value_from_str("--seed")?.unwrap_or(1),
        submissions: arguments
            .opt_value_from_str("--submissions")?
            .unwrap_or(1_000_000),
        faults: arguments.opt_value_from_str("--faults")?.unwrap_or(500),
        sites: arguments
            .opt_value_from_str("--sites")?
            .unwrap_or(4.try_into()?),
        guard: arguments
            .opt_value_from_fn("--guard", guard)?
            .unwrap_or_default(),
        rolling_restarts: arguments.contains("--rolling-restarts"),
    };
    match arguments.finish().first() {
        Some(extra) => Err(format!("unknown argument {}", extra.display()).into()),
        None => Ok(campaign),
    }
}
