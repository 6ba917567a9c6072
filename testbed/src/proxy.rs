//! A loopback TCP proxy that loses, delays and hangs traffic on demand.

use std::{
    future::pending,
    io,
    net::SocketAddr,
    sync::{Arc, Mutex},
    time::Duration,
};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{
        TcpListener, TcpStream,
        tcp::{ReadHalf, WriteHalf},
    },
    sync::{oneshot, watch},
    task::{JoinHandle, JoinSet},
    time::sleep,
};

/// What happens to one request, or to its reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The server never gets the request, and the connection closes.
    DropRequest,
    /// The server gets the request, and the connection closes in place of the reply.
    DropReply,
    /// The server gets the request, and the connection stays open and silent for good.
    HangReply,
    /// The server gets the request late, even if the client has left by then.
    DelayRequest(Duration),
    /// The client gets the reply late.
    DelayReply(Duration),
}

/// A fault that waits for its request.
pub struct Trap(oneshot::Receiver<()>);

impl Trap {
    /// Waits until the fault has met its request, and panics if it hasn't within a minute.
    pub async fn sprung(self) {
        let sprung = tokio::time::timeout(Duration::from_secs(60), self.0).await;
        assert!(matches!(sprung, Ok(Ok(()))), "no request met the fault");
    }
}

struct Armed {
    fault: Fault,
    pattern: Vec<u8>,
    skip: usize,
    sprung: oneshot::Sender<()>,
}

#[derive(Clone, Copy, Default)]
struct Weather {
    hanging: bool,
    refusing: bool,
    delay: Duration,
    /// Connections made before the latest cut close, and before the latest stranding go silent.
    cuts: u64,
    strandings: u64,
}

struct Shared {
    target: Mutex<SocketAddr>,
    weather: watch::Sender<Weather>,
    traps: Mutex<Vec<Armed>>,
}

/// Forwards a free loopback port to one server. Stops on drop.
pub struct Proxy {
    address: SocketAddr,
    shared: Arc<Shared>,
    task: JoinHandle<()>,
}

impl Proxy {
    /// Starts forwarding to `target`.
    pub async fn start(target: SocketAddr) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.expect("a free port");
        let shared = Arc::new(Shared {
            target: target.into(),
            weather: watch::Sender::default(),
            traps: Mutex::default(),
        });
        Self {
            address: listener.local_addr().expect("a bound address"),
            task: tokio::spawn(accept(listener, shared.clone())),
            shared,
        }
    }

    /// Where it listens.
    pub fn addr(&self) -> SocketAddr {
        self.address
    }

    /// Its address as a Redis URL.
    pub fn redis_url(&self) -> String {
        format!("redis://{}", self.address)
    }

    /// Holds all traffic back, on old and new connections, until [`heal`](Self::heal).
    pub fn hang(&self) {
        self.change(|weather| weather.hanging = true);
    }

    /// Closes all connections, and new ones too until [`heal`](Self::heal).
    pub fn refuse(&self) {
        self.change(|weather| weather.refusing = true);
    }

    /// Delays traffic by this much each way, until [`heal`](Self::heal).
    pub fn delay(&self, delay: Duration) {
        self.change(|weather| weather.delay = delay);
    }

    /// Closes the open connections. New ones work.
    pub fn cut(&self) {
        self.change(|weather| weather.cuts += 1);
    }

    /// Closes the open connections, and sends new ones to another server.
    pub fn redirect(&self, target: SocketAddr) {
        *self.shared.target.lock().unwrap() = target;
        self.cut();
    }

    /// Silences the open connections for good, as a forgetful firewall does. New ones work.
    pub fn strand(&self) {
        self.change(|weather| weather.strandings += 1);
    }

    /// Lets traffic flow again, and delivers what was held back.
    pub fn heal(&self) {
        self.change(|weather| {
            (weather.hanging, weather.refusing) = (false, false);
            weather.delay = Duration::ZERO;
        });
    }

    /// Applies `fault` to the next request that holds `pattern`. An empty pattern matches any.
    pub fn once(&self, fault: Fault, pattern: &[u8]) -> Trap {
        self.after(0, fault, pattern)
    }

    /// Like [`once`](Self::once), but lets `skip` matching requests pass first.
    pub fn after(&self, skip: usize, fault: Fault, pattern: &[u8]) -> Trap {
        let (sprung, trap) = oneshot::channel();
        self.shared.traps.lock().unwrap().push(Armed {
            fault,
            pattern: pattern.into(),
            skip,
            sprung,
        });
        Trap(trap)
    }

    fn change(&self, change: impl FnOnce(&mut Weather)) {
        self.shared.weather.send_modify(change);
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn accept(listener: TcpListener, shared: Arc<Shared>) {
    let mut connections = JoinSet::new();
    loop {
        if let Ok((client, _)) = listener.accept().await {
            let opened = *shared.weather.borrow();
            let connection = Connection {
                shared: shared.clone(),
                opened,
                reply_fault: Mutex::default(),
            };
            connections.spawn(connection.run(client));
        }
        while connections.try_join_next().is_some() {}
    }
}

struct Connection {
    shared: Arc<Shared>,
    opened: Weather,
    reply_fault: Mutex<Option<Fault>>,
}

impl Connection {
    async fn run(self, mut client: TcpStream) -> io::Result<()> {
        let target = *self.shared.target.lock().unwrap();
        let mut server = TcpStream::connect(target).await?;
        client.set_nodelay(true)?;
        server.set_nodelay(true)?;
        let (from_client, to_client) = client.split();
        let (from_server, to_server) = server.split();
        tokio::select! {
            biased;
            () = self.until(|now| now.refusing || now.cuts != self.opened.cuts) => Ok(()),
            end = self.pump(from_client, to_server, |bytes| self.fault_for_request(bytes)) => end,
            end = self.pump(from_server, to_client, |_| self.reply_fault.lock().unwrap().take()) => end,
        }
    }

    async fn pump(
        &self,
        mut from: ReadHalf<'_>,
        mut to: WriteHalf<'_>,
        fault_for: impl Fn(&[u8]) -> Option<Fault>,
    ) -> io::Result<()> {
        let mut buffer = vec![0; 64 * 1024];
        loop {
            let length = from.read(&mut buffer).await?;
            let bytes = &buffer[..length];
            match fault_for(bytes) {
                Some(Fault::DropRequest | Fault::DropReply) => return Ok(()),
                Some(Fault::HangReply) => pending().await,
                Some(Fault::DelayRequest(delay) | Fault::DelayReply(delay)) => sleep(delay).await,
                None => {}
            }
            let delay = self.shared.weather.borrow().delay;
            if !delay.is_zero() {
                sleep(delay).await;
            }
            self.until(|now| !now.hanging && now.strandings == self.opened.strandings)
                .await;
            if bytes.is_empty() {
                return Ok(());
            }
            to.write_all(bytes).await?;
        }
    }

    /// Springs the first trap that `request` matches. A fault for the reply is put by.
    fn fault_for_request(&self, request: &[u8]) -> Option<Fault> {
        let mut traps = self.shared.traps.lock().unwrap();
        let index = traps.iter_mut().position(|trap| {
            let matches = (0..request.len()).any(|at| request[at..].starts_with(&trap.pattern));
            let due = matches && trap.skip == 0;
            trap.skip = trap.skip.saturating_sub(matches.into());
            due
        })?;
        let Armed { fault, sprung, .. } = traps.remove(index);
        let _ = sprung.send(());
        match fault {
            Fault::DropRequest | Fault::DelayRequest(_) => Some(fault),
            Fault::DropReply | Fault::HangReply | Fault::DelayReply(_) => {
                *self.reply_fault.lock().unwrap() = Some(fault);
                None
            }
        }
    }

    async fn until(&self, condition: impl FnMut(&Weather) -> bool) {
        let _ = self.shared.weather.subscribe().wait_for(condition).await;
    }
}
