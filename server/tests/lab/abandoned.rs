//! A server that is killed mid-run, whose sender doesn't retry.

use serde_json::{Value, json};
use testbed::{RedisServer, eventually};

use crate::{
    database::Database,
    shop::{Answer, Shop},
};

const ADMIN: &str = "0123456789abcdef0123456789abcdef";

on_databases!(on_the_sql_store_a_payment_is_finished_and_a_plain_run_is_listed);
on_databases!([sqlite] on_redis_a_payment_is_finished_and_a_plain_run_is_listed);

async fn on_the_sql_store_a_payment_is_finished_and_a_plain_run_is_listed(db: &Database) {
    kill_and_restart(db, &[]).await;
}

async fn on_redis_a_payment_is_finished_and_a_plain_run_is_listed(db: &Database) {
    let redis = RedisServer::start().await;
    kill_and_restart(db, &[("REDIS_URL", &redis.url())]).await;
}

async fn counted(shop: &Shop, trial: &str, counts: Value) {
    let path = format!("/lab/runs?trial={trial}");
    let matches = || async { (shop.get(&path).await.body == counts).then_some(()) };
    eventually(&counts.to_string(), matches).await;
}

async fn kill_and_restart(db: &Database, store: &[(&str, &str)]) {
    let settings = [
        store,
        &[("ONCEFORM_LEASE", "1"), ("SHOP_ADMIN_TOKEN", ADMIN)],
    ]
    .concat();
    let shop = Shop::start(db, &settings).await;
    let (paid, plain) = (shop.pass("payment").await, shop.pass("token").await);
    let payment = json!({ "trial": "paid", "delay_ms": 2000 });
    let slow = json!({ "trial": "plain", "delay_ms": 30_000 });
    tokio::select! {
        _ = shop.send("payment", &paid, &payment) => panic!("paid before the crash"),
        _ = shop.send("token", &plain, &slow) => panic!("ran before the crash"),
        () = async {
            counted(&shop, "paid", json!({ "runs": 0, "charges": 1 })).await;
            counted(&shop, "plain", json!({ "runs": 1, "charges": 0 })).await;
        } => drop(shop),
    }

    let shop = Shop::start(db, &settings).await;
    let once = json!({ "runs": 1, "charges": 1 });
    counted(&shop, "paid", once.clone()).await;
    let list = shop.client.get(format!("{}/admin/submissions", shop.url));
    let list = Answer::to(list.bearer_auth(ADMIN)).await.body;
    assert_eq!(list["unsettled"].as_array().unwrap().len(), 1, "{list}");
    let reported = || async {
        let metrics = shop.client.get(format!("{}/metrics", shop.url)).send();
        let metrics = metrics.await.unwrap().text().await.unwrap();
        metrics
            .contains("onceform_runs_cut_short_total 1")
            .then_some(())
    };
    eventually("the plain run is reported", reported).await;

    assert_eq!(shop.send("payment", &paid, &payment).await.status, 200);
    assert_eq!(shop.get("/lab/runs?trial=paid").await.body, once);
}
