//! The kit's machine and driver as a WASM module, for `loader/` to call.
//!
//! `loader/wasm.d.ts` gives the types of what passes between the two.

#![cfg(target_arch = "wasm32")]

use onceform::client::{
    browser::{
        self, Host, LineTexts, Settings, Submit,
        js::{byte_array, call, flag, get, number, text},
    },
    status::{CHECKBOX_LABEL, CHECKBOX_REMINDER, Line},
    wire::{Answer, Redirect},
};
use wasm_bindgen::{JsValue, prelude::wasm_bindgen};

/// It is smaller than the standard library's.
#[global_allocator]
static ALLOCATOR: talc::wasm::WasmDynamicTalc = talc::wasm::new_wasm_dynamic_allocator();

/// The loader's object for one form.
struct Loader(JsValue);

#[wasm_bindgen]
pub fn mount(form: JsValue, options: JsValue, host: JsValue) -> u32 {
    let settings = Settings {
        url: text(&options, "url"),
        family: text(&options, "family"),
        prefix: Some(text(&options, "prefix")),
        default_prefix: "",
        repeatable: flag(&options, "repeatable"),
        reset_on_success: flag(&options, "reset"),
        retries: number(&options, "retries") as u32,
        slow_after_ms: number(&options, "slowAfter") as u32,
        timeout_ms: number(&options, "timeout") as u32,
        token: get(&options, "token").as_string(),
        result: None,
        spent: None,
        before_window: false,
    };
    browser::mount(form, settings, Box::new(Loader(host)))
}

#[wasm_bindgen]
pub fn unmount(id: u32) {
    browser::unmount(id);
}

#[wasm_bindgen]
pub fn submit(id: u32, event: JsValue, entries: JsValue, multipart: bool) {
    let entries = entries.is_object().then_some((entries, multipart));
    browser::submit(id, &event, entries);
}

#[wasm_bindgen]
pub fn recall(press: JsValue) {
    browser::recall(&press);
}

#[wasm_bindgen]
pub fn listen() {
    browser::listen();
}

impl Loader {
    /// The page's own wording, or else the English.
    fn word(&self, name: &str, part: &str, english: &str) -> String {
        let own = call(&self.0, "word", &[name.into(), part.into()]);
        own.as_string().unwrap_or_else(|| english.to_owned())
    }
}

impl Host for Loader {
    fn show(&self, line: Line) {
        let (name, message, button) = line.status.texts();
        let texts = LineTexts {
            message: &self.word(name, "message", message),
            button: &self.word(name, "button", button),
            label: &self.word("checkbox", "label", CHECKBOX_LABEL),
            reminder: &self.word("checkbox", "reminder", CHECKBOX_REMINDER),
        };
        let state = [name.into(), line.status.is_busy().into()];
        browser::show_status(&call(&self.0, "show", &state), line, &texts);
    }

    fn progress(&self, share: f64) {
        call(&self.0, "progress", &[share.into()]);
    }

    fn begin(&self, _: Option<JsValue>) {}

    fn end(&self, _: bool, answer: Option<&Answer>) {
        let Some(answer) = answer else {
            call(&self.0, "end", &[]);
            return;
        };
        let location = answer.redirect.as_ref().map(|redirect| match redirect {
            Redirect::Routed(location) | Redirect::Plain(location) => location.as_str(),
        });
        let parts = [
            answer.status.into(),
            answer.headers.as_str().into(),
            byte_array(&answer.body),
            answer.replayed.into(),
            location.into(),
        ];
        call(&self.0, "end", &parts);
    }

    /// The loader got the redirect with the answer, and follows it in the way of the page's library.
    fn redirect(&self, _: &Redirect, _: &str) {}

    fn send(&self, submit: &Submit) {
        let parts = [submit.xhr, submit.headers, submit.body].map(JsValue::clone);
        call(&self.0, "send", &parts);
    }
}
