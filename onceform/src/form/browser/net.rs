//! Makes the machine's requests. A submit uses `XMLHttpRequest`, since `fetch` reports no upload
//! progress.

use std::{cell::Cell, rc::Rc};

use js_sys::{Promise, Uint8Array};
use leptos::prelude::window;
use wasm_bindgen::{JsCast, JsValue, closure::Closure};
use wasm_bindgen_futures::JsFuture;
use web_sys::{AbortController, ProgressEvent, XmlHttpRequest, XmlHttpRequestResponseType};

use super::{
    Place,
    dom::{after, milliseconds},
    fields::Fields,
};
use crate::{
    form::wire::{Heard, Request, hear},
    protocol::{RECEIPT_PATH, SCRIPT_HEADER, TOKEN_HEADER, TOKEN_PATH},
};

/// Hears what share of the body has been uploaded.
pub type OnProgress = Box<dyn Fn(f64)>;

pub async fn request(
    request: Request,
    place: &Place,
    token: Option<&str>,
    fields: &Fields,
    on_progress: OnProgress,
) -> Heard {
    let heard = match request {
        Request::Submit => submit(place, token.unwrap_or_default(), fields, on_progress)
            .await
            .ok()
            .flatten(),
        Request::Receipt => {
            ask(
                request,
                place,
                &[&place.prefix(), RECEIPT_PATH].concat(),
                token,
            )
            .await
        }
        // The query keeps a cached page at that path from answering.
        Request::Probe => {
            ask(
                request,
                place,
                &[place.core.target.path(), "?onceform_probe"].concat(),
                None,
            )
            .await
        }
        Request::Token { confirm } => {
            let action = String::from(js_sys::encode_uri_component(place.core.target.path()));
            let prefix = place.prefix();
            let route = [
                prefix.as_str(),
                TOKEN_PATH,
                "?action=",
                &action,
                if confirm { "&confirm=1" } else { "" },
            ];
            ask(request, place, &route.concat(), token).await
        }
    };
    heard.unwrap_or_else(|| Heard::Silence {
        offline: !window().navigator().on_line(),
    })
}

async fn ask(request: Request, place: &Place, url: &str, token: Option<&str>) -> Option<Heard> {
    let abort = AbortController::new().ok()?;
    let mut call = gloo_net::http::Request::get(url).abort_signal(Some(&abort.signal()));
    if let Some(token) = token {
        call = call.header(TOKEN_HEADER, token);
    }
    if request == Request::Probe {
        call = call.header(SCRIPT_HEADER, "1");
    }
    after(milliseconds(place.core.options.timeout), move || {
        abort.abort()
    });
    let response = call.send().await.ok()?;
    if request == Request::Probe && response.redirected() {
        // That is how a sign-in page refuses.
        return Some(Heard::Foreign(401));
    }
    let body = response.binary().await.ok()?;
    Some(hear(
        request,
        response.status(),
        &|name| response.headers().get(name),
        body,
    ))
}

async fn submit(
    place: &Place,
    token: &str,
    fields: &Fields,
    on_progress: OnProgress,
) -> Result<Option<Heard>, JsValue> {
    let xhr = XmlHttpRequest::new()?;
    xhr.open("POST", &place.core.target.url)?;
    xhr.set_response_type(XmlHttpRequestResponseType::Arraybuffer);
    xhr.set_request_header(TOKEN_HEADER, token)?;
    xhr.set_request_header(SCRIPT_HEADER, "1")?;
    let ended = Promise::new(&mut |resolve, _| xhr.set_onloadend(Some(&resolve)));

    let watchdog = Rc::new(Watchdog {
        xhr: xhr.clone(),
        timeout: milliseconds(place.core.options.timeout),
        movements: Cell::new(0),
    });
    watchdog.moved();
    let listener = |on_progress: Option<OnProgress>| {
        let watchdog = watchdog.clone();
        Closure::<dyn Fn(ProgressEvent)>::new(move |event: ProgressEvent| {
            watchdog.moved();
            if let Some(on_progress) = on_progress.as_ref().filter(|_| event.total() > 0.0) {
                on_progress(event.loaded() / event.total());
            }
        })
        .into_js_value()
    };
    xhr.set_onprogress(Some(listener(None).unchecked_ref()));

    let enctype = place.form.get_attribute("enctype").unwrap_or_default();
    if enctype.eq_ignore_ascii_case("multipart/form-data") {
        xhr.upload()?
            .set_onprogress(Some(listener(Some(on_progress)).unchecked_ref()));
        xhr.send_with_opt_form_data(Some(&fields.form_data()?))?;
    } else {
        xhr.set_request_header("content-type", "application/x-www-form-urlencoded")?;
        xhr.send_with_opt_str(Some(&fields.url_encoded()?))?;
    }
    JsFuture::from(ended).await?;
    // The listeners hold the request, and would keep its body in memory for good.
    xhr.set_onprogress(None);
    xhr.upload()?.set_onprogress(None);

    let (status, body) = (xhr.status()?, xhr.response()?);
    let header = |name: &str| xhr.get_response_header(name).ok().flatten();
    Ok((status != 0).then(|| {
        hear(
            Request::Submit,
            status,
            &header,
            Uint8Array::new(&body).to_vec(),
        )
    }))
}

/// Aborts a request in which nothing moves. A fixed timeout would cut off a long upload.
struct Watchdog {
    xhr: XmlHttpRequest,
    timeout: u32,
    movements: Cell<u32>,
}

impl Watchdog {
    fn moved(self: &Rc<Self>) {
        let (watchdog, movements) = (self.clone(), self.movements.get() + 1);
        self.movements.set(movements);
        after(self.timeout, move || {
            if watchdog.movements.get() == movements {
                let _ = watchdog.xhr.abort();
            }
        });
    }
}
