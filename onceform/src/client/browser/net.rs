//! Makes the machine's requests, with `XMLHttpRequest`, since `fetch` reports no upload progress.

use std::{
    cell::RefCell,
    rc::{Rc, Weak},
};

use wasm_bindgen::JsValue;

use super::{
    batch,
    fields::{Fields, entries},
    form::Form,
    js::{
        Timeout, after, bytes, call, call_global, call_static, construct, digits, function, get,
        global, number, option, random, set, string, window,
    },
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
    pub form: Rc<Form>,
    pub token: Option<String>,
    xhr: JsValue,
    listener: Box<dyn Fn(News)>,
    /// Ends a request in which nothing moves. A fixed timeout would cut off a long upload.
    watchdog: RefCell<Option<Timeout>>,
}

/// An attempt that is ready to be sent.
pub struct Submit<'a> {
    pub xhr: &'a JsValue,
    /// An object of names and values.
    pub headers: &'a JsValue,
    pub body: &'a JsValue,
}

impl Submit<'_> {
    pub fn send(&self) {
        for (name, value) in entries(&call_static("Object", "entries", self.headers)) {
            set_header(self.xhr, &name, value);
        }
        call(self.xhr, "send", std::slice::from_ref(self.body));
    }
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
    ) -> Rc<Self> {
        let call = Rc::new(Self {
            request,
            form,
            token: token.map(str::to_owned),
            xhr: construct("XMLHttpRequest", &[]),
            listener,
            watchdog: RefCell::default(),
        });
        call.watch();
        match request {
            Request::Submit { again } => call.submit(again, fields),
            Request::Token { confirm: false } => batch::join(&call),
            _ => call.send_alone(),
        }
        // If it can't even be sent, the watchdog ends it.
        call
    }

    /// Asks for a token or a receipt.
    pub fn send_alone(self: &Rc<Self>) {
        let url = match self.request {
            Request::Token { confirm } => {
                let confirm = if confirm { "confirm=1&" } else { "" };
                self.url(TOKEN_PATH, &(self.action() + confirm))
            }
            _ => self.url(RECEIPT_PATH, ""),
        };
        open(&self.xhr, "GET", &url);
        if let Some(token) = &self.token {
            set_header(&self.xhr, TOKEN_HEADER, token.into());
        }
        self.listen();
        call(&self.xhr, "send", &[]);
    }

    fn submit(self: &Rc<Self>, again: bool, fields: &Fields) {
        let xhr = &self.xhr;
        let token = self.token.as_deref().unwrap_or_default();
        let headers = option(TOKEN_HEADER, token.into());
        set(&headers, SCRIPT_HEADER, "1".into());
        if again {
            set(&headers, AGAIN_HEADER, "1".into());
        }
        let body = &if fields.multipart {
            let upload = get(xhr, "upload");
            set(&upload, "onprogress", self.handler(Self::uploaded));
            fields.form_data()
        } else {
            let kind = "application/x-www-form-urlencoded";
            set(&headers, "content-type", kind.into());
            fields.url_encoded()
        };
        open(xhr, "POST", &self.form.settings.url);
        self.listen();
        let headers = &headers;
        self.form.host.send(&Submit { xhr, headers, body });
    }

    fn listen(self: &Rc<Self>) {
        let xhr = &self.xhr;
        set(xhr, "responseType", "arraybuffer".into());
        set(xhr, "onloadend", self.handler(|call, _| call.ended()));
        set(xhr, "onprogress", self.handler(|call, _| call.watch()));
    }

    /// The form's part of the token route's query.
    pub fn action(&self) -> String {
        let action = call_global("encodeURIComponent", path(&self.form.settings.url).into());
        ["action=", &string(action), "&"].concat()
    }

    /// A service worker may cache every GET whatever its headers say, so no two URLs are alike.
    pub fn url(&self, route: &str, query: &str) -> String {
        let unique = digits(random());
        [&self.form.token_routes(), route, "?", query, "n=", &unique].concat()
    }

    fn handler(self: &Rc<Self>, handle: fn(&Rc<Self>, JsValue)) -> JsValue {
        function(self.guarded(handle))
    }

    /// A callback that does nothing once this is dropped.
    fn guarded(self: &Rc<Self>, handle: fn(&Rc<Self>, JsValue)) -> Box<dyn Fn(JsValue)> {
        let call = Rc::downgrade(self);
        Box::new(move |event| {
            if let Some(call) = Weak::upgrade(&call) {
                handle(&call, event);
            }
        })
    }

    fn watch(self: &Rc<Self>) {
        let give_up = self.guarded(|call, _| call.silence());
        let timeout = Timeout(after(self.form.settings.timeout_ms, give_up));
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
        let body = bytes(&construct("Uint8Array", &[get(&self.xhr, "response")]));
        self.received(&self.xhr, number(&self.xhr, "status") as u16, body);
    }

    pub fn end(&self, heard: Heard) {
        (self.listener)(News::Ended(heard));
    }

    /// `xhr` is its own request, or the batch that it went with.
    pub fn received(self: &Rc<Self>, xhr: &JsValue, status: u16, body: Vec<u8>) {
        if status != 0 {
            let header = |name: &str| call(xhr, "getResponseHeader", &[name.into()]).as_string();
            let mut heard = hear(self.request, status, &header, body);
            if let (Heard::Answer(answer), Request::Submit { .. }) = (&mut heard, self.request) {
                answer.headers = string(call(xhr, "getAllResponseHeaders", &[]));
            }
            self.end(heard);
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
            self.handler(|call, _| call.end(Heard::OriginRefused)),
            self.handler(|call, _| call.silence()),
        ];
        let fetching = call(&window(), "fetch", &[url.into(), mode]);
        call(&fetching, "then", &outcomes);
    }

    fn silence(&self) {
        let offline = get(&global("navigator"), "onLine") == JsValue::FALSE;
        self.end(Heard::NoResponse { offline });
    }
}

pub fn open(xhr: &JsValue, method: &str, url: &str) {
    call(xhr, "open", &[method.into(), url.into()]);
    set(xhr, "withCredentials", true.into());
}

pub fn set_header(xhr: &JsValue, name: &str, value: JsValue) {
    call(xhr, "setRequestHeader", &[name.into(), value]);
}

impl Drop for Call {
    fn drop(&mut self) {
        call(&self.xhr, "abort", &[]);
    }
}
