use leptos::prelude::*;
use onceform::form::{OnceForm, SubmitButton};

#[server(endpoint = "order")]
pub async fn place_order(quantity: u32) -> Result<String, ServerFnError> {
    use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
    static ORDERS: AtomicU32 = AtomicU32::new(0);

    let number = ORDERS.fetch_add(1, SeqCst) + 1;
    Ok(format!("Order {number} is for {quantity}."))
}

#[component]
pub fn App() -> impl IntoView {
    let order = ServerAction::<PlaceOrder>::new();
    view! {
        <OnceForm action=order>
            <label>"Quantity " <input name="quantity" type="number" value="1" /></label>
            <SubmitButton>"Place order"</SubmitButton>
        </OnceForm>
        <output>{move || order.value().get().and_then(Result::ok)}</output>
    }
}

pub fn shell(options: LeptosOptions) -> impl IntoView {
    view! {
        <!DOCTYPE html>
        <html lang="en">
            <head>
                <meta charset="utf-8" />
                <title>"Order"</title>
                <HydrationScripts options />
            </head>
            <body>
                <App />
            </body>
        </html>
    }
}

#[cfg(feature = "hydrate")]
#[wasm_bindgen::prelude::wasm_bindgen]
pub fn hydrate() {
    leptos::mount::hydrate_body(App);
}
