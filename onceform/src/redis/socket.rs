//! One open, logged-in connection, which gives up on a server that goes silent.

use std::{io, pin::Pin, time::Duration};

use bytes::BytesMut;
use redis::Value;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::TcpStream,
    time::{Instant, Sleep, sleep},
};
use tokio_rustls::{TlsConnector, rustls::pki_types::ServerName};

use super::{
    Commands, ConnectError,
    address::{Endpoint, Login},
    error::refusal,
    resp::take_reply,
};

/// How long a server may go without taking or giving a byte. Measuring silence, not the whole
/// exchange, tells a hung server from one that is busy with large values.
const LONGEST_SILENCE: Duration = Duration::from_millis(750);
const READ_SIZE: usize = 64 * 1024;

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<S: AsyncRead + AsyncWrite + Send + Unpin> Stream for S {}

/// How to get into a server.
pub(super) struct Access {
    pub login: Login,
    pub tls: Option<TlsConnector>,
}

pub(super) struct Socket {
    stream: Box<dyn Stream>,
    input: BytesMut,
    timer: Timer,
}

impl Socket {
    /// Connects and logs in. The inner error is the server's refusal.
    pub(super) async fn open(
        endpoint: &Endpoint,
        Access { login, tls }: &Access,
    ) -> io::Result<Result<Self, ConnectError>> {
        let mut timer = Timer(Box::pin(sleep(LONGEST_SILENCE)));
        let mut stream = timer.limit(connect(endpoint)).await?;
        if let (Some(tls), Endpoint::Tcp(host, _)) = (tls, endpoint) {
            let name = ServerName::try_from(host.clone()).map_err(io::Error::other)?;
            stream = Box::new(timer.limit(tls.connect(name, stream)).await?);
        }
        let mut socket = Self {
            stream,
            input: BytesMut::new(),
            timer,
        };

        let mut greeting = Commands::default();
        match (&login.user, &login.password) {
            (None, None) => greeting.add(&[b"HELLO", b"3"]),
            (user, password) => {
                let user = user.as_deref().unwrap_or("default").as_bytes();
                let password = password.as_deref().unwrap_or_default().as_bytes();
                greeting.add(&[b"HELLO", b"3", b"AUTH", user, password])
            }
        };
        if login.database != 0 {
            greeting.add(&[b"SELECT", login.database.to_string().as_bytes()]);
        }
        socket.send(&greeting).await?;
        for _ in 0..greeting.count() {
            if let Value::ServerError(error) = socket.receive().await? {
                return Ok(Err(refusal(&error)));
            }
        }
        Ok(Ok(socket))
    }

    pub(super) async fn send(&mut self, commands: &Commands) -> io::Result<()> {
        for mut chunk in commands.chunks() {
            while !chunk.is_empty() {
                if self.timer.limit(self.stream.write_buf(&mut chunk)).await? == 0 {
                    return Err(io::ErrorKind::WriteZero.into());
                }
            }
        }
        self.timer.limit(self.stream.flush()).await
    }

    /// The next reply or push, which must come soon.
    pub(super) async fn receive(&mut self) -> io::Result<Value> {
        loop {
            if let Some(reply) = take_reply(&mut self.input)? {
                return Ok(reply);
            }
            let reading = fill(&mut self.stream, &mut self.input);
            self.timer.limit(reading).await?;
        }
    }

    /// The next push, however long that takes. Safe to cancel.
    pub(super) async fn idle(&mut self) -> io::Result<Value> {
        loop {
            if let Some(push) = take_reply(&mut self.input)? {
                return Ok(push);
            }
            fill(&mut self.stream, &mut self.input).await?;
        }
    }
}

async fn connect(endpoint: &Endpoint) -> io::Result<Box<dyn Stream>> {
    match endpoint {
        Endpoint::Tcp(host, port) => {
            let stream = TcpStream::connect((host.as_str(), *port)).await?;
            stream.set_nodelay(true)?;
            Ok(Box::new(stream))
        }
        #[cfg(unix)]
        Endpoint::Unix(path) => Ok(Box::new(tokio::net::UnixStream::connect(path).await?)),
        #[cfg(not(unix))]
        Endpoint::Unix(_) => Err(io::ErrorKind::Unsupported.into()),
    }
}

async fn fill(stream: &mut Box<dyn Stream>, input: &mut BytesMut) -> io::Result<()> {
    input.reserve(READ_SIZE);
    match stream.read_buf(input).await? {
        0 => Err(io::Error::new(
            io::ErrorKind::UnexpectedEof,
            "it closed the connection",
        )),
        _ => Ok(()),
    }
}

/// The connection's one timer. Moving its deadline on is far cheaper than making a new one.
struct Timer(Pin<Box<Sleep>>);

impl Timer {
    async fn limit<T>(&mut self, step: impl Future<Output = io::Result<T>>) -> io::Result<T> {
        tokio::select! {
            biased;
            result = step => result,
            () = async {
                self.0.as_mut().reset(Instant::now() + LONGEST_SILENCE);
                self.0.as_mut().await;
            } => Err(io::Error::new(io::ErrorKind::TimedOut, "it did not answer in time")),
        }
    }
}
