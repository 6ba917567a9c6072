//! The HTML that the server renders and the browser takes over.

use super::status::Offer;
use crate::protocol::{AGAIN_FIELD, SURE_FIELD};

/// Holds the form's id.
pub const ID_ATTRIBUTE: &str = "data-onceform";
/// Holds the prefix of the token routes, until the browser has taken over the form's token.
pub const PREFIX_ATTRIBUTE: &str = "data-onceform-prefix";
/// Holds the mark of the signed-in user, if there is one.
pub const USER_ATTRIBUTE: &str = "data-onceform-user";

/// The id of a form. A family is the forms that only their order tells apart.
pub fn id(family: &str, number: &str) -> String {
    [family, "-", number].concat()
}

/// An action's URL without its origin and its query. Tokens are bound to this.
pub fn path(url: &str) -> &str {
    let url = split_at_first(split_at_first(url, b'#').0, b'?').0;
    url.get(origin(url).len()..).unwrap_or_default()
}

/// The scheme and host that a URL starts with, if any.
pub fn origin(url: &str) -> &str {
    let (scheme, rest) = split_at_first(url, b'/');
    let Some(rest) = rest.strip_prefix("/") else {
        return "";
    };
    let host = split_at_first(rest, b'/').0;
    url.get(..scheme.len() + 2 + host.len()).unwrap_or_default()
}

/// What comes before an ASCII character and what comes after it, which is nothing if it is missing.
/// `str`'s own searches would make the browser's download larger.
pub fn split_at_first(text: &str, separator: u8) -> (&str, &str) {
    let length = text.bytes().take_while(|&byte| byte != separator).count();
    let part = |range| text.get(range).unwrap_or_default();
    (part(0..length), part(length + 1..text.len()))
}

/// The texts of an offer, escaped for HTML.
#[derive(Default)]
pub struct OfferTexts<'a> {
    pub label: &'a str,
    pub button: &'a str,
    /// The id of the submission to repeat, on a page that shows a native result.
    pub run: Option<&'a str>,
}

/// The controls that follow the status line's message.
pub fn offer(offer: Offer, texts: &OfferTexts) -> String {
    // Enter presses a form's first submit button, so this is one only where no script listens.
    let kind = texts.run.map_or("button", |_| "submit");
    let button = [
        r#"<button type=""#,
        kind,
        r#"" name=""#,
        AGAIN_FIELD,
        r#"" value="1">"#,
        texts.button,
        "</button>",
    ]
    .concat();
    match offer {
        Offer::Nothing => String::new(),
        Offer::Check => button,
        // Cells never wrap under one another, and need no styles that a strict policy would block.
        Offer::Again => [
            r#"<table role="presentation"><tr><td><label><input type="checkbox" name=""#,
            SURE_FIELD,
            r#"" value=""#,
            texts.run.unwrap_or_default(),
            r#"" autocomplete="off"> <span>"#,
            texts.label,
            "</span></label></td><td>",
            &button,
            "</td></tr></table>",
        ]
        .concat(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_action_splits_into_its_origin_and_its_path() {
        for (url, expected) in [
            ("/a/b?next=//c/d", ("", "/a/b")),
            ("https://api.test:8443/a?b", ("https://api.test:8443", "/a")),
            ("//api.test/a", ("//api.test", "/a")),
            ("http://api.test", ("http://api.test", "")),
            ("/", ("", "/")),
            ("", ("", "")),
        ] {
            assert_eq!((origin(url), path(url)), expected, "{url}");
        }
    }
}
