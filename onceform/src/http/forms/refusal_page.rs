//! A refusal as a page for a person, with what they typed and a way on.

use axum::response::Response;
use html_escape::{encode_quoted_attribute, encode_text};
use http::{HeaderValue, header};

use super::{
    html::{CONTENT_TYPE, document, hidden_input, link_back},
    native::Native,
    submit::Entered,
};
use crate::{
    engine::token::Token,
    http::{
        Refusal,
        request::{Field, Value},
    },
    protocol::{
        AGAIN_FIELD, CONFIRM_FIELD, Code, FORM_FIELD, PAGE_FIELD, SPENT_FIELD, TOKEN_FIELD,
    },
};

/// The server can't see an input's type, so a password is known by its name.
const PASSWORD_NAMES: [&str; 4] = ["password", "passwd", "passphrase", "pwd"];

/// A token that can't be checked hides its history, as after a change of secret or of cookie.
const MAY_HAVE_RUN: &str = "<p><strong>We can't tell whether this was sent before.</strong> \
    If it was, sending it again will do it a second time.</p>";

/// A button that sends the same fields again.
struct Resend {
    label: &'static str,
    token: String,
    /// One of the kit's fields, which says what pressing the button means.
    meaning: Option<&'static str>,
}

impl Resend {
    async fn offer(code: Code, native: &Native, token: Option<Token>) -> Option<Self> {
        let page = &native.page;
        let fresh = async || {
            let successor = native.arm_successor().await;
            successor.map(|token| page.sign(&token)).unwrap_or_default()
        };
        let on_form = native.entered.fields.text(TOKEN_FIELD).unwrap_or_default();
        let held = token.map_or_else(|| on_form.to_owned(), |token| page.sign(&token));
        let (label, token, meaning) = match code {
            Code::TokenMissing | Code::TokenInvalid => ("Send again", fresh().await, None),
            Code::ContentChanged | Code::OutcomeUnknown => {
                ("Send as new", fresh().await, Some(AGAIN_FIELD))
            }
            Code::TokenLost => ("Send again", held, Some(CONFIRM_FIELD)),
            Code::TokenExpired => {
                let renewed = page.engine().renew(&token?, false).await;
                let token = renewed.map_or(held, |(token, _)| page.sign(&token));
                ("Send again", token, Some(AGAIN_FIELD))
            }
            Code::InProgress => ("Check again", held, Some(AGAIN_FIELD)),
            Code::ResponseNotKept => return None,
            // The store failed before it could tell what this repeats, so that is still to be asked.
            _ if token.is_none() => ("Send again", held, None),
            _ => ("Send again", held, Some(AGAIN_FIELD)),
        };
        Some(Self {
            label,
            token,
            meaning,
        })
    }

    fn form(&self, native: &Native) -> String {
        let Entered {
            fields,
            is_multipart,
        } = &native.entered;
        let mut html = String::from(match is_multipart {
            true => r#"<form method="post" enctype="multipart/form-data">"#,
            false => r#"<form method="post">"#,
        });
        html.extend(fields.iter().map(input));
        html += &hidden_input(TOKEN_FIELD, &self.token);
        html += &hidden_input(PAGE_FIELD, &native.back);
        let carried = [FORM_FIELD, SPENT_FIELD].into_iter();
        html.extend(carried.filter_map(|name| Some(hidden_input(name, fields.text(name)?))));
        html.extend(self.meaning.map(|name| hidden_input(name, "1")));
        let label = self.label;
        html + &format!("<p>What you entered is kept.</p><button>{label}</button></form>")
    }
}

pub(super) fn plain(refusal: &Refusal) -> Response {
    refuse(refusal, "<p>Go back to the form to change it.</p>")
}

/// `token` is the submission that the submit turned out to be, if it got that far.
pub(super) async fn with_form(
    refusal: &Refusal,
    native: &Native,
    token: Option<Token>,
) -> Response {
    let resend = Resend::offer(refusal.code(), native, token).await;
    let form = resend.map(|resend| resend.form(native)).unwrap_or_default();
    let warning = match refusal.code() {
        Code::TokenInvalid => MAY_HAVE_RUN,
        _ => "",
    };
    let mut response = refuse(
        refusal,
        &[warning, &form, &link_back(&native.back)].concat(),
    );
    native.page.set_cookie(response.headers_mut());
    response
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
