//! A closed-loop HTTP/1.1 load generator.
//!
//! It reads every reply and ends with none in flight, so its count can be held against the
//! server's count of runs.

use std::{
    cell::{Cell, RefCell},
    net::SocketAddr,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use bytes::Buf;
use httparse::{EMPTY_HEADER, Header, Response, Status};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use crate::{request::Request, sampling::all};

/// How much to send. It ends at whichever limit comes first.
#[derive(Clone, Copy)]
pub struct Load {
    pub connections: usize,
    pub length: Duration,
    pub count: u64,
}

impl Load {
    pub fn lasting(connections: usize, length: Duration) -> Self {
        Self {
            connections,
            length,
            count: u64::MAX,
        }
    }

    pub fn of(connections: usize, count: u64) -> Self {
        Self {
            connections,
            length: Duration::MAX,
            count,
        }
    }

    /// Sends `request` with the numbers from zero up, and gives each reply to `check`.
    pub async fn send(
        self,
        address: SocketAddr,
        request: &Request,
        check: impl Fn(&Reply) -> Result<()>,
    ) -> Result<Timings> {
        let mut connections = Vec::new();
        for _ in 0..self.connections {
            connections.push(Connection::open(address).await?);
        }
        let next = Cell::new(0);
        let micros = RefCell::new(Vec::new());
        let started = Instant::now();
        all(connections.iter_mut().map(async |connection| {
            let mut sent = Instant::now();
            while next.get() < self.count && sent - started < self.length {
                let number = next.replace(next.get() + 1);
                connection.exchange(request, number, &check).await?;
                let answered = Instant::now();
                let latency = (answered - sent).as_secs_f64() * 1e6;
                micros.borrow_mut().push(latency);
                sent = answered;
            }
            Ok(())
        }))
        .await?;
        Ok(Timings {
            elapsed: started.elapsed(),
            micros: micros.take(),
        })
    }
}

pub struct Timings {
    elapsed: Duration,
    /// Each request's latency.
    pub micros: Vec<f64>,
}

impl Timings {
    pub fn count(&self) -> u64 {
        self.micros.len() as u64
    }

    pub fn per_second(&self) -> f64 {
        self.count() as f64 / self.elapsed.as_secs_f64()
    }
}

pub struct Reply<'a> {
    pub status: u16,
    headers: &'a [Header<'a>],
    pub body: &'a [u8],
}

impl Reply<'_> {
    pub fn header(&self, name: &str) -> Option<&str> {
        let mut headers = self.headers.iter();
        let header = headers.find(|header| header.name.eq_ignore_ascii_case(name))?;
        str::from_utf8(header.value).ok()
    }

    pub fn succeeded(&self) -> Result<()> {
        ensure!(
            (200..300).contains(&self.status),
            "a reply was an error: {} {}",
            self.status,
            String::from_utf8_lossy(self.body)
        );
        Ok(())
    }
}

pub struct Connection {
    stream: TcpStream,
    buffer: Vec<u8>,
}

impl Connection {
    pub async fn open(address: SocketAddr) -> Result<Self> {
        let stream = TcpStream::connect(address).await;
        let stream = stream.context("can't connect; is `ulimit -n` high enough?")?;
        stream.set_nodelay(true)?;
        let buffer = Vec::with_capacity(4096);
        Ok(Self { stream, buffer })
    }

    pub async fn exchange<T>(
        &mut self,
        request: &Request,
        number: u64,
        read: impl FnOnce(&Reply) -> Result<T>,
    ) -> Result<T> {
        self.buffer.clear();
        request.write_head(number, &mut self.buffer);
        let mut bytes = Buf::chain(&self.buffer[..], request.body());
        // A server that refuses a long body may answer and close before all of it is written.
        let written = self.stream.write_all_buf(&mut bytes).await;

        self.buffer.clear();
        loop {
            if self.stream.read_buf(&mut self.buffer).await? == 0 {
                written?;
                bail!("the server closed the connection");
            }
            let mut headers = [EMPTY_HEADER; 24];
            let mut response = Response::new(&mut headers);
            let Status::Complete(head) = response.parse(&self.buffer)? else {
                continue;
            };
            let mut reply = Reply {
                status: response.code.context("no status")?,
                headers: response.headers,
                body: &self.buffer[head..],
            };
            match reply.header("content-length").map(str::parse) {
                Some(length) if length == Ok(reply.body.len()) => return read(&reply),
                Some(_) => {}
                None => {
                    if let Some(body) = join_chunks(reply.body) {
                        reply.body = &body;
                        return read(&reply);
                    }
                }
            }
        }
    }
}

/// `None` until the last chunk has arrived.
fn join_chunks(mut chunks: &[u8]) -> Option<Vec<u8>> {
    let mut body = Vec::new();
    while let Ok(Status::Complete((start, size))) = httparse::parse_chunk_size(chunks) {
        let end = start + size as usize;
        body.extend(chunks.get(start..end)?);
        chunks = chunks.get(end + 2..)?;
        if size == 0 {
            return Some(body);
        }
    }
    None
}
