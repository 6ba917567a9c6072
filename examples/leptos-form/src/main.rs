#[cfg(feature = "ssr")]
#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    use leptos_axum::{LeptosRoutes, generate_route_list};
    use leptos_form::*;

    let options = leptos::config::get_configuration(None)?.leptos_options;
    let listener = tokio::net::TcpListener::bind(options.site_addr).await?;
    let store = onceform::store::RedisStore::connect(&std::env::var("REDIS_URL")?).await?;
    let once = onceform::Onceform::new(store, std::env::var("ONCEFORM_SECRET")?.parse()?);
    let page = {
        let options = options.clone();
        move || shell(options.clone())
    };
    let app = axum::Router::new()
        .leptos_routes(&options, generate_route_list(App), page)
        .fallback(leptos_axum::file_and_error_handler(shell))
        .layer(once.forms().server_fn::<PlaceOrder>())
        .with_state(options);
    Ok(axum::serve(listener, app).await?)
}

#[cfg(not(feature = "ssr"))]
fn main() {}
