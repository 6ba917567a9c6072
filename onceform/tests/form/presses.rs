//! Which presses start a new submission.

use crate::{
    Status,
    client::status::Offer,
    form::*,
    machine::{Content, Event, Input, Press, Rules, Start},
};

fn for_row(row: &str) -> Press {
    Press {
        content: Content {
            hidden: row.into(),
            ..content("tea")
        },
        ..press("tea")
    }
}

/// A form that the app has reset, with a run of presses still going.
fn reset() -> Form {
    let mut form = Form::done();
    form.on(Event::Reset);
    form.on(grant("second", "unsent"));
    form
}

#[test]
fn a_spent_form_fetches_no_token_until_its_content_is_changed() {
    for status in [200, 500] {
        let mut form = Form::sending(8);
        form.on(answer(status));
        assert!(form.on(Event::Wake).is_none());
        assert!(form.edit("tea").is_none());
        form.click("tea");
        assert_eq!(form.machine.line().offer, Offer::Again);
        assert!(form.edit("coffee") == FETCH);
        assert_eq!((form.status(), form.machine.token()), (Status::Ready, None));
    }
}

#[test]
fn an_edit_that_is_undone_leaves_the_form_spent() {
    let mut form = Form::done();
    form.edit("coffee");
    form.on(grant("second", "unsent"));
    form.edit("tea");
    form.click("tea");
    assert_eq!(form.status(), Status::Replayed);
    assert!(form.two_acts("tea") == SUBMIT_AGAIN);
    assert_eq!(form.machine.token(), Some("second"));
}

#[test]
fn content_that_changed_without_the_person_is_asked_about() {
    for changed in [press("coffee"), for_row("2")] {
        let mut form = Form::done();
        form.click_with(changed.clone());
        assert_eq!(form.status(), Status::Changed);

        let mut form = Form::done();
        form.input(Input::Press(Some((500.0, 500.0))));
        form.quickly(Event::Act(content("tea")));
        assert!(form.click_with(changed) == FETCH);
    }
}

#[test]
fn a_hidden_field_that_the_app_changed_before_the_persons_act_is_asked_about() {
    let mut form = Form::done();
    form.input(Input::Press(Some((500.0, 500.0))));
    form.quickly(Event::Act(for_row("2").content));
    form.click_with(for_row("2"));
    assert_eq!(form.status(), Status::Changed);
}

#[test]
fn the_same_content_is_new_once_another_form_has_taken_effect() {
    for (outcome, expected) in [
        (answer(200), Status::Sending),
        (did_nothing(), Status::Replayed),
    ] {
        let mut order = Form::done();
        let mut cancel = Form::start_at(fresh(), RULES, order.now);
        cancel.tab = std::mem::replace(&mut order.tab, crate::machine::Tab::NEW);
        cancel.input(Input::Type);
        cancel.click_with(Press {
            key: "cancel".into(),
            ..press("")
        });
        cancel.on(outcome);
        (order.tab, order.now) = (cancel.tab, cancel.now);
        order.input(Input::Type);
        order.click("tea");
        assert_eq!(order.status(), expected);
    }
}

#[test]
fn blind_presses_start_nothing_new() {
    let (x, y) = BUTTON;
    for blind in [
        Input::Press(Some((x + 15.0, y - 15.0))),
        Input::Press(None),
        Input::Move((x + 40.0, y)),
    ] {
        let mut form = reset();
        form.input(blind);
        form.click("tea");
        // It landed on a checkbox.
        form.tab.input(Input::Toggle, form.now);
        form.quickly(Event::Edit(content("tea with milk")));
        assert!(form.click("tea with milk").is_none());
        let line = form.machine.line();
        assert_eq!((line.status, line.offer), (Status::Blocked, Offer::Again));
    }
}

#[test]
fn any_act_elsewhere_ends_a_run_of_presses() {
    let (x, y) = BUTTON;
    for act in [
        Input::Press(Some((x + 30.0, y))),
        Input::Move((x, y + 150.0)),
        Input::Type,
        Input::Toggle,
    ] {
        let mut form = reset();
        form.input(act);
        assert!(form.click("tea") == SUBMIT_AGAIN);
    }
}

#[test]
fn a_run_of_presses_ends_ten_minutes_after_its_last() {
    let mut form = reset();
    for _ in 0..2 {
        form.now += 500_000.0;
        assert!(form.click("tea").is_none());
    }
    form.now += 600_000.0;
    assert!(form.click("tea") == SUBMIT_AGAIN);
}

#[test]
fn a_run_of_presses_does_not_carry_over_to_another_form() {
    let first = Form::sending(8);
    let mut second = Form::start_at(fresh(), RULES, first.now);
    second.tab = first.tab;
    let other = Press {
        key: "other".into(),
        ..press("tea")
    };
    assert!(second.click_with(other.clone()).is_none());
    assert_eq!(second.status(), Status::Blocked);
    assert!(second.tick_and_press(CHECKBOX, STATUS_BUTTON));
    assert!(second.quickly(Event::Submit(other)) == SUBMIT);
}

#[test]
fn a_run_that_outlives_its_page_sends_under_its_first_token() {
    let before = Form::done();
    let start = Start {
        token: Some("second".into()),
        ..fresh()
    };
    let mut after = Form::start_at(start, RULES, before.now);
    after.tab.run = before.tab.run;
    assert!(after.click("tea") == SUBMIT);
    assert_eq!(after.machine.token(), Some("first"));

    // It was other content, so it is a stray press after all.
    after.on(refusal("content-changed"));
    assert!(after.click("tea").is_none());
    assert_eq!(
        (after.status(), after.machine.token()),
        (Status::Blocked, Some("second"))
    );
}

#[test]
fn the_second_half_of_a_double_click_on_a_reset_form_says_nothing() {
    let mut form = Form::done();
    form.quickly(Event::Reset);
    assert!(form.quickly(Event::Submit(press("tea"))).is_none());
    assert_eq!(form.status(), Status::Ready);
}

#[test]
fn a_form_that_clears_itself_keeps_its_message_until_an_edit_and_sends_no_blind_click() {
    let cleared = || {
        let mut form = Form::done();
        assert!(form.quickly(Event::Clear) == FETCH);
        form.quickly(Event::Reset);
        form.quickly(grant("second", "unsent"));
        form
    };
    let mut form = cleared();
    assert!(form.quickly(Event::Submit(press(""))).is_none());
    assert_eq!(form.status(), Status::Done);
    form.edit("tea");
    assert_eq!(form.status(), Status::Ready);
    assert!(form.click("tea") == SUBMIT_AGAIN);

    let mut form = cleared();
    assert!(form.click("").is_none());
    assert_eq!(form.status(), Status::Blocked);
}

#[test]
fn a_repeatable_form_takes_every_press_but_a_double_click() {
    let mut form = Form::start(
        fresh(),
        Rules {
            repeatable: true,
            ..RULES
        },
    );
    assert!(form.click("tea") == SUBMIT_AGAIN);
    form.quickly(answer(200));
    assert!(form.quickly(Event::Submit(press("tea"))).is_none());
    assert!(form.click("tea") == FETCH);
}

#[test]
fn the_status_button_needs_a_tick_from_another_place() {
    let mut form = Form::done();
    form.click("tea");
    assert!(!form.step(Event::StatusButton { ticked: false }).submit);
    assert!(form.machine.line().reminds);
    assert!(!form.tick_and_press(BUTTON, BUTTON));
    assert!(form.tick_and_press(CHECKBOX, STATUS_BUTTON));
    assert!(!form.machine.line().reminds);
}

#[test]
fn the_two_acts_outlast_a_delayed_submit_and_its_retries() {
    let mut form = Form::done();
    form.click("tea");
    form.tick_and_press(CHECKBOX, STATUS_BUTTON);
    form.now += 30_000.0;
    assert!(form.on(Event::Submit(for_row("set by a handler"))) == FETCH);
    assert!(form.on(grant("second", "unsent")) == SUBMIT_AGAIN);
    form.on(silence());
    assert!(form.on(Event::Timer) == SUBMIT_AGAIN);
    assert!(form.saved.unwrap().again);
}

#[test]
fn two_acts_that_the_app_cancelled_do_not_pass_to_the_main_button() {
    let mut form = Form::done();
    form.click("tea");
    form.tick_and_press(CHECKBOX, STATUS_BUTTON);
    form.on(Event::MainButton);
    form.click("tea");
    assert_eq!(form.status(), Status::Replayed);
}
