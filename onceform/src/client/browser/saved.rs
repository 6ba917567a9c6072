//! Keeps an open submission, and the run of presses, in `sessionStorage` for the next page.
//!
//! A submission is the JSON array `[2, token, shared, trying, whole, button, pairs, user, url,
//! lived at, answered at, again, multipart, borrowed]`. Version 1 ended at `user`.
//! The run is `[x, y, sent at, pressed at, key, token]`.

use std::cell::RefCell;

use wasm_bindgen::JsValue;

use super::{
    WITH_LEPTOS,
    fields::{Fields, entries},
    form::Form,
    js::{
        array, call, call_static, equals, flag, get, global, items, now, number, string, text,
        try_call,
    },
    naming::KEY_PREFIX,
};
use crate::client::machine::{Run, Saved, Tab};

const VERSION: f64 = 2.0;
const RUN_KEY: &str = "onceform-presses";

thread_local! {
    static TAB: RefCell<Tab> = const { RefCell::new(Tab::NEW) };
}

/// What an earlier page left for this form.
pub fn load(key: &str, form: &Form) -> Option<(Saved, Fields)> {
    let record = read(key);
    if number(&record, "0") == VERSION && equals(&record, "8", &form.settings.url) {
        return Some((parse(&record), parse_fields(&record, form)?));
    }
    let old_key = WITH_LEPTOS.then(|| form.old_key())??;
    let record = Some(read(&old_key)).filter(|record| number(record, "0") == 1.0)?;
    forget(&old_key);
    // It says neither when it was sent nor where to, so it may only be asked about.
    let saved = Saved {
        trying: false,
        lived_at: now(),
        ..parse(&record)
    };
    let fields = parse_fields(&record, form)?;
    store(key, &saved, &fields, form);
    Some((saved, fields))
}

fn parse(record: &JsValue) -> Saved {
    Saved {
        token: get(record, "1").as_string(),
        shared: flag(record, "2"),
        trying: flag(record, "3"),
        partial: !flag(record, "4"),
        button: text(record, "5"),
        user: text(record, "7"),
        lived_at: number(record, "9"),
        answered_at: get(record, "10").as_f64(),
        again: flag(record, "11"),
        borrowed: flag(record, "13"),
    }
}

fn parse_fields(record: &JsValue, form: &Form) -> Option<Fields> {
    let pairs = Some(get(record, "6")).filter(JsValue::is_object)?;
    let mut fields = Fields {
        entries: entries(&pairs),
        button: text(record, "5"),
        multipart: flag(record, "12"),
        secrets: Vec::new(),
    };
    fields.find_secrets(&form.element);
    Some(fields)
}

pub fn store(key: &str, saved: &Saved, fields: &Fields, form: &Form) {
    let attempt = |pairs: &[JsValue]| {
        let whole = !saved.partial && pairs.len() == fields.entries.len();
        let record = [
            VERSION.into(),
            saved.token.as_deref().into(),
            saved.shared.into(),
            saved.trying.into(),
            whole.into(),
            saved.button.as_str().into(),
            array(pairs),
            saved.user.as_str().into(),
            form.settings.url.as_str().into(),
            saved.lived_at.into(),
            saved.answered_at.into(),
            saved.again.into(),
            fields.multipart.into(),
            saved.borrowed.into(),
        ];
        write(key, &record)
    };
    // Past the storage quota, the token alone still prevents a second run.
    if !attempt(&fields.storable()) {
        attempt(&[]);
    }
}

pub fn forget(key: &str) {
    call(&storage(), "removeItem", &[key.into()]);
}

/// Removes expired submissions, whichever page left them.
pub fn sweep() {
    for key in &items(&call_static("Object", "keys", &storage())) {
        let key = string(key.clone());
        if key.starts_with(KEY_PREFIX) && parse(&read(&key)).is_expired(now()) {
            forget(&key);
        }
    }
}

/// Takes up the run of presses where the tab's last page left it.
pub fn load_run() {
    if storage().is_object() {
        let run = Some(read(RUN_KEY))
            .filter(JsValue::is_object)
            .map(|record| Run {
                spot: get(&record, "0").as_f64().zip(get(&record, "1").as_f64()),
                sent_at: number(&record, "2"),
                pressed_at: number(&record, "3"),
                key: text(&record, "4"),
                token: get(&record, "5").as_string(),
            });
        TAB.with_borrow_mut(|tab| tab.run = run);
    }
}

/// The tab, on loan. Dropping this gives it back, and saves its run if that has changed.
pub struct TabLoan {
    pub tab: Tab,
    run_before: Option<Run>,
}

impl TabLoan {
    pub fn new() -> Self {
        let tab = TAB.with_borrow_mut(|tab| std::mem::replace(tab, Tab::NEW));
        Self {
            run_before: tab.run.clone(),
            tab,
        }
    }
}

impl Drop for TabLoan {
    fn drop(&mut self) {
        match &self.tab.run {
            run if *run == self.run_before => {}
            None => forget(RUN_KEY),
            Some(run) => {
                let record = [
                    run.spot.map(|spot| spot.0).into(),
                    run.spot.map(|spot| spot.1).into(),
                    run.sent_at.into(),
                    run.pressed_at.into(),
                    run.key.as_str().into(),
                    run.token.as_deref().into(),
                ];
                write(RUN_KEY, &record);
            }
        }
        TAB.with_borrow_mut(|tab| std::mem::swap(tab, &mut self.tab));
    }
}

/// A record that is missing or broken has no members.
fn read(key: &str) -> JsValue {
    call_static("JSON", "parse", &call(&storage(), "getItem", &[key.into()]))
}

/// Returns whether there was room for it.
fn write(key: &str, record: &[JsValue]) -> bool {
    let json = call_static("JSON", "stringify", &array(record));
    try_call(&storage(), "setItem", &[key.into(), json]).is_some()
}

/// It is `undefined` where the browser blocks it.
fn storage() -> JsValue {
    global("sessionStorage")
}
