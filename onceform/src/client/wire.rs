//! The form's requests, and what their responses mean.

mod json;

use self::json::Json;
use crate::protocol::{
    ANSWER_HEADER, DID_NOTHING, FIELD_ERRORS_HEADER, Grant, LOCATION_HEADER, Problem, Progress,
    REPEAT_HEADER, REPLAYED_HEADER, USER_HEADER,
};

/// Marks a server function's redirect.
const ROUTED_HEADER: &str = "serverfnredirect";

/// A request, which carries the form's token if it holds one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Request {
    /// Fetch a token, or renew the held one. `confirm` arms a lost one again.
    Token { confirm: bool },
    /// Send the submission. `again` says that the person means it, even if it repeats their last.
    Submit { again: bool },
    /// Ask what became of it.
    Receipt,
}

/// How a request ended.
pub enum Heard {
    /// `user` marks who is signed in, and is empty if nobody is.
    Grant {
        grant: Grant,
        user: String,
    },
    /// The handler's own response.
    Answer(Answer),
    /// A receipt that holds no response.
    Report(Progress),
    Refusal {
        problem: Problem,
        retry_after_ms: u32,
    },
    /// The page has more forms than one request has room for, so no token was asked for.
    Deferred,
    /// A response with this status from something other than the guard, such as a proxy.
    NotFromGuard(u16),
    /// The server is there, but doesn't let this origin read its responses.
    OriginRefused,
    NoResponse {
        offline: bool,
    },
}

pub struct Answer {
    pub status: u16,
    pub body: Vec<u8>,
    /// Every header, each on a line as `name: value`.
    pub headers: String,
    pub replayed: bool,
    /// It is an earlier submission's, which this one repeated.
    pub repeat: bool,
    /// The handler did nothing, so the token is still good.
    pub did_nothing: bool,
    /// The wrong fields' names and messages, URL-encoded.
    pub field_errors: String,
    pub redirect: Option<Redirect>,
    pub content_type: String,
    pub disposition: String,
}

pub enum Redirect {
    /// From a server function, for the app's router to follow.
    Routed(String),
    /// From a plain route, for the browser to follow.
    Plain(String),
}

/// Looks up a response header by its lower-case name.
pub type Headers<'a> = &'a dyn Fn(&str) -> Option<String>;

pub fn hear(request: Request, status: u16, header: Headers, body: Vec<u8>) -> Heard {
    if let (Request::Submit { .. }, Some(mark)) = (request, header(ANSWER_HEADER)) {
        let replayed = header(REPLAYED_HEADER).or(header(REPEAT_HEADER)).is_some();
        return Heard::Answer(Answer {
            did_nothing: mark == DID_NOTHING,
            ..answer(status, header, body, replayed)
        });
    }
    let json = Json::parse(&body);
    let heard = match (request, status) {
        (_, 400..) => refusal(
            &json,
            count(header, "retry-after").min(u16::MAX.into()) as u32,
        ),
        (Request::Token { .. }, _) => grant(&json).map(|grant| Heard::Grant {
            grant,
            user: header(USER_HEADER).unwrap_or_default(),
        }),
        (Request::Receipt, _) => kept_answer(&json.get("result"))
            .map(Heard::Answer)
            .or_else(|| refusal(&json, 0))
            .or_else(|| json.get("state").variant().map(Heard::Report)),
        (Request::Submit { .. }, _) => None,
    };
    heard.unwrap_or(Heard::NotFromGuard(status))
}

fn refusal(json: &Json, retry_after: u32) -> Option<Heard> {
    Some(Heard::Refusal {
        problem: Problem {
            code: json.get("code").variant()?,
            detail: json.get("detail").text().unwrap_or_default(),
            cookie_missing: json.get("cookie_missing").is_true(),
        },
        retry_after_ms: retry_after * 1000,
    })
}

fn grant(json: &Json) -> Option<Grant> {
    Some(Grant {
        token: json.get("token").text()?,
        expires_in: json.get("expires_in").number()? as u32,
        state: json.get("state").variant()?,
    })
}

/// Reads a [`KeptResponse`](crate::protocol::KeptResponse).
fn kept_answer(kept: &Json) -> Option<Answer> {
    let text = kept.get("body").text()?;
    let body = if kept.get("base64").is_true() {
        json::decode_base64(&text)?
    } else {
        text.into_bytes()
    };
    let (pairs, mut headers) = (kept.get("headers").items(), String::new());
    let part = |pair: &Json, index: usize| pair.items().get(index)?.text();
    for pair in &pairs {
        headers += &[&part(pair, 0)?, ": ", &part(pair, 1)?, "\n"].concat();
    }
    let header = |wanted: &str| {
        let is_wanted = |pair: &&Json| part(pair, 0).as_deref() == Some(wanted);
        part(pairs.iter().find(is_wanted)?, 1)
    };
    let answer = answer(kept.get("status").number()? as u16, &header, body, true);
    Some(Answer { headers, ..answer })
}

/// The number in a header, or else 0.
fn count(header: Headers, name: &str) -> usize {
    let number = header(name).and_then(|digits| digits.parse().ok());
    number.unwrap_or(0)
}

fn answer(status: u16, header: Headers, mut body: Vec<u8>, replayed: bool) -> Answer {
    // They are URL-encoded, so each byte is a character.
    let length = count(header, FIELD_ERRORS_HEADER).min(body.len());
    let field_errors = body.drain(..length).map(char::from).collect();
    let redirect = match status {
        400.. => None,
        _ if header(ROUTED_HEADER).is_some() => header("location")
            .or_else(|| header(LOCATION_HEADER))
            .map(Redirect::Routed),
        300.. => header("location").map(Redirect::Plain),
        _ => header(LOCATION_HEADER).map(Redirect::Plain),
    };
    Answer {
        status,
        body,
        headers: String::new(),
        replayed,
        repeat: header(REPEAT_HEADER).is_some(),
        did_nothing: false,
        field_errors,
        redirect,
        content_type: header("content-type").unwrap_or_default(),
        disposition: header("content-disposition").unwrap_or_default(),
    }
}
