//! Gives a server-rendered form its id, its token and the result of a native submit.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use http::request::Parts;
use leptos::prelude::*;
use parking_lot::Mutex;

use super::{
    FormOptions, Reply, Target,
    opening::{Opening, family, free_id},
};
use crate::http::Page;

const NO_LAYER: &str = "this page was not served through the forms layer. Add \
    `.layer(once.forms()...)` to the router, after its routes and its fallback";

/// The forms of the page being rendered, by id.
#[derive(Clone, Default)]
struct Forms(Arc<Mutex<HashMap<String, Entry>>>);

struct Entry {
    token: String,
    holder: Weak<()>,
    written: bool,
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
pub struct Seat {
    forms: Forms,
    id: String,
    hold: Mutex<Option<Arc<()>>>,
}

type Written = Box<dyn FnMut() -> Option<String> + Send>;

impl Seat {
    /// An attribute that holds the id for its view, and for good once it is written. Finding
    /// resources calls only the outer function.
    pub fn attribute(&self, value: Option<String>) -> impl FnMut() -> Written + Send + use<> {
        let (forms, id, hold) = (self.forms.clone(), self.id.clone(), self.hold.lock().take());
        move || {
            let (forms, id, value, _held) = (forms.clone(), id.clone(), value.clone(), &hold);
            Box::new(move || {
                if let Some(entry) = forms.0.lock().get_mut(&id) {
                    entry.written = true;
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
    let mut entries = forms.0.lock();
    let id = free_id(&family, |id| {
        entries
            .get(id)
            .is_some_and(|entry| entry.written || entry.holder.strong_count() > 0)
    });
    let token = match entries.remove(&id) {
        Some(entry) => entry.token,
        None => {
            let grant = page.token(action).map_err(|refusal| refusal.to_string())?;
            grant.map(|grant| grant.token).unwrap_or_default()
        }
    };
    let hold = Arc::new(());
    let entry = Entry {
        token: token.clone(),
        holder: Arc::downgrade(&hold),
        written: false,
    };
    entries.insert(id.clone(), entry);
    drop(entries);

    let outcome = page.outcome(action, &id);
    let reply = outcome.map(|outcome| Reply {
        status: outcome.status,
        body: outcome.body.clone(),
        replayed: outcome.replayed,
    });
    let opening = Opening {
        id: Some(id.clone()),
        family: Some(family),
        prefix: Some(page.prefix().to_owned()),
        token,
        page: page.location().to_owned(),
        encoded_reply: reply.as_ref().map(|reply| {
            format!(
                "{} {} {}",
                reply.status,
                reply.replayed,
                BASE64_STANDARD.encode(&reply.body)
            )
        }),
        reply,
        spent: outcome
            .map(|outcome| outcome.token.clone())
            .unwrap_or_default(),
        misconfigured: false,
    };
    Ok((
        opening,
        Seat {
            forms,
            id,
            hold: Mutex::new(Some(hold)),
        },
    ))
}
