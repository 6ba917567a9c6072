//! A person, a tab and an unreliable network around the machine, and the checks on them.

use std::{collections::HashMap, time::Duration};

use tokio::{
    task::JoinHandle,
    time::{Instant, advance, sleep},
};

use crate::{
    Status::{self, *},
    client::status::Offer,
    form::{BUTTON, CHECKBOX, RULES, STATUS_BUTTON, content, press},
    machine::{Event, Input, Machine, Rules, Saved, Start, Step, Storage, Tab, Task},
    server::{Run, Server},
    wire::{Heard, Request, hear},
};

#[derive(Clone, Copy, Debug)]
pub enum Move {
    /// Presses the submit button, always at the same place.
    Click,
    /// Types a new text. It may make the handler slow, fail or do nothing, or be a secret that is not stored.
    Edit(&'static str),
    PressStatusButton,
    Reload,
    /// Reloads, and clicks before the WASM starts. That answer is never seen.
    ReloadAndClickEarly,
    /// Leaves the page, and opens it again.
    ComeBackLater,
    AppResets,
    /// The form's request is answered, or its wait ends.
    Proceed,
    DropRequest,
    DropResponse,
    /// The form gives up on its request, which stays in the network.
    Delay,
    DeliverDelayed,
    /// A captive portal answers in the server's place.
    Intercept,
    Sleep(Duration),
}

/// A rule that the world breaks on the machine's behalf.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Removed {
    SpentStaysSpent,
    RetryKeepsItsId,
    BlindClicksAreBlocked,
    OnlyAReloadResends,
    ReloadAdopts,
    OnlyTheAppAnswers,
    NotSentMeansNeverRan,
}

type Call = std::pin::Pin<Box<dyn Future<Output = Heard> + Send>>;
pub type Checked = Result<(), String>;

pub struct World {
    removed: Option<Removed>,
    server: Server,
    started: Instant,
    machine: Machine,
    tab: Tab,
    task: Task,
    delayed: Vec<Call>,
    storage: Option<(Saved, String)>,
    /// What the field holds, and what was last submitted.
    text: String,
    sent: String,
    texts: u32,
    /// Goes up only when the person is shown a result or a blocked press, or chooses to send again.
    intent: u32,
    /// How often the person explicitly asked to send each text again.
    repeats: HashMap<String, usize>,
    said_not_sent: Vec<(u32, String)>,
    slept_past_receipts: bool,
    shown: Status,
    /// The person has pressed nothing since they came back to the page.
    is_later: bool,
    was_reset: bool,
    /// Until then, a click only continues the run of clicks that sent the last submission.
    blind_until: f64,
}

const RUN_MS: f64 = 600_000.0;
const FEW_RETRIES: Rules = Rules {
    retries: 2,
    ..RULES
};

impl World {
    pub async fn new(removed: Option<Removed>) -> Self {
        let server = Server::start().await;
        let (machine, step) = Machine::start(page(server.fresh_token().await), FEW_RETRIES, 0.0);
        Self {
            removed,
            server,
            started: Instant::now(),
            machine,
            tab: Tab::NEW,
            task: step.task.unwrap(),
            delayed: Vec::new(),
            storage: None,
            text: "text=0".into(),
            sent: String::new(),
            texts: 0,
            intent: 0,
            repeats: HashMap::new(),
            said_not_sent: Vec::new(),
            slept_past_receipts: false,
            shown: Ready,
            is_later: false,
            was_reset: false,
            blind_until: 0.0,
        }
    }

    pub async fn play(&mut self, next: Move) -> Checked {
        let silence = Event::Heard(Heard::NoResponse { offline: false });
        match (next, self.task) {
            (Move::Click, _) => self.click()?,
            (Move::Edit(kind), _) => {
                self.type_text(kind);
                self.input(Input::Type);
                self.blind_until = 0.0;
                self.tell(Event::Edit(content(&self.text)))?;
            }
            (Move::PressStatusButton, _) => self.press_status_button()?,
            (Move::Reload | Move::ReloadAndClickEarly | Move::ComeBackLater, _) => {
                self.load(next).await?;
            }
            (Move::AppResets, _) => {
                self.was_reset = true;
                self.tell(Event::Reset)?;
            }
            (Move::Proceed, Task::Wait(milliseconds)) => {
                pass(Duration::from_millis(milliseconds.into())).await;
                self.tell(Event::Timer)?;
            }
            (Move::Proceed, Task::Request(request)) => {
                let heard = self.call(request).await.await;
                self.tell(Event::Showing(content(&self.text)))?;
                self.tell(Event::Heard(heard))?;
            }
            (Move::DropRequest, Task::Request(_)) => self.tell(silence)?,
            (Move::DropResponse, Task::Request(request)) => {
                arrive(self.call(request).await).await;
                self.tell(silence)?;
            }
            (Move::Delay, Task::Request(request)) => {
                let call = self.call(request).await;
                self.delayed.push(call);
                self.tell(silence)?;
            }
            (Move::DeliverDelayed, _) if !self.delayed.is_empty() => {
                drop(arrive(self.delayed.remove(0)).await)
            }
            (Move::Intercept, Task::Request(request)) => {
                let trusted = self.removed == Some(Removed::OnlyTheAppAnswers);
                let header = |name: &str| (trusted && name == "onceform-answer").then(String::new);
                self.tell(Event::Heard(hear(
                    request,
                    200,
                    &header,
                    "<p>Log in".into(),
                )))?;
            }
            (Move::Sleep(time), _) => {
                pass(time).await;
                self.slept_past_receipts = self.started.elapsed() > Duration::from_secs(22 * 3600);
            }
            _ => {}
        }
        self.check_runs()
    }

    /// Heals the network. The form must then come to an end, with no more than "Check again".
    pub async fn finish(&mut self) -> Checked {
        while !self.delayed.is_empty() {
            self.play(Move::DeliverDelayed).await?;
        }
        for _ in 0..100 {
            match self.machine.status() {
                Unconfirmed => self.play(Move::PressStatusButton).await?,
                status if status.is_busy() => self.play(Move::Proceed).await?,
                _ => return Ok(()),
            }
        }
        Err("truth: the form never settled".into())
    }

    fn click(&mut self) -> Checked {
        let now = self.now();
        if self.was_reset && now >= self.blind_until {
            *self.repeats.entry(self.text.clone()).or_default() += 1;
        }
        if now < self.blind_until {
            self.blind_until = now + RUN_MS;
        }
        self.input(Input::Press(Some(BUTTON)));
        self.is_later = false;
        self.tell(Event::Submit(press(&self.text)))
    }

    fn press_status_button(&mut self) -> Checked {
        match self.machine.line().offer {
            Offer::Nothing => return Ok(()),
            Offer::Check => {}
            Offer::Again => {
                self.intent += 1;
                *self.repeats.entry(self.text.clone()).or_default() += 1;
                self.input(Input::Press(Some(CHECKBOX)));
                self.tell(Event::Tick)?;
            }
        }
        self.input(Input::Press(Some(STATUS_BUTTON)));
        self.is_later = false;
        self.tell(Event::StatusButton { ticked: true })?;
        self.blind_until = 0.0;
        Ok(())
    }

    async fn load(&mut self, how: Move) -> Checked {
        let status = self.machine.status();
        let unsettled =
            status.is_busy() || matches!(status, Unconfirmed | Incomplete | Lost | Unknown);
        if let Task::Request(request) = self.task {
            let call = self.call(request).await;
            self.delayed.push(call);
        }
        self.tell(Event::Leave)?;
        let comes_later = matches!(how, Move::ComeBackLater);
        self.is_later |= comes_later;
        let is_reload = !comes_later || self.removed == Some(Removed::OnlyAReloadResends);
        let (saved, text) = (self.storage.clone())
            .filter(|_| self.removed != Some(Removed::ReloadAdopts))
            .unzip();
        let token = self.server.fresh_token().await;
        let start = Start {
            saved,
            reloaded_at: is_reload.then(|| self.now()),
            ..page(token.clone())
        };
        let (machine, step) = Machine::start(start, FEW_RETRIES, self.now());
        self.machine = machine;
        let run = self.tab.run.take();
        self.tab = Tab::NEW;
        self.tab.run = run;
        if let Some(text) = text.filter(|_| step.adopt) {
            self.text = text;
            self.carry_out(step)?;
            return self.tell(Event::Restored(content(&self.text)));
        }
        if unsettled {
            return Err(format!("typed: a reload lost {}", self.sent));
        }
        self.intent += 1;
        self.type_text("");
        if let Move::ReloadAndClickEarly = how {
            let run = Run {
                intent: self.intent,
                content: self.text.clone(),
            };
            let native = Request::Submit { again: false };
            let call = self.server.clone().call(native, Some(token), Some(run));
            arrive(Box::pin(call)).await;
        }
        self.carry_out(step)
    }

    async fn call(&self, mut request: Request) -> Call {
        let mut token = self.machine.token().map(str::to_owned);
        if self.removed == Some(Removed::RetryKeepsItsId) && self.machine.status() == Retrying {
            token = Some(self.server.fresh_token().await);
            // The server's memory of the latest submission would stand in for the rule.
            if let Request::Submit { again } = &mut request {
                *again = true;
            }
        }
        let run = Run {
            intent: self.intent,
            content: self.sent.clone(),
        };
        Box::pin(self.server.clone().call(request, token, Some(run)))
    }

    fn now(&self) -> f64 {
        self.started.elapsed().as_secs_f64() * 1000.0
    }

    fn input(&mut self, input: Input) {
        if self.removed != Some(Removed::BlindClicksAreBlocked) {
            self.tab.input(input, self.now());
        }
    }

    fn tell(&mut self, event: Event) -> Checked {
        let now = self.now();
        let step = self.machine.step(event, &mut self.tab, now);
        let (answered, submits) = (step.answer.is_some(), step.submit);
        self.carry_out(step)?;
        if submits {
            return self.tell(Event::Submit(press(&self.text)));
        }
        if answered && self.removed == Some(Removed::SpentStaysSpent) {
            self.tab.run = None;
            return self.tell(Event::Reset);
        }
        Ok(())
    }

    fn carry_out(&mut self, step: Step) -> Checked {
        if step.capture {
            self.sent = self.text.clone();
            self.blind_until = self.now() + RUN_MS;
        }
        self.task = step.task.unwrap_or(self.task);
        if self.is_later && matches!(self.task, Task::Request(Request::Submit { .. })) {
            return Err(format!("unasked: {} was sent by a later page", self.sent));
        }
        match step.storage {
            Storage::Keep => {}
            Storage::Forget => self.storage = None,
            Storage::Write(mut saved) => {
                saved.partial |= self.sent.contains("secret");
                self.storage = Some((saved, self.sent.clone()));
            }
        }
        let status = match self.machine.status() {
            Unconfirmed if self.removed == Some(Removed::NotSentMeansNeverRan) => NotSent,
            status => status,
        };
        let before = std::mem::replace(&mut self.shown, status);
        let runs = self.server.runs();
        let is_true = match (step.answer, status) {
            (Some(answer), _) => {
                self.intent += 1;
                let failed = self.sent.contains("fail") || answer.did_nothing;
                answer.body == self.sent.as_bytes()
                    && failed == (status == Failed)
                    && answer.did_nothing != runs.iter().any(|run| run.content == self.sent)
                    && (self.text == self.sent
                        || self.was_reset
                        || matches!(status, Edited | Failed))
            }
            _ if before == status => true,
            (None, NotSent) => {
                self.said_not_sent.push((self.intent, self.sent.clone()));
                true
            }
            (None, Blocked) => {
                self.intent += 1;
                true
            }
            (None, Changed) => !runs
                .iter()
                .any(|run| run.intent == self.intent && run.content == self.sent),
            (None, Lost | Unknown) => self.slept_past_receipts,
            (None, Ready) => !before.is_busy(),
            (None, Replayed | Failed) => runs.iter().any(|run| run.content == self.text),
            (None, _) => status.is_busy() || matches!(status, Unconfirmed | Incomplete),
        };
        if status.is_busy() {
            self.said_not_sent
                .retain(|(intent, _)| *intent != self.intent);
        }
        if is_true {
            Ok(())
        } else {
            Err(format!("truth: {status:?} after {before:?}, with {runs:?}"))
        }
    }

    fn check_runs(&self) -> Checked {
        let runs = self.server.runs();
        for run in &runs {
            let of_intent = runs
                .iter()
                .filter(|other| other.intent == run.intent)
                .count();
            let of_text = runs
                .iter()
                .filter(|other| other.content == run.content)
                .count();
            if of_intent > 1 || of_text > 1 + self.repeats.get(&run.content).unwrap_or(&0) {
                return Err(format!("once: {runs:?}"));
            }
            if self
                .said_not_sent
                .contains(&(run.intent, run.content.clone()))
            {
                return Err(format!("truth: {run:?} was called not sent"));
            }
        }
        Ok(())
    }

    fn type_text(&mut self, kind: &str) {
        self.texts += 1;
        self.text = format!("text={}{kind}", self.texts);
    }
}

fn page(token: String) -> Start {
    Start {
        key: press("").key,
        token: Some(token),
        user: Some(String::new()),
        ..Start::default()
    }
}

/// Lets a request reach the server, and goes on without its response.
async fn arrive(call: Call) -> JoinHandle<Heard> {
    let running = tokio::spawn(call);
    sleep(Duration::from_millis(1)).await;
    running
}

/// Once handlers are done the clock jumps, past the store's many sweeps.
async fn pass(time: Duration) {
    let lived = time.min(Duration::from_secs(26));
    sleep(lived).await;
    advance(time - lived).await;
}
