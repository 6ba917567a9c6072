//! The little HTML that the layer writes itself.

use html_escape::{encode_quoted_attribute, encode_text};

pub(super) const CONTENT_TYPE: &str = "text/html; charset=utf-8";

pub(super) fn hidden_input(name: &str, value: &str) -> String {
    let [name, value] = [name, value].map(encode_quoted_attribute);
    format!(r#"<input type="hidden" name="{name}" value="{value}">"#)
}

pub(super) fn link_back(path: &str) -> String {
    format!(
        r#"<p><a href="{}">Back to the page</a></p>"#,
        encode_quoted_attribute(path)
    )
}

/// `rest` is HTML, and the others are text.
pub(super) fn document(title: &str, text: &str, rest: &str) -> String {
    let (title, text) = (encode_text(title), encode_text(text));
    format!(
        r#"<!DOCTYPE html><html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1"><meta name="color-scheme" content="light dark"><title>{title}</title></head><body><main><h1>{title}</h1><p>{text}</p>{rest}</main></body></html>"#
    )
}
