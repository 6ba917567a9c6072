#[cfg(feature = "ssr")]
#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    use std::env::var;

    use axum::routing::{get, post};
    use leptos_form::*;

    let options = leptos::config::get_configuration(None)?.leptos_options;
    let listener = tokio::net::TcpListener::bind(options.site_addr).await?;
    let store = onceform::store::RedisStore::connect(&var("REDIS_URL")?).await?;
    let once = onceform::Onceform::new(store, var("ONCEFORM_SECRET")?.parse()?);
    let page = leptos_axum::render_app_to_stream({
        let options = options.clone();
        move || shell(options.clone())
    });
    let app = axum::Router::new()
        .route("/", get(page))
        .route("/api/{*name}", post(leptos_axum::handle_server_fns))
        .fallback(leptos_axum::file_and_error_handler(shell))
        .layer(once.forms().server_fn::<PlaceOrder>())
        .with_state(options);
    Ok(axum::serve(listener, app).await?)
}

#[cfg(not(feature = "ssr"))]
fn main() {}
