//! What a page does with what an earlier one left.

use crate::{
    Status,
    form::*,
    machine::{Event, Saved, Start},
};

/// The next page, which starts `delay` after the old one was left.
fn next_page(mut old: Form, delay: f64, is_reload: bool) -> Form {
    old.on(Event::Leave);
    let start = Start {
        saved: old.saved,
        reloaded_at: is_reload.then_some(old.now + delay),
        ..fresh()
    };
    Form::start_at(start, RULES, old.now + delay + 500.0)
}

#[test]
fn only_a_prompt_reload_sends_by_itself() {
    for (delay, is_reload, expected) in [
        (0.0, true, SUBMIT),
        (0.0, false, ASK),
        (75_000.0, true, ASK),
    ] {
        assert!(next_page(Form::sending(8), delay, is_reload).task == expected);
    }
}

#[test]
fn a_later_page_does_not_pass_on_the_right_to_send() {
    let later = next_page(Form::sending(8), 0.0, false);
    assert!(next_page(later, 0.0, true).task == ASK);
}

#[test]
fn a_page_that_comes_back_from_the_cache_only_asks() {
    let mut form = Form::sending(8);
    form.on(Event::Leave);
    form.on(silence());
    assert!(form.on(Event::Wake) == ASK);
    form.on(silence());
    assert!(form.on(Event::Timer) == ASK);
}

#[test]
fn content_that_never_had_a_token_waits_for_the_person() {
    let mut form = Form::start(
        Start {
            token: None,
            ..fresh()
        },
        RULES,
    );
    form.click("tea");
    assert_eq!(next_page(form, 0.0, true).status(), Status::Incomplete);
}

#[test]
fn a_saved_submission_expires() {
    let form = next_page(Form::sending(8), 3_700_000.0, true);
    assert_eq!(form.status(), Status::Ready);
    assert!(form.saved.is_none());
}

#[test]
fn an_answer_is_shown_again_only_if_the_reload_began_before_it() {
    assert!(next_page(Form::done(), -2000.0, true).task == ASK);
    let form = next_page(Form::done(), 0.0, true);
    assert_eq!(form.status(), Status::Ready);
    assert!(form.saved.is_none());
}

#[test]
fn a_saved_submission_waits_for_its_own_user() {
    for (user, expected, is_kept) in [
        ("ann", Status::Sending, true),
        ("", Status::Ready, true),
        ("bob", Status::Ready, false),
    ] {
        let saved = Saved {
            token: Some("ann's".into()),
            user: "ann".into(),
            ..Saved::default()
        };
        let start = Start {
            saved: Some(saved),
            user: Some(user.into()),
            ..fresh()
        };
        let form = Form::start(start, RULES);
        assert_eq!((form.status(), form.saved.is_some()), (expected, is_kept));
    }
}

#[test]
fn a_receipt_that_may_be_for_other_content_is_not_shown_as_success() {
    let mut unvouched = Form::start(fresh(), RULES);
    unvouched.click("tea");
    for (form, expected) in [
        (Form::sending(8), Status::Replayed),
        (unvouched, Status::Incomplete),
    ] {
        let mut form = next_page(form, 0.0, false);
        form.on(receipt());
        assert_eq!(form.status(), expected);
    }
}

#[test]
fn a_page_that_shows_a_native_result_sends_its_next_submission_under_its_own_token() {
    let start = Start {
        result: Some(Status::Done),
        spent: Some(("spent".into(), content("tea"))),
        ..fresh()
    };
    let mut form = Form::start(start, RULES);
    form.click("tea");
    assert_eq!(
        (form.status(), form.machine.token()),
        (Status::Replayed, Some("spent"))
    );
    form.edit("coffee");
    assert_eq!(form.machine.token(), Some("first"));
}

#[test]
fn a_native_result_that_did_nothing_leaves_the_form_ready_to_send() {
    let mut form = Form::start(
        Start {
            result: Some(Status::Failed),
            ..fresh()
        },
        RULES,
    );
    assert_eq!(form.status(), Status::Failed);
    assert!(form.click("tea") == SUBMIT);
}
