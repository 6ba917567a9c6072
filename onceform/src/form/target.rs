//! Where a form is sent, and the `ServerAction` that follows it.

use leptos::{
    prelude::*,
    server_fn::{
        Decodes, Http, ServerFn,
        client::{browser::BrowserClient, get_server_url},
        codec::{Post, PostUrl},
    },
    web_sys::FormData,
};
use serde::de::DeserializeOwned;

use super::Reply;
use crate::client::markup;

/// Where a form is sent: a `ServerAction`, or the absolute path or URL of any guarded route.
pub struct Target {
    pub(super) url: String,
    pub(super) action: Option<Box<dyn Follower>>,
}

impl Target {
    /// The path that tokens are bound to.
    pub(super) fn path(&self) -> &str {
        markup::path(&self.url)
    }
}

impl From<String> for Target {
    fn from(url: String) -> Self {
        Self { url, action: None }
    }
}

impl From<&str> for Target {
    fn from(url: &str) -> Self {
        url.to_owned().into()
    }
}

impl<S, Codec> From<ServerAction<S>> for Target
where
    S: ServerFn<Protocol = Http<PostUrl, Post<Codec>>, Client = BrowserClient>,
    S: DeserializeOwned + Clone + Sync + 'static,
    S::Output: Sync,
    Codec: Decodes<S::Output>,
{
    fn from(action: ServerAction<S>) -> Self {
        // The result may arrive after the form is unmounted, while the action lives on above it.
        let keeper = if cfg!(target_arch = "wasm32") {
            Some(Owner::default())
        } else {
            None
        };
        let signals = || (action.value(), action.version());
        let (value, version) = keeper
            .as_ref()
            .map_or_else(signals, |keeper| keeper.with(signals));
        Self {
            url: [get_server_url(), S::url()].concat(),
            action: Some(Box::new(Followed {
                action,
                value,
                version,
                _keeper: keeper,
            })),
        }
    }
}

/// A `ServerAction` without its types, so that the rest of the form is compiled once.
#[cfg_attr(
    not(target_arch = "wasm32"),
    expect(dead_code, reason = "a server only shows results")
)]
pub(super) trait Follower: Send + Sync {
    /// Dispatches the action, unless the fields are not its arguments.
    fn dispatch(&self, fields: &FormData) -> Option<ActionAbortHandle>;
    fn show(&self, reply: Option<&Reply>);
    fn count_run(&self);
}

type Value<S> = Option<Result<<S as ServerFn>::Output, <S as ServerFn>::Error>>;

struct Followed<S: ServerFn + 'static> {
    action: ServerAction<S>,
    value: MappedSignal<Value<S>>,
    version: RwSignal<usize>,
    _keeper: Option<Owner>,
}

impl<S, Codec> Follower for Followed<S>
where
    S: ServerFn<Protocol = Http<PostUrl, Post<Codec>>>,
    S: DeserializeOwned + Clone + Sync + 'static,
    S::Output: Sync,
    Codec: Decodes<S::Output>,
{
    fn dispatch(&self, fields: &FormData) -> Option<ActionAbortHandle> {
        S::from_form_data(fields)
            .ok()
            .map(|input| self.action.dispatch(input))
    }

    fn show(&self, reply: Option<&Reply>) {
        self.value.try_set(reply.map(Reply::decode::<S>));
    }

    fn count_run(&self) {
        self.version.try_update(|version| *version += 1);
    }
}
