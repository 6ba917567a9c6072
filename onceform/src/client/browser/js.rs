//! Reaches JavaScript's objects by name.
//!
//! Each typed binding of js-sys and web-sys adds its own glue to the download. These few serve for
//! all of them.

use wasm_bindgen::prelude::*;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_namespace = globalThis, js_name = valueOf)]
    pub fn window() -> JsValue;
    #[wasm_bindgen(catch, js_namespace = Reflect, js_name = get)]
    fn try_get(object: &JsValue, property: &str) -> Result<JsValue, JsValue>;
    #[wasm_bindgen(catch, js_namespace = Reflect, js_name = set)]
    fn try_set(object: &JsValue, property: &str, value: &JsValue) -> Result<(), JsValue>;
    #[wasm_bindgen(catch, js_namespace = Reflect, js_name = apply)]
    fn try_apply(function: &JsValue, this: &JsValue, list: &JsValue) -> Result<JsValue, JsValue>;
    #[wasm_bindgen(js_namespace = Array, js_name = of)]
    fn empty_array() -> JsValue;
    #[wasm_bindgen(js_namespace = Reflect, js_name = set)]
    fn set_item(array: &JsValue, index: usize, item: &JsValue);
    #[wasm_bindgen(js_namespace = Array, js_name = from)]
    fn to_vec(list: &JsValue) -> Vec<JsValue>;
    /// A copy, as a `Uint8Array`.
    #[wasm_bindgen(js_namespace = Uint8Array, js_name = from)]
    pub fn byte_array(bytes: &[u8]) -> JsValue;
    /// A copy of a `Uint8Array`.
    #[wasm_bindgen(js_name = Object)]
    pub fn bytes(array: &JsValue) -> Vec<u8>;
}

/// A property, or `undefined`.
pub fn get(object: &JsValue, property: &str) -> JsValue {
    // Reading from nothing is common here, and an exception is slow.
    if object.is_falsy() {
        return JsValue::UNDEFINED;
    }
    try_get(object, property).unwrap_or_default()
}

pub fn set(object: &JsValue, property: &str, value: JsValue) {
    let _ = try_set(object, property, &value);
}

pub fn global(name: &str) -> JsValue {
    get(&window(), name)
}

/// Empty for anything but a string.
pub fn string(value: JsValue) -> String {
    value.as_string().unwrap_or_default()
}

pub fn text(object: &JsValue, property: &str) -> String {
    string(get(object, property))
}

pub fn number(object: &JsValue, property: &str) -> f64 {
    get(object, property).as_f64().unwrap_or_default()
}

/// Whether a property is truthy.
#[inline(never)]
pub fn flag(object: &JsValue, property: &str) -> bool {
    get(object, property).is_truthy()
}

/// Whether a property is this text.
pub fn equals(object: &JsValue, property: &str, value: &str) -> bool {
    text(object, property) == value
}

/// An options object with one member.
pub fn option(name: &str, value: JsValue) -> JsValue {
    let object = construct("Object", &[]);
    set(&object, name, value);
    object
}

/// Calls a method, and gives `undefined` if it throws.
pub fn call(object: &JsValue, method: &str, arguments: &[JsValue]) -> JsValue {
    try_call(object, method, arguments).unwrap_or_default()
}

pub fn try_call(object: &JsValue, method: &str, arguments: &[JsValue]) -> Option<JsValue> {
    try_apply(&get(object, method), object, &array(arguments)).ok()
}

/// Calls a method of a global, such as `JSON.parse`, with one argument.
pub fn call_static(name: &str, method: &str, argument: &JsValue) -> JsValue {
    call(&global(name), method, std::slice::from_ref(argument))
}

/// Calls a global function, such as `atob`, with one argument.
pub fn call_global(name: &str, argument: JsValue) -> JsValue {
    call(&window(), name, &[argument])
}

/// Calls an element's method from its prototype, since a form's fields hide those of their name.
pub fn invoke(element: &JsValue, method: &str, arguments: &[JsValue]) -> JsValue {
    if element.is_falsy() {
        return JsValue::UNDEFINED;
    }
    let method = get(&call_static("Reflect", "getPrototypeOf", element), method);
    try_apply(&method, element, &array(arguments)).unwrap_or_default()
}

/// A new instance of a global class, or `undefined` if its constructor throws.
pub fn construct(class: &str, arguments: &[JsValue]) -> JsValue {
    let arguments = [global(class), array(arguments)];
    call(&global("Reflect"), "construct", &arguments)
}

pub fn array(items: &[JsValue]) -> JsValue {
    let array = empty_array();
    for (index, item) in items.iter().enumerate() {
        set_item(&array, index, item);
    }
    array
}

/// The items of an array or an iterable. Anything else has none.
pub fn items(list: &JsValue) -> Vec<JsValue> {
    if list.is_object() {
        to_vec(list)
    } else {
        Vec::new()
    }
}

/// Keeps Rust's formatting code out of the download.
pub fn digits(number: f64) -> String {
    string(call_global("String", number.into()))
}

/// The date, in milliseconds.
pub fn now() -> f64 {
    call_for_number("Date", "now")
}

/// The date at which this page began to load. Events' time stamps count from it.
pub fn time_origin() -> f64 {
    now() - call_for_number("performance", "now")
}

/// From 0 to 1.
pub fn random() -> f64 {
    call_for_number("Math", "random")
}

fn call_for_number(name: &str, method: &str) -> f64 {
    let value = call(&global(name), method, &[]);
    value.as_f64().unwrap_or_default()
}

/// A function that JavaScript's garbage collector frees.
pub fn function(body: Box<dyn Fn(JsValue)>) -> JsValue {
    Closure::wrap(body).into_js_value()
}

/// Calls a function later, and gives the timer's id.
pub fn after(milliseconds: u32, then: Box<dyn Fn(JsValue)>) -> JsValue {
    let delay = f64::from(milliseconds.min(i32::MAX as u32));
    call(&window(), "setTimeout", &[function(then), delay.into()])
}

/// Cancels the timer with this id when it is dropped.
pub struct Timeout(pub JsValue);

impl Drop for Timeout {
    fn drop(&mut self) {
        call_global("clearTimeout", std::mem::take(&mut self.0));
    }
}
