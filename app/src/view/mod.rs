//! The page's live part.

mod account;
mod cancel;
mod checkout;
mod fields;
mod note;
mod orders;
mod text;

use leptos::prelude::*;
use leptos::server::SharedValue;

use crate::model::{Screen, money};
use account::LiveAccount;
use checkout::Checkout;
use orders::Orders;

/// The wallet and the orders, beside the checkout if the page has one. The server provides the
/// [`Screen`] and the [`Account`](crate::model::Account) as context.
#[component]
pub fn App() -> impl IntoView {
    let (draft, before) = match SharedValue::new(expect_context::<Screen>).into_inner() {
        Screen::Checkout(draft) => (Some(draft), String::new()),
        Screen::Orders { before } => (None, before),
    };
    let live = LiveAccount::new(before);
    let beside_checkout = draft.is_some();
    view! {
        {draft.map(|draft| view! { <Checkout draft live /> })}
        <div class="stack">
            <section class="card wallet" aria-labelledby="wallet">
                <h2 id="wallet">"Your wallet"</h2>
                <span role="alert" hidden=move || !live.stale.get() inner_html="May be out of date" />
                <p inner_html=move || money(live.account.read().balance_cents) />
            </section>
            <Orders live beside_checkout />
        </div>
    }
}
