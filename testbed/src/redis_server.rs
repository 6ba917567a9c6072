//! One real Redis process.

use std::{
    env, fs,
    net::{SocketAddr, TcpStream},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::Arc,
    time::Duration,
};

use redis::{AsyncConnectionConfig, FromRedisValue, InfoDict, RedisResult};
use tempfile::TempDir;

use crate::{Certificates, Process, eventually, free_address};

/// Which server program to run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Flavour {
    /// `redis-server` from `PATH`.
    #[default]
    Redis,
    /// The oldest supported Redis, named by `ONCEFORM_TEST_REDIS_7`.
    Redis7,
    /// Valkey, named by `ONCEFORM_TEST_VALKEY`.
    Valkey,
}

impl Flavour {
    fn program(self) -> PathBuf {
        let setting = match self {
            Self::Redis => return "redis-server".into(),
            Self::Redis7 => "ONCEFORM_TEST_REDIS_7",
            Self::Valkey => "ONCEFORM_TEST_VALKEY",
        };
        let program = env::var_os(setting).unwrap_or_else(|| {
            panic!("set {setting} to the path of that server, or run scripts/test, which does")
        });
        program.into()
    }
}

/// How to start a [`RedisServer`].
#[derive(Clone, Debug, Default)]
pub struct RedisOptions {
    /// The program.
    pub flavour: Flavour,
    /// Lines for its configuration file.
    pub config: String,
    /// The password of the default user.
    pub password: Option<String>,
    /// Gives it a second port, on which clients and other servers must use TLS.
    pub tls: Option<Arc<Certificates>>,
    /// Whether it is a Sentinel.
    pub sentinel: bool,
}

/// A Redis on a free loopback port, with its files in a scratch folder. Killed on drop.
pub struct RedisServer {
    process: Option<Process>,
    address: SocketAddr,
    client_address: SocketAddr,
    options: RedisOptions,
    folder: TempDir,
}

impl RedisServer {
    /// Starts `redis-server`, and waits until it answers.
    pub async fn start() -> Self {
        Self::with_config("").await
    }

    /// Starts `redis-server` with these lines in its configuration file.
    pub async fn with_config(config: &str) -> Self {
        Self::with_options(RedisOptions {
            config: config.into(),
            ..RedisOptions::default()
        })
        .await
    }

    /// Starts any kind of server.
    pub async fn with_options(options: RedisOptions) -> Self {
        let address = free_address();
        let folder = tempfile::tempdir().expect("a scratch folder");
        let mut config = format!("bind 127.0.0.1\nport {}\nlogfile log\n", address.port());
        if !options.sentinel {
            config += "save \"\"\nrepl-diskless-sync-delay 0\n";
        }
        let mut client_address = address;
        if let Some(tls) = &options.tls {
            client_address = free_address();
            config += &tls.redis_config(client_address.port());
        }
        if let Some(password) = &options.password {
            config += &format!("requirepass {password:?}\n");
            if !options.sentinel {
                config += &format!("masterauth {password:?}\n");
            }
        }
        fs::write(folder.path().join("redis.conf"), config + &options.config).expect("redis.conf");
        let mut server = Self {
            process: None,
            address,
            client_address,
            options,
            folder,
        };
        server.restart().await;
        server
    }

    /// Where it listens.
    pub fn addr(&self) -> SocketAddr {
        self.address
    }

    /// Where it takes TLS if it does, and otherwise where it listens.
    pub fn client_addr(&self) -> SocketAddr {
        self.client_address
    }

    /// Its URL, without a password.
    pub fn url(&self) -> String {
        format!("redis://{}", self.address)
    }

    /// Its scratch folder.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Runs a command, which must succeed.
    pub async fn command<T: FromRedisValue>(&self, words: &[&str]) -> T {
        let reply = self.try_command(words).await;
        reply.unwrap_or_else(|error| panic!("{words:?} failed: {error}"))
    }

    /// Runs a command, which must succeed, and drops its reply.
    pub async fn run(&self, words: &[&str]) {
        self.command(words).await
    }

    /// Runs a command on a connection of its own.
    pub async fn try_command<T: FromRedisValue>(&self, words: &[&str]) -> RedisResult<T> {
        let patience = Some(Duration::from_secs(20));
        let config = AsyncConnectionConfig::new()
            .set_connection_timeout(patience)
            .set_response_timeout(patience);
        let mut connection = redis::Client::open(self.url())?
            .get_multiplexed_async_connection_with_config(&config)
            .await?;
        if let Some(password) = &self.options.password {
            let mut auth = redis::cmd("AUTH");
            auth.arg(password).exec_async(&mut connection).await?;
        }
        let mut command = redis::Cmd::new();
        command.arg(words).query_async(&mut connection).await
    }

    /// One field of `INFO`, if the server answers and has it.
    pub async fn info<T: FromRedisValue>(&self, field: &str) -> Option<T> {
        let info: InfoDict = self.try_command(&["INFO", "everything"]).await.ok()?;
        info.get(field)
    }

    /// Saves the data, so that every later [`restart`](Self::restart) goes back to it.
    pub async fn snapshot(&self) {
        // It is refused until the save that fed a new replica has been cleared away.
        let save = || async { self.try_command::<()>(&["SAVE"]).await.ok() };
        eventually("Redis has saved", save).await;
    }

    /// Kills it, losing whatever is not in a snapshot.
    pub fn stop(&mut self) {
        self.process = None;
    }

    /// Kills it if it is running, and starts it on the same port from its last snapshot, or empty.
    pub async fn restart(&mut self) {
        self.stop();
        let mut process = Process::spawn(
            Command::new(self.options.flavour.program())
                .arg(self.folder().join("redis.conf"))
                .args(self.options.sentinel.then_some("--sentinel"))
                .current_dir(self.folder())
                .stdout(Stdio::null()),
        );
        eventually("Redis listens", || {
            if process.has_ended() {
                let log = fs::read_to_string(self.folder().join("log")).unwrap_or_default();
                panic!("Redis ended at start-up:\n{log}");
            }
            std::future::ready(TcpStream::connect(self.address).ok())
        })
        .await;
        self.process = Some(process);
        eventually("Redis has loaded its data", || async {
            self.try_command::<()>(&["PING"]).await.ok()
        })
        .await;
    }

    /// Freezes it. Connections stay open and get no answer.
    pub fn pause(&self) {
        self.signal("STOP");
    }

    /// Ends a [`pause`](Self::pause).
    pub fn resume(&self) {
        self.signal("CONT");
    }

    fn signal(&self, name: &str) {
        self.process
            .as_ref()
            .expect("Redis is running")
            .signal(name);
    }
}
