//! A machine in a tab, with the person's acts and the server's answers written by hand.

use crate::{
    Status,
    machine::{
        Content, Event, Input, Machine, Press, Rules, Saved, Start, Step, Storage, Tab, Task,
    },
    wire::{Heard, Request, hear},
};

pub const SUBMIT: Option<Task> = Some(Task::Request(Request::Submit { again: false }));
pub const SUBMIT_AGAIN: Option<Task> = Some(Task::Request(Request::Submit { again: true }));
pub const FETCH: Option<Task> = Some(Task::Request(Request::Token { confirm: false }));
pub const ASK: Option<Task> = Some(Task::Request(Request::Receipt));

pub const BUTTON: (f64, f64) = (100.0, 100.0);
pub const CHECKBOX: (f64, f64) = (100.0, 150.0);
pub const STATUS_BUTTON: (f64, f64) = (250.0, 150.0);

pub const RULES: Rules = Rules {
    repeatable: false,
    retries: 8,
    cross_origin: false,
    embedded: false,
};

/// Its events are a second apart, unless `quickly`.
pub struct Form {
    pub machine: Machine,
    pub tab: Tab,
    pub now: f64,
    pub saved: Option<Saved>,
    pub task: Option<Task>,
}

impl Form {
    pub fn start(start: Start, rules: Rules) -> Self {
        Self::start_at(start, rules, 0.0)
    }

    pub fn start_at(start: Start, rules: Rules, now: f64) -> Self {
        let saved = start.saved.clone();
        let (machine, step) = Machine::start(start, rules, now);
        let mut form = Self {
            machine,
            tab: Tab::NEW,
            now,
            saved,
            task: None,
        };
        form.carry_out(&step);
        form
    }

    pub fn sending(retries: u32) -> Self {
        let mut form = Self::start(fresh(), Rules { retries, ..RULES });
        form.on(grant("first", "unsent"));
        assert!(form.click("tea") == SUBMIT);
        form
    }

    pub fn done() -> Self {
        let mut form = Self::sending(8);
        form.on(answer(200));
        form
    }

    pub fn on(&mut self, event: Event) -> Option<Task> {
        self.now += 1000.0;
        self.quickly(event)
    }

    pub fn quickly(&mut self, event: Event) -> Option<Task> {
        self.step(event).task
    }

    pub fn step(&mut self, event: Event) -> Step {
        let step = self.machine.step(event, &mut self.tab, self.now);
        self.carry_out(&step);
        step
    }

    fn carry_out(&mut self, step: &Step) {
        self.task = step.task;
        match &step.storage {
            Storage::Keep => {}
            Storage::Write(saved) => self.saved = Some(saved.clone()),
            Storage::Forget => self.saved = None,
        }
    }

    pub fn input(&mut self, input: Input) {
        self.now += 1000.0;
        self.tab.input(input, self.now);
    }

    pub fn click(&mut self, text: &str) -> Option<Task> {
        self.click_with(press(text))
    }

    pub fn click_with(&mut self, press: Press) -> Option<Task> {
        self.input(Input::Press(Some(BUTTON)));
        self.quickly(Event::Submit(press))
    }

    pub fn edit(&mut self, text: &str) -> Option<Task> {
        self.input(Input::Type);
        self.quickly(Event::Edit(content(text)))
    }

    /// Ticks the box at one spot and presses the button at another. Returns whether that submits.
    pub fn tick_and_press(&mut self, checkbox: (f64, f64), button: (f64, f64)) -> bool {
        self.input(Input::Press(Some(checkbox)));
        self.quickly(Event::Tick);
        self.input(Input::Press(Some(button)));
        self.step(Event::StatusButton { ticked: true }).submit
    }

    pub fn two_acts(&mut self, text: &str) -> Option<Task> {
        assert!(self.tick_and_press(CHECKBOX, STATUS_BUTTON));
        self.quickly(Event::Submit(press(text)))
    }

    pub fn status(&self) -> Status {
        self.machine.status()
    }
}

/// A server-rendered form, with nobody signed in.
pub fn fresh() -> Start {
    Start {
        key: press("").key,
        token: Some("first".into()),
        user: Some(String::new()),
        ..Start::default()
    }
}

pub fn content(text: &str) -> Content {
    Content {
        entered: vec![text.into()],
        hidden: String::new(),
    }
}

pub fn press(text: &str) -> Press {
    Press {
        content: content(text),
        button: String::new(),
        key: "order".into(),
    }
}

pub fn response(request: Request, status: u16, header: (&str, &str), body: &str) -> Event {
    let header = |name: &str| (name == header.0).then(|| header.1.to_owned());
    Event::Heard(hear(request, status, &header, body.into()))
}

fn to_submit(status: u16, header: (&str, &str), body: &str) -> Event {
    response(Request::Submit { again: false }, status, header, body)
}

pub fn answer(status: u16) -> Event {
    to_submit(status, ("onceform-answer", "1"), "")
}

pub fn did_nothing() -> Event {
    to_submit(422, ("onceform-answer", "did-nothing"), "")
}

/// A success with nothing to do, as when a text is saved unchanged.
pub fn needless() -> Event {
    to_submit(200, ("onceform-answer", "did-nothing"), "")
}

pub fn refusal(code: &str) -> Event {
    to_submit(
        400,
        ("", ""),
        &format!(r#"{{"code":"{code}","detail":""}}"#),
    )
}

pub fn grant(token: &str, state: &str) -> Event {
    let body = format!(r#"{{"token":"{token}","expires_in":900,"state":"{state}"}}"#);
    response(Request::Token { confirm: false }, 200, ("", ""), &body)
}

pub fn receipt() -> Event {
    let body = r#"{"state":"done","result":{"status":200,"headers":[],"body":"","base64":false}}"#;
    response(Request::Receipt, 200, ("", ""), body)
}

pub fn silence() -> Event {
    Event::Heard(Heard::NoResponse { offline: false })
}
