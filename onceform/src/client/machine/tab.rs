//! What the forms of one tab share: the current run of presses, and whose submission is latest.
//!
//! A run starts with the press that sends a submission, and lasts until the person does something
//! else. Its further presses are blind: they land on whatever has moved under them.

/// Presses within this many pixels of one another are at one place.
const NEAR: f64 = 24.0;
/// A pointer that has moved this far was moved on purpose.
const FAR: f64 = 100.0;
/// A run ends this long after its last press.
const RUN_MS: f64 = 600_000.0;
/// An app's handler may delay a submit. Later than this, the submit is the app's own.
const SUBMIT_DELAY_MS: f64 = 10_000.0;
/// A control that changes this soon after a press was changed by that press.
const TOGGLE_MS: f64 = 1000.0;

/// A position on the screen.
pub type Spot = (f64, f64);

/// Something that the person did, anywhere on the page.
#[derive(Clone, Copy)]
pub enum Input {
    /// A click or a touch at this spot. With none, Enter or Space.
    Press(Option<Spot>),
    Move(Spot),
    /// Any other key, or text that was entered without one.
    Type,
    /// A control changed in a way that a press can cause.
    Toggle,
}

#[derive(Clone, PartialEq)]
pub struct Run {
    /// `None` for a run of Enter and Space.
    pub spot: Option<Spot>,
    pub sent_at: f64,
    pub pressed_at: f64,
    /// The form that it sent, and that submission's token.
    pub key: String,
    pub token: Option<String>,
}

pub struct Tab {
    /// This outlives the page, in storage.
    pub run: Option<Run>,
    /// The latest press and its time, unless the person has typed since.
    press: Option<(Option<Spot>, f64)>,
    ticked_at: Option<Spot>,
    submissions: u32,
    latest_effect: u32,
}

impl Tab {
    pub const NEW: Self = Self {
        run: None,
        press: None,
        ticked_at: None,
        submissions: 0,
        latest_effect: 0,
    };

    /// Returns whether the input is a deliberate press or key, and no part of a run.
    pub fn input(&mut self, input: Input, now: f64) -> bool {
        self.run.take_if(|run| now - run.pressed_at > RUN_MS);
        let run_spot = self.run.as_ref().and_then(|run| run.spot);
        let ends_run = match input {
            Input::Press(spot) => {
                self.press = Some((spot, now));
                spot.is_some() && !within(NEAR, spot, run_spot)
            }
            Input::Move(spot) => run_spot.is_some() && !within(FAR, Some(spot), run_spot),
            Input::Type => {
                self.press = None;
                true
            }
            Input::Toggle => self.press_within(TOGGLE_MS, now).is_none(),
        };
        if ends_run {
            self.run = None;
        } else if let (Some(run), Input::Press(_)) = (&mut self.run, input) {
            run.pressed_at = now;
        }
        self.run.is_none() && !matches!(input, Input::Move(_))
    }

    /// The run that a submit at this time belongs to.
    pub(super) fn run_at(&self, now: f64) -> Option<&Run> {
        self.press_within(SUBMIT_DELAY_MS, now)?;
        self.run.as_ref()
    }

    /// Starts a run, if a press led to this submission. Returns the submission's serial number.
    pub(super) fn send(&mut self, key: &str, now: f64) -> u32 {
        if let Some(spot) = self.press_within(SUBMIT_DELAY_MS, now) {
            self.run = Some(Run {
                spot: spot.or(self.run.as_ref().and_then(|run| run.spot)),
                sent_at: now,
                pressed_at: now,
                key: key.to_owned(),
                token: None,
            });
        }
        self.submissions += 1;
        self.submissions
    }

    pub(super) fn note_token(&mut self, key: &str, token: Option<&str>) {
        if let Some(run) = self.run.as_mut().filter(|run| run.key == key) {
            run.token = token.map(str::to_owned);
        }
    }

    pub(super) fn did_nothing(&mut self, key: &str) {
        self.run.take_if(|run| run.key == key);
    }

    pub(super) fn took_effect(&mut self, serial: u32) {
        self.latest_effect = self.latest_effect.max(serial);
    }

    /// Only the latest submission can be repeated by mistake: order, cancel, order is three.
    pub(super) fn is_latest(&self, serial: u32) -> bool {
        serial >= self.latest_effect
    }

    pub(super) fn tick(&mut self, now: f64) {
        self.ticked_at = self.press_within(TOGGLE_MS, now).flatten();
    }

    /// Whether the latest press is where the checkbox was, as when the page moves under a finger.
    pub(super) fn is_where_ticked(&self, now: f64) -> bool {
        let spot = self.press_within(TOGGLE_MS, now).flatten();
        within(NEAR, spot, self.ticked_at)
    }

    fn press_within(&self, milliseconds: f64, now: f64) -> Option<Option<Spot>> {
        let (spot, time) = self.press?;
        (now - time < milliseconds).then_some(spot)
    }
}

fn within(distance: f64, a: Option<Spot>, b: Option<Spot>) -> bool {
    a.zip(b).is_some_and(|(a, b)| {
        let (x, y) = (a.0 - b.0, a.1 - b.1);
        x * x + y * y <= distance * distance
    })
}
