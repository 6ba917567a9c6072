//! What the form does with each answer of the server.

use crate::{
    Status,
    client::status::Offer,
    form::*,
    machine::{Event, Rules, Start, Task},
    wire::{Heard, Request},
};

#[test]
fn retries_back_off_under_one_token_and_then_ask() {
    let mut form = Form::sending(7);
    for expected in [500, 1000, 2000, 4000, 8000, 15_000, 15_000] {
        assert!(form.on(silence()) == Some(Task::Wait(expected)));
        assert!(form.on(Event::Timer) == SUBMIT);
    }
    form.on(silence());
    form.edit("coffee");
    form.on(Event::Reset);
    assert_eq!(
        (form.status(), form.machine.token()),
        (Status::Unconfirmed, Some("first"))
    );
}

#[test]
fn only_a_first_attempt_is_called_slow() {
    let mut form = Form::sending(8);
    form.on(Event::Slow);
    assert_eq!(form.status(), Status::Slow);
    form.on(silence());
    form.on(Event::Slow);
    assert_eq!(form.status(), Status::Retrying);
}

#[test]
fn a_form_that_never_got_a_token_says_not_sent() {
    let mut form = Form::start(
        Start::default(),
        Rules {
            retries: 0,
            ..RULES
        },
    );
    assert!(
        form.on(Event::Submit(press("tea"))).is_none(),
        "it waits for the fetch under way"
    );
    form.on(silence());
    assert_eq!(form.status(), Status::NotSent);
}

#[test]
fn a_refused_token_is_replaced_only_if_it_cannot_have_run() {
    let mut form = Form::sending(8);
    assert!(form.on(refusal("token-invalid")) == FETCH);
    assert_eq!(form.machine.token(), None);

    let mut form = Form::sending(8);
    form.on(silence());
    form.on(Event::Timer);
    form.on(refusal("token-invalid"));
    assert_eq!(
        (form.status(), form.machine.token()),
        (Status::Unknown, Some("first"))
    );
}

#[test]
fn a_server_that_keeps_saying_expired_is_not_asked_forever() {
    let mut form = Form::sending(2);
    let renewals = (0..10).take_while(|_| {
        form.on(refusal("token-expired")) == FETCH && form.on(grant("first", "unsent")) == SUBMIT
    });
    assert_eq!(renewals.count(), 3);
    assert_eq!(form.status(), Status::NotSent);
}

#[test]
fn only_the_two_acts_confirm_a_lost_token() {
    let mut form = Form::sending(8);
    form.on(refusal("token-lost"));
    assert!(form.on(Event::Submit(press("tea"))) == SUBMIT);
    form.on(refusal("token-lost"));
    assert!(form.two_acts("tea") == Some(Task::Request(Request::Token { confirm: true })));
    assert_eq!(form.machine.token(), Some("first"));
}

#[test]
fn a_handlers_own_problem_body_is_an_answer_and_no_refusal() {
    let mut form = Form::sending(8);
    let body = r#"{"code":"token-expired","detail":""}"#;
    form.on(response(
        Request::Submit { again: false },
        410,
        ("onceform-answer", "1"),
        body,
    ));
    assert_eq!(form.status(), Status::Failed);
}

#[test]
fn an_answer_that_is_not_the_guards_is_retried_under_the_same_token() {
    let mut form = Form::sending(8);
    form.on(response(
        Request::Submit { again: false },
        200,
        ("", ""),
        "",
    ));
    assert!(form.on(Event::Timer) == SUBMIT);
    assert_eq!(form.machine.token(), Some("first"));
}

#[test]
fn after_an_answer_that_did_nothing_the_main_button_sends_under_the_same_token() {
    let mut form = Form::sending(8);
    form.on(did_nothing());
    let line = form.machine.line();
    assert_eq!((line.status, line.offer), (Status::Failed, Offer::Nothing));
    assert!(form.click("tea") == SUBMIT);
    assert_eq!(form.machine.token(), Some("first"));
}

#[test]
fn a_success_says_so_if_the_form_no_longer_shows_what_was_sent() {
    for (shown, expected) in [("tea", Status::Done), ("coffee", Status::Edited)] {
        for success in [answer(200), needless()] {
            let mut form = Form::sending(8);
            form.on(Event::Showing(content(shown)));
            form.on(success);
            assert_eq!(form.status(), expected);
        }
    }
}

#[test]
fn no_success_stays_beside_text_that_was_typed_after_it() {
    for success in [answer(200), needless()] {
        let mut form = Form::sending(8);
        form.on(success);
        form.edit("tea");
        assert_eq!(form.status(), Status::Done);
        form.edit("coffee");
        assert_eq!(form.status(), Status::Ready);
    }
}

#[test]
fn a_missing_cookie_is_put_down_to_its_cause() {
    for (cross_origin, embedded, expected) in [
        (false, false, Status::CookiesBlocked),
        (true, false, Status::OriginRefused),
        (false, true, Status::Embedded),
    ] {
        let rules = Rules {
            cross_origin,
            embedded,
            ..RULES
        };
        let mut form = Form::start(Start::default(), rules);
        form.click("tea");
        for _ in 0..2 {
            form.on(grant("first", "unsent"));
            let body = r#"{"code":"token-invalid","detail":"","cookie_missing":true}"#;
            form.on(response(
                Request::Submit { again: false },
                403,
                ("", ""),
                body,
            ));
        }
        assert_eq!(form.status(), expected);
    }
}

#[test]
fn nothing_goes_to_another_origin_until_its_token_route_has_answered() {
    let mut form = Form::start(
        fresh(),
        Rules {
            cross_origin: true,
            ..RULES
        },
    );
    assert!(form.click("tea") == FETCH);
    form.on(Event::Heard(Heard::OriginRefused));
    assert_eq!(form.status(), Status::OriginRefused);
}
