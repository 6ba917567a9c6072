//! A page of the list of orders.

use leptos::prelude::*;

use super::account::LiveAccount;
use super::cancel::CancelForm;
use super::note::NoteForm;
use super::text::escape;
use crate::model::{Order, money};

/// A browser sends one form at a time, so no server can keep what was typed in another.
const UNSENT_TYPING: &str = "<p class=\"hint\">Changing an order reloads this page, with the checkout as you \
    last sent it. To keep what you are typing there, \
    <a href=\"/orders\" target=\"_blank\">open your orders in a new tab</a>.</p>";

#[component]
pub(super) fn Orders(live: LiveAccount, beside_checkout: bool) -> impl IntoView {
    let account = live.account;
    let warns = beside_checkout && !account.read_untracked().orders.is_empty();
    let newer = move || account.read().newer.as_deref().map(page_address);
    let older = move || {
        let account = account.read();
        account.more.then(|| page_address(&account.oldest()))
    };
    view! {
        <section class="card orders" aria-labelledby="orders">
            <h2 id="orders">"Your orders"</h2>
            <p
                class="hint"
                hidden=move || !account.read().orders.is_empty()
                inner_html="None yet. However often you click, one will appear here."
            />
            <noscript inner_html=if warns { UNSENT_TYPING } else { "" } />
            <ol>
                <For each=move || account.get().orders key=|order| order.number.clone() let:order>
                    <OrderRow order live />
                </For>
            </ol>
            <nav aria-label="More orders" hidden=move || newer().or_else(older).is_none()>
                <a rel="prev" href=newer hidden=move || newer().is_none() inner_html="Newer orders" />
                <a rel="next" href=older hidden=move || older().is_none() inner_html="Older orders" />
            </nav>
        </section>
    }
}

fn page_address(before: &str) -> String {
    match before {
        "" => "/orders".to_owned(),
        number => format!("/orders?before={number}"),
    }
}

/// The forms of an order that is cancelled on this page stay, disabled, so that nothing moves.
#[component]
fn OrderRow(order: Order, live: LiveAccount) -> impl IntoView {
    let number = order.number.clone();
    let cancelled = Signal::derive(move || live.is_cancelled(&number));
    let recipient = format!(
        "<bdi>{}</bdi>, <bdi>{}</bdi>",
        escape(&order.name),
        escape(&order.address)
    );
    view! {
        <li class=move || if cancelled.get() { "order cancelled" } else { "order" }>
            <div class="order-line">
                <h3 inner_html=escape(format!("{} × {}", order.quantity, order.product)) />
                <b inner_html=money(order.total_cents) />
            </div>
            <p class="hint">
                <code inner_html=escape(&order.number) />
                <span class="badge" inner_html=move || if cancelled.get() { "Refunded" } else { "Placed" } />
            </p>
            <p class="hint" inner_html=recipient />
            <NoteForm order=order.clone() cancelled live />
            <CancelForm number=order.number.clone() cancelled live />
        </li>
    }
}
