//! The form, its button and its status line.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use leptos::{context::Provider, html, prelude::*};

use super::{
    FormHandle, Status,
    opening::{FAMILY_ATTRIBUTE, ID_ATTRIBUTE, PREFIX_ATTRIBUTE, REPLY_ATTRIBUTE, USER_ATTRIBUTE},
};
use crate::protocol::{AGAIN_FIELD, FORM_FIELD, PAGE_FIELD, SPENT_FIELD, TOKEN_FIELD};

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
        .attr(ID_ATTRIBUTE, opening.id.clone())
        .attr(FAMILY_ATTRIBUTE, core.seat.attribute(opening.family))
        .attr(PREFIX_ATTRIBUTE, opening.prefix)
        .attr(USER_ATTRIBUTE, opening.user)
        .attr(REPLY_ATTRIBUTE, opening.encoded_reply)
        .node_ref(node_ref)
        .child((
            [
                hidden(TOKEN_FIELD, opening.token),
                hidden(FORM_FIELD, opening.id.unwrap_or_default()),
                hidden(PAGE_FIELD, opening.page),
                hidden(SPENT_FIELD, opening.spent),
            ],
            view! { <Provider value=action>{content()}</Provider> },
        ))
}

fn hidden(name: &'static str, value: String) -> impl IntoView {
    // Without `autocomplete`, Firefox puts the previous page's token back after a reload.
    view! { <input type="hidden" name=name value=value autocomplete="off" /> }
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
    html::button()
        .attr("type", "submit")
        // Without this, Firefox keeps a button disabled across a reload.
        .attr("autocomplete", "off")
        .attr("data-state", state(status))
        .child(children())
}

/// The status line of the [`OnceForm`] around it, with the button that the status calls for:
/// "Try again", "Check again", "Send again" or "Send as new".
///
/// It renders `<div class="onceform-status" data-state="…">` around `<p role="status">` and any
/// `<button>`, with no styling.
#[component]
pub fn FormStatus() -> impl IntoView {
    let form: FormHandle = use_context().expect("<FormStatus/> belongs inside an <OnceForm>");
    if let Some(placed) = use_context::<StatusPlaced>() {
        placed.0.store(true, Relaxed);
    }
    let is_native_result = cfg!(not(target_arch = "wasm32")) && form.core().opening.reply.is_some();
    // Enter presses a form's first submit button, so this is one only where no script will listen.
    let kind = if is_native_result { "submit" } else { "button" };
    let button = move || {
        let label = form.words().button.into_owned();
        (!label.is_empty())
            .then(|| view! { <button type=kind name=AGAIN_FIELD value="1">{label}</button> })
    };
    view! {
        <div class="onceform-status" data-state=state(Some(form.status))>
            <p role="status" tabindex="-1" autofocus=is_native_result>
                {move || form.words().message.into_owned()}
            </p>
            {button}
        </div>
    }
}

fn state(status: Option<ReadSignal<Status>>) -> impl Fn() -> &'static str + Send + Clone {
    move || status.map_or(Status::Ready, |status| status.get()).name()
}
