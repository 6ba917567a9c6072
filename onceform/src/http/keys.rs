//! The `Idempotency-Key` door.

use std::{borrow::Cow, sync::Arc};

use axum::{
    body::Body,
    response::{IntoResponse, Response},
};
use futures_util::future::BoxFuture;
use http::{HeaderMap, HeaderName, Method, Request, request::Parts};
use tower::Layer;

use super::{
    Guarded, Refusal,
    guard::{Guard, counted},
    request,
    service::{Handler, HttpDoor},
};
use crate::{
    Onceform, Submission, SubmissionId,
    engine::{Attempt, Door, Engine, framing::hash_parts},
    protocol::{Code, KEY_HEADER},
};

const MAX_KEY_CHARACTERS: usize = 255;
static KEY: HeaderName = HeaderName::from_static(KEY_HEADER);

/// A function of the app's that names who sent a request.
pub(super) type Identify = Arc<dyn Fn(&Parts) -> Option<String> + Send + Sync>;

impl Onceform {
    /// A layer that runs each caller's `Idempotency-Key` once.
    ///
    /// `caller` gives a stable id for whoever is signed in, such as an account's. Authentication
    /// must run before this layer, or a replay would skip it. A key without a caller is refused.
    ///
    /// ```
    /// # use axum::{Router, routing::post};
    /// # use onceform::{Onceform, Secret, store::MemoryStore};
    /// # let once = Onceform::new(MemoryStore::new(), Secret::random());
    /// #[derive(Clone)]
    /// struct Account(String);
    ///
    /// let api: Router = Router::new()
    ///     .route("/charges", post(async || "charged"))
    ///     .route_layer(once.keys(|request| Some(request.extensions.get::<Account>()?.0.clone())));
    /// ```
    pub fn keys(
        &self,
        caller: impl Fn(&Parts) -> Option<String> + Send + Sync + 'static,
    ) -> KeysLayer {
        let engine = self.engine.clone();
        KeysLayer(Arc::new(Keys {
            engine,
            caller: Arc::new(caller),
            required: true,
            resumable: false,
        }))
    }
}

/// Guards API calls by their `Idempotency-Key`. Made by [`Onceform::keys`].
///
/// POST and PATCH need a key. PUT and DELETE are guarded when they carry one. Safe methods pass.
#[derive(Clone)]
#[must_use]
pub struct KeysLayer(Arc<Keys>);

#[derive(Clone)]
pub(super) struct Keys {
    engine: Arc<Engine>,
    caller: Identify,
    required: bool,
    resumable: bool,
}

impl KeysLayer {
    /// Lets a POST or PATCH without a key through, unguarded.
    pub fn optional(mut self) -> Self {
        Arc::make_mut(&mut self.0).required = false;
        self
    }

    /// Runs the handler again after a crash, instead of answering `outcome-unknown`. All its work
    /// must be inside the SQL dedup guard, keyed by its [`Submission`](crate::Submission).
    pub fn resumable(mut self) -> Self {
        Arc::make_mut(&mut self.0).resumable = true;
        self
    }
}

impl<S> Layer<S> for KeysLayer {
    type Service = Guarded<S>;

    fn layer(&self, inner: S) -> Guarded<S> {
        Guarded {
            inner,
            door: HttpDoor::Keys(self.0.clone()),
        }
    }
}

impl Keys {
    pub fn serve<H: Handler>(
        &self,
        request: Request<Body>,
        handler: H,
    ) -> BoxFuture<'static, Result<Response, H::Error>> {
        let (parts, body) = request.into_parts();
        let Some(named) = self.name(&parts).transpose() else {
            return Box::pin(handler.handle(Request::from_parts(parts, body)));
        };
        let (engine, resumable) = (self.engine.clone(), self.resumable);
        let mut parts = Box::new(parts);
        Box::pin(async move {
            let answer = async {
                let (caller, id) = named?;
                let received = request::receive(&engine, &mut parts, body, false).await?;
                let attempt = Attempt {
                    id,
                    caller,
                    content: received.content,
                    door: Door::Key,
                    resumable,
                };
                let guard = Guard {
                    submission: Submission::new(engine, attempt),
                    browser: None,
                };
                guard
                    .run(parts, received.body, received.room, handler)
                    .await
            };
            Ok(counted("key", answer.await.map_err(for_an_api)).into_response())
        })
    }

    /// The request's caller and submission, or `None` if it is not guarded.
    fn name(&self, parts: &Parts) -> Result<Option<([u8; 16], SubmissionId)>, Refusal> {
        if parts.method.is_safe() {
            return Ok(None);
        }
        let Some(key) = read_key(&parts.headers)? else {
            let required = self.required && !matches!(parts.method, Method::PUT | Method::DELETE);
            return if required {
                Err(Code::KeyMissing.into())
            } else {
                Ok(None)
            };
        };
        let caller = (self.caller)(parts).ok_or(Code::CallerMissing)?;
        let caller = hash_parts(&[b"caller", caller.as_bytes()]);
        let id = SubmissionId(hash_parts(&[&caller, key.as_bytes()]));
        if let Some(outer) = parts.extensions.get::<Submission>()
            && outer.id() == id
        {
            // This layer would wait for the outer one's claim, which waits for this layer.
            outer.did_nothing();
            return Err(Refusal::misconfigured(
                "This route is under two `keys` layers. Keep one of them.",
            ));
        }
        Ok(Some((caller, id)))
    }
}

/// The usual sentence is for a person at a form.
fn for_an_api(refusal: Refusal) -> Refusal {
    match refusal.code() {
        Code::ContentChanged => Refusal::because(
            Code::ContentChanged,
            "This Idempotency-Key was already used with another method, URL or body, so this \
             request did nothing. Give each new request a new key.",
        ),
        _ => refusal,
    }
}

fn read_key(headers: &HeaderMap) -> Result<Option<Cow<'_, str>>, Code> {
    let mut found = None;
    for value in headers.get_all(&KEY) {
        let key = parse_key(value.as_bytes()).ok_or(Code::KeyInvalid)?;
        if *found.get_or_insert_with(|| key.clone()) != key {
            return Err(Code::KeyInvalid);
        }
    }
    Ok(found)
}

/// The draft's key is a structured-field string. Most clients send it bare.
fn parse_key(value: &[u8]) -> Option<Cow<'_, str>> {
    let text = str::from_utf8(value).ok()?.trim();
    let key = match text.strip_prefix('"') {
        None => text.into(),
        Some(_) if text.is_ascii() => {
            let item: sfv::Item = sfv::Parser::new(text).parse().ok()?;
            item.bare_item.as_string()?.as_str().to_owned().into()
        }
        // Structured fields are ASCII only, but a key that is good bare is good quoted.
        Some(rest) => rest
            .strip_suffix('"')
            .filter(|key| !key.contains(['"', '\\']))?
            .into(),
    };
    let fits =
        |key: &str| key.len() <= MAX_KEY_CHARACTERS || key.chars().count() <= MAX_KEY_CHARACTERS;
    Some(key).filter(|key: &Cow<str>| !key.is_empty() && fits(key))
}
