//! Reads and writes what a form's controls hold.

use wasm_bindgen::JsValue;

use super::{
    dom::{Element, create, has_attribute, only, remove_attribute, select},
    js::{
        array, call, construct, digits, equals, flag, get, invoke, items, number, option, set, text,
    },
};
use crate::protocol::FIELD_PREFIX;

/// Holds a control's values from before hydration.
const KEPT_PROPERTY: &str = "onceformKept";

/// A form's controls that match, wherever they stand.
pub fn find(form: &Element, selector: &str) -> Vec<Element> {
    // `form.elements` lacks image buttons, and a field named "elements" would hide it.
    let root = invoke(form, "getRootNode", &[]);
    only(select(&root, selector), &|it| get(it, "form") == *form)
}

/// The controls that hold a value, hidden ones included, apart from the kit's own.
pub fn fields(form: &Element) -> Vec<Element> {
    let selector =
        "input:not([type=submit],[type=image],[type=button],[type=reset]),select,textarea";
    only(find(form, selector), &|field| {
        !text(field, "name").starts_with(FIELD_PREFIX)
    })
}

pub fn visible_fields(form: &Element) -> Vec<Element> {
    only(fields(form), &|field| !is_hidden(field))
}

pub fn is_kind(control: &Element, kind: &str) -> bool {
    equals(control, "type", kind)
}

pub fn is_hidden(control: &Element) -> bool {
    is_kind(control, "hidden")
}

pub fn is_checkable(control: &Element) -> bool {
    is_kind(control, "checkbox") || is_kind(control, "radio")
}

pub fn is_submit_button(control: &Element) -> bool {
    is_kind(control, "submit") || is_kind(control, "image")
}

/// What a control would send if it were enabled. A file counts by its name and size.
pub fn values(control: &Element) -> Vec<String> {
    let mut values = Vec::new();
    if is_kind(control, "file") {
        for file in &items(&get(control, "files")) {
            values.push(text(file, "name") + " " + &digits(number(file, "size")));
        }
    } else if flag(control, "options") {
        for option in &items(&get(control, "options")) {
            if flag(option, "selected") {
                values.push(text(option, "value"));
            }
        }
    } else if !is_checkable(control) || flag(control, "checked") {
        values.push(text(control, "value"));
    }
    values
}

/// What a control held in the HTML.
pub fn default_values(control: &Element) -> Vec<String> {
    // Resetting a copy leaves it to the browser to say what each kind starts with.
    let (form, copy) = (create("form"), call(control, "cloneNode", &[true.into()]));
    remove_attribute(&copy, "form");
    invoke(&form, "append", std::slice::from_ref(&copy));
    invoke(&form, "reset", &[]);
    values(&copy)
}

/// Returns whether that changed the control.
pub fn assign(control: &Element, new: &[String]) -> bool {
    let before = values(control);
    if before == new || is_kind(control, "file") {
        return false;
    }
    let choose = |element: &Element, property| {
        set(
            element,
            property,
            new.contains(&text(element, "value")).into(),
        );
    };
    if is_checkable(control) {
        choose(control, "checked");
    } else if flag(control, "options") {
        for option in &items(&get(control, "options")) {
            choose(option, "selected");
        }
    } else {
        set(control, "value", new.first().map_or("", |it| it).into());
    }
    values(control) != before
}

/// Assigns, and tells the app's bindings with the events that a person's edit would fire.
pub fn enter(control: &Element, new: &[String]) -> bool {
    let changed = assign(control, new);
    if changed && !(is_kind(control, "radio") && new.is_empty()) {
        for &name in &["input", "change"] {
            let event = construct("Event", &[name.into(), option("bubbles", true.into())]);
            call(control, "dispatchEvent", &[event]);
        }
    }
    changed
}

/// What some controls held at one moment.
pub struct Snapshot(Vec<(Element, Vec<String>)>);

impl Snapshot {
    pub fn of(controls: &[Element]) -> Self {
        Self((controls.iter().map(|it| (it.clone(), values(it)))).collect())
    }

    /// `write` is [`assign`] or [`enter`].
    pub fn put_back(&self, write: fn(&Element, &[String]) -> bool) {
        for (control, values) in &self.0 {
            write(control, values);
        }
    }
}

/// Notes what was entered into a server-rendered form, since hydrating a control that is bound to
/// the app's state overwrites it. In a `refilled` form, the HTML holds entries too.
pub fn keep_through_hydration(form: &Element, refilled: bool) {
    for field in &visible_fields(form) {
        let held = values(field);
        let is_blank = held == [""] && !has_attribute(field, "value");
        if (refilled && !is_blank) || held != default_values(field) {
            let kept: Vec<_> = held.iter().map(JsValue::from).collect();
            set(field, KEPT_PROPERTY, array(&kept));
        }
    }
}

/// Puts back what [`keep_through_hydration`] noted.
pub fn restore_after_hydration(form: &Element) {
    for field in &fields(form) {
        let kept = get(field, KEPT_PROPERTY);
        if kept.is_object() {
            set(field, KEPT_PROPERTY, JsValue::UNDEFINED);
            let kept: Vec<_> = items(&kept).iter().filter_map(JsValue::as_string).collect();
            enter(field, &kept);
        }
    }
}
