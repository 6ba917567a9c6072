//! The server functions. Tokens are bound to paths, so each has a fixed endpoint.
//!
//! Fields arrive as text, even when missing, so that a wrong one gets a message beside it.

use leptos::prelude::*;
use leptos::server_fn::codec::GetUrl;

#[cfg(feature = "ssr")]
use crate::backend::{Customer, Draft};
use crate::model::{Account, Order, ShopError};

#[server(endpoint = "account", input = GetUrl)]
pub async fn read_account() -> Result<Account, ShopError> {
    expect_context::<Customer>().account().await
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
    customer
        .place_order(&submission().await?, &draft)
        .await
        .inspect_err(mark_bad_input)
}

/// Saves a delivery note over the `version` that the page showed, and gives the new version.
#[server(endpoint = "save-note")]
pub async fn save_note(
    number: String,
    version: i64,
    #[server(default)] note: String,
) -> Result<i64, ShopError> {
    let customer = expect_context::<Customer>();
    customer
        .save_note(&submission().await?, &number, version, &note)
        .await
        .inspect_err(mark_bad_input)
}

#[server(endpoint = "cancel-order")]
pub async fn cancel_order(number: String) -> Result<(), ShopError> {
    let customer = expect_context::<Customer>();
    customer.cancel_order(&submission().await?, &number).await
}

#[cfg(feature = "ssr")]
async fn submission() -> Result<onceform::Submission, ShopError> {
    leptos_axum::extract()
        .await
        .map_err(ShopError::from_server_fn_error)
}

/// Leptos answers every error with a 500, which would count a typing slip as the shop's fault.
#[cfg(feature = "ssr")]
fn mark_bad_input(error: &ShopError) {
    if !error.fields.is_empty() {
        expect_context::<leptos_axum::ResponseOptions>()
            .set_status(http::StatusCode::UNPROCESSABLE_ENTITY);
    }
}
