//! Joins the token requests that a page's forms make at about the same time.

use std::{
    cell::RefCell,
    rc::{Rc, Weak},
};

use wasm_bindgen::JsValue;

use super::{
    js::{Timeout, after, call, call_static, construct, function, get, items, number, set, string},
    mounts,
    net::{Call, open, set_header},
};
use crate::{
    client::wire::Heard,
    protocol::{MAX_BATCH, TOKEN_HEADER, TOKEN_PATH},
};

/// A batch leaves once no form has joined it for this long.
const QUIET_MS: u32 = 10;
/// Forms that hold a token can wait longer, and on a busy page their timers fire further apart.
const RENEWAL_QUIET_MS: u32 = 100;
/// Servers and proxies often refuse a URL or a header past 8 KB.
const MAX_BYTES: usize = 7000;

thread_local! {
    static WAITING: RefCell<Vec<Weak<Call>>> = const { RefCell::new(Vec::new()) };
    static TIMER: RefCell<Option<Timeout>> = const { RefCell::new(None) };
}

pub fn join(call: &Rc<Call>) {
    WAITING.with_borrow_mut(|waiting| waiting.push(Rc::downgrade(call)));
    let can_wait = call.token.is_some() && mounts().len() > 1;
    let delay = if can_wait { RENEWAL_QUIET_MS } else { QUIET_MS };
    let timer = Timeout(after(delay, Box::new(|_| flush())));
    TIMER.with_borrow_mut(|old| *old = Some(timer));
}

/// Sends one request for the calls that go to the same server as the first.
fn flush() {
    let (mut query, mut tokens, mut sent) = (String::from("batch=1&"), String::new(), Vec::new());
    let mut first: Option<Rc<Call>> = None;
    for waiting in &WAITING.with_borrow_mut(std::mem::take) {
        let Some(call) = waiting.upgrade() else {
            continue;
        };
        let (action, token) = (call.action(), call.token.as_deref().unwrap_or_default());
        let length = (query.len() + action.len()).max(tokens.len() + token.len());
        let routes = first.get_or_insert(call.clone()).form.token_routes();
        if call.form.token_routes() != routes {
            join(&call);
        } else if !sent.is_empty() && (sent.len() == MAX_BATCH || length > MAX_BYTES) {
            call.end(Heard::Deferred);
        } else {
            query += &action;
            tokens += if sent.is_empty() { "" } else { "," };
            tokens += token;
            sent.push(waiting.clone());
        }
    }
    let Some(first) = first else { return };
    if sent.len() == 1 {
        return first.send_alone();
    }
    // If it can't even be sent, each call's watchdog ends it.
    let xhr = construct("XMLHttpRequest", &[]);
    open(&xhr, "GET", &first.url(TOKEN_PATH, &query));
    set_header(&xhr, TOKEN_HEADER, tokens.into());
    let ended = move |event| share_out(&get(&event, "target"), &sent);
    set(&xhr, "onloadend", function(Box::new(ended)));
    call(&xhr, "send", &[]);
}

/// Gives each call what the token route would have answered it alone.
fn share_out(xhr: &JsValue, calls: &[Weak<Call>]) {
    let (status, body) = (number(xhr, "status") as u16, get(xhr, "response"));
    let answers = items(&call_static("JSON", "parse", &body));
    for (index, waiting) in calls.iter().enumerate() {
        let (status, body) = match answers.get(index) {
            Some(own) => (
                status.max(number(own, "status") as u16),
                call_static("JSON", "stringify", own),
            ),
            // A grant that is not in a list is only one form's.
            None if status < 400 => (status, JsValue::UNDEFINED),
            None => (status, body.clone()),
        };
        if let Some(call) = waiting.upgrade() {
            call.received(xhr, status, string(body).into_bytes());
        }
    }
}
