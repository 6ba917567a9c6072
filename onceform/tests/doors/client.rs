//! What the layer serves to the script tag: its files, and tokens in a batch.

use http::{Request, StatusCode};
use onceform::{protocol::MAX_BATCH, testing::Answer};
use serde_json::Value;

use crate::support::{App, send};

fn asset(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/assets/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

async fn get(app: &App, path: &str, headers: &[(&str, &str)]) -> Answer {
    let add =
        |head: http::request::Builder, &(name, value): &(&str, &str)| head.header(name, value);
    app.send(headers.iter().fold(Request::get(path), add), "")
        .await
}

fn items(answer: &Answer) -> Vec<Value> {
    serde_json::from_slice(&answer.body).unwrap()
}

#[tokio::test]
async fn the_script_comes_in_the_best_coding_that_is_accepted() {
    for (accepted, coding, file) in [
        ("gzip, deflate, br", Some("br"), "client.js.br"),
        ("GZIP;q=0.5, br;q=0", Some("gzip"), "client.js.gz"),
        ("zstd", None, "client.js"),
    ] {
        let headers = [("accept-encoding", accepted)];
        let answer = get(&App::new(), "/onceform/client.js", &headers).await;
        let header = |name| answer.headers.get(name).map(|it| it.to_str().unwrap());
        assert_eq!(header("content-encoding"), coding);
        assert_eq!(
            header("content-type"),
            Some("text/javascript; charset=utf-8")
        );
        assert_eq!(header("vary"), Some("accept-encoding"));
        assert_eq!(header("set-cookie"), None);
        assert!(answer.body == asset(file), "{accepted}");
    }
}

#[tokio::test]
async fn the_script_is_revalidated_and_the_wasm_that_it_names_is_immutable() {
    let app = App::new();
    let script = get(&app, "/onceform/client.js", &[]).await;
    let tags = format!("\"old\", {}", script.headers["etag"].to_str().unwrap());
    let again = get(&app, "/onceform/client.js", &[("if-none-match", &tags)]).await;
    assert_eq!(
        (again.status, again.body.len()),
        (StatusCode::NOT_MODIFIED, 0)
    );

    let hash = String::from_utf8(asset("client.wasm.hash")).unwrap();
    assert!(str::from_utf8(&script.body).unwrap().contains(hash.trim()));
    let wasm = get(&app, &format!("/onceform/client.{}.wasm", hash.trim()), &[]).await;
    assert_eq!(wasm.headers["content-type"], "application/wasm");
    assert_eq!(
        wasm.headers["cache-control"],
        "public, max-age=31536000, immutable"
    );
    assert!(wasm.body == asset("client.wasm"));
    let old = get(&app, "/onceform/client.0123.wasm", &[]).await;
    assert_eq!(old.status, StatusCode::NOT_FOUND);
    assert_eq!(old.headers["cache-control"], "no-store");
}

#[tokio::test]
async fn the_files_are_under_the_prefix_and_outside_the_apps_layers() {
    let router = axum::Router::new()
        .fallback(async || StatusCode::UNAUTHORIZED)
        .layer(App::new().once.forms().prefix("/shop"));
    let types = send(&router, Request::get("/shop/onceform/client.d.ts"), "").await;
    assert!(types.body == asset("client.d.ts"));
}

#[tokio::test]
async fn a_batch_answers_each_form_as_the_token_route_would() {
    let app = App::new();
    let path = "/onceform/token?batch=1&action=/orders/1&action=/none&action=/orders/2";
    let first = get(&app, path, &[]).await;
    let cookie = first.headers["set-cookie"].to_str().unwrap();
    let cookie = ("cookie", cookie.split(';').next().unwrap());
    let granted = items(&first);
    assert_eq!(granted[1]["code"], "action-unguarded");
    let [one, two] = [0, 2].map(|index| granted[index]["token"].as_str().unwrap());

    let submit = Request::post("/orders/1").header(cookie.0, cookie.1);
    let ran = app.send(submit.header("onceform-token", one), "").await;
    assert_eq!(ran.body, "run 1");

    let path =
        "/onceform/token?batch=1&action=/orders/1&action=/form&action=/orders/2&action=/form";
    let held = format!("{one},,{two},{two}");
    let renewed = items(&get(&app, path, &[cookie, ("onceform-token", &held)]).await);
    let states: Vec<_> = renewed[..3].iter().map(|item| &item["state"]).collect();
    assert_eq!(states, ["done", "unsent", "unsent"]);
    assert_eq!(renewed[3]["code"], "token-invalid");
}

#[tokio::test]
async fn a_batch_is_bounded_in_its_size_and_in_what_it_stores() {
    let app = App::with(|settings| settings.max_tokens(2));
    let path = |count| format!("/onceform/token?batch=1{}", "&action=/form".repeat(count));
    let too_many = get(&app, &path(MAX_BATCH + 1), &[]).await;
    assert_eq!(
        (too_many.status, app.store_calls()),
        (StatusCode::PAYLOAD_TOO_LARGE, 0)
    );
    let answer = get(&app, &path(3), &[]).await;
    assert_eq!(items(&answer)[2]["state"], "unsent");
    assert_eq!(app.store.writes.lock().len(), 2);

    let app = App::new();
    (app.store.down).store(true, std::sync::atomic::Ordering::SeqCst);
    let answer = get(&app, &path(3), &[]).await;
    assert_eq!(items(&answer)[2]["code"], "store-unavailable");
    assert_eq!(answer.headers["retry-after"], "1");
}
