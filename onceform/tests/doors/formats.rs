//! What a release stored must open in every later one. These bytes are never made again: a new
//! format adds its own beside them.

use base64::{Engine, engine::general_purpose::STANDARD};
use onceform::{
    SubmissionId,
    store::{Key, Kind, Put, Store, Swap},
};

use crate::support::*;

/// A browser's cookie and its token, in format 1.
const UNSENT: [&str; 2] = [
    "onceform_browser=VPfBJnqnsCg_iwm7LrsrQA",
    "AYjRFen4tX535H-qfG1ahrs7oCfu7_0tAGcyU0d5zKCYAKCXqMOxNID7ruqxNAEAAAAAAAAAAAApsaGbhpualEs7PUpez4MI",
];
const SPENT: [&str; 2] = [
    "onceform_browser=TI7Wxe0410tKpLdgdZHxiA",
    "AYjRFekN8uxRYgf8xcKljEcW5kYH7_0tAGcyU0d5zKCYAKCXqMOxNID7ruqxNAEAAAAAAAAAAADllBI0uz8DswxVPyjVsVbl",
];
const RECORDS: [(&str, &str); 7] = [
    (
        "DfLsUWIH_MXCpYxHFuZGBw",
        "AQKI0RXpV0V7btOtkJBnH9ixMzPdcWgAyEeI0RXpw5F1vrYrdUKg+wmI27glyvnqo2eFKI4KKtpjXr52GPgAF9rm7BXHl8TP67HrUMNawZvoJwsBdLA/5MAOk7o78CEabQxjb250ZW50LXR5cGUZdGV4dC9wbGFpbjsgY2hhcnNldD11dGYtOABydW4gMQ==",
    ),
    (
        "RGQ2GL8VdxZ0y7cE1v1Qqg",
        "AQKI0RXp8+D5Ke3rElJxiTbnZF2+ZmgAyQAMY29udGVudC10eXBlGXRleHQvcGxhaW47IGNoYXJzZXQ9dXRmLTgFeC1ydW4BMgBydW4gMg==",
    ),
    (
        "XL0hoqcEFeKWOfXhk5jvcg",
        "AQF5mpCx7ci8wIjRFemSHKR2v/raKzq64860JCBLgLiZKQA=",
    ),
    (
        "pCb3XL2idtq4ch52j0xhJw",
        "AQKI0RXpZv2w8trvmgLaIqhKZgvOL2gAyQAMY29udGVudC10eXBlGXRleHQvcGxhaW47IGNoYXJzZXQ9dXRmLTgFeC1ydW4BMwBydW4gMw==",
    ),
    (
        "4jzj-W8h9M7nrDo7pz5X2g",
        "AQKI0RXpp7hMjk2qnrPip0we0h6pcWgAyQAMY29udGVudC10eXBlGXRleHQvcGxhaW47IGNoYXJzZXQ9dXRmLTgFeC1ydW4BNABydW4gNA==",
    ),
    ("5Mf-OKETcL8AW3VrXke_rw", "AQKI0RXpHoaEwMN+fk8h3iRGi5Jd5nY1"),
    ("-LV-d-R_qnxtWoa7O6An7g", "AQABAAAAAAAAAAA="),
];

/// The note behind a result page, in format 1, with its browser's cookie and its page.
#[cfg(feature = "leptos")]
const RESULT: [&str; 4] = [
    "1K3rvDc6nqads5OXpE5Kdg",
    "AQOI0RXpiSpolqf4DCAjAZpo62ChIXO2cm6CzrHASCTVwwCljjysBOJvJ/DYViF4N/2ZNF+8hUZOdMeVgcIh4aEfkEkXb3IbFP5c9T4U68W1HdUH0jjqRO/s/fZ7eLiiKCiyqPOP/Ama+IXXCK199TZ3vxbsq29oDbqx0/hsm6omkFDAx9/qC56x3R8/RvS5pVM3cVHoAQjvr0SxpHLqfM2rEoV/Z1F/BJ9H5/BYOT7zTl3iphNEsyWp0sf0yW6042Bez3q3gt70VE5TW4o3/WJW4Xab7calwVPO8wSVtZolHwgW",
    "onceform_browser=X-ehPFI6SmoPfS7eLmk0yQ",
    "/?onceform_result=HbVE-xnUjuSOq28IvpoYog",
];

async fn store(app: &App, records: &[(&str, &str)]) {
    for (id, value) in records {
        let key = Key(*id.parse::<SubmissionId>().unwrap().as_bytes());
        let put = Some(Put {
            value: STANDARD.decode(value).unwrap().into(),
            ttl: HOUR,
            kind: Kind::Receipt,
        });
        app.store
            .swap(Swap {
                key,
                expect: None,
                put,
                wants_generation: false,
            })
            .await
            .unwrap();
    }
}

#[cfg(feature = "leptos")]
#[tokio::test]
async fn a_result_page_of_format_1_gets_its_fields_back() {
    let (app, [id, note, cookie, page]) = (App::new(), RESULT);
    store(&app, &[(id, note)]).await;
    let form = axum::response::Html(r#"<form data-onceform="f"><input name="order[note]"></form>"#);
    let router = axum::Router::new()
        .route("/", axum::routing::get(form))
        .layer(app.once.user(async |_: http::HeaderMap| None))
        .layer(app.once.forms());
    let page = send(
        &router,
        http::Request::get(page).header("cookie", cookie),
        "",
    )
    .await;
    assert_eq!(input(text(&page), "order[note]"), "Zoë");
}

#[tokio::test(start_paused = true)]
async fn tokens_and_records_of_format_1_open_whole() {
    let app = App::new();
    store(&app, &RECORDS).await;
    let form = |[cookie, token]: [&str; 2]| Form {
        action: "/form".into(),
        cookie: cookie.into(),
        token: token.into(),
    };

    let signed_in = app.send(form(SPENT).post(), "b=Zo%C3%AB&a=1").await;
    assert_replayed(&signed_in, 1);
    assert_eq!(cookie(&signed_in), "session=opensesame");
    let json = app
        .send(
            keyed("/key?q=1", "json"),
            r#"{"b":[1.50,"é",null],"a":{"long_key_2":true,"long_key_1":2}}"#,
        )
        .await;
    assert_replayed(&json, 2);
    assert_eq!(
        (json.status.as_u16(), &json.headers["x-run"]),
        (201, &2.into())
    );
    let (kind, upload) = multipart("x", &[("t", b"1"), ("f; filename=a.txt", b"file")]);
    assert_replayed(
        &app.send(keyed_as("/key", "upload", &kind), upload).await,
        3,
    );
    assert_replayed(
        &app.send(keyed_as("/key", "binary", "image/png"), "bytes")
            .await,
        4,
    );
    let ran = app
        .once
        .run("mail", "7", &("to", 1), |_| async { Ok::<_, String>(0) })
        .await;
    assert_eq!(ran.unwrap().value, 5);
    assert_refused(
        &app.send(keyed("/key", "running"), "").await,
        500,
        "outcome-unknown",
    );
    assert_ran(&app.send(form(UNSENT).post(), "").await, 1);
}

#[tokio::test(start_paused = true)]
async fn a_claim_of_release_0_1_keeps_its_outgoing_key_through_every_takeover() {
    let app = App::new();
    store(&app, &RECORDS).await;
    let keys = app.once.keys(|_| Some("ada".into())).resumable(NoGuard);
    let seen = std::sync::Arc::new(parking_lot::Mutex::new(Vec::new()));
    let sent = seen.clone();
    let charge = async move |submission: onceform::Submission| {
        sent.lock().push(submission.outgoing_key("charge"));
        submission.uncertain();
    };
    let router = axum::Router::new().route("/key", keys.post(charge));
    for _ in 0..2 {
        send(&router, keyed("/key", "running"), "").await;
    }
    let id: SubmissionId = RECORDS[2].0.parse().unwrap();
    let released = blake3::hash(&[b"\x08outgoing\x10", &id.as_bytes()[..], b"\x06charge"].concat());
    assert_eq!(*seen.lock(), [&released.to_hex()[..32]; 2]);
}
