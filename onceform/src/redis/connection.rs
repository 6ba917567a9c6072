//! One of the `redis` crate's connections, which gives up on a server that goes silent.
//!
//! The stream is opened here so that its traffic can be seen. A time limit on a whole batch would
//! not do: the size of the replies is not known, and a busy link would pass for a hung one.

use std::{io, pin::Pin, sync::Arc, time::Duration};

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use redis::{
    AsyncConnectionConfig, Pipeline, ProtocolVersion, RedisConnectionInfo, RedisError, Value,
    aio::{AsyncPushSender, MultiplexedConnection},
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
    time::{Instant, Sleep, sleep},
};
use tokio_rustls::{TlsConnector, rustls::pki_types::ServerName};
use tokio_util::io::{InspectReader, InspectWriter};

use super::address::{Endpoint, Login};

/// How long a server may go without taking or giving a byte.
const LONGEST_SILENCE: Duration = Duration::from_millis(750);

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<S: AsyncRead + AsyncWrite + Send + Unpin> Stream for S {}

/// How to get into a server.
pub(super) struct Access {
    pub login: Login,
    pub tls: Option<TlsConnector>,
}

/// It is tied to one server, and never resends.
pub(super) struct Connection {
    inner: MultiplexedConnection,
    watchdog: Watchdog,
}

impl Connection {
    /// Connects and logs in. The future moves its bytes, and ends when it closes.
    pub(super) async fn open(
        endpoint: &Endpoint,
        Access { login, tls }: &Access,
        pushes: impl AsyncPushSender,
    ) -> Result<(Self, BoxFuture<'static, ()>), RedisError> {
        let mut watchdog = Watchdog::new();
        let mut stream = watchdog.limit(connect(endpoint)).await?;
        if let (Some(tls), Endpoint::Tcp(host, _)) = (tls, endpoint) {
            let name = ServerName::try_from(host.clone()).map_err(io::Error::other)?;
            stream = Box::new(watchdog.limit(tls.connect(name, stream)).await?);
        }
        let stream = InspectWriter::new(
            InspectReader::new(stream, watchdog.feeder()),
            watchdog.feeder(),
        );

        let mut info = RedisConnectionInfo::default()
            .set_protocol(ProtocolVersion::RESP3)
            .set_skip_set_lib_name()
            .set_db(login.database.into());
        if let Some(user) = &login.user {
            info = info.set_username(user).set_password("");
        }
        if let Some(password) = &login.password {
            info = info.set_password(password);
        }
        let config = AsyncConnectionConfig::new()
            .set_response_timeout(None)
            .set_push_sender(pushes);
        let login = MultiplexedConnection::new_with_config(&info, stream, config);
        let (inner, traffic) = watchdog.limit(login).await?;
        Ok((Self { inner, watchdog }, Box::pin(traffic)))
    }

    /// Gives one reply for each command. A command's error is a value among them.
    pub(super) async fn send(&mut self, commands: &Pipeline) -> Result<Vec<Value>, RedisError> {
        let replies = self.inner.send_packed_commands(commands, 0, commands.len());
        self.watchdog.limit(replies).await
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

struct Watchdog {
    last_traffic: Arc<Mutex<Instant>>,
    /// Moving one timer's deadline on is far cheaper than making a new one.
    timer: Pin<Box<Sleep>>,
}

impl Watchdog {
    fn new() -> Self {
        Self {
            last_traffic: Arc::new(Instant::now().into()),
            timer: Box::pin(sleep(LONGEST_SILENCE)),
        }
    }

    fn feeder(&self) -> impl FnMut(&[u8]) + use<> {
        let last_traffic = self.last_traffic.clone();
        move |_| *last_traffic.lock() = Instant::now()
    }

    async fn limit<T, E: From<io::Error>>(
        &mut self,
        step: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        let silence = async {
            let mut since = Instant::now();
            loop {
                self.timer.as_mut().reset(since + LONGEST_SILENCE);
                self.timer.as_mut().await;
                match *self.last_traffic.lock() {
                    later if later > since => since = later,
                    _ => break,
                }
            }
        };
        tokio::select! {
            biased;
            result = step => result,
            () = silence => Err(io::Error::new(io::ErrorKind::TimedOut, "it did not answer in time").into()),
        }
    }
}
