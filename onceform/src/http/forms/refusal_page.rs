//! A refusal as a page for a person, with what they typed and a way on.

use axum::response::Response;
use html_escape::{encode_quoted_attribute, encode_text};
use http::{HeaderValue, header};

use super::{native::Native, page::hidden_input};
use crate::{
    http::{
        Refusal,
        request::{Field, Value},
    },
    protocol::{AGAIN_FIELD, CONFIRM_FIELD, Code, FORM_FIELD, PAGE_FIELD, TOKEN_FIELD},
};

const CONTENT_TYPE: &str = "text/html; charset=utf-8";
/// The server can't see an input's type, so a password is known by its name.
const PASSWORD_NAMES: [&str; 4] = ["password", "passwd", "passphrase", "pwd"];

/// A button that sends the same fields again.
pub(super) struct Resend {
    label: &'static str,
    token: String,
    /// One of the kit's fields, which says what pressing the button means.
    meaning: Option<&'static str>,
}

impl Resend {
    pub async fn offer(native: &Native, refusal: &Refusal) -> Option<Self> {
        let engine = native.page.engine();
        let fresh = async || {
            native
                .successor()
                .await
                .map(|token| native.sign(&token))
                .unwrap_or_default()
        };
        let held = || match native.token {
            Some(token) => native.sign(&token),
            None => native
                .fields
                .text(TOKEN_FIELD)
                .unwrap_or_default()
                .to_owned(),
        };
        let (label, token, meaning) = match refusal.code() {
            Code::TokenMissing | Code::TokenInvalid => ("Send again", fresh().await, None),
            Code::ContentChanged | Code::OutcomeUnknown => {
                ("Send as new", fresh().await, Some(AGAIN_FIELD))
            }
            Code::TokenLost => ("Send again", held(), Some(CONFIRM_FIELD)),
            Code::TokenExpired => {
                let renewed = engine.renew(&native.token?, false).await;
                (
                    "Send again",
                    renewed.map_or_else(|_| held(), |(token, _)| native.sign(&token)),
                    Some(AGAIN_FIELD),
                )
            }
            Code::InProgress => ("Check again", held(), Some(AGAIN_FIELD)),
            Code::ResponseNotKept => return None,
            // The token is still the one on the form if the store failed before that was settled.
            _ if native.token.is_none() => ("Send again", held(), None),
            _ => ("Send again", held(), Some(AGAIN_FIELD)),
        };
        Some(Self {
            label,
            token,
            meaning,
        })
    }
}

pub(super) fn plain(refusal: &Refusal) -> Response {
    refuse(refusal, "<p>Go back to the form to change it.</p>")
}

pub(super) fn with_form(refusal: &Refusal, native: &Native, resend: Option<Resend>) -> Response {
    let mut html = String::new();
    if let Some(Resend {
        label,
        token,
        meaning,
    }) = resend
    {
        html += if native.is_multipart {
            r#"<form method="post" enctype="multipart/form-data">"#
        } else {
            r#"<form method="post">"#
        };
        html.extend(native.fields.iter().map(input));
        html += &hidden_input(TOKEN_FIELD, &token);
        html += &hidden_input(PAGE_FIELD, &native.back);
        let carried = [FORM_FIELD, crate::protocol::SPENT_FIELD].into_iter();
        html.extend(carried.filter_map(|name| Some(hidden_input(name, native.fields.text(name)?))));
        html.extend(meaning.map(|name| hidden_input(name, "1")));
        html += &format!("<p>What you entered is kept.</p><button>{label}</button></form>");
    }
    refuse(refusal, &(html + &link_back(&native.back)))
}

fn input(field: &Field) -> String {
    let name = String::from_utf8_lossy(&field.name);
    let ask = |kind: &str, how: &str| {
        let (label, name) = (encode_text(&name), encode_quoted_attribute(&name));
        format!(
            r#"<p><label>{how} {label} again: <input type="{kind}" name="{name}" required></label></p>"#
        )
    };
    let is_password = PASSWORD_NAMES
        .iter()
        .any(|word| name.to_lowercase().contains(word));
    match &field.value {
        Value::Text(text) if is_password && !text.is_empty() => ask("password", "Enter"),
        Value::Text(text) => hidden_input(&name, &String::from_utf8_lossy(text)),
        Value::File(_) => ask("file", "Choose"),
        Value::NoFile => format!(
            r#"<input type="file" name="{}" hidden>"#,
            encode_quoted_attribute(&name)
        ),
    }
}

pub(super) fn link_back(path: &str) -> String {
    format!(
        r#"<p><a href="{}">Back to the page</a></p>"#,
        encode_quoted_attribute(path)
    )
}

fn refuse(refusal: &Refusal, rest: &str) -> Response {
    let mut response = refusal.respond(
        CONTENT_TYPE,
        document(refusal.title(), &refusal.to_string(), rest),
    );
    let policy = HeaderValue::from_static("default-src 'none'; frame-ancestors 'self'");
    response
        .headers_mut()
        .insert(header::CONTENT_SECURITY_POLICY, policy);
    response
}

pub(super) fn document(title: &str, text: &str, rest: &str) -> String {
    let (title, text) = (encode_text(title), encode_text(text));
    format!(
        r#"<!DOCTYPE html><html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1"><meta name="color-scheme" content="light dark"><title>{title}</title></head><body><main><h1>{title}</h1><p>{text}</p>{rest}</main></body></html>"#
    )
}
