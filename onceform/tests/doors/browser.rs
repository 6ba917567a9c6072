//! What a browser sends, with and without the kit's script.

use http::request::Builder as Head;
use onceform::testing::Answer;

use crate::support::*;

pub fn navigation_as(form: &Form, content_type: &str) -> Head {
    form.bare(content_type)
        .header("accept", "text/html,*/*;q=0.8")
        .header("sec-fetch-site", "same-origin")
}

pub fn navigation(form: &Form) -> Head {
    navigation_as(form, FORM)
}

pub fn scripted(form: &Form) -> Head {
    form.post().header("onceform-script", "1")
}

pub fn with_token(form: &Form, fields: &str) -> &'static str {
    format!("{fields}&onceform_token={}", form.token).leak()
}

pub async fn submit(app: &App, form: &Form, fields: &str) -> Answer {
    app.send(navigation(form), with_token(form, fields)).await
}

/// The same form in the same browser, on a page that was loaded anew.
pub async fn reloaded(app: &App, form: &Form) -> Form {
    let head = http::Request::builder().header("cookie", &form.cookie);
    app.open_as(&form.action, head).await
}

/// The names and values of a notice's inputs of these types.
pub fn inputs(notice: &Answer, kinds: &[&str]) -> Vec<(String, String)> {
    let starts = kinds
        .iter()
        .map(|kind| format!(r#"<input type="{kind}" name=""#));
    let names = starts.flat_map(|start| {
        let inputs = text(notice).split(&start).skip(1);
        inputs
            .map(|input| input.split('"').next().unwrap().to_owned())
            .collect::<Vec<_>>()
    });
    names
        .map(|name| (name.clone(), input(text(notice), &name)))
        .collect()
}

/// Presses a notice's button with its inputs of these types, and any further parts.
pub async fn press(
    app: &App,
    form: &Form,
    notice: &Answer,
    kinds: &[&str],
    more: &[(&str, &[u8])],
) -> Answer {
    let inputs = inputs(notice, kinds);
    let parts = inputs
        .iter()
        .map(|(name, value)| (name.as_str(), value.as_bytes()));
    let (kind, body) = multipart(
        "notice",
        &parts.chain(more.iter().copied()).collect::<Vec<_>>(),
    );
    app.send(navigation_as(form, &kind), body).await
}

/// Ticks a notice's box, if it has one, and presses its button.
pub async fn resend(app: &App, form: &Form, notice: &Answer) -> Answer {
    press(app, form, notice, &["hidden", "checkbox"], &[]).await
}

/// Checks that a notice shows the result of this run, and asks before it is done again.
#[track_caller]
pub fn assert_asks_after(notice: &Answer, run: usize) {
    let page = text(notice);
    assert!(
        page.contains(&format!("<blockquote>run {run}</blockquote>"))
            && page.contains("went through")
            && page.contains(r#"type="checkbox""#),
        "{page}"
    );
}
