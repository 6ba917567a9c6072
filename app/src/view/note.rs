//! An order's delivery note.

use leptos::prelude::*;
use onceform::form::{
    FormOptions, FormStatus, OnceForm, Status, SubmitButton, Words, use_once_form,
};

use super::account::LiveAccount;
use super::fields::{Field, FormError, Hidden};
use super::text::text;
use crate::api::SaveNote;
use crate::model::Order;

/// Only a version of the note that the person has seen can be replaced, and they see one in two
/// ways. `version` came with the field's text, and the kit keeps the two together when it puts
/// typing back. `reported` came with the latest answer, which saved it or quoted it in a clash.
#[component]
pub(super) fn NoteForm(order: Order, cancelled: Signal<bool>, live: LiveAccount) -> impl IntoView {
    let id = format!("note-{}", order.number);
    let action = ServerAction::<SaveNote>::new();
    let options = FormOptions {
        id: Some(id.clone()),
        // Saving the same words again changes nothing, so there is nothing to ask.
        repeatable: true,
        wording,
        ..Default::default()
    };
    let form = use_once_form(action, options);
    // A refunded order needs the form only to show the answer to a submit without a script.
    if order.cancelled && form.reply.read_untracked().is_none() {
        return None;
    }
    live.follow(form);
    let error = Signal::derive(move || action.value().get()?.err());

    let reported = Memo::new(move |earlier: Option<&Option<i64>>| {
        let answer = action.value().get();
        let version =
            answer.and_then(|answer| answer.map_or_else(|error| error.note_version, Some));
        version.or(earlier.copied().flatten())
    });
    let reported = move || {
        reported
            .get()
            .map(|version| version.to_string())
            .unwrap_or_default()
    };

    // Without `autocomplete`, Back and reload would put old typing beside a newer version.
    Some(view! {
        <OnceForm action=form attr:autocomplete="off">
            <Hidden name="number" value=order.number />
            <Hidden name="version" value=order.note_version.to_string() />
            <span hidden><input type="hidden" name="reported" value=reported data-onceform-fresh="" /></span>
            <fieldset class="controls" disabled=move || cancelled.get()>
                <Field id name="note" label="Delivery note" value=order.note />
                <SubmitButton>{text("Save note")}</SubmitButton>
            </fieldset>
            <FormError error />
            <FormStatus />
        </OnceForm>
    })
}

fn wording(status: Status) -> Words {
    match status {
        Status::Done | Status::Replayed => Words::new("Note saved.", "Save it again"),
        Status::Failed => Words::new("Your note wasn't saved.", "Try again"),
        other => other.words(),
    }
}
