//! The shop's pages and API, each for the visitor that a cookie names.

use app::backend::{Customer, Shop};
use app::model::{Account, Order, Screen, ShopError};
use app::{App, ROOT_ID};
use axum::body::Body;
use axum::extract::{Query, Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use axum_extra::extract::cookie::{Cookie, CookieJar, SameSite};
use leptos::prelude::*;
use serde::Deserialize;

use crate::frame::{Frame, Intro, Tab};
use crate::lab::switches::Switches;
use crate::last_sent::LastSent;

const VISITOR_COOKIE: &str = "shop_visitor";
/// Chromium's Back shows even a `no-store` page from memory, unless a cookie has changed since.
const POSTED_COOKIE: &str = "shop_posted";

/// Gives the request its [`Customer`], and a new visitor their cookie.
pub async fn identify(
    State(shop): State<Shop>,
    mut jar: CookieJar,
    mut request: Request,
    next: Next,
) -> Response {
    let known = jar
        .get(VISITOR_COOKIE)
        .and_then(|cookie| u128::from_str_radix(cookie.value(), 16).ok());
    let visitor = format!("{:032x}", known.unwrap_or_else(rand::random));
    if known.is_none() {
        let mut cookie = private_cookie(VISITOR_COOKIE, visitor.clone(), request.headers());
        cookie.make_permanent();
        jar = jar.add(cookie);
    }
    if request.method() == Method::POST {
        let nonce = rand::random::<u32>().to_string();
        jar = jar.add(private_cookie(POSTED_COOKIE, nonce, request.headers()));
    }
    request.extensions_mut().insert(shop.customer(visitor));

    // With anything less, Back would show an old wallet.
    let no_store = [(header::CACHE_CONTROL, "no-store")];
    (jar, no_store, next.run(request).await).into_response()
}

/// A cookie that only this site's server reads.
pub fn private_cookie(name: &'static str, value: String, request: &HeaderMap) -> Cookie<'static> {
    let scheme = request.get("x-forwarded-proto");
    Cookie::build((name, value))
        .path("/")
        .http_only(true)
        .secure(scheme.is_some_and(|scheme| scheme == "https"))
        .same_site(SameSite::Lax)
        .build()
}

/// What the page needs to know of the server.
#[derive(Clone)]
pub struct Site {
    pub options: LeptosOptions,
    pub lab: bool,
}

/// The checkout, with the latest orders.
pub async fn page(
    State(site): State<Site>,
    Extension(customer): Extension<Customer>,
    request: Parts,
) -> Result<Response, Response> {
    let sent = LastSent::for_page(&request);
    let account = customer
        .account("", &sent.number)
        .await
        .map_err(unavailable)?;
    Ok(render(site, Screen::Checkout(sent.checkout), account, request).await)
}

#[derive(Deserialize)]
pub struct Paging {
    #[serde(default)]
    before: String,
}

/// All the orders, a page at a time.
pub async fn orders_page(
    State(site): State<Site>,
    Extension(customer): Extension<Customer>,
    Query(Paging { before }): Query<Paging>,
    request: Parts,
) -> Result<Response, Response> {
    let sent = LastSent::for_page(&request);
    let account = customer
        .account(&before, &sent.number)
        .await
        .map_err(unavailable)?;
    Ok(render(site, Screen::Orders { before }, account, request).await)
}

async fn render(site: Site, screen: Screen, account: Account, request: Parts) -> Response {
    let Site { options, lab } = site;
    let (tab, heading, intro) = match screen {
        Screen::Checkout(_) => (
            Tab::Shop,
            "Click all you like. Pay once.",
            "Hammer the button, reload halfway or pull the network cable. You get one order, and your wallet is debited once.",
        ),
        Screen::Orders { .. } => (
            Tab::Orders,
            "Everything you have ordered",
            "The newest come first. Leave a note for the courier, or cancel for a full refund.",
        ),
    };
    let page = move || {
        let scripts = view! {
            <AutoReload options=options.clone() />
            <HydrationScripts options=options.clone() />
        };
        view! {
            <Frame tab lab scripts=scripts.into_any()>
                <Intro heading intro />
                <div class="stack">
                    <div id=ROOT_ID class="columns"><App /></div>
                    {(lab && tab == Tab::Shop).then(Switches)}
                </div>
            </Frame>
        }
    };
    let context = move || {
        provide_context(screen.clone());
        provide_context(account.clone());
    };
    let render = leptos_axum::render_app_async_with_context(context, page);
    render(Request::from_parts(request, Body::empty())).await
}

pub async fn server_function(
    Extension(customer): Extension<Customer>,
    headers: HeaderMap,
    request: Request,
) -> impl IntoResponse {
    let serving = customer.clone();
    let context = move || provide_context(serving.clone());
    let response = leptos_axum::handle_server_fns_with_context(context, request).await;
    let cookie = customer
        .sent()
        .and_then(|sent| LastSent::cookie(sent, &headers));
    (cookie.map(|cookie| CookieJar::new().add(cookie)), response)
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
