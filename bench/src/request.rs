//! The requests that the benchmark sends. Every side gets the same bytes.

use std::io::Write;

use onceform::protocol::{KEY_HEADER, TOKEN_HEADER};

pub const JSON: &str = "application/json";
pub const FORM: &str = "application/x-www-form-urlencoded";

/// A family of requests that differ in one header, by their number.
#[derive(Clone)]
pub struct Request {
    /// Without the blank line.
    head: String,
    varying: Varying,
    body: Vec<u8>,
}

#[derive(Clone)]
enum Varying {
    Nothing,
    Key { series: u32, distinct: u64 },
    Token(Vec<String>),
}

impl Request {
    pub fn get(path: &str) -> Self {
        Self::new("GET", path, Vec::new())
    }

    pub fn post(path: &str, content_type: &str, body: Vec<u8>) -> Self {
        let length = body.len().to_string();
        Self::new("POST", path, body)
            .header("authorization", "Bearer customer-1042")
            .header("content-type", content_type)
            .header("content-length", &length)
    }

    /// A multipart form with one file of `size` bytes.
    pub fn upload(path: &str, size: usize) -> Self {
        let mut body = b"--boundary\r\n\
            content-disposition: form-data; name=\"file\"; filename=\"scan.pdf\"\r\n\r\n"
            .to_vec();
        body.extend((0..size as u64).map(|at| (at.wrapping_mul(at) >> 7) as u8));
        body.extend(b"\r\n--boundary--\r\n");
        Self::post(path, "multipart/form-data; boundary=boundary", body)
    }

    fn new(method: &str, path: &str, body: Vec<u8>) -> Self {
        Self {
            head: format!("{method} {path} HTTP/1.1\r\nhost: localhost\r\n"),
            varying: Varying::Nothing,
            body,
        }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.head += &format!("{name}: {value}\r\n");
        self
    }

    /// With a key that no other number or series has.
    pub fn unique_keys(&self, series: u32) -> Self {
        self.repeating_keys(series, u64::MAX)
    }

    /// With the first `distinct` keys of the series, over and over.
    pub fn repeating_keys(&self, series: u32, distinct: u64) -> Self {
        Self {
            varying: Varying::Key { series, distinct },
            ..self.clone()
        }
    }

    pub fn tokens(&self, tokens: Vec<String>) -> Self {
        Self {
            varying: Varying::Token(tokens),
            ..self.clone()
        }
    }

    pub fn write_head(&self, number: u64, head: &mut Vec<u8>) {
        head.extend(self.head.as_bytes());
        let written = match &self.varying {
            Varying::Nothing => write!(head, "\r\n"),
            Varying::Key { series, distinct } => {
                write!(
                    head,
                    "{KEY_HEADER}: {}\r\n\r\n",
                    key(*series, number % distinct)
                )
            }
            Varying::Token(tokens) => {
                write!(head, "{TOKEN_HEADER}: {}\r\n\r\n", tokens[number as usize])
            }
        };
        written.expect("a Vec takes any write");
    }

    pub fn body(&self) -> &[u8] {
        &self.body
    }
}

/// Shaped like the UUID that most clients send.
pub fn key(series: u32, number: u64) -> impl std::fmt::Display {
    std::fmt::from_fn(move |f| write!(f, "{series:08x}-9c1e-4b7a-8d35-{number:012x}"))
}

/// An order of exactly `size` bytes, which is 100 or more: line items, and a note that fills up.
pub fn json_order(size: usize) -> Vec<u8> {
    let item = |n: usize| {
        format!(
            r#"{{"sku":"SKU-{n:06}","quantity":{},"cents":1250}}"#,
            n % 9 + 1
        )
    };
    let order = |items: &str, note: &str| {
        format!(r#"{{"customer":1042,"items":[{items}],"note":"{note}"}}"#)
    };
    let count = (size - order("", "").len()) / (item(0).len() + 1);
    let items = (0..count).map(item).collect::<Vec<_>>().join(",");
    order(&items, &"n".repeat(size - order(&items, "").len())).into_bytes()
}

/// The 100-byte order's fields, as a form sends them.
pub fn form_order() -> Vec<u8> {
    b"customer=1042&sku=SKU-000000&quantity=1&cents=1250&note=Leave+it+with+the+neighbour".to_vec()
}
