//! Short ways to the document, to JavaScript's properties, and to its timers.

use js_sys::{Array, Reflect};
use leptos::prelude::{document, window};
use wasm_bindgen::{JsCast, JsValue, closure::Closure};
use web_sys::{Element, NodeList};

pub fn exists(selector: &str) -> bool {
    matches!(document().query_selector(selector), Ok(Some(_)))
}

pub fn in_document(selector: &str) -> Vec<Element> {
    elements(document().query_selector_all(selector))
}

pub fn elements(list: Result<NodeList, JsValue>) -> Vec<Element> {
    list.map(|list| {
        Array::from(&list)
            .iter()
            .map(JsCast::unchecked_into)
            .collect()
    })
    .unwrap_or_default()
}

pub fn named(name: &str) -> String {
    ["[name=", name, "]"].concat()
}

/// A property that inputs, selects, text areas and buttons share under one name.
pub fn get(object: &JsValue, property: &str) -> JsValue {
    Reflect::get(object, &property.into()).unwrap_or_default()
}

pub fn set(object: &JsValue, property: &str, value: &JsValue) {
    let _ = Reflect::set(object, &property.into(), value);
}

pub fn text(object: &JsValue, property: &str) -> String {
    get(object, property).as_string().unwrap_or_default()
}

/// The clock of events' time stamps, in milliseconds.
pub fn now() -> f64 {
    window()
        .performance()
        .map_or(0.0, |performance| performance.now())
}

pub fn after(milliseconds: u32, then: impl FnOnce() + 'static) {
    fn boxed(milliseconds: u32, then: Box<dyn FnOnce()>) {
        let _ = window().set_timeout_with_callback_and_timeout_and_arguments_0(
            Closure::once_into_js(then).unchecked_ref(),
            milliseconds.try_into().unwrap_or(i32::MAX),
        );
    }
    boxed(milliseconds, Box::new(then));
}

pub fn milliseconds(duration: std::time::Duration) -> u32 {
    duration.as_millis().try_into().unwrap_or(u32::MAX)
}
