//! Makes the machine's requests, with `XMLHttpRequest`, since `fetch` reports no upload progress.

use std::{
    cell::RefCell,
    rc::{Rc, Weak},
};

use gloo_timers::callback::Timeout;
use js_sys::{Math, Uint8Array};
use wasm_bindgen::{JsValue, closure::Closure};
use web_sys::{XmlHttpRequest, XmlHttpRequestResponseType};

use super::{
    dom::{after, call, get, number, option, set, window},
    fields::Fields,
    form::Form,
};
use crate::{
    client::{
        markup::path,
        wire::{Heard, Request, hear},
    },
    protocol::{AGAIN_HEADER, RECEIPT_PATH, SCRIPT_HEADER, TOKEN_HEADER, TOKEN_PATH},
};

/// A request under way. Dropping it aborts the request.
pub struct Call {
    request: Request,
    form: Rc<Form>,
    xhr: XmlHttpRequest,
    listener: Box<dyn Fn(News)>,
    /// Ends a request in which nothing moves. A fixed timeout would cut off a long upload.
    watchdog: RefCell<Option<Timeout>>,
}

pub enum News {
    /// This share of the body has been uploaded.
    Progress(f64),
    Ended(Heard),
}

impl Call {
    pub fn start(
        request: Request,
        form: Rc<Form>,
        token: Option<&str>,
        fields: &Fields,
        listener: Box<dyn Fn(News)>,
    ) -> Option<Rc<Self>> {
        let call = Rc::new(Self {
            request,
            form,
            xhr: XmlHttpRequest::new().ok()?,
            listener,
            watchdog: RefCell::default(),
        });
        call.watch();
        // If it can't even be sent, the watchdog ends it.
        let _ = call.send(token, fields);
        Some(call)
    }

    fn send(self: &Rc<Self>, token: Option<&str>, fields: &Fields) -> Result<(), JsValue> {
        let (xhr, action) = (&self.xhr, &self.form.settings.url);
        match self.request {
            Request::Submit { .. } => xhr.open("POST", action)?,
            Request::Receipt => xhr.open("GET", &self.url(RECEIPT_PATH, ""))?,
            Request::Token { confirm } => {
                let action = String::from(js_sys::encode_uri_component(path(action)));
                let query = [
                    "action=",
                    &action,
                    if confirm { "&confirm=1&" } else { "&" },
                ];
                xhr.open("GET", &self.url(TOKEN_PATH, &query.concat()))?;
            }
        }
        xhr.set_with_credentials(true);
        xhr.set_response_type(XmlHttpRequestResponseType::Arraybuffer);
        if let Some(token) = token {
            xhr.set_request_header(TOKEN_HEADER, token)?;
        }
        set(xhr, "onloadend", &self.handler(|call, _| call.ended()));
        set(xhr, "onprogress", &self.handler(|call, _| call.watch()));
        let Request::Submit { again } = self.request else {
            return xhr.send();
        };
        xhr.set_request_header(SCRIPT_HEADER, "1")?;
        if again {
            xhr.set_request_header(AGAIN_HEADER, "1")?;
        }
        if fields.multipart {
            let upload = get(xhr, "upload");
            set(&upload, "onprogress", &self.handler(Self::uploaded));
            xhr.send_with_opt_form_data(Some(&fields.form_data()?))
        } else {
            xhr.set_request_header("content-type", "application/x-www-form-urlencoded")?;
            xhr.send_with_opt_str(Some(&fields.url_encoded()?))
        }
    }

    /// A service worker may cache every GET whatever its headers say, so no two URLs are alike.
    fn url(&self, route: &str, query: &str) -> String {
        let unique = ((Math::random() * 9e15) as u64).to_string();
        [&self.form.token_routes(), route, "?", query, "n=", &unique].concat()
    }

    /// A JavaScript function that does nothing once this is dropped.
    fn handler(self: &Rc<Self>, handle: fn(&Rc<Self>, JsValue)) -> JsValue {
        let call = Rc::downgrade(self);
        let handle = move |event| {
            if let Some(call) = Weak::upgrade(&call) {
                handle(&call, event);
            }
        };
        Closure::<dyn Fn(JsValue)>::new(handle).into_js_value()
    }

    fn watch(self: &Rc<Self>) {
        let call = Rc::downgrade(self);
        let give_up = move || {
            if let Some(call) = call.upgrade() {
                call.silence();
            }
        };
        let timeout = after(self.form.settings.timeout_ms, Box::new(give_up));
        self.watchdog.replace(Some(timeout));
    }

    fn uploaded(self: &Rc<Self>, event: JsValue) {
        self.watch();
        let (loaded, total) = (number(&event, "loaded"), number(&event, "total"));
        if total > 0.0 {
            (self.listener)(News::Progress(loaded / total));
        }
    }

    fn ended(self: &Rc<Self>) {
        let status = self.xhr.status().unwrap_or_default();
        if status != 0 {
            let body = Uint8Array::new(&get(&self.xhr, "response")).to_vec();
            let header = |name: &str| self.xhr.get_response_header(name).ok().flatten();
            (self.listener)(News::Ended(hear(self.request, status, &header, body)));
        } else if matches!(self.request, Request::Token { .. }) && self.form.rules().cross_origin {
            self.look_for_server();
        } else {
            self.silence();
        }
    }

    /// A response that CORS withholds looks like none at all. A request that asks to read nothing
    /// tells them apart.
    fn look_for_server(self: &Rc<Self>) {
        let (url, mode) = (self.url(RECEIPT_PATH, ""), option("mode", "no-cors".into()));
        let outcomes = [
            self.handler(|call, _| (call.listener)(News::Ended(Heard::OriginRefused))),
            self.handler(|call, _| call.silence()),
        ];
        let fetching = call(&window(), "fetch", &[url.into(), mode]);
        call(&fetching, "then", &outcomes);
    }

    fn silence(&self) {
        let offline = get(&get(&window(), "navigator"), "onLine") == false;
        (self.listener)(News::Ended(Heard::NoResponse { offline }));
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        let _ = self.xhr.abort();
    }
}
