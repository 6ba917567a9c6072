//! Gives a server-rendered form its id, its token and the result of a native submit.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use base64::{Engine, prelude::BASE64_STANDARD};
use html_escape::{encode_double_quoted_attribute, encode_text};
use http::request::Parts;
use leptos::prelude::*;
use parking_lot::Mutex;

use super::{
    FormHandle, FormOptions, Reply, Target,
    opening::{Opening, family},
};
use crate::{
    client::markup::{self, OfferTexts, id},
    http::Page,
};

const NO_LAYER: &str = "this page was not served through the forms layer. Add \
    `.layer(once.forms()...)` to the router, after its routes and its fallback";

/// The forms of the page being rendered, by family.
#[derive(Clone, Default)]
struct Forms(Arc<Mutex<HashMap<String, Family>>>);

#[derive(Default)]
struct Family {
    next: usize,
    /// Numbers that were given back, with their tokens.
    freed: BTreeMap<usize, String>,
}

impl Forms {
    fn of_this_page() -> Self {
        use_context().unwrap_or_else(|| {
            let forms = Self::default();
            if let Some(root) = std::iter::successors(Owner::current(), Owner::parent).last() {
                root.with(|| provide_context(forms.clone()));
            }
            forms
        })
    }
}

/// A form's hold on its id.
///
/// `Suspense` builds its children once to find their resources, drops them, and builds them
/// again. So an id is free again when its view is dropped unwritten, and keeps its token.
#[derive(Default)]
pub struct Seat(Mutex<Option<Arc<Hold>>>);

struct Hold {
    forms: Forms,
    family: String,
    number: usize,
    token: String,
    written: AtomicBool,
}

impl Drop for Hold {
    fn drop(&mut self) {
        if !self.written.load(Relaxed)
            && let Some(family) = self.forms.0.lock().get_mut(&self.family)
        {
            family
                .freed
                .insert(self.number, std::mem::take(&mut self.token));
        }
    }
}

type Written = Box<dyn FnMut() -> Option<String> + Send>;

impl Seat {
    /// An attribute that holds the id for its view, and for good once it is written. Finding
    /// resources calls only the outer function.
    pub fn attribute(&self, value: Option<String>) -> impl FnMut() -> Written + Send + use<> {
        let hold = self.0.lock().take();
        move || {
            let (hold, value) = (hold.clone(), value.clone());
            Box::new(move || {
                if let Some(hold) = &hold {
                    hold.written.store(true, Relaxed);
                }
                value.clone()
            })
        }
    }
}

pub fn open(target: &Target, options: &FormOptions) -> (Opening, Seat) {
    // Listing routes and rendering static pages happen with no request, or a made-up one.
    let request = with_context(|parts: &Parts| {
        (!parts.headers.is_empty()).then(|| parts.extensions.get::<Page>().cloned())
    });
    let opened = match request.flatten() {
        None => Ok(Default::default()),
        Some(None) => Err(NO_LAYER.to_owned()),
        Some(Some(page)) => open_on(&page, target.path(), family(target, options)),
    };
    opened.unwrap_or_else(|why| {
        leptos::logging::error!("The form for {} can't be sent: {why}", target.path());
        (
            Opening {
                misconfigured: true,
                ..Opening::default()
            },
            Seat::default(),
        )
    })
}

fn open_on(page: &Page, action: &str, family: String) -> Result<(Opening, Seat), String> {
    let forms = Forms::of_this_page();
    let mut families = forms.0.lock();
    let siblings = families.entry(family.clone()).or_default();
    let (number, token) = match siblings.freed.pop_first() {
        Some(freed) => freed,
        None => {
            let token = page.token(action).map_err(|refusal| refusal.to_string())?;
            siblings.next += 1;
            (siblings.next - 1, token)
        }
    };
    drop(families);
    let id = id(&family, &number.to_string());
    let hold = Hold {
        forms,
        family: family.clone(),
        number,
        token: token.clone(),
        written: AtomicBool::new(false),
    };

    let outcome = page.outcome(action, &id);
    let reply = outcome.map(|outcome| Reply {
        status: outcome.status,
        body: outcome.body.clone(),
        replayed: outcome.replayed,
    });
    let spent = outcome.filter(|outcome| !outcome.did_nothing);
    let spent = spent.map(|outcome| outcome.token.clone());
    let opening = Opening {
        id: Some(id),
        family: Some(family),
        prefix: Some(page.prefix().to_owned()),
        user: page.user_mark(),
        token,
        page: page.location(),
        encoded_reply: reply.as_ref().map(|reply| {
            let body = BASE64_STANDARD.encode(&reply.body);
            let spent = spent.as_deref().unwrap_or_default();
            format!("{} {} {body} {spent}", reply.status, reply.replayed)
        }),
        reply,
        spent,
        run: outcome.map(|outcome| outcome.run.clone()),
        misconfigured: false,
    };
    Ok((opening, Seat(Mutex::new(Some(Arc::new(hold))))))
}

/// What a status line holds. After a native submit it takes the focus, which also scrolls to it.
pub fn status_html(form: FormHandle) -> String {
    let (core, words) = (form.core(), form.words());
    let run = core.opening.run.as_deref();
    let focus = run.map_or("", |_| " autofocus");
    let (checkbox, run) = (
        (core.options.checkbox)(),
        run.map(encode_double_quoted_attribute),
    );
    let texts = OfferTexts {
        label: &encode_text(&checkbox.label),
        button: &encode_text(&words.button),
        run: run.as_deref(),
    };
    format!(
        r#"<p role="status" tabindex="-1"{focus}>{}</p>{}"#,
        encode_text(&words.message),
        markup::offer(form.line.get().offer, &texts)
    )
}
