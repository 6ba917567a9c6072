//! The shop's server. `docs/shop.md` lists its settings and routes.

// A Leptos page is one deeply nested type.
#![recursion_limit = "256"]

mod frame;
mod lab;
mod last_sent;
mod operations;
mod routes;
mod services;
mod settings;
mod shop;

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Context;
use axum::serve::ListenerExt;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use services::Services;
use settings::Settings;

/// How long a client that never finishes its request may hold up a shutdown.
const PATIENCE: Duration = Duration::from_secs(30);

#[tokio::main]
async fn main() -> ExitCode {
    match run().await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("The shop can't start. {error:#}");
            ExitCode::FAILURE
        }
    }
}

async fn run() -> anyhow::Result<()> {
    let settings = Settings::from_environment()?;
    any_spawner::Executor::init_tokio()?;
    let metrics = operations::observe(&settings)?;
    let services = Services::connect(&settings).await?;
    let router = routes::router(&settings, &services, metrics).await?;
    let stop = on_stop_signal()?;

    let listener = TcpListener::bind(settings.address).await.with_context(|| {
        format!(
            "LEPTOS_SITE_ADDR: set it to a free address, as {} isn't",
            settings.address
        )
    })?;
    println!("Listening on http://{}", listener.local_addr()?);
    let listener = listener.tap_io(|stream| _ = stream.set_nodelay(true));

    let server =
        axum::serve(listener, router).with_graceful_shutdown(stop.clone().cancelled_owned());
    tokio::select! {
        served = server => served?,
        () = async { stop.cancelled().await; tokio::time::sleep(PATIENCE).await } => {}
    }
    // Handlers outlive their connections. Ending one now would leave its outcome unknown.
    services.once.drain().await;
    tracing::info!("stopped");
    Ok(())
}

/// The first SIGTERM or SIGINT starts a drain. A second doesn't wait for it.
fn on_stop_signal() -> std::io::Result<CancellationToken> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let stop = CancellationToken::new();
    let stopping = stop.clone();
    tokio::spawn(async move {
        loop {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
            if stopping.is_cancelled() {
                std::process::exit(1);
            }
            tracing::info!("finishing the running handlers; signal again to stop at once");
            stopping.cancel();
        }
    });
    Ok(stop)
}
