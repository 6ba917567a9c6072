use reqwest::header::HeaderMap;
use serde_json::json;

use crate::{
    database::Database,
    shop::{Answer, Shop},
};

const FORM: &str = "application/x-www-form-urlencoded";
const JSON: &str = "application/json";
const MULTIPART: &str = "multipart/form-data; boundary=Cut";

fn multipart(fields: &[(&str, &str)]) -> String {
    let part = |(name, value): &(&str, &str)| {
        format!("--Cut\r\nContent-Disposition: form-data; name=\"{name}\"\r\n\r\n{value}\r\n")
    };
    fields.iter().map(part).collect::<String>() + "--Cut--\r\n"
}

on_databases!(any_text_is_a_trial_of_its_own);

async fn any_text_is_a_trial_of_its_own(db: &Database) {
    let shop = Shop::start(db, &[]).await;
    let long = "長".repeat(3000);
    let trials = [
        "",
        "a",
        "A",
        "á",
        "a ",
        "a\0",
        "'; --",
        "<b>&?%+\r\n",
        "🧾",
        &long,
        &format!("{long}!"),
    ];
    for trial in trials {
        let answer = shop
            .send("unique", &HeaderMap::new(), &json!({ "trial": trial }))
            .await;
        assert_eq!((answer.status, answer.is_replay()), (200, false));
        assert_eq!(answer.body["trial"], trial);
        assert_eq!(shop.runs(trial).await, 1);
    }
}

#[tokio::test]
async fn fields_are_read_however_they_are_sent() {
    let db = Database::sqlite().await;
    let shop = Shop::start(&db, &[]).await;
    let file = "x".repeat(9 << 20);
    let sent = [
        (
            FORM,
            "status=201&trial=caf%C3%A9+1&delay_ms=&other=1&other=2".into(),
        ),
        (
            "Application/X-WWW-Form-URLEncoded; charset=UTF-8",
            "trial=café%201&status=+201+".into(),
        ),
        (
            JSON,
            r#"{"trial": "café 1", "status": 201, "delay_ms": null, "other": [{}]}"#.into(),
        ),
        (
            JSON,
            "\u{feff}{\"trial\": \"caf\\u00e9 1\", \"status\": \"201\", \"delay_ms\": 1.0}".into(),
        ),
        (
            MULTIPART,
            multipart(&[("file", &file), ("trial", "café 1"), ("status", "201")]),
        ),
    ];
    for (kind, body) in &sent {
        let answer = Answer::to(shop.post("none", kind, String::clone(body))).await;
        assert_eq!(
            (answer.status, &answer.body["trial"]),
            (201, &json!("café 1")),
            "{kind}"
        );
    }
    assert_eq!(shop.runs("café 1").await, sent.len() as u64);
}

#[tokio::test]
async fn a_bad_value_is_refused_by_name_and_runs_nothing() {
    let db = Database::sqlite().await;
    let shop = Shop::start(&db, &[]).await;
    for (kind, body, named) in [
        (FORM, "delay_ms=1", "`trial`"),
        (FORM, "trial=a&trial=b", "only once"),
        (FORM, "trial=a&delay_ms=30001", "0 to 30000"),
        (FORM, "trial=a&delay_ms=-1", "`delay_ms`"),
        (FORM, "trial=a&delay_ms=NaN", "`delay_ms`"),
        (FORM, "trial=a&status=101", "200 to 599"),
        (JSON, r#"{"trial": "a", "delay_ms": 1.5}"#, "whole number"),
        (JSON, r#"{"trial": "a", "status": true}"#, "`status`"),
        (JSON, r#"{"trial": ["a"]}"#, "as text"),
        (JSON, r#"{"trial": "a""#, "JSON object"),
        (MULTIPART, "--Cut\r\nContent-Dis", "multipart"),
        ("text/plain", "trial=a", "Content-Type"),
    ] {
        let answer = Answer::to(shop.post("none", kind, body)).await;
        assert_eq!(
            (answer.status, answer.header("content-type")),
            (400, Some("application/problem+json"))
        );
        assert!(
            answer.body["detail"].as_str().unwrap().contains(named),
            "{answer:?}"
        );
    }
    assert_eq!(shop.runs("a").await, 0);
    assert_eq!(shop.get("/lab/runs").await.status, 400);
    assert_eq!(
        Answer::to(shop.post("nonsense", FORM, "trial=a"))
            .await
            .status,
        404
    );
}

#[tokio::test]
async fn a_bad_value_does_not_spend_a_token_or_a_key() {
    let db = Database::sqlite().await;
    let shop = Shop::start(&db, &[]).await;
    for guard in ["token", "key", "resumable", "payment"] {
        let pass = shop.pass(guard).await;
        for (delay, status) in [(-1, 400), (0, 200)] {
            let answer = shop
                .send(guard, &pass, &json!({ "trial": guard, "delay_ms": delay }))
                .await;
            assert_eq!(answer.status, status, "{guard}");
        }
    }
}
