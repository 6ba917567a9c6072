//! The page's copy of the visitor's account, and what keeps it true.

use std::time::Duration;

use leptos::prelude::*;
use leptos::server::SharedValue;
use leptos::task::spawn_local;
use onceform::form::{FormHandle, Status};

use crate::api::read_account;
use crate::model::Account;

const RETRY_AFTER: Duration = Duration::from_secs(3);

/// The visitor's account, as last read.
#[derive(Clone, Copy)]
pub struct LiveAccount {
    pub account: RwSignal<Account>,
    /// Whether the latest read failed.
    pub stale: RwSignal<bool>,
    /// The number of the order that this page last cancelled.
    pub cancelled_here: RwSignal<String>,
    /// The order that the list starts after, if it isn't the first page.
    before: StoredValue<String>,
    latest_read: StoredValue<u32>,
}

impl LiveAccount {
    /// Starts from the [`Account`] that the server provides as context.
    pub fn new(before: String) -> Self {
        let live = Self {
            account: RwSignal::new(SharedValue::new(expect_context::<Account>).into_inner()),
            stale: RwSignal::new(false),
            cancelled_here: RwSignal::default(),
            before: StoredValue::new(before),
            latest_read: StoredValue::new(0),
        };
        // The person is back, from another tab, another page or no network.
        Effect::new(move || {
            for event in ["visibilitychange", "online"] {
                // The app lives as long as the page, so these are never removed.
                _ = window_event_listener_untyped(event, move |_| {
                    if !document().hidden() {
                        live.refresh();
                    }
                });
            }
        });
        live
    }

    /// Reads the account again each time a form comes to rest, on a replay as on a first answer.
    pub fn follow(self, form: FormHandle) {
        Effect::watch(
            move || form.status.get(),
            move |status, _, _| {
                if !status.is_busy() && *status != Status::Ready {
                    self.refresh();
                }
            },
            false,
        );
    }

    pub fn is_cancelled(self, number: &str) -> bool {
        let orders = &self.account.read().orders;
        orders
            .iter()
            .any(|order| order.number == number && order.cancelled)
    }

    /// Reads the account, and keeps trying until it has it.
    pub fn refresh(self) {
        let this_read = self.latest_read.get_value() + 1;
        self.latest_read.set_value(this_read);
        // Answers can overtake each other.
        let is_latest = move || self.latest_read.get_value() == this_read;
        // An order that left the list would take a half-typed note with it.
        let oldest = self.account.read_untracked().oldest();
        spawn_local(async move {
            let account = read_account(self.before.get_value(), oldest).await;
            if !is_latest() {
                return;
            }
            self.stale.set(account.is_err());
            match account {
                Ok(account) => self.account.set(account),
                Err(_) => set_timeout(
                    move || {
                        if is_latest() {
                            self.refresh();
                        }
                    },
                    RETRY_AFTER,
                ),
            }
        });
    }
}
