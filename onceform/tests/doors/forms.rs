//! Tokens: issue, spend, replay, renew and refuse.

use http::Request;

use crate::support::*;

#[tokio::test(flavor = "multi_thread")]
async fn parallel_copies_across_two_servers_run_once_and_agree() {
    let app = App::new();
    let (twin, form) = (app.twin(), app.open("/form").await);
    let (here, there) = tokio::join!(
        app.copies(form.post(), "a=1", 32),
        twin.copies(form.post(), "a=1", 32)
    );
    let answers = [here, there].concat();
    assert_eq!(app.runs(), 1);
    assert_eq!(
        answers.iter().filter(|answer| answer.replayed()).count(),
        63
    );
    assert!(answers.iter().all(|answer| answer.status == 201
        && answer.body == "run 1"
        && answer.headers["x-run"] == "1"));

    app.copies(Request::post("/none"), "a=1", 64).await;
    assert_eq!(app.runs(), 65, "the control runs every copy");
}

#[tokio::test]
async fn a_token_costs_one_store_call_a_first_submit_two_and_a_replay_one() {
    let app = App::new();
    app.open("/form").await;
    let start = app.store_calls();
    let form = app.open("/form").await;
    assert_eq!(app.store_calls() - start, 1);
    assert_ran(&app.send(form.post(), "a=1").await, 1);
    assert_eq!(app.store_calls() - start, 3);
    assert_replayed(&app.send(form.post(), "a=1").await, 1);
    assert_eq!(app.store_calls() - start, 4);
}

#[tokio::test]
async fn the_token_may_come_in_a_header_a_field_a_part_or_json() {
    let app = App::new();
    let form = app.open("/form").await;
    assert_ran(
        &app.send(
            form.bare(FORM),
            format!("a=1&onceform_token=+{}%0A&b=2", form.token),
        )
        .await,
        1,
    );
    assert_eq!(
        *app.runs.last_body.lock(),
        "a=1&b=2",
        "the handler doesn't see the kit's fields"
    );
    assert_replayed(&app.send(form.post(), "b=2&a=1").await, 1);
    let (kind, body) = multipart(
        "x",
        &[
            ("a", b"1"),
            ("b", b"2"),
            ("onceform_token", form.token.as_bytes()),
        ],
    );
    assert_replayed(&app.send(form.bare(&kind), body).await, 1);

    let form = app.open("/form").await;
    assert_ran(
        &app.send(
            form.bare(JSON),
            format!(r#"{{"onceform_token":"{}","a":1}}"#, form.token),
        )
        .await,
        2,
    );
    assert_replayed(&app.send(form.post_as(JSON), r#"{"a":1}"#).await, 2);
}

#[tokio::test]
async fn a_bad_token_runs_nothing_costs_no_store_call_and_spends_no_good_one() {
    let app = App::new();
    let (form, stranger) = (app.open("/orders/1").await, app.open("/orders/1").await);
    let calls = app.store_calls();
    assert_refused(
        &app.send(form.bare(FORM), "a=1").await,
        400,
        "token-missing",
    );
    assert_refused(
        &app.send(form.bare(FORM), "a=1&onceform_token=").await,
        400,
        "token-missing",
    );

    let cut = (1..form.token.len()).map(|length| form.token[..length].to_owned());
    let forged = (0..form.token.len()).map(|at| {
        let other = if &form.token[at..=at] == "A" {
            "B"
        } else {
            "A"
        };
        [&form.token[..at], other, &form.token[at + 1..]].concat()
    });
    let bad_tokens =
        cut.chain(forged)
            .chain([stranger.token.clone(), "é".into(), "A".repeat(9000)]);
    let mut bad: Vec<_> = bad_tokens
        .map(|token| Form {
            token,
            ..form.clone()
        })
        .collect();
    bad.extend(["/orders/2", "/form"].map(|action| Form {
        action: action.into(),
        ..form.clone()
    }));
    bad.push(Form {
        cookie: "other=1".into(),
        ..form.clone()
    });
    for form in bad {
        assert_refused(&app.send(form.post(), "a=1").await, 403, "token-invalid");
    }
    assert_eq!((app.runs(), app.store_calls()), (0, calls));
    assert_ran(&app.send(form.post(), "a=1").await, 1);
}

#[tokio::test]
async fn a_request_without_the_cookie_is_told_so() {
    let app = App::new();
    let form = app.open("/form").await;
    let problem = json(
        &app.send(
            Request::post("/form").header("onceform-token", &form.token),
            "",
        )
        .await,
    );
    assert_eq!(problem["cookie_missing"], true);
    assert!(
        problem["detail"]
            .as_str()
            .unwrap()
            .contains("Allow cookies")
    );

    let crowded = Form {
        cookie: format!("a=b; junk; name=Zoë;  {} ; c=d", form.cookie),
        ..form
    };
    assert_ran(&app.send(crowded.post(), "").await, 1);
}

#[tokio::test]
async fn a_token_is_bound_to_its_user_only_if_there_was_one() {
    let app = App::new();
    let form = app
        .open_as("/form", Request::builder().header("x-user", "ada"))
        .await;
    assert_refused(&app.send(form.post(), "").await, 403, "token-invalid");
    assert_refused(
        &app.send(form.post().header("x-user", "bob"), "").await,
        403,
        "token-invalid",
    );
    assert_ran(&app.send(form.post().header("x-user", "ada"), "").await, 1);

    let sign_in = app.open("/form").await;
    assert_ran(&app.send(sign_in.post(), "").await, 2);
    assert_replayed(
        &app.send(sign_in.post().header("x-user", "ada"), "").await,
        2,
    );
}

#[tokio::test]
async fn other_content_under_a_spent_token_is_refused() {
    let app = App::new();
    let form = app.open("/form").await;
    app.send(form.post(), "a=1").await;
    assert_refused(&app.send(form.post(), "a=2").await, 422, "content-changed");
    assert_eq!(app.runs(), 1);
}

#[tokio::test(start_paused = true)]
async fn an_expired_token_is_refused_and_renews_under_the_same_id() {
    for wait in [15 * MINUTE, 20 * HOUR] {
        let app = App::new();
        let form = app.open("/form").await;
        pass(wait).await;
        assert_refused(&app.send(form.post(), "").await, 410, "token-expired");
        assert_eq!(app.report(&form).await["state"], "unsent");
        let (renewed, state) = app.renew(&form, "").await.unwrap();
        assert_eq!(state, "unsent");
        assert_ran(&app.send(renewed.post(), "").await, 1);
        assert_replayed(&app.send(form.post(), "").await, 1);
    }
}

#[tokio::test(start_paused = true)]
async fn renewing_a_spent_token_never_arms_it_again() {
    let app = App::new();
    let mut form = app.open("/form").await;
    app.send(form.post(), "").await;
    for _ in 0..23 {
        pass(HOUR).await;
        let state;
        (form, state) = app.renew(&form, "&confirm=1").await.unwrap();
        assert_eq!(state, "done");
        assert_replayed(&app.send(form.post(), "").await, 1);
    }
    pass(2 * HOUR).await;
    assert_refused(&app.send(form.post(), "").await, 410, "token-lost");
    assert_eq!(
        app.renew(&form, "").await.unwrap_err(),
        (410, "token-lost".into())
    );
    assert_eq!(app.runs(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_form_that_keeps_renewing_stays_good_for_days() {
    let app = App::new();
    let mut form = app.open("/form").await;
    for _ in 0..6 {
        pass(12 * HOUR).await;
        form = app.renew(&form, "").await.unwrap().0;
    }
    assert_ran(&app.send(form.post(), "").await, 1);
}

#[tokio::test(start_paused = true)]
async fn an_upload_that_began_in_time_outlasts_its_token() {
    let app = App::with(|settings| settings.token_ttl(MINUTE / 2));
    let form = app.open("/form").await;
    let slow = futures_util::StreamExt::then(futures_util::stream::iter(0..6), async |_| {
        pass(MINUTE / 2).await;
        Ok::<_, std::io::Error>("a".repeat(16_000))
    });
    assert_ran(
        &send_stream(
            &app.router,
            form.post(),
            axum::body::Body::from_stream(slow),
        )
        .await,
        1,
    );
}

#[tokio::test(start_paused = true)]
async fn the_receipt_route_follows_a_submission_without_sending_it() {
    let app = App::new();
    let form = app.open("/form").await;
    assert_eq!(app.report(&form).await["state"], "unsent");
    app.send_and_leave(form.post().header("x-sleep", 5), "")
        .await;
    assert_eq!(app.report(&form).await["state"], "running");
    assert_eq!(app.renew(&form, "").await.unwrap().1, "running");
    app.once.drain().await;
    let report = app.report(&form).await;
    assert_eq!(
        (&report["state"], &report["result"]["status"]),
        (&"done".into(), &201.into())
    );
    assert_eq!(
        (&report["result"]["body"], app.runs()),
        (&"run 1".into(), 1)
    );
}

#[tokio::test]
async fn a_handler_that_did_nothing_gives_the_token_back() {
    let app = App::new();
    let form = app.open("/form").await;
    assert_ran(
        &app.send(form.post().header("x-do", "nothing"), "quantity=0")
            .await,
        1,
    );
    assert_eq!(app.report(&form).await["state"], "unsent");
    assert_ran(&app.send(form.post(), "quantity=1").await, 2);
    assert_replayed(&app.send(form.post(), "quantity=1").await, 2);
}

#[tokio::test(start_paused = true)]
async fn a_cookie_reaches_a_prompt_duplicate_only_and_is_sealed_in_the_store() {
    let app = App::new();
    let form = app.open("/form").await;
    let answers = app
        .copies(
            form.post().header("x-do", "sign-in").header("x-sleep", 1),
            "",
            2,
        )
        .await;
    assert!(
        answers
            .iter()
            .all(|answer| cookie(answer) == "session=opensesame")
    );
    assert_eq!(
        cookie(&app.twin().send(form.post(), "").await),
        "session=opensesame"
    );
    assert!(!app.report(&form).await.to_string().contains("opensesame"));
    pass(MINUTE).await;
    let late = app.send(form.post(), "").await;
    assert_replayed(&late, 1);
    assert!(!late.headers.contains_key("set-cookie"));
    assert!(!format!("{:?}", app.store.writes.lock()).contains("opensesame"));
}

#[tokio::test]
async fn a_retry_across_a_rotation_of_the_secret_replays() {
    let old = App::new();
    let (form, unsent) = (old.open("/form").await, old.open("/form").await);
    old.send(form.post(), "a=1").await;
    let hash = old.last_submission().content_hash();
    old.send(keyed("/key", "k"), "1").await;

    let new = old.twin_with(secret('b'), |settings| {
        settings.previous_secret(secret('a'))
    });
    assert_replayed(&new.send(form.post(), "a=1").await, 1);
    assert_refused(&new.send(form.post(), "a=2").await, 422, "content-changed");
    assert_replayed(&new.send(keyed("/key", "k"), "1").await, 2);
    assert_ran(&new.send(unsent.post(), "a=1").await, 3);
    assert!(new.last_submission().has_content(&hash));
    assert_ne!(new.last_submission().content_hash(), hash);
}

#[tokio::test]
async fn servers_with_different_secrets_name_the_fix_and_run_nothing() {
    let app = App::new();
    let (other, form) = (
        app.twin_with(secret('b'), |settings| settings),
        app.open("/form").await,
    );
    app.send(keyed("/key", "k"), "").await;
    for answer in [
        other.send(form.post(), "").await,
        other.send(keyed("/key", "k"), "").await,
    ] {
        assert!(
            json(&answer)["detail"]
                .as_str()
                .unwrap()
                .contains("same secret"),
            "{answer:?}"
        );
    }
    assert_eq!(app.runs(), 1);
}

#[test]
fn a_short_secret_names_the_fix_and_no_secret_is_shown() {
    let error = "short\n".parse::<onceform::Secret>().unwrap_err();
    // `main` and `unwrap` print the second.
    for message in [error.to_string(), format!("{error:?}")] {
        assert!(message.contains("5 bytes") && message.contains("openssl rand"));
    }
    assert_eq!(format!("{:?}", secret('a')), "Secret(..)");
}

#[tokio::test]
async fn a_route_that_lacks_the_guard_fails_loudly() {
    let app = App::new();
    assert_refused(
        &app.send(Request::get("/onceform/token?action=/none"), "")
            .await,
        400,
        "action-unguarded",
    );
    let form = Form {
        action: "/none".into(),
        ..app.open("/form").await
    };
    assert_refused(&app.send(form.post(), "").await, 500, "misconfigured");

    let unguarded = axum::Router::new().route(
        "/",
        axum::routing::get(async |_: onceform::Page| "").post(async |_: onceform::Submission| ""),
    );
    for head in [Request::get("/"), Request::post("/")] {
        let answer = send(&unguarded, head, "").await;
        assert_refused(&answer, 500, "misconfigured");
        assert!(text(&answer).contains("once.forms()"));
    }
    assert_eq!(app.runs(), 0);
}

#[tokio::test]
async fn the_kits_own_form_is_shown_a_redirect_it_can_read() {
    let app = App::new();
    let form = app.open("/form").await;
    let answer = app
        .send(
            form.post()
                .header("x-do", "redirect")
                .header("onceform-script", 1),
            "",
        )
        .await;
    assert_eq!(
        (answer.status.as_u16(), &answer.headers["onceform-location"]),
        (200, &"/thanks".parse().unwrap())
    );
    assert_eq!(app.send(form.post(), "").await.status, 303);
}
