//! Short ways to the document, to JavaScript's properties, and to its timers.

use gloo_timers::callback::Timeout;
use js_sys::{Array, Date, Function, Reflect};
use wasm_bindgen::{JsCast, JsValue};
use web_sys::{Document, Element, Window};

pub fn window() -> Window {
    js_sys::global().unchecked_into()
}

pub fn document() -> Document {
    get(&window(), "document").unchecked_into()
}

/// A property, or `undefined`.
pub fn get(object: &JsValue, property: &str) -> JsValue {
    Reflect::get(object, &property.into()).unwrap_or_default()
}

pub fn set(object: &JsValue, property: &str, value: &JsValue) {
    let _ = Reflect::set(object, &property.into(), value);
}

pub fn text(object: &JsValue, property: &str) -> String {
    get(object, property).as_string().unwrap_or_default()
}

pub fn number(object: &JsValue, property: &str) -> f64 {
    get(object, property).as_f64().unwrap_or_default()
}

/// An options object with one member.
pub fn option(name: &str, value: JsValue) -> JsValue {
    let object = js_sys::Object::new();
    set(&object, name, &value);
    object.into()
}

/// Calls a method, and gives `undefined` if it throws.
pub fn call(object: &JsValue, method: &str, arguments: &[JsValue]) -> JsValue {
    apply(&get(object, method), object, arguments)
}

/// Calls an element's method from its prototype, since a form's fields hide those of their name.
pub fn invoke(element: &JsValue, method: &str, arguments: &[JsValue]) -> JsValue {
    let prototype = Reflect::get_prototype_of(element).map(JsValue::from);
    let method = get(&prototype.unwrap_or_default(), method);
    apply(&method, element, arguments)
}

fn apply(function: &JsValue, this: &JsValue, arguments: &[JsValue]) -> JsValue {
    let function: &Function = function.unchecked_ref();
    Reflect::apply(function, this, &Array::from_iter(arguments)).unwrap_or_default()
}

pub fn attribute(element: &Element, name: &str) -> Option<String> {
    invoke(element, "getAttribute", &[name.into()]).as_string()
}

/// With no value, removes the attribute.
pub fn set_attribute(element: &Element, name: &str, value: Option<&str>) {
    match value {
        Some(value) => invoke(element, "setAttribute", &[name.into(), value.into()]),
        None => invoke(element, "removeAttribute", &[name.into()]),
    };
}

/// The descendants of an element or of the document that match.
pub fn select(parent: &JsValue, selector: &str) -> Vec<Element> {
    elements(&invoke(parent, "querySelectorAll", &[selector.into()]))
}

pub fn elements(list: &JsValue) -> Vec<Element> {
    items(list)
        .into_iter()
        .map(JsCast::unchecked_into)
        .collect()
}

pub fn items(list: &JsValue) -> Vec<JsValue> {
    if list.is_object() {
        Array::from(list).to_vec()
    } else {
        Vec::new()
    }
}

pub fn closest(element: &JsValue, selector: &str) -> Option<Element> {
    let found = invoke(element, "closest", &[selector.into()]);
    found.is_object().then(|| found.unchecked_into())
}

pub fn named(name: &str) -> String {
    ["[name=", name, "]"].concat()
}

/// The date at which this page began to load. Events' time stamps count from it.
pub fn time_origin() -> f64 {
    let elapsed = call(&get(&window(), "performance"), "now", &[]);
    Date::now() - elapsed.as_f64().unwrap_or_default()
}

/// Dropping the result cancels it.
pub fn after(milliseconds: u32, then: Box<dyn FnOnce()>) -> Timeout {
    Timeout::new(milliseconds.min(i32::MAX as u32), then)
}
