//! Turns the page's events into the machines'.
//!
//! The listeners serve every form, so they are never removed. They are on the window, which also
//! hears of controls that stand outside their form.

use std::rc::Rc;

use wasm_bindgen::JsValue;

use super::{
    PARKED, WITH_LEPTOS,
    controls::is_submit_button,
    dom::{Element, closest, document, matches, named},
    driver::Driver,
    js::{call, equals, flag, function, get, number, text, time_origin, window},
    mounts, saved,
    status_line::{STATUS_SELECTOR, take_tick},
};
use crate::{
    client::machine::{Event, Input},
    protocol::{AGAIN_FIELD, SURE_FIELD},
};

/// These keys do nothing to a form by themselves.
const IDLE_KEYS: [&str; 7] = [
    "Shift", "Control", "Alt", "AltGraph", "Meta", "CapsLock", "Fn",
];

pub fn listen() {
    saved::load_run();
    let on = |target: &JsValue, name: &str, capture: bool, handle: fn(&JsValue)| {
        let listener = function(Box::new(move |event| handle(&event)));
        let arguments = [name.into(), listener, capture.into()];
        call(target, "addEventListener", &arguments);
    };
    let window = window();
    // What the person does is heard before the app's handlers can hide it or act on it.
    on(&window, "pointerdown", true, pointer_down);
    on(&window, "pointermove", true, pointer_move);
    on(&window, "keydown", true, key_down);
    on(&window, "click", true, click);
    on(&window, "input", true, input);
    on(&window, "change", true, |event| _ = refuse_if_locked(event));
    // A submit or a reset is heard after they could cancel it.
    // The standalone module's loader hears of submits itself.
    if WITH_LEPTOS {
        on(&document(), "submit", false, |event| submit(event, true));
        on(&window, "submit", false, |event| submit(event, false));
    }
    on(&window, "reset", false, reset);
    on(&window, "pagehide", false, leave);
    on(&window, "pageshow", false, come_back);
    on(&window, "online", false, wake);
    on(&window, "visibilitychange", false, wake);
}

fn submit(event: &JsValue, on_document: bool) {
    let submitter = get(event, "submitter");
    let elsewhere = "[formaction],[formmethod]:not([formmethod=post i])";
    if let Some(driver) = driver_of(event)
        && !flag(event, "defaultPrevented")
        && !matches(&submitter, elsewhere)
        && (!on_document || driver.form().settings.before_window)
    {
        call(event, "preventDefault", &[]);
        driver.submit(event, None);
    }
}

fn reset(event: &JsValue) {
    if let Some(driver) = driver_of(event).filter(|_| !flag(event, "defaultPrevented")) {
        driver.tell(Event::Reset);
    }
}

/// Hears a `pointerdown` or a `keydown` from before anything listened.
pub fn recall(event: &JsValue) {
    if equals(event, "type", "keydown") {
        key_down(event);
    } else {
        pointer_down(event);
    }
}

fn pointer_down(event: &JsValue) {
    note(event, Input::Press(Some(spot(event))));
}

fn pointer_move(event: &JsValue) {
    note(event, Input::Move(spot(event)));
}

fn key_down(event: &JsValue) {
    let key = text(event, "key");
    let is_function_key = key.len() > 1 && key.starts_with('F');
    // A shortcut may be the one that reloads the page.
    let is_shortcut = ["ctrlKey", "metaKey", "altKey"]
        .iter()
        .any(|modifier| flag(event, modifier));
    if key == "Enter" || key == " " {
        note(event, Input::Press(None));
    } else if !is_function_key && !is_shortcut && !IDLE_KEYS.contains(&&*key) {
        note(event, Input::Type);
    }
}

fn click(event: &JsValue) {
    let (count, target) = (number(event, "detail"), get(event, "target"));
    // The button may have gone down before anything listened. A key's click has no count.
    if count > 0.0 {
        pointer_down(event);
    }
    let Some(driver) = driver_of(event) else {
        return;
    };
    let line = closest(&target, &named(AGAIN_FIELD)).and(closest(&target, STATUS_SELECTOR));
    if let Some(line) = line {
        let ticked = take_tick(&line);
        // The second click of a double click needs no reminder.
        if ticked || count < 2.0 {
            driver.tell(Event::StatusButton { ticked });
        }
    } else if is_trusted(event) && submit_button(&target).is_some() {
        driver.tell(Event::MainButton);
    } else if equals(&target, "type", "file") && driver.machine().status().is_busy() {
        // A file can't be put back once another is chosen.
        call(event, "preventDefault", &[]);
    }
}

fn input(event: &JsValue) {
    if !is_trusted(event) || refuse_if_locked(event) {
        return;
    }
    let (target, how) = (get(event, "target"), text(event, "inputType"));
    // A click, Enter or Space can cause these, and anything that has no `inputType`.
    let by_press = [
        "",
        "insertLineBreak",
        "insertParagraph",
        "insertReplacementText",
    ];
    let is_typed = !by_press.contains(&&*how) && text(event, "data") != " ";
    let is_own_act = is_typed || equals(&target, "type", "file");
    note(
        event,
        if is_own_act {
            Input::Type
        } else {
            Input::Toggle
        },
    );
    match driver_of(event) {
        Some(driver) if equals(&target, "name", SURE_FIELD) => driver.tell(Event::Tick),
        Some(driver) => {
            driver.form().clear_error(&text(&target, "name"));
            driver.tell(Event::Edit(driver.form().content()));
        }
        None => {}
    }
}

/// Takes back the person's edit of a busy form before the app hears of it.
fn refuse_if_locked(event: &JsValue) -> bool {
    let is_locked = is_trusted(event) && driver_of(event).is_some_and(|it| it.undo_edit());
    if is_locked {
        call(event, "stopImmediatePropagation", &[]);
    }
    is_locked
}

/// Tells the tab what the person did, and the forms if it was more than another try at sending.
fn note(event: &JsValue, input: Input) {
    let is_deliberate = is_trusted(event) && saved::TabLoan::new().tab.input(input, time_of(event));
    if !is_deliberate {
        return;
    }
    let target = get(event, "target");
    let sends = submit_button(&target).or(closest(&target, STATUS_SELECTOR));
    let sender = sends.and_then(|_| driver_of(event));
    for driver in &drivers() {
        let is_sender = sender.as_ref().is_some_and(|it| Rc::ptr_eq(it, driver));
        if !is_sender && driver.machine().awaits_act() {
            driver.tell(Event::Act(driver.form().content()));
        }
    }
}

fn leave(_: &JsValue) {
    for driver in &with_parked() {
        driver.tell(Event::Leave);
        driver.unlock();
    }
}

fn come_back(event: &JsValue) {
    saved::load_run();
    wake(event);
}

fn wake(_: &JsValue) {
    if !flag(&document(), "hidden") {
        for driver in &with_parked() {
            driver.tell(Event::Wake);
        }
    }
}

fn drivers() -> Vec<Rc<Driver>> {
    let mut drivers = Vec::new();
    for mount in &mounts() {
        drivers.push(mount.driver());
    }
    drivers
}

fn with_parked() -> Vec<Rc<Driver>> {
    let mut drivers = drivers();
    PARKED.with_borrow(|parked| parked.iter().for_each(|it| drivers.push(it.clone())));
    drivers
}

/// The driver of the form that an event's target belongs to.
fn driver_of(event: &JsValue) -> Option<Rc<Driver>> {
    let target = get(event, "target");
    let control = closest(&target, "button,input,select,textarea");
    let form = match control {
        Some(control) => get(&control, "form"),
        None => closest(&target, "form")?,
    };
    let mounts = mounts();
    let mount = mounts.iter().find(|mount| mount.form.element == form)?;
    Some(mount.driver())
}

fn submit_button(target: &JsValue) -> Option<Element> {
    closest(target, "button,input").filter(is_submit_button)
}

fn is_trusted(event: &JsValue) -> bool {
    flag(event, "isTrusted")
}

/// When it happened, which on a busy page is well before it is handled.
pub fn time_of(event: &JsValue) -> f64 {
    time_origin() + number(event, "timeStamp")
}

fn spot(event: &JsValue) -> (f64, f64) {
    match (number(event, "screenX"), number(event, "screenY")) {
        // Some browsers keep the screen's coordinates to themselves.
        (0.0, 0.0) => (number(event, "clientX"), number(event, "clientY")),
        spot => spot,
    }
}
