//! The server functions. Tokens are bound to paths, so each has a fixed endpoint.
//!
//! Fields arrive as text, even when missing, so that a wrong one gets a message of the shop's own.

use leptos::prelude::*;
use leptos::server_fn::codec::GetUrl;

#[cfg(feature = "ssr")]
use crate::backend::{Customer, Delay};
use crate::model::{Account, Order, ShopError};
#[cfg(feature = "ssr")]
use crate::model::{Draft, ErrorKind};

/// Reads the wallet and one page of orders. The page starts after the order `before`, and grows
/// to include the order `through`.
#[server(endpoint = "account", input = GetUrl)]
pub async fn read_account(
    #[server(default)] before: String,
    #[server(default)] through: String,
) -> Result<Account, ShopError> {
    let customer = expect_context::<Customer>();
    let account = customer.account(&before, &through).await;
    account.inspect_err(set_status)
}

#[server(endpoint = "place-order")]
pub async fn place_order(
    #[server(default)] product: String,
    #[server(default)] quantity: String,
    #[server(default)] name: String,
    #[server(default)] address: String,
) -> Result<Order, ShopError> {
    let customer = expect_context::<Customer>();
    let draft = Draft {
        product,
        quantity,
        name,
        address,
    };
    if let Some(Delay(delay)) =
        with_context(|request: &http::request::Parts| request.extensions.get().copied()).flatten()
    {
        tracing::info!("slowing the handler");
        tokio::time::sleep(delay).await;
    }
    let submission = submission().await?;
    customer
        .place_order(&submission, &draft)
        .await
        .inspect_err(|error| refuse(&submission, error))
}

/// Saves a delivery note, and gives its new version. It replaces only the `version` that the field
/// was loaded with, or the `reported` one, which the form's latest answer saved or quoted.
#[server(endpoint = "save-note")]
pub async fn save_note(
    #[server(default)] number: String,
    #[server(default)] version: String,
    #[server(default)] reported: String,
    #[server(default)] note: String,
) -> Result<i64, ShopError> {
    let customer = expect_context::<Customer>();
    let seen: Vec<i64> = [version, reported]
        .iter()
        .filter_map(|version| version.parse().ok())
        .collect();
    let submission = submission().await?;
    customer
        .save_note(&submission, &number, &seen, &note)
        .await
        .inspect_err(|error| refuse(&submission, error))
}

/// Cancels an order and refunds it, if the checkbox `confirm` was ticked.
#[server(endpoint = "cancel-order")]
pub async fn cancel_order(
    #[server(default)] number: String,
    #[server(default)] confirm: String,
) -> Result<(), ShopError> {
    let customer = expect_context::<Customer>();
    let submission = submission().await?;
    customer
        .cancel_order(&submission, &number, confirm == "yes")
        .await
        .inspect_err(|error| refuse(&submission, error))
}

#[cfg(feature = "ssr")]
async fn submission() -> Result<onceform::Submission, ShopError> {
    leptos_axum::extract()
        .await
        .map_err(ShopError::from_server_fn_error)
}

#[cfg(feature = "ssr")]
fn refuse(submission: &onceform::Submission, error: &ShopError) {
    match error.fields.is_empty() {
        true => set_status(error),
        false => submission.reject(error.fields.clone()),
    }
}

/// Leptos answers every error with a 500, which would count a refusal as the shop's fault.
#[cfg(feature = "ssr")]
fn set_status(error: &ShopError) {
    expect_context::<leptos_axum::ResponseOptions>().set_status(match error.kind {
        ErrorKind::Invalid => http::StatusCode::UNPROCESSABLE_ENTITY,
        ErrorKind::Conflict => http::StatusCode::CONFLICT,
        ErrorKind::Unavailable => http::StatusCode::SERVICE_UNAVAILABLE,
    });
}
