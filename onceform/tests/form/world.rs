//! A person, a tab and an unreliable network around the machine, and the checks on them.

use std::{collections::HashMap, time::Duration};

use tokio::{
    task::JoinHandle,
    time::{Instant, advance, sleep},
};

use crate::{
    Status::{self, *},
    machine::{Event, Machine, Open, Press, Start, Step, Task},
    server::{Run, Server},
    wire::{Heard, Request, hear},
};

#[derive(Clone, Copy, Debug)]
pub enum Move {
    Click,
    /// Types a new text. It may make the handler slow or fail, or be a secret that is not stored.
    Edit(&'static str),
    PressStatusButton,
    Reload,
    /// Reloads, and clicks before the WASM starts. That answer is never seen.
    ReloadAndClickEarly,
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
    task: Task,
    delayed: Vec<Call>,
    storage: Option<(Open, String)>,
    /// What the field holds, and what was last submitted.
    text: String,
    sent: String,
    texts: u32,
    intercepts: u32,
    /// Goes up only when the person is shown a result, or explicitly chooses to send again.
    intent: u32,
    /// How often the person explicitly asked to send each text again.
    repeats: HashMap<String, usize>,
    said_not_sent: Vec<(u32, String)>,
    slept_past_receipts: bool,
    shown: Status,
}

const RETRIES: u32 = 2;

impl World {
    pub async fn new(removed: Option<Removed>) -> Self {
        let server = Server::start().await;
        let (machine, step) = Machine::start(
            Start::Fresh(Some(server.fresh_token().await)),
            false,
            RETRIES,
        );
        Self {
            removed,
            server,
            started: Instant::now(),
            machine,
            task: step.task.unwrap(),
            delayed: Vec::new(),
            storage: None,
            text: "text=0".into(),
            sent: String::new(),
            texts: 0,
            intercepts: 0,
            intent: 0,
            repeats: HashMap::new(),
            said_not_sent: Vec::new(),
            slept_past_receipts: false,
            shown: Ready,
        }
    }

    pub async fn play(&mut self, next: Move) -> Checked {
        let silence = Event::Heard(Heard::Silence { offline: false });
        match (next, self.task) {
            (Move::Click, _) => self.tell(Event::Submit(self.press()))?,
            (Move::Edit(kind), _) => {
                self.type_text(kind);
                self.tell(Event::Edit)?;
            }
            (Move::PressStatusButton, _) => self.press_status_button()?,
            (Move::Reload, _) => self.reload(false).await?,
            (Move::ReloadAndClickEarly, _) => self.reload(true).await?,
            (Move::Proceed, Task::Wait(milliseconds)) => {
                pass(Duration::from_millis(milliseconds.into())).await;
                self.tell(Event::Timer)?;
            }
            (Move::Proceed, Task::Request(request)) => {
                let heard = self.call(request).await.await;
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
                self.intercepts += 1;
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

    fn press_status_button(&mut self) -> Checked {
        match self.machine.status() {
            Unconfirmed => self.tell(Event::Resend),
            status if status.words().button.is_empty() => Ok(()),
            _ => {
                self.intent += 1;
                *self.repeats.entry(self.text.clone()).or_default() += 1;
                self.tell(Event::Again(self.press()))
            }
        }
    }

    async fn reload(&mut self, click_early: bool) -> Checked {
        let status = self.machine.status();
        let unsettled =
            status.is_busy() || matches!(status, Unconfirmed | Incomplete | Lost | Unknown);
        if let Task::Request(request) = self.task {
            let call = self.call(request).await;
            self.delayed.push(call);
        }
        let start = match self
            .storage
            .clone()
            .filter(|_| self.removed != Some(Removed::ReloadAdopts))
        {
            Some((open, text)) => {
                self.text = text;
                Start::Adopted {
                    open,
                    sent: (!self.text.contains("secret")).then(|| self.press()),
                }
            }
            None => {
                self.intent += 1;
                self.type_text("");
                let token = self.server.fresh_token().await;
                if click_early {
                    let run = Run {
                        intent: self.intent,
                        content: self.text.clone(),
                    };
                    arrive(Box::pin(self.server.clone().call(
                        Request::Submit,
                        Some(token.clone()),
                        Some(run),
                    )))
                    .await;
                }
                Start::Fresh(Some(token))
            }
        };
        if unsettled && self.text != self.sent {
            return Err(format!("typed: a reload lost {}", self.sent));
        }
        let (machine, step) = Machine::start(start, false, RETRIES);
        self.machine = machine;
        self.carry_out(step)
    }

    async fn call(&self, request: Request) -> Call {
        let mut token = self.machine.token().map(str::to_owned);
        if self.removed == Some(Removed::RetryKeepsItsId) && self.machine.status() == Retrying {
            token = Some(self.server.fresh_token().await);
        }
        let run = Run {
            intent: self.intent,
            content: self.sent.clone(),
        };
        Box::pin(self.server.clone().call(request, token, Some(run)))
    }

    fn tell(&mut self, event: Event) -> Checked {
        let step = self
            .machine
            .step(event, self.started.elapsed().as_secs_f64() * 1000.0);
        let answered = step.answer.is_some();
        self.carry_out(step)?;
        if answered && self.removed == Some(Removed::SpentStaysSpent) {
            return self.tell(Event::Edit);
        }
        Ok(())
    }

    fn carry_out(&mut self, step: Step) -> Checked {
        if step.capture {
            self.sent = self.text.clone();
        }
        self.task = step.task.unwrap_or(self.task);
        self.storage = self.machine.open().map(|open| (open, self.sent.clone()));
        let status = match self.machine.status() {
            Unconfirmed if self.removed == Some(Removed::NotSentMeansNeverRan) => NotSent,
            status => status,
        };
        let before = std::mem::replace(&mut self.shown, status);
        let runs = self.server.runs();
        let is_true = match (step.answer, status) {
            (Some(answer), _) => {
                self.intent += 1;
                let failed = self.sent.contains("fail");
                answer.body == self.sent.as_bytes()
                    && failed == (status == Failed)
                    && runs.iter().any(|run| run.content == self.sent)
            }
            _ if before == status => true,
            (None, NotSent) => {
                self.said_not_sent.push((self.intent, self.sent.clone()));
                true
            }
            (None, Changed) => !runs
                .iter()
                .any(|run| run.intent == self.intent && run.content == self.sent),
            (None, Lost | Unknown) => self.slept_past_receipts,
            (None, Ready) => !before.is_busy(),
            // A portal that comes and goes around the token route looks like a route with no guard.
            (None, Misconfigured) => self.intercepts >= 3,
            (None, _) => status.is_busy() || matches!(status, Unconfirmed | Incomplete | Replayed),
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

    fn press(&self) -> Press {
        Press {
            content: self.text.clone(),
            button: String::new(),
        }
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
