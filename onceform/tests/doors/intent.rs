//! One intent runs once, although each newly loaded page brings a token of its own.

use std::time::Duration;

use futures_util::future::join_all;
use onceform::testing::Answer;

use crate::{browser::*, support::*};

async fn from_new_page(app: &App, form: &Form, fields: &str) -> Answer {
    submit(app, &reloaded(app, form).await, fields).await
}

#[tokio::test(start_paused = true)]
async fn the_same_intent_from_a_new_page_is_shown_its_result_and_does_not_run() {
    let app = App::new();
    let form = app.open("/form").await;
    assert_ran(&submit(&app, &form, "a=1&b=2").await, 1);
    let (twin, reload) = (app.twin(), reloaded(&app, &form).await);
    assert_asks_after(&submit(&twin, &reload, "b=2&a=1").await, 1);

    let by_script = app
        .send(scripted(&reloaded(&app, &form).await), "a=1&b=2")
        .await;
    assert_replayed(&by_script, 1);
    assert_eq!(
        by_script.headers["onceform-repeat"],
        app.last_submission().id().to_string()
    );

    // The note has gone, and the page that was told still can't run it.
    pass(MINUTE * 11).await;
    assert_asks_after(&submit(&app, &reload, "a=1&b=2").await, 1);
    assert_ran(&from_new_page(&app, &form, "a=1&b=2").await, 2);
}

#[tokio::test(start_paused = true)]
async fn twenty_tabs_at_once_run_once_where_twenty_wire_clients_each_run() {
    for (is_browser, runs) in [(true, 1), (false, 20)] {
        let app = App::new();
        let form = app.open("/form").await;
        let tabs = join_all((0..20).map(|_| reloaded(&app, &form))).await;
        let heads = tabs.iter().map(|tab| {
            if is_browser {
                scripted(tab)
            } else {
                tab.post()
            }
        });
        let answers = join_all(heads.map(|head| app.send(head.header("x-sleep", 1), "a=1"))).await;
        assert!(answers.iter().all(|answer| answer.status == 201));
        assert_eq!(app.runs(), runs);
    }
}

#[tokio::test]
async fn a_repeat_takes_both_the_box_and_the_button_and_each_pair_runs_once() {
    let app = App::new();
    let form = app.open("/form").await;
    submit(&app, &form, "a=1").await;
    let first = from_new_page(&app, &form, "a=1").await;
    let second = press(&app, &form, &first, &["hidden"], &[]).await;
    assert_asks_after(&second, 1);
    let sure = format!("a=1&onceform_sure={}", app.last_submission().id());
    let third = from_new_page(&app, &form, &sure).await;
    assert_asks_after(&third, 1);

    assert_ran(&resend(&app, &form, &second).await, 2);
    assert_replayed(&resend(&app, &form, &second).await, 2);
    // This page asked about the first run, and knows nothing of the second.
    assert_asks_after(&resend(&app, &form, &third).await, 2);
    let again = scripted(&reloaded(&app, &form).await).header("onceform-again", "1");
    assert_ran(&app.send(again, "a=1").await, 3);
}

#[tokio::test]
async fn only_the_latest_submission_counts() {
    let app = App::new();
    let order = app.open("/form").await;
    let cancel = Form {
        action: "/orders/7".into(),
        ..order.clone()
    };
    let steps = [
        (&order, "a=1"),
        (&order, "a=2"),
        (&order, "a=1"),
        (&cancel, ""),
        (&order, "a=1"),
    ];
    for (index, (form, fields)) in steps.into_iter().enumerate() {
        assert_ran(&from_new_page(&app, form, fields).await, index + 1);
    }
}

#[tokio::test]
async fn a_submission_that_did_nothing_is_not_the_latest() {
    let app = App::new();
    let form = app.open("/form").await;
    submit(&app, &form, "a=1").await;
    for run in [2, 3] {
        let typo = scripted(&reloaded(&app, &form).await).header("x-do", "nothing");
        let refused = app.send(typo, "a=1x").await;
        assert_ran(&refused, run);
        assert_eq!(refused.headers["onceform-answer"], "did-nothing");
    }
    assert_asks_after(&from_new_page(&app, &form, "a=1").await, 1);
}

#[tokio::test]
async fn another_browser_user_row_or_button_is_another_intent() {
    let app = App::new();
    let form = app.open("/orders/1").await;
    assert_ran(&submit(&app, &form, "row=1&do=pay").await, 1);
    assert_ran(
        &submit(&app, &app.open("/orders/1").await, "row=1&do=pay").await,
        2,
    );
    assert_ran(&from_new_page(&app, &form, "row=2&do=pay").await, 3);
    assert_ran(&from_new_page(&app, &form, "row=2&do=save").await, 4);
    assert_ran(&from_new_page(&app, &form, "pay.x=1&pay.y=1").await, 5);
    assert_ran(&from_new_page(&app, &form, "save.x=1&save.y=1").await, 6);
    assert_ran(&from_new_page(&app, &form, "pay=").await, 7);
    assert_ran(&from_new_page(&app, &form, "save=").await, 8);
    for (user, run) in [("ada", 9), ("bob", 10)] {
        let page = http::Request::builder().header("cookie", &form.cookie);
        let page = app.open_as(&form.action, page.header("x-user", user)).await;
        let answer = app.send(scripted(&page).header("x-user", user), "row=3");
        assert_ran(&answer.await, run);
    }
}

#[tokio::test]
async fn fields_that_change_by_themselves_do_not_make_a_new_intent() {
    for (action, changing) in [
        ("/form", "csrf_token=N"),
        ("/form", "g-recaptcha-response=N"),
        ("/form", "pay.x=N&pay.y=4"),
        ("/form", "x=3&y=N"),
        ("/stamped", "stamp=N"),
    ] {
        let app = App::new();
        let form = app.open(action).await;
        let fields = |value| format!("a=1&{}", changing.replace('N', value));
        submit(&app, &form, &fields("1")).await;
        assert_asks_after(&from_new_page(&app, &form, &fields("2")).await, 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_double_click_with_a_new_captcha_gets_the_first_result() {
    let app = App::new();
    let form = app.open("/form").await;
    let click = |value| {
        let fields = with_token(&form, &format!("a=1&h-captcha-response={value}"));
        app.send(navigation(&form).header("x-sleep", 1), fields)
    };
    let (first, second) = tokio::join!(click(1), click(2));
    assert_ran(&first, 1);
    assert_replayed(&second, 1);
}

#[tokio::test(start_paused = true)]
async fn an_edit_to_a_field_that_is_named_like_a_generated_one_is_never_swallowed() {
    for fields in ["x=N&y=1", "pos.x=N&pos.y=1", "captcha_enabled=N"] {
        let app = App::new();
        let form = app.open("/form").await;
        submit(&app, &form, &fields.replace('N', "1")).await;
        pass(Duration::from_secs(2)).await;
        let notice = submit(&app, &form, &fields.replace('N', "2")).await;
        assert_asks_after(&notice, 1);
        assert_ran(&resend(&app, &form, &notice).await, 2);
    }
}

#[tokio::test(start_paused = true)]
async fn a_spent_token_that_comes_back_after_another_submission_is_asked_about() {
    let app = App::new();
    let order = app.open("/form").await;
    submit(&app, &order, "a=1").await;
    pass(MINUTE).await;
    assert_replayed(&submit(&app, &order, "a=1").await, 1);
    assert_ran(&from_new_page(&app, &order, "cancel=1").await, 2);
    let notice = submit(&app, &order, "a=1").await;
    assert_asks_after(&notice, 1);
    assert_ran(&resend(&app, &order, &notice).await, 3);
}

#[tokio::test(start_paused = true)]
async fn a_spent_token_that_comes_back_to_a_repeatable_route_is_asked_about() {
    let app = App::new();
    let form = app.open("/repeatable").await;
    submit(&app, &form, "a=1").await;
    pass(Duration::from_secs(2)).await;
    let notice = submit(&app, &form, "a=1").await;
    assert_asks_after(&notice, 1);
    assert_ran(&resend(&app, &form, &notice).await, 2);
}

#[tokio::test]
async fn a_repeatable_route_or_form_is_never_asked() {
    for (action, fields) in [
        ("/repeatable", "a=1"),
        ("/form", "a=1&onceform_repeatable=1"),
    ] {
        let app = App::new();
        let form = app.open(action).await;
        assert_ran(&submit(&app, &form, fields).await, 1);
        assert_replayed(&submit(&app, &form, fields).await, 1);
        assert_ran(&from_new_page(&app, &form, fields).await, 2);
    }
}

#[tokio::test]
async fn an_answer_that_sets_a_cookie_is_still_not_repeated() {
    let app = App::new();
    let form = app.open("/form").await;
    let first = app
        .send(scripted(&form).header("x-do", "sign-in"), "a=1")
        .await;
    assert_eq!(first.headers.get_all("set-cookie").iter().count(), 1);
    let notice = from_new_page(&app, &form, "a=1").await;
    assert_asks_after(&notice, 1);
    assert_eq!(cookie(&notice), "session=opensesame");
}

#[tokio::test(start_paused = true)]
async fn a_repeat_of_a_slow_run_is_told_to_wait_and_then_gets_its_result() {
    let app = App::new();
    let form = app.open("/form").await;
    app.send_and_leave(scripted(&form).header("x-sleep", 15), "a=1")
        .await;
    let waiting = from_new_page(&app, &form, "a=1").await;
    assert_eq!(waiting.status, 409);
    assert_asks_after(&resend(&app, &form, &waiting).await, 1);
}

#[tokio::test(start_paused = true)]
async fn every_click_on_a_new_page_is_warned_of_a_run_whose_outcome_is_unknown() {
    let app = App::new();
    let (twin, form) = (app.twin(), app.open("/form").await);
    app.die_during(scripted(&form), "a=1").await;
    let reload = reloaded(&twin, &form).await;
    assert_eq!(submit(&twin, &reload, "a=1").await.status, 500);
    let warning = submit(&twin, &reload, "a=1").await;
    assert_eq!(
        press(&twin, &form, &warning, &["hidden"], &[]).await.status,
        500
    );
    assert_eq!(app.runs(), 1);
    assert_ran(&resend(&twin, &reload, &warning).await, 2);
}

#[tokio::test(start_paused = true)]
async fn a_new_page_resumes_a_crashed_run_under_that_runs_id() {
    let app = App::new();
    let (twin, form) = (app.twin(), app.open("/resumable").await);
    app.die_during(scripted(&form), "a=1&csrf=1").await;
    let crashed = app.last_submission();
    let reload = reloaded(&twin, &form).await;
    assert_ran(&twin.send(scripted(&reload), "a=1&csrf=2").await, 2);
    let resumed = app.last_submission();
    assert!(resumed.id() == crashed.id() && resumed.has_content(&crashed.content_hash()));
    assert_replayed(&twin.send(scripted(&reload), "a=1&csrf=2").await, 2);
}

#[tokio::test]
async fn every_click_on_a_new_page_is_told_of_a_run_whose_result_was_not_kept() {
    let app = App::with(|settings| settings.max_result(1));
    let form = app.open("/form").await;
    submit(&app, &form, "a=1").await;
    app.once.drain().await;
    let reload = reloaded(&app, &form).await;
    assert_eq!(submit(&app, &reload, "a=1").await.status, 410);
    let told = submit(&app, &reload, "a=1").await;
    assert_eq!((told.status.as_u16(), app.runs()), (410, 1));
    assert_ran(&resend(&app, &form, &told).await, 2);
}

#[tokio::test]
async fn a_handler_that_panics_leaves_an_outcome_that_is_called_unknown() {
    let app = App::new();
    let form = app.open("/form").await;
    for form in [&form, &form, &reloaded(&app, &form).await] {
        let answer = app
            .send(scripted(form).header("x-do", "panic"), "a=1")
            .await;
        assert_refused(&answer, 500, "outcome-unknown");
    }
    assert_eq!(app.runs(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_click_that_lands_on_the_next_row_of_a_new_page_is_asked_about() {
    for (after_ms, is_asked) in [(300, true), (2000, false)] {
        let app = App::new();
        let first = app.open("/orders/1").await;
        submit(&app, &first, "onceform_page=/").await;
        let next = reloaded(
            &app,
            &Form {
                action: "/orders/2".into(),
                ..first
            },
        )
        .await;
        pass(Duration::from_millis(after_ms)).await;
        let mut answer = submit(&app, &next, "onceform_page=/").await;
        if is_asked {
            assert_eq!((answer.status.as_u16(), app.runs()), (409, 1));
            answer = resend(&app, &next, &answer).await;
        }
        assert_ran(&answer, 2);
    }
}

#[tokio::test(start_paused = true)]
async fn a_result_page_with_no_description_is_compared_with_its_receipt() {
    let app = App::new();
    let form = app.open("/form").await;
    submit(&app, &form, "a=1&action=pay").await;
    pass(HOUR).await;
    let spent = format!("onceform_spent={}", form.token);
    let again = format!("a=1&{spent}&onceform_again=action%3Dpay");
    assert_asks_after(&from_new_page(&app, &form, &again).await, 1);
    assert_ran(
        &from_new_page(&app, &form, &format!("a=2&action=pay&{spent}")).await,
        2,
    );
}

#[tokio::test]
async fn nothing_runs_if_the_latest_submission_cannot_be_read() {
    let app = App::new();
    let form = app.open("/form").await;
    app.store.plan([Fault::None, Fault::DropReply]);
    assert_refused(
        &app.send(scripted(&form), "a=1").await,
        503,
        "store-unavailable",
    );
    assert_ran(&app.send(scripted(&form), "a=1").await, 1);
}
