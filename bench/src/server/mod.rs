//! The server under test: one program and one handler, with a guard chosen by its settings.

mod app;
#[cfg(feature = "leptos")]
mod pages;

use std::{net::SocketAddr, process::Command};

use anyhow::{Context, Result};
use axum::{Json, routing::get, serve::ListenerExt};
use serde::{Deserialize, Serialize};
use testbed::{Process, eventually, free_address};
use tokio::{
    net::{TcpSocket, TcpStream},
    runtime,
};

pub use self::app::{ORDERS, RECEIPT, SLOW, UPLOADS, onceform};
#[cfg(feature = "leptos")]
pub use self::pages::{PAGE, SERVER_FN};
use crate::{
    load::{Connection, Reply},
    request::Request,
};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Guard {
    /// None.
    Bare,
    /// `DEL` the key, and refuse if it wasn't there. It can't replay.
    Delete,
    /// The crate `idempotent`.
    Peer,
    /// Onceform's key layer.
    Keys,
    /// Onceform's form layer.
    Forms,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Settings {
    pub guard: Guard,
    /// Without it, the guard's memory store.
    pub redis_url: Option<String>,
    pub threads: usize,
    /// Whether to serve the Leptos app in place of the plain routes.
    pub leptos: bool,
    /// The server dies if it asks for more.
    pub memory_cap_mb: Option<u64>,
}

impl Settings {
    pub fn new(guard: Guard) -> Self {
        Self {
            guard,
            redis_url: None,
            threads: 1,
            leptos: false,
            memory_cap_mb: None,
        }
    }

    pub fn on_redis(mut self, url: String) -> Self {
        self.redis_url = Some(url);
        self
    }
}

/// What a server has done since it started.
#[derive(Serialize, Deserialize)]
pub struct Usage {
    pub runs: u64,
    pub cpu_seconds: f64,
}

/// A server in a process of its own, killed on drop.
pub struct Server {
    pub address: SocketAddr,
    process: Process,
}

impl Server {
    pub async fn start(settings: &Settings) -> Result<Self> {
        let address = free_address();
        let cap = settings.memory_cap_mb;
        let cap = cap.map_or(String::new(), |mb| format!("ulimit -d {} &&", mb * 1024));
        let process = Process::spawn(
            Command::new("sh")
                .args(["-c", &format!(r#"{cap} exec "$0" --serve "$1""#)])
                .arg(std::env::current_exe()?)
                .arg(serde_json::to_string(&(address, settings))?),
        );
        let connect = || async move { TcpStream::connect(address).await.ok() };
        eventually("the server listens", connect).await;
        Ok(Self { address, process })
    }

    /// Sends one request on a new connection.
    pub async fn ask<T>(
        &self,
        request: &Request,
        read: impl FnOnce(&Reply) -> Result<T>,
    ) -> Result<T> {
        let mut connection = Connection::open(self.address).await?;
        connection.exchange(request, 0, read).await
    }

    pub async fn usage(&self) -> Result<Usage> {
        let read = |reply: &Reply| Ok(serde_json::from_slice(reply.body)?);
        self.ask(&Request::get("/usage"), read).await
    }

    /// The most that it has had resident.
    pub fn peak_memory_mb(&self) -> Result<f64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.process.id()));
        let status = status.context("memory is measured on Linux only")?;
        let mut words = status
            .split_whitespace()
            .skip_while(|&word| word != "VmHWM:");
        Ok(words.nth(1).context("the server died")?.parse::<f64>()? / 1024.0)
    }
}

/// The other side of [`Server::start`].
pub fn serve((address, settings): (SocketAddr, Settings)) -> Result<()> {
    let mut runtime = match settings.threads {
        1 => runtime::Builder::new_current_thread(),
        _ => runtime::Builder::new_multi_thread(),
    };
    if settings.memory_cap_mb.is_some() {
        // The cap counts the whole of each thread's stack, touched or not.
        runtime.thread_stack_size(256 << 10);
    }
    let runtime = runtime
        .worker_threads(settings.threads)
        .enable_all()
        .build()?;
    runtime.block_on(async {
        let usage = async || {
            Json(Usage {
                runs: app::runs(),
                cpu_seconds: cpu_time::ProcessTime::now().as_duration().as_secs_f64(),
            })
        };
        let router = match settings.leptos {
            #[cfg(feature = "leptos")]
            true => pages::router(&settings).await?,
            _ => app::router(&settings).await?,
        };
        let socket = TcpSocket::new_v4()?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        let listener = socket.listen(4096)?.tap_io(|stream| {
            stream.set_nodelay(true).ok();
        });
        Ok(axum::serve(listener, router.route("/usage", get(usage))).await?)
    })
}
