//! One rule at a time, with the server's answers written by hand.

use crate::{
    Status,
    machine::{Event, Machine, Open, Press, Start, Task},
    wire::{Heard, Request, hear},
};

const RECEIPT: &str =
    r#"{"state":"done","result":{"status":200,"headers":[],"body":"","base64":false}}"#;
const SUBMIT: Option<Task> = Some(Task::Request(Request::Submit));
const FETCH: Option<Task> = Some(Task::Request(Request::Token { confirm: false }));

/// A machine whose events are a second apart, unless `quickly`.
struct Form {
    machine: Machine,
    now: f64,
}

impl Form {
    fn start(start: Start, retries: u32) -> Self {
        Self {
            machine: Machine::start(start, false, retries).0,
            now: 0.0,
        }
    }

    fn sending(retries: u32) -> Self {
        let mut form = Self::start(Start::Fresh(Some("first".into())), retries);
        assert!(form.on(Event::Submit(press("tea"))) == SUBMIT);
        form
    }

    fn on(&mut self, event: Event) -> Option<Task> {
        self.now += 1000.0;
        self.quickly(event)
    }

    fn quickly(&mut self, event: Event) -> Option<Task> {
        self.machine.step(event, self.now).task
    }

    fn status(&self) -> Status {
        self.machine.status()
    }
}

fn press(content: &str) -> Press {
    Press {
        content: content.into(),
        button: String::new(),
    }
}

fn response(request: Request, status: u16, header: (&str, &str), body: &str) -> Event {
    let header = |name: &str| (name == header.0).then(|| header.1.to_owned());
    Event::Heard(hear(request, status, &header, body.into()))
}

fn answer(status: u16) -> Event {
    response(Request::Submit, status, ("onceform-answer", "1"), "")
}

fn refusal(code: &str) -> Event {
    response(
        Request::Submit,
        400,
        ("", ""),
        &format!(r#"{{"code":"{code}","detail":""}}"#),
    )
}

fn grant(token: &str, state: &str) -> Event {
    let body = format!(r#"{{"token":"{token}","expires_in":900,"state":"{state}"}}"#);
    response(Request::Token { confirm: false }, 200, ("", ""), &body)
}

fn silence() -> Event {
    Event::Heard(Heard::Silence { offline: false })
}

#[test]
fn a_spent_form_fetches_no_token_until_it_is_edited() {
    for status in [200, 500] {
        let mut form = Form::sending(8);
        form.on(answer(status));
        for event in [
            Event::Submit(press("tea")),
            Event::Wake { overdue: true },
            Event::Timer,
        ] {
            assert!(form.on(event).is_none());
        }
        assert!(form.on(Event::Edit) == FETCH);
        assert_eq!((form.status(), form.machine.token()), (Status::Ready, None));
    }
}

#[test]
fn retries_back_off_under_one_token_and_then_ask() {
    let mut form = Form::sending(7);
    for expected in [500, 1000, 2000, 4000, 8000, 15_000, 15_000] {
        assert!(form.on(silence()) == Some(Task::Wait(expected)));
        assert!(form.on(Event::Timer) == SUBMIT);
    }
    form.on(silence());
    form.on(Event::Edit);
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
    let mut form = Form::start(Start::Fresh(None), 0);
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
fn only_the_status_button_confirms_a_lost_token() {
    let mut form = Form::sending(8);
    form.on(refusal("token-lost"));
    assert!(form.on(Event::Submit(press("tea"))) == SUBMIT);
    form.on(refusal("token-lost"));
    assert!(
        form.on(Event::Again(press("tea")))
            == Some(Task::Request(Request::Token { confirm: true }))
    );
    assert_eq!(form.machine.token(), Some("first"));
}

#[test]
fn a_page_that_shows_a_native_result_sends_its_next_submission_under_its_own_token() {
    let start = Start::Spent {
        token: "first".into(),
        next: Some("second".into()),
        status: Status::Done,
    };
    let mut form = Form::start(start, 8);
    assert_eq!(form.machine.token(), Some("first"));
    form.on(Event::Edit);
    assert_eq!(form.machine.token(), Some("second"));
}

#[test]
fn clicking_on_through_the_answer_and_a_reset_is_one_gesture() {
    let mut form = Form::sending(8);
    form.on(answer(200));
    form.quickly(Event::Reset);
    form.quickly(grant("second", "unsent"));
    assert!(form.quickly(Event::Submit(press("tea"))).is_none());
    assert!(form.on(Event::Submit(press("tea"))) == SUBMIT);
}

#[test]
fn a_double_press_on_try_again_is_one_try() {
    let mut form = Form::sending(8);
    form.on(answer(500));
    assert!(form.on(Event::Again(press("tea"))) == FETCH);
    form.quickly(grant("second", "unsent"));
    form.quickly(answer(500));
    assert!(form.quickly(Event::Again(press("tea"))).is_none());
}

#[test]
fn a_receipt_that_may_be_for_other_content_is_not_shown_as_success() {
    for (shared, expected) in [(false, Status::Replayed), (true, Status::Incomplete)] {
        let open = Open {
            token: Some("first".into()),
            shared,
            trying: true,
        };
        let mut form = Form::start(Start::Adopted { open, sent: None }, 8);
        form.on(response(Request::Receipt, 200, ("", ""), RECEIPT));
        assert_eq!(form.status(), expected);
    }
}

#[test]
fn a_receipt_is_checked_by_sending_the_content_if_that_was_kept() {
    let open = Open {
        token: Some("first".into()),
        shared: false,
        trying: false,
    };
    let mut form = Form::start(
        Start::Adopted {
            open,
            sent: Some(press("tea")),
        },
        8,
    );
    assert!(form.on(response(Request::Receipt, 200, ("", ""), RECEIPT)) == SUBMIT);
    form.on(refusal("content-changed"));
    assert_eq!(form.status(), Status::Changed);
}

#[test]
fn a_token_from_the_html_counts_as_shared_until_the_server_calls_it_unsent() {
    assert!(Form::sending(8).machine.open().unwrap().shared);

    let mut form = Form::start(Start::Fresh(Some("first".into())), 8);
    form.on(grant("first", "unsent"));
    form.on(Event::Submit(press("tea")));
    assert!(!form.machine.open().unwrap().shared);
}

#[test]
fn a_handlers_own_problem_body_is_an_answer_and_no_refusal() {
    let mut form = Form::sending(8);
    let body = r#"{"code":"token-expired","detail":""}"#;
    form.on(response(
        Request::Submit,
        410,
        ("onceform-answer", "1"),
        body,
    ));
    assert_eq!(form.status(), Status::Failed);
}

#[test]
fn after_an_unmarked_answer_nothing_is_sent_until_a_probe_finds_the_guard() {
    let probe = Some(Task::Request(Request::Probe));
    let unmarked = |request| response(request, 200, ("", ""), "");
    let mut form = Form::sending(8);
    form.on(unmarked(Request::Submit));
    assert!(form.on(Event::Timer) == probe);
    assert!(form.on(unmarked(Request::Probe)) == FETCH);
    assert!(form.on(grant("first", "unsent")) == probe);
    form.on(unmarked(Request::Probe));
    assert_eq!(form.status(), Status::Misconfigured);
    assert!(form.on(Event::Submit(press("tea"))) == probe);
    assert!(form.on(response(Request::Probe, 204, ("onceform-answer", "1"), "")) == SUBMIT);
}
