//! The order form.

use leptos::html;
use leptos::prelude::*;
use onceform::form::{
    FieldError, FormOptions, FormStatus, OnceForm, Status, SubmitButton, Words, use_once_form,
};
use web_sys::{FormData, HtmlFormElement};

use super::account::LiveAccount;
use super::fields::{Field, FormError};
use super::text::{escape, text};
use crate::api::PlaceOrder;
use crate::model::{Draft, PRODUCTS, Product, money};
use crate::quantity::parse_quantity;

/// Whether the order that the form placed has since been cancelled.
#[derive(Clone, Copy)]
struct OrderCancelled(Memo<bool>);

#[component]
pub(super) fn Checkout(draft: Draft, live: LiveAccount) -> impl IntoView {
    let action = ServerAction::<PlaceOrder>::new();
    let cancelled = Memo::new(
        move |_| matches!(&*action.value().read(), Some(Ok(order)) if live.is_cancelled(&order.number)),
    );
    provide_context(OrderCancelled(cancelled));
    let options = FormOptions {
        wording,
        ..Default::default()
    };
    let form = use_once_form(action, options);
    let error = Signal::derive(move || action.value().get()?.err());
    live.follow(form);

    // A press on a spent form may send nothing, and its order may have been cancelled elsewhere.
    let check_order = move |_| {
        if form.status.get_untracked() == Status::Replayed {
            live.refresh();
        }
    };
    // Once its order is cancelled, the same details are a new order. But when a repeat is what
    // brought that to light, the person is owed its answer, which says what became of the order.
    Effect::new(move || {
        if cancelled.get() && form.status.get() == Status::Done {
            form.reset();
        }
    });
    Effect::watch(
        move || live.cancelled_here.get(),
        move |number, _, _| {
            if matches!(&*action.value().read_untracked(), Some(Ok(order)) if order.number == *number)
            {
                form.reset();
            }
        },
        false,
    );

    // Only WASM can keep a total true as the fields change, so without it none is shown.
    let element = NodeRef::<html::Form>::new();
    let total = RwSignal::new(None);
    let add_up = move || total.set(element.get().and_then(|form| total_cents(&form)));
    Effect::new(move || {
        // A reloaded form gets its fields back as its status changes.
        form.status.track();
        add_up();
    });

    let choices = PRODUCTS
        .iter()
        .map(|product| choice(product, product.id == draft.product));
    let choices = choices.collect_view();
    view! {
        <section class="card checkout" aria-labelledby="checkout">
            <h2 id="checkout">"Checkout"</h2>
            <OnceForm action=form node_ref=element on:input=move |_| add_up() on:submit=check_order>
                <fieldset>
                    <legend>"Product"</legend>
                    <div class="products">{choices}</div>
                    <FieldError name="product" />
                </fieldset>
                <div class="pair">
                    <Field id="quantity" name="quantity" label="Quantity" value=draft.quantity inputmode="numeric" required=true />
                    <Field id="name" name="name" label="Name" value=draft.name autocomplete="name" required=true />
                </div>
                <Field id="address" name="address" label="Delivery address" value=draft.address autocomplete="street-address" required=true />
                <div class="pay">
                    <p>
                        <span>"Paid from your wallet"</span>
                        <b inner_html=move || total.get().map(money).unwrap_or_default() />
                    </p>
                    <SubmitButton attr:class="primary">{text("Place order")}</SubmitButton>
                </div>
                <div class="outcome">
                    <FormError error />
                    <FormStatus />
                </div>
            </OnceForm>
        </section>
    }
}

fn choice(product: &Product, checked: bool) -> impl IntoView + use<> {
    view! {
        <label class="product">
            <img src=format!("/products/{}.svg", product.id) alt="" width="160" height="112" />
            <b inner_html=escape(product.name) />
            <span inner_html=money(product.cents) />
            <input type="radio" name="product" value=product.id checked=checked />
        </label>
    }
}

fn total_cents(form: &HtmlFormElement) -> Option<i64> {
    let fields = FormData::new_with_form(form).ok()?;
    let product = Product::find(&fields.get("product").as_string()?)?;
    Some(product.cents * parse_quantity(&fields.get("quantity").as_string()?)?)
}

fn wording(status: Status) -> Words {
    let cancelled = use_context().is_some_and(|OrderCancelled(cancelled)| cancelled.get());
    let message = match status {
        Status::Done | Status::Replayed if cancelled => {
            "You placed this order and then cancelled it. No new one was placed."
        }
        Status::Done => "Order placed. Thank you!",
        Status::Replayed => "Order placed earlier. We didn't send it twice.",
        Status::Failed => return Words::new("Your order wasn't placed.", "Try again"),
        other => return other.words(),
    };
    Words::new(message, "Order it again")
}
