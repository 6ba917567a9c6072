//! The form's requests, and what their responses mean.

use base64::{Engine, prelude::BASE64_STANDARD};

use crate::protocol::{
    ANSWER_HEADER, Code, DID_NOTHING, FIELD_ERRORS_HEADER, Grant, KeptResponse, LOCATION_HEADER,
    Problem, Progress, REPEAT_HEADER, REPLAYED_HEADER, Report, USER_HEADER,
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
    pub replayed: bool,
    /// The handler did nothing, so the token is still good.
    pub did_nothing: bool,
    /// The wrong fields' names and messages, URL-encoded.
    pub field_errors: String,
    pub redirect: Option<Redirect>,
    pub content_type: Option<String>,
    pub disposition: Option<String>,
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
    let heard = match (request, status) {
        (_, 400..) => serde_json::from_slice(&body).ok().map(|problem| {
            let seconds = header("retry-after").and_then(|seconds| seconds.parse::<u16>().ok());
            Heard::Refusal {
                problem,
                retry_after_ms: u32::from(seconds.unwrap_or(0)) * 1000,
            }
        }),
        (Request::Token { .. }, _) => {
            serde_json::from_slice(&body)
                .ok()
                .map(|grant| Heard::Grant {
                    grant,
                    user: header(USER_HEADER).unwrap_or_default(),
                })
        }
        (Request::Receipt, _) => serde_json::from_slice(&body).ok().and_then(reported),
        (Request::Submit { .. }, _) => None,
    };
    heard.unwrap_or(Heard::NotFromGuard(status))
}

fn reported(report: Report) -> Option<Heard> {
    let refusal = |code: Code| Heard::Refusal {
        problem: Problem {
            code,
            detail: String::new(),
            cookie_missing: false,
        },
        retry_after_ms: 0,
    };
    match (report.result, report.code) {
        (Some(kept), _) => kept_answer(kept).map(Heard::Answer),
        (None, Some(code)) => Some(refusal(code)),
        (None, None) => Some(Heard::Report(report.state)),
    }
}

fn kept_answer(kept: KeptResponse) -> Option<Answer> {
    let body = if kept.base64 {
        BASE64_STANDARD.decode(kept.body).ok()?
    } else {
        kept.body.into_bytes()
    };
    let header = |wanted: &str| {
        kept.headers
            .iter()
            .find(|(name, _)| name == wanted)
            .map(|(_, value)| value.clone())
    };
    Some(answer(kept.status, &header, body, true))
}

fn answer(status: u16, header: Headers, mut body: Vec<u8>, replayed: bool) -> Answer {
    let length = header(FIELD_ERRORS_HEADER).and_then(|length| length.parse().ok());
    let field_errors = body.drain(..body.len().min(length.unwrap_or(0))).collect();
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
        replayed,
        did_nothing: false,
        field_errors: String::from_utf8(field_errors).unwrap_or_default(),
        redirect,
        content_type: header("content-type"),
        disposition: header("content-disposition"),
    }
}
