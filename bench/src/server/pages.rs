//! A Leptos page with one form, as `OnceForm` behind the guard or as `ActionForm` without it.

use anyhow::Result;
use axum::{
    Router,
    routing::{get, post},
};
use leptos::{either::Either, prelude::*};
use leptos_axum::{generate_route_list, handle_server_fns, render_app_to_stream};
use onceform::form::{OnceForm, SubmitButton};

use super::{
    Guard, RECEIPT, Settings,
    app::{count_run, onceform},
};

pub const PAGE: &str = "/checkout";
pub const SERVER_FN: &str = "/api/place_order";

#[server(endpoint = "place_order")]
async fn place_order(sku: String, quantity: u32) -> Result<String, ServerFnError> {
    std::hint::black_box((sku, quantity));
    count_run();
    Ok(RECEIPT.into())
}

fn checkout(guarded: bool) -> impl IntoView {
    let action = ServerAction::<PlaceOrder>::new();
    let fields = || {
        view! {
            <label>"Product" <input name="sku" value="SKU-000000" /></label>
            <label>"Quantity" <input name="quantity" value="1" /></label>
        }
    };
    let form = match guarded {
        true => Either::Left(view! {
            <OnceForm action=action>{fields()} <SubmitButton>"Place order"</SubmitButton></OnceForm>
        }),
        false => Either::Right(view! {
            <ActionForm action=action>{fields()} <button>"Place order"</button></ActionForm>
        }),
    };
    view! {
        <!DOCTYPE html>
        <html lang="en">
            <head><title>"Checkout"</title></head>
            <body>{form}</body>
        </html>
    }
}

pub async fn router(settings: &Settings) -> Result<Router> {
    // This also starts Leptos's executor.
    generate_route_list(|| ());
    let guarded = settings.guard == Guard::Forms;
    let router = Router::new()
        .route(PAGE, get(render_app_to_stream(move || checkout(guarded))))
        .route(SERVER_FN, post(handle_server_fns));
    if !guarded {
        return Ok(router);
    }
    let once = onceform(settings.redis_url.as_deref()).await?;
    Ok(router.layer(once.forms().server_fn::<PlaceOrder>()))
}
