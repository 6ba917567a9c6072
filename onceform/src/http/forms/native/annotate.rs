//! Writes field errors into a form's HTML, as the script does in the browser.

use std::{cell::RefCell, collections::HashSet};

use html_escape::{decode_html_entities, encode_quoted_attribute, encode_text};
use lol_html::{
    RewriteStrSettings, element,
    html_content::{ContentType, Element},
    rewrite_str,
};

use crate::{
    FieldErrors,
    protocol::{ERROR_ATTRIBUTE, ERROR_CLASS, ERROR_ID_PREFIX},
};

/// `form` is the form's id, which is safe in a selector. `None` if the page can't be parsed.
pub(super) fn annotate(html: &str, form: &str, errors: &FieldErrors) -> Option<String> {
    let selector = format!(r#"form[data-onceform="{form}"]"#);
    let error_of = |element: &Element<'_, '_>, attribute: &str| {
        let name = decode_html_entities(&element.get_attribute(attribute)?).into_owned();
        errors
            .iter()
            .enumerate()
            .find(|(_, (other, _))| *other == name)
    };
    let id = |index: usize| format!("{ERROR_ID_PREFIX}{form}-{index}");
    let placed = RefCell::new(HashSet::new());
    let mut has_focus = false;
    let fields = ["input", "textarea", "select"].map(|tag| format!("{selector} {tag}"));
    let settings = RewriteStrSettings::new()
        .append_element_content_handler(element!(
            format!("{selector} [{ERROR_ATTRIBUTE}]"),
            |slot| {
                if let Some((index, (_, message))) = error_of(slot, ERROR_ATTRIBUTE)
                    && placed.borrow_mut().insert(index)
                {
                    // The id is on a child, since the app may have given the slot one of its own.
                    let text = format!(
                        r#"<span id="{}">{}</span>"#,
                        id(index),
                        encode_text(message)
                    );
                    slot.set_inner_content(&text, ContentType::Html);
                }
                Ok(())
            }
        ))
        .append_element_content_handler(element!(fields.join(","), |field| {
            let is_hidden = field
                .get_attribute("type")
                .is_some_and(|kind| kind.eq_ignore_ascii_case("hidden"));
            if let Some((index, _)) = error_of(field, "name").filter(|_| !is_hidden) {
                let others = field.get_attribute("aria-describedby").unwrap_or_default();
                field.set_attribute(
                    "aria-describedby",
                    format!("{others} {}", id(index)).trim_start(),
                )?;
                field.set_attribute("aria-invalid", "true")?;
                if !std::mem::replace(&mut has_focus, true) {
                    field.set_attribute("autofocus", "")?;
                }
            }
            Ok(())
        }));
    let html = rewrite_str(html, settings).ok()?;

    // A message with no place of its own goes last, where hydration doesn't look.
    let placed = placed.into_inner();
    let rest = errors
        .iter()
        .enumerate()
        .filter(|(index, _)| !placed.contains(index));
    let rest = rest.map(|(index, (name, message))| {
        let (name, id, message) = (encode_quoted_attribute(name), id(index), encode_text(message));
        format!(r#"<p class="{ERROR_CLASS}" {ERROR_ATTRIBUTE}="{name}"><span id="{id}">{message}</span></p>"#)
    });
    let rest: String = rest.collect();
    let settings = RewriteStrSettings::new()
        .append_element_content_handler(element!(selector, |form| {
            form.append(&rest, ContentType::Html);
            Ok(())
        }))
        .append_element_content_handler(element!(format!("{selector} [role=status]"), |status| {
            if has_focus {
                status.remove_attribute("autofocus");
            }
            Ok(())
        }));
    rewrite_str(&html, settings).ok()
}
