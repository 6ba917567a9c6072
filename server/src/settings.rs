//! The settings, read from the environment. An error names the setting and the fix, and never
//! quotes the value, which may hold a password.

use std::env::{self, VarError};
use std::io::{ErrorKind, Write};
use std::net::{SocketAddr, ToSocketAddrs};
use std::ops::RangeInclusive;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use leptos::config::LeptosOptions;
use onceform::Secret;
use tracing::Level;
use tracing_subscriber::filter::Targets;

/// Holds the default database and a debug build's secret. Git ignores it.
const DATA_FOLDER: &str = ".data";
const DEFAULT_SITE: &str = if cfg!(debug_assertions) {
    "target/site"
} else {
    "site"
};
const RANDOM_TEXT: &str = "at least 32 random bytes, such as the output of `openssl rand -hex 32`";

pub struct Settings {
    pub address: SocketAddr,
    pub leptos: LeptosOptions,
    pub database_url: String,
    pub redis_url: Option<String>,
    pub zookeeper_url: Option<String>,
    pub secret: Secret,
    pub previous_secrets: Vec<Secret>,
    pub token_ttl: Duration,
    pub lease: Duration,
    pub wait: Duration,
    pub lab: bool,
    /// The hash of the admin token. Comparing two takes constant time.
    pub admin_token: Option<blake3::Hash>,
    pub log: Targets,
}

impl Settings {
    pub fn from_environment() -> anyhow::Result<Self> {
        let address = read(
            "LEPTOS_SITE_ADDR",
            "an address and port, such as 127.0.0.1:3000",
            |text| text.to_socket_addrs().ok()?.next(),
        )?
        .unwrap_or(([127, 0, 0, 1], 3000).into());
        let site = read("LEPTOS_SITE_ROOT", "the folder of the built site", owned)?;
        let reload_port = read("LEPTOS_RELOAD_PORT", "a port number", |text| {
            text.parse().ok()
        })?;
        let leptos = LeptosOptions::builder()
            .output_name("shop")
            .site_root(site.as_deref().unwrap_or(DEFAULT_SITE))
            .site_addr(address)
            .reload_port(reload_port.unwrap_or(3001))
            .build();

        let secret = read("ONCEFORM_SECRET", RANDOM_TEXT, |text| text.parse().ok())?;
        let database_url = read(
            "DATABASE_URL",
            "sqlite:FILE, or a postgres: or mysql: URL",
            database_url,
        )?;
        Ok(Self {
            address,
            leptos,
            redis_url: read("REDIS_URL", "a URL, such as redis://127.0.0.1:6379", owned)?,
            zookeeper_url: read("ZOOKEEPER_URL", "host:port, such as 127.0.0.1:2181", hosts)?,
            previous_secrets: read(
                "ONCEFORM_PREVIOUS_SECRETS",
                "earlier values of ONCEFORM_SECRET, each at least 32 bytes, with commas between",
                |text| {
                    text.split(',')
                        .map(|secret| secret.trim().parse().ok())
                        .collect()
                },
            )?
            .unwrap_or_default(),
            token_ttl: seconds("ONCEFORM_TOKEN_TTL", 900, 1..=86_400)?,
            lease: seconds("ONCEFORM_LEASE", 30, 1..=3_600)?,
            wait: seconds("ONCEFORM_WAIT", 10, 0..=3_600)?,
            lab: read("SHOP_LAB", "1 for on or 0 for off", switch)?.unwrap_or(false),
            admin_token: read("SHOP_ADMIN_TOKEN", RANDOM_TEXT, |text| {
                (text.len() >= 32).then(|| blake3::hash(text.as_bytes()))
            })?,
            log: read(
                "RUST_LOG",
                "a filter, such as info,onceform=debug",
                |text| text.parse().ok(),
            )?
            .unwrap_or_else(|| Targets::new().with_default(Level::INFO)),
            // These two come last, as their defaults make files.
            secret: secret.map_or_else(debug_secret, Ok)?,
            database_url: database_url.map_or_else(default_database, Ok)?,
        })
    }
}

/// Reads one setting. An empty one counts as unset.
fn read<T>(
    name: &str,
    fix: &str,
    parse: impl FnOnce(&str) -> Option<T>,
) -> anyhow::Result<Option<T>> {
    let parsed = match env::var(name).as_deref().map(str::trim) {
        Err(VarError::NotPresent) | Ok("") => return Ok(None),
        Err(VarError::NotUnicode(_)) => None,
        Ok(text) => parse(text),
    };
    parsed
        .map(Some)
        .ok_or_else(|| anyhow!("{name} is not valid. Set it to {fix}."))
}

fn seconds(name: &str, default: u32, range: RangeInclusive<u32>) -> anyhow::Result<Duration> {
    let fix = format!(
        "a number of seconds from {} to {}",
        range.start(),
        range.end()
    );
    let range = f64::from(*range.start())..=f64::from(*range.end());
    let seconds = read(name, &fix, |text| {
        text.parse().ok().filter(|value| range.contains(value))
    })?;
    Ok(Duration::from_secs_f64(seconds.unwrap_or(default.into())))
}

fn owned(text: &str) -> Option<String> {
    Some(text.to_owned())
}

fn switch(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "1" | "true" | "on" => Some(true),
        "0" | "false" | "off" => Some(false),
        _ => None,
    }
}

fn hosts(text: &str) -> Option<String> {
    let is_host_and_port = |entry: &str| {
        let split = entry.rsplit_once(':');
        split.is_some_and(|(host, port)| {
            !host.is_empty() && !host.contains('/') && port.parse::<u16>().is_ok()
        })
    };
    text.split(',')
        .all(is_host_and_port)
        .then(|| text.to_owned())
}

fn database_url(text: &str) -> Option<String> {
    match text.split_once(':')?.0 {
        // Each of the pool's connections would get an empty database of its own.
        "sqlite" if text.contains(":memory:") || text.contains("mode=memory") => None,
        // sqlx makes a missing file only when asked to.
        "sqlite" if !text.contains("mode=") => Some(format!(
            "{text}{}mode=rwc",
            if text.contains('?') { '&' } else { '?' }
        )),
        "sqlite" | "postgres" | "postgresql" | "mysql" | "mariadb" => owned(text),
        _ => None,
    }
}

fn default_database() -> anyhow::Result<String> {
    std::fs::create_dir_all(DATA_FOLDER)
        .with_context(|| format!("DATABASE_URL: set it, as {DATA_FOLDER} can't be made here"))?;
    Ok(format!("sqlite:{DATA_FOLDER}/shop.db?mode=rwc"))
}

fn debug_secret() -> anyhow::Result<Secret> {
    if !cfg!(debug_assertions) {
        bail!("ONCEFORM_SECRET is not set. Set it to {RANDOM_TEXT}.");
    }
    let path = Path::new(DATA_FOLDER).join("secret");
    keep_secret(&path)
        .with_context(|| format!("ONCEFORM_SECRET: set it, as {} is unusable", path.display()))
}

/// Of servers that start together, the first to finish writing decides the secret for all.
fn keep_secret(path: &Path) -> anyhow::Result<Secret> {
    std::fs::create_dir_all(DATA_FOLDER)?;
    let mut file = tempfile::NamedTempFile::new_in(DATA_FOLDER)?;
    write!(
        file,
        "{:032x}{:032x}",
        rand::random::<u128>(),
        rand::random::<u128>()
    )?;
    match file.persist_noclobber(path) {
        Err(refused) if refused.error.kind() != ErrorKind::AlreadyExists => {
            Err(refused.error.into())
        }
        _ => Ok(std::fs::read_to_string(path)?.parse()?),
    }
}
