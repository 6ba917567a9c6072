//! Keeps an open submission where a reloaded page finds it: in `sessionStorage` for its WASM,
//! and in a cookie for a click that comes before the WASM.
//!
//! The record is the JSON array `[version, token, shared, trying, whole, button, pairs, user]`.

use js_sys::{Array, JSON};
use leptos::prelude::{document, window};
use wasm_bindgen::JsValue;
use web_sys::Storage;

use super::{
    Place,
    dom::{get, set, text},
    fields::Fields,
};
use crate::{form::machine::Open, protocol::OPEN_COOKIE_PREFIX};

const VERSION: f64 = 1.0;
/// The cookie is for a reload. Much later, the same content is more likely a new wish.
const COOKIE_SECONDS: &str = "3600";

pub struct Saved {
    pub open: Open,
    pub fields: Fields,
    /// False if a password or a file is missing from the fields.
    pub whole: bool,
    /// The mark of the user who sent it, or empty if none was signed in.
    pub user: String,
}

impl Saved {
    pub fn load(key: &str) -> Option<Self> {
        let record = JSON::parse(&storage()?.get_item(key).ok()??).ok()?;
        let pairs = get(&record, "6");
        (get(&record, "0") == VERSION && Array::is_array(&pairs)).then(|| Self {
            open: Open {
                token: get(&record, "1").as_string(),
                shared: get(&record, "2").is_truthy(),
                trying: get(&record, "3").is_truthy(),
            },
            user: text(&record, "7"),
            whole: get(&record, "4").is_truthy(),
            fields: Fields {
                button: text(&record, "5"),
                ..Fields::from_pairs(&pairs)
            },
        })
    }

    pub fn store(&self, key: &str, place: &Place) {
        let pairs = self.fields.storable();
        let whole = self.whole && pairs.length() as usize == self.fields.entries.len();
        // Past the storage quota, the token alone still prevents a second run.
        let _ = self
            .write(key, whole, pairs)
            .or_else(|| self.write(key, false, Array::new()));
        if let Some(token) = &self.open.token {
            set_cookie(place, token, COOKIE_SECONDS);
        }
    }

    fn write(&self, key: &str, whole: bool, pairs: Array) -> Option<()> {
        let token = self
            .open
            .token
            .as_deref()
            .map_or(JsValue::NULL, JsValue::from);
        let record = Array::from_iter([
            VERSION.into(),
            token,
            self.open.shared.into(),
            self.open.trying.into(),
            whole.into(),
            self.fields.button.as_str().into(),
            JsValue::from(pairs),
            self.user.as_str().into(),
        ]);
        storage()?
            .set_item(key, &String::from(JSON::stringify(&record).ok()?))
            .ok()
    }

    pub fn forget(key: &str, place: &Place) {
        if let Some(storage) = storage() {
            let _ = storage.remove_item(key);
        }
        set_cookie(place, "", "0");
    }
}

fn storage() -> Option<Storage> {
    window().session_storage().ok()?
}

fn set_cookie(place: &Place, token: &str, seconds: &str) {
    let secure = if text(&window().location(), "protocol") == "https:" {
        ";Secure"
    } else {
        ""
    };
    let (id, path) = (place.id(), place.core.target.path());
    let cookie = format!(
        "{OPEN_COOKIE_PREFIX}{id}={token};Path={path};Max-Age={seconds};SameSite=Strict{secure}"
    );
    set(&document(), "cookie", &cookie.into());
}
