//! The order form.

use leptos::html;
use leptos::prelude::*;
use onceform::form::{
    FormOptions, FormStatus, OnceForm, Status, SubmitButton, Words, use_once_form,
};
use web_sys::{FormData, HtmlFormElement};

use super::Books;
use super::fields::{Field, FieldError, FormError};
use crate::api::PlaceOrder;
use crate::model::{PRODUCTS, Product, money, parse_quantity};

#[component]
pub(super) fn Checkout(books: Books) -> impl IntoView {
    let action = ServerAction::<PlaceOrder>::new();
    let form = use_once_form(
        action,
        FormOptions {
            wording,
            ..Default::default()
        },
    );
    let error = Signal::derive(move || action.value().get()?.err());
    books.follow(action.version().into());

    // Only WASM can keep a total true as the fields change, so without it none is shown.
    let element = NodeRef::<html::Form>::new();
    let total = RwSignal::new(None);
    let add_up = move || total.set(element.get().and_then(|form| total_cents(&form)));
    Effect::new(move || {
        // A reloaded form gets its fields back as its status changes.
        form.status.track();
        add_up();
    });

    view! {
        <section class="card checkout" aria-labelledby="checkout">
            <h2 id="checkout">"Checkout"</h2>
            <OnceForm action=form node_ref=element on:input=move |_| add_up()>
                <fieldset aria-describedby="product-error">
                    <legend>"Product"</legend>
                    <div class="products">{PRODUCTS.iter().enumerate().map(choice).collect_view()}</div>
                    <FieldError id="product-error" name="product" error />
                </fieldset>
                <div class="pair">
                    <Field id="quantity" name="quantity" label="Quantity" value="1" inputmode="numeric" required=true error />
                    <Field id="name" name="name" label="Name" value="Demo customer" autocomplete="name" required=true error />
                </div>
                <Field id="address" name="address" label="Delivery address" value="1 Example Street, Sampletown" autocomplete="street-address" required=true error />
                <div class="pay">
                    <p>"Paid from your wallet" <b>{move || total.get().map(money)}</b></p>
                    <SubmitButton attr:class="primary">"Place order"</SubmitButton>
                </div>
                <FormError error />
                <FormStatus />
            </OnceForm>
        </section>
    }
}

fn choice((index, product): (usize, &Product)) -> impl IntoView + use<> {
    view! {
        <label class="product">
            <input type="radio" name="product" value=product.id checked=index == 0 />
            <img src=format!("/products/{}.svg", product.id) alt="" width="160" height="112" />
            <b>{product.name}</b>
            <span>{money(product.cents)}</span>
        </label>
    }
}

fn total_cents(form: &HtmlFormElement) -> Option<i64> {
    let fields = FormData::new_with_form(form).ok()?;
    let product = Product::find(&fields.get("product").as_string()?)?;
    Some(product.cents * parse_quantity(&fields.get("quantity").as_string()?)?)
}

fn wording(status: Status) -> Words {
    match status {
        Status::Done => Words::new("Order placed. Thank you!", ""),
        Status::Replayed => Words::new("Order placed. We didn't send it twice.", "Order it again"),
        Status::Failed => Words::new("Your order wasn't placed.", "Try again"),
        other => other.words(),
    }
}
