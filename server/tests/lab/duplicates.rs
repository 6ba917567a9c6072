use std::collections::HashSet;

use futures_util::future::join_all;
use reqwest::header::HeaderMap;
use serde_json::json;
use testbed::{RedisServer, eventually};

use crate::{
    database::Database,
    shop::{Answer, Shop},
};

const COPIES: usize = 16;

const GUARDS: [&str; 13] = [
    "token",
    "key",
    "local-lock",
    "redis-lock",
    "zookeeper-lock",
    "row-lock",
    "version",
    "state",
    "unique",
    "dedup",
    "order-flow",
    "resumable",
    "payment",
];

fn zookeeper() -> String {
    std::env::var("ONCEFORM_TEST_ZOOKEEPER").expect("run under `scripts/with-services zookeeper`")
}

/// Sends copies of one submission at once, to each server in turn. The trial is the guard's name.
async fn fire(shops: &[Shop], guard: &str, copies: usize) -> Vec<Answer> {
    let (pass, fields) = (
        shops[0].pass(guard).await,
        json!({ "trial": guard, "delay_ms": 100 }),
    );
    let sent = shops
        .iter()
        .cycle()
        .take(copies)
        .map(|shop| shop.send(guard, &pass, &fields));
    join_all(sent).await
}

async fn assert_runs_once(shops: &[Shop], guard: &str, copies: usize) {
    let answers = fire(shops, guard, copies).await;
    for answer in &answers {
        assert_eq!(
            (answer.status, &answer.body),
            (200, &answers[0].body),
            "{guard}"
        );
    }
    assert_eq!(answers[0].body["trial"], guard);
    assert_eq!(
        answers.iter().filter(|answer| !answer.is_replay()).count(),
        1,
        "{guard}"
    );
    assert_eq!(shops[0].runs(guard).await, 1, "{guard}");
}

async fn assert_none_runs_every_time(shops: &[Shop], copies: usize) {
    let answers = fire(shops, "none", copies).await;
    let runs: HashSet<_> = answers
        .iter()
        .map(|answer| answer.body["run"].as_str().unwrap())
        .collect();
    assert_eq!(
        (runs.len(), shops[0].runs("none").await),
        (copies, copies as u64)
    );
}

on_databases!(
    on_the_sql_store_each_guard_runs_once_and_none_runs_every_time,
    across_two_servers_on_redis_each_shared_guard_runs_once,
    a_run_that_outlasts_its_lease_inside_a_transaction_keeps_its_claim,
);

async fn on_the_sql_store_each_guard_runs_once_and_none_runs_every_time(db: &Database) {
    let shops = [Shop::start(db, &[("ZOOKEEPER_URL", &zookeeper())]).await];
    for guard in GUARDS.into_iter().filter(|guard| *guard != "redis-lock") {
        assert_runs_once(&shops, guard, COPIES).await;
    }
    assert_none_runs_every_time(&shops, COPIES).await;
}

async fn across_two_servers_on_redis_each_shared_guard_runs_once(db: &Database) {
    let redis = RedisServer::start().await;
    // ZooKeeper is shared with the other tests, whose equal trials only have to wait their turn.
    let settings = [
        ("REDIS_URL", &*redis.url()),
        ("ZOOKEEPER_URL", &*zookeeper()),
    ];
    let shops = join_all([Shop::start(db, &settings), Shop::start(db, &settings)]).await;
    for guard in GUARDS.into_iter().filter(|guard| *guard != "local-lock") {
        let copies = if matches!(guard, "token" | "key") {
            64
        } else {
            COPIES
        };
        assert_runs_once(&shops, guard, copies).await;
    }
    assert_none_runs_every_time(&shops, 64).await;
}

async fn a_run_that_outlasts_its_lease_inside_a_transaction_keeps_its_claim(db: &Database) {
    let shop = &Shop::start(db, &[("ONCEFORM_LEASE", "2")]).await;
    let (pass, fields) = (
        shop.pass("token").await,
        json!({ "trial": "slow", "delay_ms": 4000 }),
    );
    let first = shop.send("token", &pass, &fields);
    // More waiters than the pool has connections, behind a transaction that writes.
    let hogs = async {
        eventually("the run has begun", || async move {
            (shop.runs("slow").await == 1).then_some(())
        })
        .await;
        let (none, hog) = (
            HeaderMap::new(),
            json!({ "trial": "hog", "delay_ms": 4000 }),
        );
        let hogs = join_all((0..24).map(|_| shop.send("dedup", &none, &hog)));
        tokio::join!(shop.send("token", &pass, &fields), hogs).0
    };
    let (first, duplicate) = tokio::join!(first, hogs);
    assert_eq!(
        (first.status, duplicate.status, &duplicate.body),
        (200, 200, &first.body)
    );
    assert_eq!((shop.runs("slow").await, shop.runs("hog").await), (1, 1));
}

#[tokio::test]
async fn each_answer_says_whether_it_ran_waited_was_replayed_or_was_refused() {
    let db = Database::sqlite().await;
    let shop = Shop::start(&db, &[]).await;
    let (none, fields) = (
        HeaderMap::new(),
        json!({ "trial": "a", "delay_ms": 2000, "status": 201 }),
    );
    let mut answers = join_all((0..2).map(|_| shop.send("dedup", &none, &fields))).await;
    answers.sort_by_key(Answer::is_replay);
    answers.push(
        shop.send("dedup", &none, &json!({ "trial": "a", "amount": 5 }))
            .await,
    );
    answers.push(
        shop.send("dedup", &none, &json!({ "trial": "a", "delay_ms": -1 }))
            .await,
    );
    let told = answers
        .iter()
        .map(|answer| (answer.status, answer.header("lab-outcome").unwrap()));
    assert_eq!(
        told.collect::<Vec<_>>(),
        [
            (201, "ran"),
            (201, "waited"),
            (201, "replayed"),
            (400, "refused")
        ]
    );
}

#[tokio::test]
async fn a_copy_that_did_the_work_in_vain_is_not_said_to_have_waited() {
    let db = Database::sqlite().await;
    let shop = Shop::start(&db, &[]).await;
    for (guard, second) in [
        ("version", "lost"),
        ("state", "lost"),
        ("row-lock", "waited"),
        ("token", "waited"),
        ("key", "waited"),
    ] {
        let pass = shop.pass(guard).await;
        let fields = json!({ "trial": guard, "delay_ms": 1500 });
        let mut answers = join_all((0..2).map(|_| shop.send(guard, &pass, &fields))).await;
        answers.sort_by_key(Answer::is_replay);
        answers.push(shop.send(guard, &pass, &fields).await);
        let told: Vec<_> = (answers.iter())
            .map(|answer| answer.header("lab-outcome").unwrap())
            .collect();
        assert_eq!(told, ["ran", second, "replayed"], "{guard}");
    }
}

#[tokio::test]
async fn a_guard_without_its_service_says_how_to_turn_it_on() {
    let db = Database::sqlite().await;
    let shop = Shop::start(&db, &[]).await;
    let listed = shop.get("/lab/guards").await.body;
    let listed = listed.as_array().unwrap();
    assert!(
        listed
            .iter()
            .map(|guard| &guard["name"])
            .eq(["none"].iter().chain(&GUARDS))
    );
    let off: Vec<_> = listed
        .iter()
        .filter(|guard| guard["configured"] == false)
        .collect();
    assert_eq!(off.len(), 2);
    for (guard, setting) in off.into_iter().zip(["REDIS_URL", "ZOOKEEPER_URL"]) {
        let name = guard["name"].as_str().unwrap();
        let answer = shop
            .send(name, &HeaderMap::new(), &json!({ "trial": "a" }))
            .await;
        assert_eq!(
            (answer.status, &answer.body["detail"]),
            (501, &guard["enable"])
        );
        assert!(guard["enable"].as_str().unwrap().contains(setting));
    }
    assert_eq!(shop.runs("a").await, 0);
}
