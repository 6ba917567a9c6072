//! The server processes, each with a proxy before it and a proxy on its way to Redis.

use std::{
    env,
    net::SocketAddr,
    path::{Path, PathBuf},
    process::Command,
    sync::Mutex,
    time::{Duration, SystemTime},
};

use testbed::{Process, Proxy, eventually, free_address};

use crate::{
    app::{CLOCK, Guard, Settings},
    browser::Browser,
};

const FAKETIME: &str = "ONCEFORM_TEST_LIBFAKETIME";

pub struct Server {
    /// Between browsers and this server.
    pub front: Proxy,
    /// Between this server and Redis.
    pub back: Proxy,
    process: Mutex<Option<Process>>,
    program: PathBuf,
    settings: Settings,
}

impl Server {
    pub async fn start(
        program: &Path,
        redis: SocketAddr,
        bank: Option<SocketAddr>,
        folder: &Path,
        guard: Guard,
        lease: Duration,
    ) -> Self {
        let (address, back) = (free_address(), Proxy::start(redis).await);
        let server = Self {
            front: Proxy::start(address).await,
            process: Mutex::default(),
            program: program.into(),
            settings: Settings {
                address,
                redis_url: back.redis_url(),
                bank,
                folder: folder.into(),
                guard,
                lease,
            },
            back,
        };
        server.restart(0).await;
        server
    }

    pub fn kill(&self) {
        self.take_process();
    }

    pub fn signal(&self, name: &str) {
        let process = self.process.lock().expect("no panic");
        process.as_ref().expect("a running server").signal(name);
    }

    /// Sends SIGTERM, and waits until it has drained.
    pub async fn terminate(&self) {
        self.signal("TERM");
        let mut process = self.take_process().expect("a running server");
        let ended = || std::future::ready(process.has_ended().then_some(()));
        eventually("the server has drained", ended).await;
    }

    /// Starts it anew, with a clock that is `skew` seconds ahead.
    pub async fn restart(&self, skew: i32) {
        self.kill();
        let mut command = Command::new(&self.program);
        command.args([
            "--serve",
            &serde_json::to_string(&self.settings).expect("JSON"),
        ]);
        if skew != 0 {
            let library = env::var_os(FAKETIME).unwrap_or_else(|| {
                panic!("set {FAKETIME} to libfaketimeMT.so.1, or run scripts/campaign, which does")
            });
            command
                .env("LD_PRELOAD", library)
                .env("FAKETIME", format!("{skew:+}"));
            command.env("DONT_FAKE_MONOTONIC", "1");
        }
        *self.process.lock().expect("no panic") = Some(Process::spawn(&mut command));

        let browser = Browser::new(vec![self.settings.address], Duration::from_secs(5));
        let clock = || async { browser.request(CLOCK, None, None).await.ok() };
        let theirs: SystemTime = eventually("the server answers", clock).await;
        let seconds = |time: SystemTime| {
            (time.duration_since(SystemTime::UNIX_EPOCH))
                .unwrap_or_default()
                .as_secs_f64()
        };
        let measured = seconds(theirs) - seconds(SystemTime::now());
        assert!(
            (measured - f64::from(skew)).abs() < 6.0,
            "libfaketime did not skew the clock"
        );
    }

    fn take_process(&self) -> Option<Process> {
        self.process.lock().expect("no panic").take()
    }
}
