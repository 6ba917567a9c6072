//! Does with an answer what the browser would have: follows its redirect, or saves its file.

use js_sys::{Array, RegExp, Uint8Array};
use leptos::{
    prelude::{document, window},
    server_fn::redirect::{call_redirect_hook, set_redirect_hook},
};
use wasm_bindgen::{JsCast, JsValue};
use web_sys::{Blob, BlobPropertyBag, HtmlElement, Url};

use super::dom::{after, get};
use crate::form::{
    Reply,
    handle::Core,
    wire::{Answer, Redirect},
};

/// How long the browser gets to start saving a file.
const DOWNLOAD_MS: u32 = 60_000;

pub fn deliver(core: &Core, answer: Answer) {
    if let Some(disposition) = &answer.disposition
        && RegExp::new(r"^\s*attachment", "i").test(disposition)
    {
        let _ = download(&answer, disposition);
    }
    core.show(Some(Reply {
        status: answer.status,
        body: answer.body.into(),
        replayed: answer.replayed,
    }));
    match answer.redirect {
        Some(Redirect::Routed(location)) => {
            // A router has set its own hook by now, if the app has one.
            let _ = set_redirect_hook(|location| navigate(location, "/"));
            call_redirect_hook(&location);
        }
        Some(Redirect::Plain(location)) => navigate(&location, &core.target.url),
        None => {}
    }
}

fn navigate(location: &str, from: &str) {
    let here = window().location();
    let url = here
        .href()
        .and_then(|page| Url::new_with_base(from, &page))
        .and_then(|base| Url::new_with_base(location, &base.href()));
    // A browser doesn't follow a redirect to a script.
    if let Some(url) = url.ok().filter(|url| url.protocol() != "javascript:") {
        let _ = here.set_href(&url.href());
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
    link.unchecked_ref::<HtmlElement>().click();
    after(DOWNLOAD_MS, move || drop(Url::revoke_object_url(&url)));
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
