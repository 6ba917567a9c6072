//! The form, its button and its status line.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use leptos::{context::Provider, html, prelude::*};

use super::{
    FormHandle, Status,
    opening::{FAMILY_ATTRIBUTE, REPLY_ATTRIBUTE},
    seek::Seek,
};
use crate::{
    client::markup::{ID_ATTRIBUTE, PREFIX_ATTRIBUTE, USER_ATTRIBUTE},
    protocol::{
        ERROR_ATTRIBUTE, ERROR_CLASS, FORM_FIELD, PAGE_FIELD, REPEATABLE_FIELD, SPENT_FIELD,
        TOKEN_FIELD,
    },
};

/// Whether the form's children have placed its status line.
#[derive(Clone, Default)]
struct StatusPlaced(Arc<AtomicBool>);

/// A `<form>` that takes effect once, however often it is submitted.
///
/// It drives a `ServerAction`'s `pending`, `input`, `value` and `version`, as `ActionForm` does.
/// Add `attr:enctype="multipart/form-data"` to upload files.
#[component]
pub fn OnceForm(
    /// A `ServerAction`, the path of a guarded route, or a handle from
    /// [`use_once_form`](super::use_once_form).
    #[prop(into)]
    action: FormHandle,
    /// Receives the `<form>` element.
    #[prop(optional)]
    node_ref: NodeRef<html::Form>,
    /// The fields and buttons. A [`FormStatus`] follows them, unless it is among them.
    children: Children,
) -> impl IntoView {
    let core = action.core();
    let opening = core.opening.clone();
    #[cfg(target_arch = "wasm32")]
    super::browser::mount(node_ref, core.clone());

    let mut kits_fields = [
        hidden(TOKEN_FIELD, &opening.token),
        hidden(FORM_FIELD, opening.id.as_deref().unwrap_or_default()),
        hidden(PAGE_FIELD, &opening.page),
        hidden(SPENT_FIELD, opening.spent.as_deref().unwrap_or_default()),
    ]
    .concat();
    if core.options.repeatable {
        kits_fields += &hidden(REPEATABLE_FIELD, "1");
    }
    let content = move || {
        let placed = StatusPlaced::default();
        provide_context(placed.clone());
        let children = children();
        (children, (!placed.0.load(Relaxed)).then(FormStatus))
    };
    html::form()
        .attr("action", core.target.url.clone())
        // Outside a dialog this method sends nothing, so an unguarded form can't run unguarded.
        .attr(
            "method",
            if opening.misconfigured {
                "dialog"
            } else {
                "post"
            },
        )
        .attr(ID_ATTRIBUTE, opening.id)
        .attr(FAMILY_ATTRIBUTE, core.seat.attribute(opening.family))
        .attr(PREFIX_ATTRIBUTE, opening.prefix)
        .attr(USER_ATTRIBUTE, opening.user)
        .attr(REPLY_ATTRIBUTE, opening.encoded_reply)
        .node_ref(node_ref)
        .child((
            // Hydration doesn't look inside, so whatever an extension puts there does no harm.
            html::span().attr("hidden", true).inner_html(kits_fields),
            view! { <Provider value=action>{content()}</Provider> },
        ))
}

fn hidden(name: &str, value: &str) -> String {
    // The browser's client fills in the values.
    #[cfg(target_arch = "wasm32")]
    let value = if name == REPEATABLE_FIELD { value } else { "" };
    #[cfg(not(target_arch = "wasm32"))]
    let value = &html_escape::encode_double_quoted_attribute(value);
    // Without `autocomplete`, Firefox puts the previous page's token back after a reload.
    let (start, end) = (r#"<input type="hidden" name=""#, r#"" autocomplete="off">"#);
    [start, name, r#"" value=""#, value, end].concat()
}

/// A submit button that is disabled in the same event as its click, until the form has an answer.
///
/// [`OnceForm`] does that to a plain `<button>` too. This one also carries the form's status in
/// `data-state`, for styling.
#[component]
pub fn SubmitButton(
    /// The label.
    children: Children,
) -> impl IntoView {
    let status = use_context::<FormHandle>().map(|form| form.status);
    let state = move || status.map_or(Status::Ready, |status| status.get()).name();
    let button = html::button()
        .attr("type", "submit")
        // Without this, Firefox keeps a button disabled across a reload.
        .attr("autocomplete", "off")
        .attr("data-state", state)
        .child(children());
    (Seek("button[data-state]"), button)
}

/// The status line of the [`OnceForm`] around it, with the controls that the status calls for:
/// "Check again", or a checkbox and then "Try again", "Send again" or "Send as new".
///
/// It renders `<div class="onceform-status" data-state="…">` around `<p role="status">` and those
/// controls, with no styling.
#[component]
pub fn FormStatus() -> impl IntoView {
    let form: FormHandle = use_context().expect("<FormStatus/> belongs inside an <OnceForm>");
    if let Some(placed) = use_context::<StatusPlaced>() {
        placed.0.store(true, Relaxed);
    }
    let line = html::div().attr("class", "onceform-status");
    #[cfg(target_arch = "wasm32")]
    let line = {
        let node_ref = NodeRef::new();
        super::browser::follow_status(node_ref, form);
        line.node_ref(node_ref)
            .inner_html(r#"<p role="status" tabindex="-1"></p>"#)
    };
    #[cfg(not(target_arch = "wasm32"))]
    let line = line
        .attr("data-state", form.status.get_untracked().name())
        .inner_html(untrack(|| super::server::status_html(form)));
    (Seek(".onceform-status"), line)
}

/// The place for one field's message from [`FieldErrors`](crate::FieldErrors).
///
/// It renders an empty `<p class="onceform-error">`, with no styling.
#[component]
pub fn FieldError(
    /// The field's name. The empty name stands for the form as a whole.
    #[prop(into)]
    name: String,
) -> impl IntoView {
    // Hydration doesn't look inside, where the kit writes the message.
    let slot = html::p()
        .attr("class", ERROR_CLASS)
        .attr(ERROR_ATTRIBUTE, name)
        .inner_html("");
    (Seek("[data-onceform-error]"), slot)
}
