//! The page's live part.

mod checkout;
mod fields;
mod orders;

use leptos::prelude::*;
use leptos::server::SharedValue;
use leptos::task::spawn_local;

use crate::api::read_account;
use crate::model::{Account, money};
use checkout::Checkout;
use orders::Orders;

/// The checkout, the wallet and the orders. The server provides the [`Account`] as context.
#[component]
pub fn App() -> impl IntoView {
    let books = Books {
        account: RwSignal::new(SharedValue::new(expect_context::<Account>).into_inner()),
        stale: RwSignal::new(false),
        latest_read: StoredValue::new(0),
    };
    view! {
        <Checkout books />
        <div class="stack">
            <section class="card wallet" aria-labelledby="wallet">
                <h2 id="wallet">"Your wallet"</h2>
                <p>{move || money(books.account.read().balance_cents)}</p>
            </section>
            <p class="notice bad" role="alert" hidden=move || !books.stale.get()>
                "Your wallet and orders may be out of date. Reload the page to see them."
            </p>
            <Orders books />
        </div>
    }
}

/// The visitor's account, as last read.
#[derive(Clone, Copy)]
struct Books {
    account: RwSignal<Account>,
    stale: RwSignal<bool>,
    latest_read: StoredValue<u32>,
}

impl Books {
    /// Reads the account again each time an action gets an answer.
    fn follow(self, answers: Signal<usize>) {
        Effect::watch(
            move || answers.get(),
            move |_, _, _| spawn_local(self.read()),
            false,
        );
    }

    async fn read(self) {
        let this_read = self.latest_read.get_value() + 1;
        self.latest_read.set_value(this_read);
        let account = read_account().await;
        // Answers can overtake each other.
        if self.latest_read.get_value() == this_read {
            self.stale.set(account.is_err());
            if let Ok(account) = account {
                self.account.set(account);
            }
        }
    }
}
