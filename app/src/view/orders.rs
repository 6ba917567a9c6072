//! The list of orders, each with its delivery note and its way to cancel.

use leptos::prelude::*;
use onceform::form::{
    FormOptions, FormStatus, OnceForm, Status, SubmitButton, Words, use_once_form,
};

use super::Books;
use super::fields::{Field, FormError};
use crate::api::{CancelOrder, SaveNote};
use crate::model::{Order, money};

#[component]
pub(super) fn Orders(books: Books) -> impl IntoView {
    let account = books.account;
    view! {
        <section class="card orders" aria-labelledby="orders">
            <h2 id="orders">"Your orders"</h2>
            <p class="hint" hidden=move || !account.read().orders.is_empty()>
                "None yet. However often you click, one will appear here."
            </p>
            <ol>
                <For each=move || account.get().orders key=|order| order.number.clone() let:order>
                    <OrderRow order books />
                </For>
            </ol>
            <p class="hint" hidden=move || !account.read().more>
                "These are the latest. " <a href="/api/orders">"All your orders, as JSON"</a>
            </p>
        </section>
    }
}

#[component]
fn OrderRow(order: Order, books: Books) -> impl IntoView {
    let number = order.number.clone();
    let cancelled = Signal::derive(move || {
        let orders = &books.account.read().orders;
        orders
            .iter()
            .any(|order| order.number == number && order.cancelled)
    });
    // The forms of an order that is cancelled on this page stay, so that focus isn't lost.
    let forms = (!order.cancelled).then(|| {
        view! {
            <div hidden=move || cancelled.get()><NoteForm order=order.clone() /></div>
            <CancelForm number=order.number.clone() cancelled books />
        }
    });
    view! {
        <li class=move || if cancelled.get() { "order cancelled" } else { "order" }>
            <div class="order-line">
                <h3>{format!("{} × {}", order.quantity, order.product)}</h3>
                <b>{money(order.total_cents)}</b>
            </div>
            <p class="hint">
                <code>{order.number}</code>
                <span class="badge">{move || if cancelled.get() { "Refunded" } else { "Placed" }}</span>
            </p>
            <p class="hint"><bdi>{order.name}</bdi> ", " <bdi>{order.address}</bdi></p>
            {forms}
        </li>
    }
}

#[component]
fn NoteForm(order: Order) -> impl IntoView {
    let id = format!("note-{}", order.number);
    let action = ServerAction::<SaveNote>::new();
    let options = FormOptions {
        id: Some(id.clone()),
        wording: note_wording,
        ..Default::default()
    };
    let form = use_once_form(action, options);
    let error = Signal::derive(move || action.value().get()?.err());

    // The newest version that this person has seen, in the field or quoted in a clash. Following
    // the account instead would let them overwrite a note that they never read.
    let version = Memo::new(move |seen: Option<&i64>| {
        let told = action
            .value()
            .get()
            .and_then(|answer| answer.map_or_else(|error| error.note_version, Some));
        told.unwrap_or(0).max(*seen.unwrap_or(&order.note_version))
    });

    view! {
        <OnceForm action=form>
            <input type="hidden" name="number" value=order.number />
            <input type="hidden" name="version" value=move || version.get().to_string() />
            <Field id name="note" label="Delivery note" value=order.note error />
            <SubmitButton>"Save note"</SubmitButton>
            <FormError error />
            <FormStatus />
        </OnceForm>
    }
}

#[component]
fn CancelForm(number: String, cancelled: Signal<bool>, books: Books) -> impl IntoView {
    let action = ServerAction::<CancelOrder>::new();
    let id = Some(format!("cancel-{number}"));
    let form = use_once_form(
        action,
        FormOptions {
            id,
            wording: cancel_wording,
            ..Default::default()
        },
    );
    let error = Signal::derive(move || action.value().get()?.err());
    books.follow(action.version().into());

    view! {
        <OnceForm action=form>
            <input type="hidden" name="number" value=number />
            <SubmitButton attr:class="quiet" attr:aria-disabled=move || cancelled.get().then_some("true")>
                "Cancel and refund"
            </SubmitButton>
            <FormError error />
            <FormStatus />
        </OnceForm>
    }
}

fn note_wording(status: Status) -> Words {
    match status {
        Status::Done | Status::Replayed => Words::new("Note saved.", "Save it again"),
        Status::Failed => Words::new("Your note wasn't saved.", "Try again"),
        other => other.words(),
    }
}

fn cancel_wording(status: Status) -> Words {
    match status {
        Status::Done | Status::Replayed => {
            Words::new("Cancelled. The money is back in your wallet.", "")
        }
        other => other.words(),
    }
}
