//! Reads and writes what a form's controls hold.

use wasm_bindgen::{JsCast, JsValue};
use web_sys::{Element, Event, EventInit};

use super::dom::{attribute, call, document, elements, get, invoke, items, select, set, text};
use crate::protocol::FIELD_PREFIX;

/// Holds a control's values from before hydration.
const KEPT_PROPERTY: &str = "onceformKept";

/// A form's controls that match, wherever they stand.
pub fn find(form: &Element, selector: &str) -> Vec<Element> {
    // `form.elements` lacks image buttons, and a field named "elements" would hide it.
    let root = invoke(form, "getRootNode", &[]);
    let mut controls = select(&root, selector);
    controls.retain(|control| get(control, "form") == **form.unchecked_ref::<js_sys::Object>());
    controls
}

/// The controls that hold a value, hidden ones included, apart from the kit's own.
pub fn fields(form: &Element) -> Vec<Element> {
    let mut fields = find(form, "input,select,textarea");
    fields.retain(|field| {
        let is_button = matches!(&*kind(field), "submit" | "image" | "button" | "reset");
        !is_button && !text(field, "name").starts_with(FIELD_PREFIX)
    });
    fields
}

pub fn kind(control: &Element) -> String {
    text(control, "type")
}

pub fn is_submit_button(control: &Element) -> bool {
    matches!(&*kind(control), "submit" | "image")
}

/// What a control would send if it were enabled. A file counts by its name and size.
pub fn values(control: &Element) -> Vec<String> {
    let value = |element: &JsValue| text(element, "value");
    match &*kind(control) {
        "checkbox" | "radio" if get(control, "checked").is_falsy() => Vec::new(),
        "select-one" | "select-multiple" => {
            let options = items(&get(control, "options"));
            let is_chosen = |option: &&JsValue| get(option, "selected").is_truthy();
            options.iter().filter(is_chosen).map(value).collect()
        }
        "file" => {
            let describe = |file: &JsValue| {
                let size = js_sys::JSON::stringify(&get(file, "size")).map(String::from);
                [text(file, "name"), size.unwrap_or_default()].join(" ")
            };
            items(&get(control, "files")).iter().map(describe).collect()
        }
        _ => vec![value(control)],
    }
}

/// What a control held in the HTML.
pub fn default_values(control: &Element) -> Vec<String> {
    // Resetting a copy leaves it to the browser to say what each kind starts with.
    let form = call(&document(), "createElement", &["form".into()]);
    let copy: Element = call(control, "cloneNode", &[true.into()]).unchecked_into();
    let _ = copy.remove_attribute("form");
    invoke(&form, "append", &[copy.clone().into()]);
    invoke(&form, "reset", &[]);
    values(&copy)
}

/// Returns whether that changed the control.
pub fn assign(control: &Element, new: &[String]) -> bool {
    let before = values(control);
    let is_listed = |element: &JsValue| new.contains(&text(element, "value")).into();
    match &*kind(control) {
        _ if before == new => {}
        "file" => {}
        "checkbox" | "radio" => set(control, "checked", &is_listed(control)),
        "select-one" | "select-multiple" => {
            for option in elements(&get(control, "options")) {
                set(&option, "selected", &is_listed(&option));
            }
        }
        _ => set(control, "value", &new.concat().into()),
    }
    values(control) != before
}

/// Assigns, and tells the app's bindings with the events that a person's edit would fire.
pub fn enter(control: &Element, new: &[String]) -> bool {
    let changed = assign(control, new);
    if changed && !(kind(control) == "radio" && new.is_empty()) {
        let bubbling = EventInit::new();
        bubbling.set_bubbles(true);
        for name in ["input", "change"] {
            if let Ok(event) = Event::new_with_event_init_dict(name, &bubbling) {
                let _ = control.dispatch_event(&event);
            }
        }
    }
    changed
}

/// What some controls held at one moment.
pub struct Snapshot(Vec<(Element, Vec<String>)>);

impl Snapshot {
    pub fn of(controls: Vec<Element>) -> Self {
        let with_values = |control| (values(&control), control);
        let pairs = controls.into_iter().map(with_values);
        Self(pairs.map(|(values, control)| (control, values)).collect())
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
    for field in fields(form).iter().filter(|field| kind(field) != "hidden") {
        let held = values(field);
        let is_blank = held == [""] && attribute(field, "value").is_none();
        if (refilled && !is_blank) || held != default_values(field) {
            let kept = js_sys::Array::from_iter(held.iter().map(JsValue::from));
            set(field, KEPT_PROPERTY, &kept);
        }
    }
}

/// Puts back what [`keep_through_hydration`] noted.
pub fn restore_after_hydration(form: &Element) {
    for field in fields(form) {
        let kept = get(&field, KEPT_PROPERTY);
        if kept.is_object() {
            set(&field, KEPT_PROPERTY, &JsValue::UNDEFINED);
            let kept: Vec<_> = items(&kept).iter().filter_map(JsValue::as_string).collect();
            enter(&field, &kept);
        }
    }
}
