//! The little HTML that the layer writes itself.

use html_escape::{encode_quoted_attribute, encode_text};

pub(super) const CONTENT_TYPE: &str = "text/html; charset=utf-8";

pub fn hidden_input(name: &str, value: &str) -> String {
    let [name, value] = [name, value].map(encode_quoted_attribute);
    format!(r#"<input type="hidden" name="{name}" value="{value}">"#)
}

/// `body` is HTML, and `title` is text.
pub(super) fn document(title: &str, body: &str) -> String {
    let title = encode_text(title);
    format!(
        r#"<!DOCTYPE html><html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1"><meta name="color-scheme" content="light dark"><title>{title}</title></head><body><main>{body}</main></body></html>"#
    )
}
