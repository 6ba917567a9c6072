//! The shop's page and API, each for the visitor that a cookie names.

use app::backend::{Customer, Shop};
use app::model::{Order, ShopError};
use app::{App, ROOT_ID};
use axum::extract::{Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use axum_extra::extract::cookie::{Cookie, CookieJar, SameSite};
use leptos::prelude::*;

use crate::frame::{Frame, Tab};
use crate::lab::switches::Switches;

const VISITOR_COOKIE: &str = "shop_visitor";

/// Gives the request its [`Customer`], and a new visitor their cookie.
pub async fn identify(
    State(shop): State<Shop>,
    jar: CookieJar,
    mut request: Request,
    next: Next,
) -> Response {
    let known = jar
        .get(VISITOR_COOKIE)
        .and_then(|cookie| u128::from_str_radix(cookie.value(), 16).ok());
    let visitor = format!("{:032x}", known.unwrap_or_else(rand::random));
    let https = request
        .headers()
        .get("x-forwarded-proto")
        .is_some_and(|scheme| scheme == "https");
    request
        .extensions_mut()
        .insert(shop.customer(visitor.clone()));

    let mut response = next.run(request).await;
    response
        .headers_mut()
        .entry(header::CACHE_CONTROL)
        .or_insert(HeaderValue::from_static("private, no-cache"));
    if known.is_some() {
        return response;
    }
    let cookie = Cookie::build((VISITOR_COOKIE, visitor))
        .path("/")
        .http_only(true)
        .secure(https)
        .same_site(SameSite::Lax)
        .permanent();
    (jar.add(cookie), response).into_response()
}

/// What the page needs to know of the server.
#[derive(Clone)]
pub struct Site {
    pub options: LeptosOptions,
    pub lab: bool,
}

pub async fn page(
    State(Site { options, lab }): State<Site>,
    Extension(customer): Extension<Customer>,
    request: Request,
) -> Result<Response, Response> {
    let account = customer.account().await.map_err(unavailable)?;
    let page = move || {
        let scripts = view! {
            <AutoReload options=options.clone() />
            <HydrationScripts options=options.clone() />
        };
        view! {
            <Frame
                tab=Tab::Shop
                lab
                heading="Click all you like. Pay once."
                intro="Hammer the button, reload halfway or pull the network cable. You get one order, and your wallet is debited once."
                scripts=scripts.into_any()
            >
                <div class="stack">
                    <div id=ROOT_ID class="columns"><App /></div>
                    {lab.then(Switches)}
                </div>
            </Frame>
        }
    };
    let render =
        leptos_axum::render_app_async_with_context(move || provide_context(account.clone()), page);
    Ok(render(request).await)
}

pub async fn server_function(
    Extension(customer): Extension<Customer>,
    request: Request,
) -> impl IntoResponse {
    leptos_axum::handle_server_fns_with_context(move || provide_context(customer.clone()), request)
        .await
}

pub async fn orders(
    Extension(customer): Extension<Customer>,
) -> Result<Json<Vec<Order>>, Response> {
    customer.all_orders().await.map(Json).map_err(unavailable)
}

fn unavailable(error: ShopError) -> Response {
    (
        StatusCode::SERVICE_UNAVAILABLE,
        [(header::RETRY_AFTER, "1")],
        error.message,
    )
        .into_response()
}
