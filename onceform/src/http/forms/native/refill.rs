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

use super::{html::hidden_input, result_page::Outcome, shown};
use crate::protocol::{AGAIN_FIELD, FRESH_ATTRIBUTE, SHOWN_FIELD, changes_by_itself, is_secret};

/// `None` if the page can't be parsed.
///
/// Text goes back only beside the hidden values that it was sent with, since one of those may be
/// the version that the text was based on.
pub(super) fn refill(html: &str, outcome: &Outcome) -> Option<String> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
    if outcome.form.is_empty() || !outcome.form.bytes().all(is_plain) {
        return None;
    }
    let form = format!(r#"form[data-onceform="{}"]"#, outcome.form);
    let Survey {
        form_id,
        labels,
        controls,
        buttons,
    } = survey(html, &form)?;
    let mut filler = Filler {
        labels,
        submitter: submitter(&buttons, &outcome.fields),
        ..Filler::default()
    };
    for (name, value) in &outcome.fields {
        filler.texts.entry(name).or_default().push_back(value);
        filler.sent.insert((name, value));
    }
    let has_moved_on = controls.iter().any(|control| {
        control.kind == "hidden"
            && !control.is_secret
            && !changes_by_itself(&control.name)
            && filler.texts.contains_key(control.name.as_str())
            && !filler.sent.contains(&(&control.name, &control.value))
    });
    filler.only_buttons = outcome.fields.is_empty() || (has_moved_on && outcome.status < 400);
    let shown = hidden_input(SHOWN_FIELD, &describe(outcome, &controls));
    let filler = RefCell::new(filler);
    let inside =
        ["input", "textarea", "select", "button"].map(|tag| format!("{form} {tag}:not([form])"));
    let settings = RewriteStrSettings::new()
        .append_element_content_handler(element!(form, |form| {
            // Last, where hydration doesn't look.
            form.append(&shown, ContentType::Html);
            Ok(())
        }))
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

/// What the pressed button added to the fields, URL-encoded.
fn submitter(buttons: &[Button], sent: &[(String, String)]) -> Option<String> {
    buttons.iter().find_map(|button| {
        let mut pairs = form_urlencoded::Serializer::new(String::new());
        for name in &button.names {
            let (_, value) = sent.iter().find(|(other, value)| {
                other == name && button.value.as_ref().is_none_or(|own| own == value)
            })?;
            pairs.append_pair(name, value);
        }
        Some(pairs.finish())
    })
}

/// What the form sends if nobody touches it. Hidden fields are left out, as the app may have
/// changed them, and so are choices that were not put back.
fn describe(outcome: &Outcome, controls: &[Control]) -> String {
    let is_choice = |kind: &str| matches!(kind, "checkbox" | "radio" | "select");
    let ignored = controls.iter().filter(|control| {
        control.kind == "hidden" || (control.is_secret && is_choice(&control.kind))
    });
    let ignored: Vec<_> = ignored
        .map(|control| control.name.clone())
        .filter(|name| !changes_by_itself(name))
        .collect();
    let secrets = controls.iter().filter(|control| control.is_secret);
    let secrets: HashSet<_> = secrets.map(|control| &control.name).collect();
    let visible = outcome
        .fields
        .iter()
        .map(|(name, value)| match secrets.contains(name) {
            true => (name.clone(), String::new()),
            false => (name.clone(), value.clone()),
        });
    shown::describe(&outcome.run, visible, &ignored)
}

struct Control {
    name: String,
    /// An input's type, or another control's tag.
    kind: String,
    value: String,
    is_secret: bool,
}

impl Control {
    fn of(element: &Element<'_, '_>) -> Option<Self> {
        let name = attribute(element, "name").filter(|_| !element.has_attribute("disabled"))?;
        let text = |name| attribute(element, name).unwrap_or_default();
        let kind = match element.tag_name() {
            tag if tag == "input" => text("type").to_lowercase(),
            tag => tag,
        };
        Some(Self {
            is_secret: is_secret(&name, &kind, &text("autocomplete"), &text("value")),
            value: text("value"),
            name,
            kind,
        })
    }
}

/// A submit button that adds to what the form sends.
struct Button {
    /// An image button has one for each coordinate.
    names: Vec<String>,
    /// `None` if the browser chooses it.
    value: Option<String>,
}

impl Button {
    fn of(element: &Element<'_, '_>) -> Option<Self> {
        let name = attribute(element, "name").filter(|name| !name.is_empty());
        let value = attribute(element, "value");
        let kind = attribute(element, "type").unwrap_or_default();
        let (names, value) = match (&*element.tag_name(), &*kind.to_lowercase()) {
            _ if name.as_deref() == Some(AGAIN_FIELD) => return None,
            ("input", "image") => {
                let prefix = name.map(|name| name + ".").unwrap_or_default();
                (vec![format!("{prefix}x"), format!("{prefix}y")], None)
            }
            ("input", "submit") => (vec![name?], value),
            ("button", "" | "submit") => (vec![name?], Some(value.unwrap_or_default())),
            _ => return None,
        };
        Some(Self { names, value })
    }
}

struct Survey {
    form_id: Option<String>,
    /// The text of every option, which is its value if it has no other.
    labels: VecDeque<String>,
    controls: Vec<Control>,
    buttons: Vec<Button>,
}

fn survey(html: &str, form: &str) -> Option<Survey> {
    let (mut form_id, labels, mut controls) = (None, RefCell::new(VecDeque::new()), Vec::new());
    let fields = ["input", "textarea", "select"].map(|tag| format!("{form} {tag}"));
    // Each with the id of the form that it names, if it does.
    let mut buttons = Vec::new();
    let candidates = format!("{form} input, {form} button, [form]");
    let settings = RewriteStrSettings::new()
        .append_element_content_handler(element!(form, |form| {
            form_id = form.get_attribute("id");
            Ok(())
        }))
        .append_element_content_handler(element!(fields.join(","), |field| {
            controls.extend(Control::of(field));
            Ok(())
        }))
        .append_element_content_handler(element!(candidates, |element| {
            buttons
                .extend(Button::of(element).map(|button| (element.get_attribute("form"), button)));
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
    buttons.retain(|(owner, _)| owner.is_none() || *owner == form_id);
    Some(Survey {
        buttons: buttons.into_iter().map(|(_, button)| button).collect(),
        form_id,
        labels: labels.into_inner(),
        controls,
    })
}

#[derive(Default)]
struct Filler<'a> {
    /// Each name's values that no control has taken yet.
    texts: HashMap<&'a str, VecDeque<&'a str>>,
    sent: HashSet<(&'a str, &'a str)>,
    labels: VecDeque<String>,
    /// The values of the `select` that is open, if it is one of this form's.
    chosen: Option<HashSet<&'a str>>,
    /// The button that sent the form, URL-encoded.
    submitter: Option<String>,
    /// The fields stay as the app rendered them.
    only_buttons: bool,
}

impl<'a> Filler<'a> {
    fn fill(&mut self, control: &mut Element<'_, '_>) -> HandlerResult {
        let Some(Control {
            name,
            kind,
            is_secret,
            ..
        }) = Control::of(control)
        else {
            return Ok(());
        };
        let value = attribute(control, "value");
        let was_sent = |value: &str| self.sent.contains(&(&name, value));
        let texts = self.texts.get_mut(name.as_str());
        match kind.as_str() {
            kind if self.only_buttons && !matches!(kind, "button" | "submit") => {}
            "checkbox" | "radio" | "select" if is_secret => {}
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
            "select" if control.has_attribute("multiple") => {
                self.chosen = Some(
                    texts
                        .into_iter()
                        .flat_map(|texts| texts.drain(..))
                        .collect(),
                );
            }
            "button" | "submit" | "file" | "image" | "reset" => {}
            kind => match (kind, texts.and_then(VecDeque::pop_front)) {
                (_, None) => {}
                _ if is_secret || changes_by_itself(&name) => {}
                ("hidden", _) if control.has_attribute(FRESH_ATTRIBUTE) => {}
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
    use super::Outcome;

    fn refilled(controls: &str, fields: &[(&str, &str)]) -> String {
        refilled_after(422, controls, fields)
    }

    fn refilled_after(status: u16, controls: &str, fields: &[(&str, &str)]) -> String {
        let fields: Vec<_> = fields
            .iter()
            .map(|(name, value)| (name.to_string(), value.to_string()))
            .collect();
        let (start, end) = (
            r#"<form data-onceform="f" id="mine">"#,
            r#"</form><input name="a">"#,
        );
        let outcome = Outcome {
            status,
            form: "f".into(),
            fields,
            ..Outcome::default()
        };
        let page = super::refill(&[start, controls, end].concat(), &outcome).unwrap();
        assert!(page.ends_with(end));
        let (controls, _) = page
            .split_once(r#"<input type="hidden" name="onceform_shown""#)
            .unwrap();
        controls.strip_prefix(start).unwrap().to_owned()
    }

    #[test]
    fn text_goes_back_only_beside_the_version_that_it_was_based_on() {
        let controls = "<input type=hidden name=version value=2><input name=note value=theirs>";
        let sent = [("version", "1"), ("note", "mine")];
        assert_eq!(refilled_after(200, controls, &sent), controls);
        assert_eq!(
            refilled_after(409, controls, &sent),
            r#"<input type=hidden name=version value="1"><input name=note value="mine">"#
        );
        let managed = "<input type=hidden name=version value=2 data-onceform-fresh>";
        assert_eq!(refilled_after(409, managed, &sent), managed);
    }

    #[test]
    fn card_numbers_and_codes_are_not_written_back() {
        let controls = "<input name=a autocomplete=off><input name=b autocomplete=cc-csc>\
                        <input name=c autocomplete=one-time-code><input name=pin>";
        let sent = [("a", "1"), ("b", "2"), ("c", "3"), ("pin", "4")];
        assert_eq!(refilled(controls, &sent), controls);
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
            "<input type=hidden name=a value=\"1\"><INPUT name=a value=\"&quot;&gt;&lt;b&gt;&amp;amp;\">\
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
        let again = "<button name=onceform_again></button>";
        let named = "<button name=do value=save></button><button name=do value=pay></button>";
        for (buttons, sent, carried) in [
            (named, &[("do", "pay")][..], "do=pay"),
            ("<button name=do form=mine></button>", &[("do", "")], "do="),
            (
                "<input type=submit name=go>",
                &[("go", "Senden")],
                "go=Senden",
            ),
            (
                "<input type=image name=b>",
                &[("b.x", "3"), ("b.y", "4")],
                "b.x=3&amp;b.y=4",
            ),
            (
                "<input type=image>",
                &[("x", "3"), ("y", "4")],
                "x=3&amp;y=4",
            ),
        ] {
            for controls in [[buttons, again], [again, buttons]] {
                let page = refilled(&controls.concat(), sent);
                assert!(
                    page.contains(&format!(r#"onceform_again value="{carried}""#)),
                    "{page}"
                );
            }
        }
        let others = format!("<button name=do value=pay form=other></button>{again}");
        assert_eq!(refilled(&others, &[("do", "pay")]), others);
    }
}
