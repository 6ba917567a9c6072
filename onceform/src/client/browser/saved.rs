//! Keeps an open submission, and the run of presses, in `sessionStorage` for the next page.
//!
//! A submission is the JSON array `[2, token, shared, trying, whole, button, pairs, user, url,
//! lived at, answered at, again, multipart, borrowed]`. Version 1 ended at `user`.
//! The run is `[x, y, sent at, pressed at, key, token]`.

use std::cell::RefCell;

use js_sys::{Array, Date, JSON, Object};
use wasm_bindgen::JsValue;
use web_sys::Storage;

use super::{
    dom::{get, items, number, text, window},
    fields::{Fields, entries},
    form::Form,
    naming::KEY_PREFIX,
};
use crate::client::machine::{Run, Saved, Tab};

const VERSION: f64 = 2.0;
const RUN_KEY: &str = "onceform-presses";

thread_local! {
    static TAB: RefCell<Tab> = RefCell::default();
}

/// What an earlier page left for this form.
pub fn load(key: &str, form: &Form) -> Option<(Saved, Fields)> {
    let record = read(key).filter(|record| get(record, "0") == VERSION);
    if let Some(record) = record.filter(|record| get(record, "8") == form.settings.url) {
        return Some((parse(&record), parse_fields(&record, form)?));
    }
    let old_key = form.old_key()?;
    let record = read(&old_key).filter(|record| get(record, "0") == 1.0)?;
    forget(&old_key);
    // It says neither when it was sent nor where to, so it may only be asked about.
    let saved = Saved {
        trying: false,
        lived_at: Date::now(),
        ..parse(&record)
    };
    let fields = parse_fields(&record, form)?;
    store(key, &saved, &fields, form);
    Some((saved, fields))
}

fn parse(record: &JsValue) -> Saved {
    Saved {
        token: get(record, "1").as_string(),
        shared: get(record, "2").is_truthy(),
        trying: get(record, "3").is_truthy(),
        partial: get(record, "4").is_falsy(),
        button: text(record, "5"),
        user: text(record, "7"),
        lived_at: number(record, "9"),
        answered_at: get(record, "10").as_f64(),
        again: get(record, "11").is_truthy(),
        borrowed: get(record, "13").is_truthy(),
    }
}

fn parse_fields(record: &JsValue, form: &Form) -> Option<Fields> {
    let pairs = Some(get(record, "6")).filter(Array::is_array)?;
    let mut fields = Fields {
        entries: entries(&pairs),
        button: text(record, "5"),
        multipart: get(record, "12").is_truthy(),
        secrets: Vec::new(),
    };
    fields.find_secrets(&form.element);
    Some(fields)
}

pub fn store(key: &str, saved: &Saved, fields: &Fields, form: &Form) {
    let attempt = |pairs: Array| {
        let whole = !saved.partial && pairs.length() as usize == fields.entries.len();
        let record = [
            VERSION.into(),
            saved.token.as_deref().into(),
            saved.shared.into(),
            saved.trying.into(),
            whole.into(),
            saved.button.as_str().into(),
            pairs.into(),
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
    attempt(fields.storable()).or_else(|| attempt(Array::new()));
}

pub fn forget(key: &str) {
    if let Some(storage) = storage() {
        let _ = storage.remove_item(key);
    }
}

/// Removes expired submissions, whichever page left them.
pub fn sweep() {
    let keys = storage().map(|storage| items(&Object::keys(&storage)));
    for key in keys.iter().flatten().filter_map(JsValue::as_string) {
        let is_expired = |record: JsValue| parse(&record).is_expired(Date::now());
        if key.starts_with(KEY_PREFIX) && read(&key).is_none_or(is_expired) {
            forget(&key);
        }
    }
}

/// Takes up the run of presses where the tab's last page left it.
pub fn load_run() {
    if storage().is_some() {
        let run = read(RUN_KEY).map(|record| Run {
            spot: get(&record, "0").as_f64().zip(get(&record, "1").as_f64()),
            sent_at: number(&record, "2"),
            pressed_at: number(&record, "3"),
            key: text(&record, "4"),
            token: get(&record, "5").as_string(),
        });
        TAB.with_borrow_mut(|tab| tab.run = run);
    }
}

/// Lends out the tab, and saves its run if that changes.
pub fn with_tab(change: &mut dyn FnMut(&mut Tab)) {
    TAB.with_borrow_mut(|tab| {
        let before = tab.run.clone();
        change(tab);
        match &tab.run {
            run if *run == before => {}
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
    });
}

fn read(key: &str) -> Option<JsValue> {
    JSON::parse(&storage()?.get_item(key).ok()??).ok()
}

fn write(key: &str, record: &[JsValue]) -> Option<()> {
    let json = JSON::stringify(&Array::from_iter(record)).ok()?;
    storage()?.set_item(key, &String::from(json)).ok()
}

fn storage() -> Option<Storage> {
    window().session_storage().ok()?
}
