//! What a release stored in SQL must open in every later one. The files in `released/` are dumps
//! of the first release's databases, and the answers that it gave. They are never made again.

use std::time::UNIX_EPOCH;

use onceform::sql::Dialect;
use reqwest::header::HeaderMap;
use serde_json::{Value, json};
use sqlx::{AnyConnection, AssertSqlSafe, Connection, Executor};

use crate::{
    database::Database,
    shop::{Answer, Shop},
};

const COOKIES: &str =
    "shop_visitor=0123456789abcdef0123456789abcdef; onceform_browser=VPfBJnqnsCg_iwm7LrsrQA";
const FIRST_ORDER: &str = "product=mug&quantity=2&name=Ada&address=1+Loop+Lane";

on_databases!(
    the_first_releases_orders_and_wallet_can_be_read_and_changed,
    the_first_releases_store_replays_its_receipts_in_the_same_generation,
    the_first_releases_dedup_rows_replay_without_a_receipt,
);

async fn the_first_releases_orders_and_wallet_can_be_read_and_changed(db: &Database) {
    let answers = restore(db).await;
    let shop = Shop::start(db, &[]).await;
    assert_eq!(read(&shop, "/api/orders").await, answers["orders"]);
    assert_eq!(read(&shop, "/api/account").await["balance_cents"], 995_200);

    let number = answers["order"]["number"].as_str().unwrap();
    let note = format!("number={number}&version=1&note=Ring+twice");
    assert_eq!(submit_new(&shop, "/api/save-note", &note).await.body, 2);
    let cancel = format!("number={number}&confirm=yes");
    assert_eq!(
        submit_new(&shop, "/api/cancel-order", &cancel).await.status,
        200
    );
    assert_eq!(
        read(&shop, "/api/account").await["balance_cents"],
        1_000_000
    );
}

async fn the_first_releases_store_replays_its_receipts_in_the_same_generation(db: &Database) {
    let answers = restore(db).await;
    let released_generation = generation(db).await;
    let shop = Shop::start(db, &[]).await;

    let mut key = HeaderMap::new();
    key.insert("idempotency-key", "k1".parse().unwrap());
    key.insert("authorization", "Bearer ada".parse().unwrap());
    let request = shop.post("key", "application/x-www-form-urlencoded", "trial=keyed");
    let keyed = Answer::to(request.headers(key)).await;
    assert!(keyed.is_replay());
    assert_eq!(keyed.body, answers["keyed"]);

    let token = answers["order_token"].as_str().unwrap();
    let order = submit(&shop, "/api/place-order", token, FIRST_ORDER).await;
    assert!(order.is_replay());
    assert_eq!(order.body, answers["order"]);
    assert_eq!(generation(db).await, released_generation);
}

async fn the_first_releases_dedup_rows_replay_without_a_receipt(db: &Database) {
    let answers = restore(db).await;
    execute(&store_url(db), "DELETE FROM onceform_store").await;
    let shop = Shop::start(db, &[]).await;

    let fields = json!({ "trial": "deduped" });
    let deduped = shop.send("dedup", &HeaderMap::new(), &fields).await;
    assert!(deduped.is_replay());
    assert_eq!(deduped.body, answers["deduped"]);

    // The order has had a note since, so only its dedup row can give the first answer.
    let renew = format!(
        "{}/onceform/token?action=/api/place-order&confirm=1",
        shop.url
    );
    let renew = (shop.client.get(renew).header("cookie", COOKIES))
        .header("onceform-token", answers["order_token"].as_str().unwrap());
    let renewed = Answer::to(renew).await.body;
    let token = renewed["token"].as_str().unwrap();
    let order = submit(&shop, "/api/place-order", token, FIRST_ORDER).await;
    assert_eq!(order.body, answers["order"]);
    assert_eq!(read(&shop, "/api/orders").await, answers["orders"]);
}

/// Loads the dump, and gives the answers that go with it.
async fn restore(db: &Database) -> Value {
    let (name, dump) = match db.dialect {
        Dialect::Sqlite => {
            execute(&store_url(db), include_str!("released/sqlite-store.sql")).await;
            ("sqlite", include_str!("released/sqlite.sql"))
        }
        Dialect::Postgres => ("postgres", include_str!("released/postgres.sql")),
        Dialect::MySql => ("mysql", include_str!("released/mysql.sql")),
    };
    execute(&db.url, dump).await;

    // Only the times are changed, so that nothing has expired.
    let now = UNIX_EPOCH.elapsed().unwrap().as_millis();
    execute(
        &db.url,
        &format!("UPDATE onceform_dedup SET created_at = {now}"),
    )
    .await;
    let later = now + 3_600_000;
    let extend =
        format!("UPDATE onceform_store SET expires_at = {later} WHERE expires_at < {later}");
    execute(&store_url(db), &extend).await;

    let mut answers: Value = serde_json::from_str(include_str!("released/answers.json")).unwrap();
    answers[name].take()
}

/// On SQLite the store has a file of its own.
fn store_url(db: &Database) -> String {
    db.url.replace("test.db", "test.db.onceform")
}

async fn execute(url: &str, sql: &str) {
    let mut connection = AnyConnection::connect(url).await.unwrap();
    connection.execute(AssertSqlSafe(sql)).await.unwrap();
    connection.close().await.unwrap();
}

/// The marker is the one row that never expires.
async fn generation(db: &Database) -> Vec<u8> {
    let mut connection = AnyConnection::connect(&store_url(db)).await.unwrap();
    sqlx::query_scalar("SELECT value FROM onceform_store WHERE expires_at = 9223372036854775807")
        .fetch_one(&mut connection)
        .await
        .unwrap()
}

async fn read(shop: &Shop, path: &str) -> Value {
    let request = shop.client.get(format!("{}{path}", shop.url));
    Answer::to(request.header("cookie", COOKIES)).await.body
}

async fn submit_new(shop: &Shop, path: &str, fields: &str) -> Answer {
    let grant = read(shop, &format!("/onceform/token?action={path}")).await;
    submit(shop, path, grant["token"].as_str().unwrap(), fields).await
}

async fn submit(shop: &Shop, path: &str, token: &str, fields: &str) -> Answer {
    let request = (shop.client.post(format!("{}{path}", shop.url)))
        .header("cookie", COOKIES)
        .header("onceform-token", token)
        .header("content-type", "application/x-www-form-urlencoded");
    Answer::to(request.body(fields.to_owned())).await
}
