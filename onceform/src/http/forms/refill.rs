//! Puts what a person entered back into a form's HTML.

use std::{
    cell::RefCell,
    collections::{HashMap, HashSet, VecDeque},
};

use html_escape::{decode_html_entities, encode_double_quoted_attribute};
use lol_html::{
    HandlerResult, RewriteStrSettings, element,
    html_content::{ContentType, Element},
    rewrite_str, text,
};

use crate::protocol::AGAIN_FIELD;

/// `None` if the page can't be parsed.
pub(super) fn refill(html: &str, form: &str, fields: &[(String, String)]) -> Option<String> {
    if !form
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    {
        return None;
    }
    let form = format!(r#"form[data-onceform="{form}"]"#);
    let (form_id, labels) = survey(html, &form)?;
    let mut filler = Filler {
        labels,
        ..Filler::default()
    };
    for (name, value) in fields {
        filler.texts.entry(name).or_default().push_back(value);
        filler.sent.insert((name, value));
    }
    let filler = RefCell::new(filler);
    let inside =
        ["input", "textarea", "select", "button"].map(|tag| format!("{form} {tag}:not([form])"));
    let settings = RewriteStrSettings::new()
        .append_element_content_handler(element!("select", |_| {
            filler.borrow_mut().chosen = None;
            Ok(())
        }))
        .append_element_content_handler(element!(inside.join(","), |control| filler
            .borrow_mut()
            .fill(control)))
        .append_element_content_handler(element!("[form]", |control| match control
            .get_attribute("form")
            == form_id
        {
            true => filler.borrow_mut().fill(control),
            false => Ok(()),
        }))
        .append_element_content_handler(element!("option", |option| filler
            .borrow_mut()
            .choose(option)));
    rewrite_str(html, settings).ok()
}

/// The form's `id`, and the text of every option, which is its value if it has no other.
fn survey(html: &str, form: &str) -> Option<(Option<String>, VecDeque<String>)> {
    let (mut id, labels) = (None, RefCell::new(VecDeque::new()));
    let settings = RewriteStrSettings::new()
        .append_element_content_handler(element!(form, |form| {
            id = form.get_attribute("id");
            Ok(())
        }))
        .append_element_content_handler(element!("option", |_| {
            labels.borrow_mut().push_back(String::new());
            Ok(())
        }))
        .append_element_content_handler(text!("option", |text| {
            if let Some(label) = labels.borrow_mut().back_mut() {
                *label += text.as_str();
            }
            Ok(())
        }));
    rewrite_str(html, settings).ok()?;
    Some((id, labels.into_inner()))
}

#[derive(Default)]
struct Filler<'a> {
    /// Each name's values that no control has taken yet.
    texts: HashMap<&'a str, VecDeque<&'a str>>,
    sent: HashSet<(&'a str, &'a str)>,
    labels: VecDeque<String>,
    /// The values of the `select` that is open, if it is one of this form's.
    chosen: Option<HashSet<&'a str>>,
    /// The named button that sent the form, URL-encoded.
    submitter: Option<String>,
}

impl<'a> Filler<'a> {
    fn fill(&mut self, control: &mut Element<'_, '_>) -> HandlerResult {
        let Some(name) = attribute(control, "name").filter(|_| !control.has_attribute("disabled"))
        else {
            return Ok(());
        };
        let kind = match control.tag_name() {
            tag if tag == "input" => attribute(control, "type")
                .unwrap_or_default()
                .to_lowercase(),
            tag => tag,
        };
        let value = attribute(control, "value");
        let was_sent = |value: &str| self.sent.contains(&(&name, value));
        let texts = self.texts.get_mut(name.as_str());
        match kind.as_str() {
            "checkbox" | "radio" => flag(
                control,
                "checked",
                was_sent(value.as_deref().unwrap_or("on")),
            )?,
            "button" | "submit" if name == AGAIN_FIELD => {
                if let Some(submitter) = &self.submitter {
                    control.set_attribute("value", &encode_double_quoted_attribute(submitter))?;
                }
            }
            "button" | "submit" => {
                let value = value.unwrap_or_default();
                if was_sent(&value) {
                    self.submitter = Some(
                        form_urlencoded::Serializer::new(String::new())
                            .append_pair(&name, &value)
                            .finish(),
                    );
                }
            }
            "select" if control.has_attribute("multiple") => {
                self.chosen = Some(
                    texts
                        .into_iter()
                        .flat_map(|texts| texts.drain(..))
                        .collect(),
                );
            }
            "file" | "image" | "reset" => {}
            kind => match (kind, texts.and_then(VecDeque::pop_front)) {
                ("hidden" | "password", _) | (_, None) => {}
                ("select", Some(value)) => self.chosen = Some([value].into()),
                // HTML drops one line end after the start tag.
                ("textarea", Some(text)) if text.starts_with(['\r', '\n']) => {
                    control.set_inner_content(&format!("\n{text}"), ContentType::Text);
                }
                ("textarea", Some(text)) => control.set_inner_content(text, ContentType::Text),
                (_, Some(text)) => {
                    control.set_attribute("value", &encode_double_quoted_attribute(text))?
                }
            },
        }
        Ok(())
    }

    fn choose(&mut self, option: &mut Element<'_, '_>) -> HandlerResult {
        let label = self.labels.pop_front().unwrap_or_default();
        let Some(chosen) = &self.chosen else {
            return Ok(());
        };
        let value = attribute(option, "value").unwrap_or_else(|| {
            decode_html_entities(&label)
                .split_ascii_whitespace()
                .collect::<Vec<_>>()
                .join(" ")
        });
        flag(option, "selected", chosen.contains(value.as_str()))
    }
}

fn attribute(element: &Element<'_, '_>, name: &str) -> Option<String> {
    element
        .get_attribute(name)
        .map(|value| decode_html_entities(&value).into_owned())
}

fn flag(element: &mut Element<'_, '_>, name: &str, on: bool) -> HandlerResult {
    match on {
        true => element.set_attribute(name, "")?,
        false => element.remove_attribute(name),
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    fn refilled(controls: &str, fields: &[(&str, &str)]) -> String {
        let fields: Vec<_> = fields
            .iter()
            .map(|(name, value)| (name.to_string(), value.to_string()))
            .collect();
        let (start, end) = (
            r#"<form data-onceform="f" id="mine">"#,
            r#"</form><input name="a">"#,
        );
        let page = super::refill(&[start, controls, end].concat(), "f", &fields).unwrap();
        page.strip_prefix(start)
            .unwrap()
            .strip_suffix(end)
            .unwrap()
            .to_owned()
    }

    #[test]
    fn text_goes_back_in_order_and_stays_text() {
        let controls =
            "<input type=hidden name=a><INPUT name=a value=old><textarea name=a>old</textarea>";
        assert_eq!(
            refilled(
                controls,
                &[("a", "1"), ("a", r#""><b>&amp;"#), ("a", "\n</textarea>")]
            ),
            "<input type=hidden name=a><INPUT name=a value=\"&quot;&gt;&lt;b&gt;&amp;amp;\">\
             <textarea name=a>\n\n&lt;/textarea&gt;</textarea>"
        );
    }

    #[test]
    fn passwords_and_other_forms_controls_stay_empty() {
        let controls = "<input type=PASSWORD name=a><input name=a form=other>";
        assert_eq!(refilled(controls, &[("a", "secret"), ("a", "2")]), controls);
        assert_eq!(
            refilled("<input name=a form=mine>", &[("a", "1")]),
            r#"<input name=a form=mine value="1">"#
        );
    }

    #[test]
    fn choices_are_as_they_were_sent() {
        let controls = "<input type=checkbox name=x checked><input type=radio name=r value=2>\
                        <select name=s><option selected>One<option> R &amp; D </select>";
        assert_eq!(
            refilled(controls, &[("r", "2"), ("s", "R & D")]),
            "<input type=checkbox name=x><input type=radio name=r value=2 checked=\"\">\
             <select name=s><option>One<option selected=\"\"> R &amp; D </select>"
        );
    }

    #[test]
    fn trying_again_carries_the_button_that_was_pressed() {
        let controls = "<button name=do value=save></button><button name=do value=pay></button><button name=onceform_again>";
        assert!(
            refilled(controls, &[("do", "pay")]).ends_with(r#"onceform_again value="do=pay">"#)
        );
    }
}
