//! The form on a notice, which sends what the person entered again.

use html_escape::{encode_quoted_attribute, encode_text};

use super::{NoticeWords, html::hidden_input, sealed::seal, way_back};
use crate::{
    SubmissionId,
    http::{
        forms::{Page, submit::Submitted},
        request::Value,
    },
    protocol::{
        AGAIN_FIELD, CONFIRM_FIELD, Code, FORM_FIELD, PAGE_FIELD, REPEATABLE_FIELD, SEALED_FIELD,
        SHOWN_FIELD, SPENT_FIELD, SURE_FIELD, TOKEN_FIELD,
    },
};

pub(super) struct Offer {
    /// As HTML.
    hidden: String,
    /// The name of each file input, and whether a file had been chosen in it.
    files: Vec<(String, bool)>,
    /// The name and value of the box to tick first, if sending may have a second effect.
    checkbox: Option<(&'static str, String)>,
}

impl Offer {
    pub fn repeat(page: &Page, submitted: &Submitted, earlier: SubmissionId) -> Option<Self> {
        let checkbox = Some((SURE_FIELD, earlier.to_string()));
        Self::new(page, submitted, &new_token(page), checkbox)
    }

    pub async fn after(code: Code, page: &Page, submitted: &Submitted) -> Option<Self> {
        let on_form = submitted.fields.text(TOKEN_FIELD).unwrap_or_default();
        let held = (submitted.token).map_or_else(|| on_form.to_owned(), |token| page.sign(&token));
        let earlier = submitted
            .stopped_by
            .or(submitted.token.map(|token| token.submission()));
        let sure = Some((
            SURE_FIELD,
            earlier.map(|id| id.to_string()).unwrap_or_default(),
        ));
        let (token, checkbox) = match code {
            Code::TokenMissing => (new_token(page), None),
            Code::TokenInvalid
            | Code::ContentChanged
            | Code::OutcomeUnknown
            | Code::ResponseNotKept => (new_token(page), sure),
            Code::TooSoon => (held, sure),
            Code::TokenLost => (held, Some((CONFIRM_FIELD, "1".to_owned()))),
            Code::TokenExpired => {
                let renewed = page.engine().renew(&submitted.token?, false).await;
                (renewed.map_or(held, |(token, _)| page.sign(&token)), None)
            }
            _ => (held, None),
        };
        Self::new(page, submitted, &token, checkbox)
    }

    fn new(
        page: &Page,
        submitted: &Submitted,
        token: &str,
        checkbox: Option<(&'static str, String)>,
    ) -> Option<Self> {
        let fields = &submitted.fields;
        let mut hidden = hidden_input(SEALED_FIELD, &seal(page, submitted)?);
        hidden += &hidden_input(TOKEN_FIELD, token);
        hidden += &hidden_input(PAGE_FIELD, &way_back(page, Some(submitted)));
        // A repeat that the person has agreed to stays agreed, unless they are being asked anew.
        let asks_anew = matches!(checkbox, Some((SURE_FIELD, _)));
        let sure = (fields.has(AGAIN_FIELD) && !asks_anew).then_some(SURE_FIELD);
        let carried = [FORM_FIELD, SPENT_FIELD, SHOWN_FIELD, REPEATABLE_FIELD]
            .into_iter()
            .chain(sure);
        hidden.extend(carried.filter_map(|name| Some(hidden_input(name, fields.text(name)?))));
        hidden += &hidden_input(AGAIN_FIELD, "1");
        let files = fields.iter().filter_map(|field| {
            let name = String::from_utf8_lossy(&field.name).into_owned();
            match field.value {
                Value::File(_) => Some((name, true)),
                Value::NoFile => Some((name, false)),
                Value::Text(_) => None,
            }
        });
        Some(Self {
            hidden,
            files: files.collect(),
            checkbox,
        })
    }

    pub fn html(&self, words: &NoticeWords) -> String {
        // Multipart, since the sealed field may be longer than a URL-encoded body may be.
        let mut html = format!(
            r#"<form method="post" enctype="multipart/form-data">{}"#,
            self.hidden
        );
        let choose = encode_text(&words.choose_file);
        for (name, was_chosen) in &self.files {
            let (label, name) = (encode_text(name), encode_quoted_attribute(name));
            html += &match was_chosen {
                true => format!(
                    r#"<p><label>{choose} {label} <input type="file" name="{name}" required></label></p>"#
                ),
                false => format!(r#"<input type="file" name="{name}" hidden>"#),
            };
        }
        let button = format!("<button>{}</button>", encode_text(&words.button));
        html += &format!("<p>{}</p>", encode_text(&words.kept));
        html += &match &self.checkbox {
            None => button,
            // A table keeps the two side by side with no CSS, so no one spot can be first one and
            // then the other.
            Some((name, value)) => format!(
                r#"<table role="presentation"><tr><td><label><input type="checkbox" name="{name}" value="{value}" autocomplete="off" required> {}</label></td><td>{button}</td></tr></table>"#,
                encode_text(&words.confirm)
            ),
        };
        html + "</form>"
    }
}

fn new_token(page: &Page) -> String {
    let action = page.action(page.path());
    let token = action.map(|action| page.engine().mint(action, &page.holder()));
    token.map(|token| page.sign(&token)).unwrap_or_default()
}
