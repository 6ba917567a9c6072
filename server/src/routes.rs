//! Every route, and the order of the layers around them.

use app::api::{CancelOrder, PlaceOrder, ReadAccount, SaveNote};
use app::backend::CHANGES;
use axum::Router;
use axum::extract::Request;
use axum::handler::HandlerWithoutStateExt;
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::{from_fn, from_fn_with_state};
use axum::response::Html;
use axum::routing::{get, get_service, post};
use leptos::server_fn::ServerFn;
use metrics_exporter_prometheus::PrometheusHandle;
use tower_http::services::ServeDir;
use tower_http::set_header::SetResponseHeaderLayer;
use tower_http::trace::TraceLayer;

use crate::lab::{self, switches};
use crate::services::Services;
use crate::settings::Settings;
use crate::{frame, operations, shop};

pub async fn router(
    settings: &Settings,
    services: &Services,
    metrics: PrometheusHandle,
) -> anyhow::Result<Router> {
    let once = &services.once;
    let lab_is_on = settings.lab;
    // Each does its work in the SQL dedup guard, which is what makes a route resumable.
    let forms = once
        .forms()
        .pages(move |notice| frame::notice_page(notice, lab_is_on))
        .server_fn::<PlaceOrder>()
        .resumable(CHANGES)
        .server_fn::<SaveNote>()
        .repeatable()
        .resumable(CHANGES)
        .server_fn::<CancelOrder>()
        .resumable(CHANGES);
    let shop = shop_routes(settings, services);
    let rest = operations::router(settings, services, metrics).merge(assets(settings));

    let router = if settings.lab {
        let lab = lab::router(settings, services).await?;
        let shop = shop.layer(from_fn(switches::slow_handler));
        let unguarded = switches::without_server_guard(shop.clone(), once);
        shop.merge(rest)
            .merge(lab)
            .layer(forms)
            .layer(from_fn_with_state(unguarded, switches::skip_server_guard))
            .layer(from_fn(switches::drop_response))
            .layer(from_fn(lab::timing::label_copy))
    } else {
        shop.merge(rest).layer(forms)
    };
    // The span leaves out the query, which can hold a token.
    Ok(router.layer(TraceLayer::new_for_http().on_failure(()).make_span_with(
        |request: &Request| tracing::info_span!("request", method = %request.method(), path = request.uri().path()),
    )))
}

fn shop_routes(settings: &Settings, services: &Services) -> Router {
    Router::new()
        .route("/", get(shop::page))
        .route("/orders", get(shop::orders_page))
        .route("/api/orders", get(shop::orders))
        .route(ReadAccount::PATH, get(shop::server_function))
        .route(PlaceOrder::PATH, post(shop::server_function))
        .route(SaveNote::PATH, post(shop::server_function))
        .route(CancelOrder::PATH, post(shop::server_function))
        .route_layer(from_fn_with_state(services.shop.clone(), shop::identify))
        .with_state(shop::Site {
            options: settings.leptos.clone(),
            lab: settings.lab,
        })
}

fn assets(settings: &Settings) -> Router {
    let site = &*settings.leptos.site_root;
    if !std::path::Path::new(site).is_dir() {
        tracing::warn!(
            site,
            "no built site, so no styles or WASM: run from inside dist, or set LEPTOS_SITE_ROOT"
        );
    }
    let not_found = async || (StatusCode::NOT_FOUND, Html(include_str!("not_found.html")));
    let files = ServeDir::new(site)
        .fallback(not_found.into_service())
        .precompressed_br()
        .precompressed_gzip();
    // File names don't change between builds, so a browser must ask before it reuses one.
    let revalidate = SetResponseHeaderLayer::overriding(
        header::CACHE_CONTROL,
        HeaderValue::from_static("no-cache"),
    );
    let vary = SetResponseHeaderLayer::overriding(
        header::VARY,
        HeaderValue::from_static("accept-encoding"),
    );
    Router::new().fallback_service(
        get_service(files)
            .fallback(not_found)
            .layer((revalidate, vary)),
    )
}
