//! Does with an answer what the browser would have: follows its redirect, or saves its file.

use wasm_bindgen::JsValue;

use super::{
    dom::create,
    form::Form,
    js::{
        after, array, byte_array, call, call_global, call_static, construct, equals, get, global,
        option, set, string,
    },
};
use crate::client::wire::Answer;

/// How long the browser gets to start saving a file.
const DOWNLOAD_MS: u32 = 60_000;

pub fn deliver(form: &Form, answer: &Answer) {
    if find(r"^\s*(attachment)", &answer.disposition).is_string() {
        download(answer);
    }
    if let Some(redirect) = &answer.redirect {
        form.host.redirect(redirect, &form.settings.url);
    }
}

/// Goes to a location that is relative to the URL `from`.
pub fn navigate(location: &str, from: &str) {
    let here = global("location");
    let base = construct("URL", &[from.into(), get(&here, "href")]);
    let url = construct("URL", &[location.into(), base]);
    // A browser doesn't follow a redirect to a script.
    if url.is_object() && !equals(&url, "protocol", "javascript:") {
        set(&here, "href", url);
    }
}

fn download(answer: &Answer) {
    let parts = array(&[byte_array(&answer.body)]);
    let kind = option("type", answer.content_type.as_str().into());
    let url = call_static("URL", "createObjectURL", &construct("Blob", &[parts, kind]));
    let link = create("a");
    set(&link, "href", url.clone());
    set(&link, "download", file_name(&answer.disposition).into());
    call(&link, "click", &[]);
    let revoke = move |_| drop(call_static("URL", "revokeObjectURL", &url));
    after(DOWNLOAD_MS, Box::new(revoke));
}

/// The name in a `Content-Disposition` header (RFC 6266), or nothing.
fn file_name(disposition: &str) -> String {
    let encoded = find(r"filename\*\s*=\s*utf-8'[^']*'([^;\s]+)", disposition);
    let decode = |name| call_global("decodeURIComponent", name).as_string();
    if let Some(name) = Some(encoded).filter(JsValue::is_string).and_then(decode) {
        return name;
    }
    let mut name = find(r#"filename\s*=\s*"((?:\\.|[^"])*)""#, disposition);
    if !name.is_string() {
        name = find(r"filename\s*=\s*([^;\s]+)", disposition);
    }
    let name = construct("String", &[string(name).into()]);
    let name = call(&name, "replaceAll", &["\\".into(), "".into()]);
    // Scripts get a header byte by byte, and servers do send UTF-8 here.
    decode(call_global("escape", name.clone())).unwrap_or_else(|| string(name))
}

/// The pattern's first group, whatever its case.
fn find(pattern: &str, text: &str) -> JsValue {
    let pattern = construct("RegExp", &[pattern.into(), "i".into()]);
    get(&call(&pattern, "exec", &[text.into()]), "1")
}
