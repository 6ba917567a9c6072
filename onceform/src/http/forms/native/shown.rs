//! Tells whether a form that shows a result was sent again untouched.
//!
//! Such a form isn't quite what was sent: it lacks secrets and files, and the app may have changed
//! its hidden fields. So it carries a description of itself: the id of the run, a hash of its
//! visible fields, and the names that the hash leaves out.

use crate::{
    engine::Denied,
    http::{
        forms::{Page, intent, latest::Earlier},
        request::Fields,
    },
    protocol::{SHOWN_FIELD, SPENT_FIELD},
};

#[cfg(feature = "leptos")]
pub(super) fn describe(
    run: &str,
    visible: impl Iterator<Item = (String, String)>,
    ignored: &[String],
) -> String {
    use crate::http::request::{Field, Value};

    let fields = visible.map(|(name, value)| Field {
        name: name.into(),
        value: Value::Text(value.into()),
    });
    let mut description = form_urlencoded::Serializer::new(String::new());
    description.append_key_only(run);
    description.append_key_only(&hash(&fields.collect(), ignored));
    description.extend_keys_only::<_, String>(ignored).finish()
}

/// The submission whose result the form showed, unless the person has edited the form since.
pub async fn shown_unedited(
    page: &Page,
    fields: &Fields,
    content: &blake3::Hash,
) -> Result<Option<Earlier>, Denied> {
    let spent = fields.text(SPENT_FIELD);
    let verify = |token: &str| page.verify(token.as_bytes(), Some(page.path())).ok();
    let Some(token) = spent.and_then(verify) else {
        return Ok(None);
    };
    let run = match fields.text(SHOWN_FIELD) {
        Some(description) => run_if_it_fits(description, fields),
        // A page that has no description is compared with the receipt.
        None => {
            let (engine, standing) = (page.engine(), page.engine().standing(&token).await?);
            let fits = standing
                .content()
                .and_then(|kept| engine.keyring.matches(kept, content));
            (fits == Some(true)).then(|| token.submission())
        }
    };
    Ok(run.map(|run| Earlier {
        token,
        run,
        content: None,
    }))
}

fn run_if_it_fits(description: &str, fields: &Fields) -> Option<crate::SubmissionId> {
    let words = form_urlencoded::parse(description.as_bytes()).map(|(word, _)| word.into_owned());
    let words: Vec<String> = words.collect();
    let [run, expected, ignored @ ..] = words.as_slice() else {
        return None;
    };
    run.parse()
        .ok()
        .filter(|_| hash(fields, ignored) == *expected)
}

fn hash(fields: &Fields, ignored: &[String]) -> String {
    blake3::Hash::from(intent::hash(fields, ignored)).to_string()
}
