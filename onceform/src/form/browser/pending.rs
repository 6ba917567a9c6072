//! Keeps a `ServerAction` pending while the form does the sending.
//!
//! Only `dispatch` makes an action pending, and it always sends a request of its own, which has
//! no token and no retries. So the action is dispatched, and that one request is held back:
//! `fetch` is replaced for the single poll in which the action calls it. Aborting the dispatch
//! later ends the pending state. A request that did get out would be refused for lack of a token.

use js_sys::{Function, Promise};
use leptos::{prelude::*, task::spawn_local};
use wasm_bindgen::{JsCast, JsValue, closure::Closure};
use web_sys::{FormData, Url};

use crate::{
    client::browser::js::{get, set, text},
    form::Target,
};

/// The action is pending until this is dropped.
pub struct Pending(Option<ActionAbortHandle>);

impl Pending {
    pub fn new(target: &Target, fields: &FormData) -> Option<Self> {
        let action = target.action.as_ref()?;
        let held_url = Url::new_with_base(&target.url, &document().base_uri().ok()??)
            .ok()?
            .href();
        let real_fetch: Function = get(&window(), "fetch").unchecked_into();
        let restored = real_fetch.clone();
        let stand_in = Closure::<dyn Fn(JsValue, JsValue) -> Result<JsValue, JsValue>>::new(
            move |request: JsValue, init: JsValue| {
                if text(&request, "url") == held_url {
                    return Ok(Promise::race(&js_sys::Array::new()).into());
                }
                real_fetch.call2(&window(), &request, &init)
            },
        )
        .into_js_value();

        // Tasks are first polled in the order they are spawned, with no page script between.
        let replace_fetch =
            |with: JsValue| spawn_local(async move { set(&window(), "fetch", with) });
        replace_fetch(stand_in);
        let dispatch = action.dispatch(fields);
        replace_fetch(restored.into());
        Some(Self(dispatch))
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        if let Some(dispatch) = self.0.take() {
            dispatch.abort();
        }
    }
}
