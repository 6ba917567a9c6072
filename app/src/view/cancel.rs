//! Cancelling an order.

use leptos::prelude::*;
use onceform::form::{
    FormOptions, FormStatus, OnceForm, Status, SubmitButton, Words, use_once_form,
};

use super::account::LiveAccount;
use super::fields::{FormError, Hidden};
use super::text::text;
use crate::api::CancelOrder;

/// It takes a checkbox and then a button, each in a column of its own. So clicks at one spot
/// cancel one order at most, however the list moves under them.
#[component]
pub(super) fn CancelForm(
    number: String,
    cancelled: Signal<bool>,
    live: LiveAccount,
) -> impl IntoView {
    let id = format!("cancel-{number}");
    let action = ServerAction::<CancelOrder>::new();
    let options = FormOptions {
        id: Some(id),
        wording,
        ..Default::default()
    };
    let form = use_once_form(action, options);
    // A refunded order needs the form only to show the answer to a submit without a script.
    if cancelled.get_untracked() && form.reply.read_untracked().is_none() {
        return None;
    }
    live.follow(form);
    let own_number = number.clone();
    Effect::new(move || {
        if matches!(form.status.get(), Status::Done | Status::Replayed) {
            live.cancelled_here.set(own_number.clone());
        }
    });
    let error = Signal::derive(move || action.value().get()?.err());

    Some(view! {
        <OnceForm action=form>
            <Hidden name="number" value=number />
            <fieldset class="controls" disabled=move || cancelled.get()>
                <label class="confirm">
                    <span>"Yes, cancel this order"</span>
                    <input type="checkbox" name="confirm" value="yes" required autocomplete="off" />
                </label>
                <SubmitButton attr:class="danger">{text("Cancel and refund")}</SubmitButton>
            </fieldset>
            <FormError error />
            <FormStatus />
        </OnceForm>
    })
}

fn wording(status: Status) -> Words {
    match status {
        Status::Done | Status::Replayed => Words::new(
            "Cancelled. The money is back in your wallet.",
            "Cancel it again",
        ),
        Status::Failed => Words::new("This order wasn't cancelled.", "Try again"),
        other => other.words(),
    }
}
