//! Short ways to the document and its elements.

use wasm_bindgen::JsValue;

use super::js::{call, global, invoke, items};

pub type Element = JsValue;

pub fn document() -> JsValue {
    global("document")
}

pub fn create(tag: &str) -> Element {
    call(&document(), "createElement", &[tag.into()])
}

pub fn attribute(element: &Element, name: &str) -> Option<String> {
    with_text(element, "getAttribute", name).as_string()
}

pub fn has_attribute(element: &Element, name: &str) -> bool {
    with_text(element, "hasAttribute", name).is_truthy()
}

pub fn set_attribute(element: &Element, name: &str, value: &str) {
    invoke(element, "setAttribute", &[name.into(), value.into()]);
}

pub fn remove_attribute(element: &Element, name: &str) {
    with_text(element, "removeAttribute", name);
}

/// The descendants of an element or of the document that match.
pub fn select(parent: &JsValue, selector: &str) -> Vec<Element> {
    items(&with_text(parent, "querySelectorAll", selector))
}

/// The first descendant that matches, or `null`.
pub fn first(parent: &JsValue, selector: &str) -> Element {
    with_text(parent, "querySelector", selector)
}

pub fn closest(element: &JsValue, selector: &str) -> Option<Element> {
    Some(with_text(element, "closest", selector)).filter(JsValue::is_object)
}

pub fn matches(element: &JsValue, selector: &str) -> bool {
    with_text(element, "matches", selector).is_truthy()
}

pub fn named(name: &str) -> String {
    ["[name=", name, "]"].concat()
}

/// One copy of this loop serves every list of elements.
#[inline(never)]
pub fn only(mut elements: Vec<Element>, is_wanted: &dyn Fn(&Element) -> bool) -> Vec<Element> {
    elements.retain(is_wanted);
    elements
}

fn with_text(element: &JsValue, method: &str, argument: &str) -> JsValue {
    invoke(element, method, &[argument.into()])
}
