//! Does with an answer what the browser would have: follows its redirect, or saves its file.

use js_sys::{Array, RegExp, Uint8Array};
use wasm_bindgen::JsValue;
use web_sys::{Blob, BlobPropertyBag, Url};

use super::{
    dom::{after, call, document, get, set, text, window},
    form::Form,
};
use crate::client::wire::{Answer, Redirect};

/// How long the browser gets to start saving a file.
const DOWNLOAD_MS: u32 = 60_000;

pub fn deliver(form: &Form, answer: &Answer) {
    if let Some(disposition) = &answer.disposition
        && RegExp::new(r"^\s*attachment", "i").test(disposition)
    {
        let _ = download(answer, disposition);
    }
    match &answer.redirect {
        Some(Redirect::Routed(location)) => form.host.route(location),
        Some(Redirect::Plain(location)) => navigate(location, &form.settings.url),
        None => {}
    }
}

/// Goes to a location that is relative to the URL `from`.
pub fn navigate(location: &str, from: &str) {
    let here = get(&window(), "location");
    let url = Url::new_with_base(from, &text(&here, "href"))
        .and_then(|base| Url::new_with_base(location, &base.href()));
    // A browser doesn't follow a redirect to a script.
    if let Some(url) = url.ok().filter(|url| url.protocol() != "javascript:") {
        set(&here, "href", &url.href().into());
    }
}

fn download(answer: &Answer, disposition: &str) -> Result<(), JsValue> {
    let kind = BlobPropertyBag::new();
    kind.set_type(answer.content_type.as_deref().unwrap_or_default());
    let parts = Array::of1(&Uint8Array::from(answer.body.as_slice()));
    let url = Url::create_object_url_with_blob(&Blob::new_with_u8_array_sequence_and_options(
        &parts, &kind,
    )?)?;
    let link = document().create_element("a")?;
    link.set_attribute("href", &url)?;
    link.set_attribute("download", &file_name(disposition).unwrap_or_default())?;
    call(&link, "click", &[]);
    let revoke = move || drop(Url::revoke_object_url(&url));
    after(DOWNLOAD_MS, Box::new(revoke)).forget();
    Ok(())
}

/// The name in a `Content-Disposition` header (RFC 6266).
fn file_name(disposition: &str) -> Option<String> {
    let find = |pattern| get(&RegExp::new(pattern, "i").exec(disposition)?.into(), "1").as_string();
    let decode = |name: &str| js_sys::decode_uri_component(name).ok().map(String::from);
    if let Some(name) =
        find(r"filename\*\s*=\s*utf-8'[^']*'([^;\s]+)").and_then(|name| decode(&name))
    {
        return Some(name);
    }
    let name = find(r#"filename\s*=\s*"((?:\\.|[^"])*)""#)
        .or_else(|| find(r"filename\s*=\s*([^;\s]+)"))?;
    // Scripts get a header byte by byte, and servers do send UTF-8 here.
    let bytes = name
        .chars()
        .filter(|&letter| letter != '\\')
        .map(|letter| letter as u8)
        .collect();
    Some(String::from_utf8(bytes).unwrap_or(name))
}
