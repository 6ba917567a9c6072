//! Tells an extractor's rejection from a handler's own answer.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use axum::{
    extract::{FromRequest, FromRequestParts, Request, State},
    handler::Handler,
    response::{IntoResponse, Response},
    routing::{MethodFilter, MethodRouter},
};

use crate::Submission;

/// An axum handler that is an async function or closure, so that the guard can tell whether its
/// body was entered. If an extractor rejects the request first, the token or key is freed.
///
/// To put a layer on it, use [`FormRoute::layer`](super::FormRoute::layer).
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a function that axum can use as a handler",
    note = "pass the handler itself, not `post(handler)`; `#[axum::debug_handler]` explains other causes"
)]
pub trait GuardedHandler<T, S>: Clone + Send + Sync + 'static {
    #[doc(hidden)]
    fn call_noting_entry(
        self,
        request: Request,
        state: S,
        entry: Entry,
    ) -> impl Future<Output = Response> + Send;
}

/// Whether a handler's body was entered.
#[derive(Clone, Default)]
pub struct Entry(Arc<AtomicBool>);

impl Entry {
    pub(super) fn note(&self) {
        self.0.store(true, Relaxed);
    }

    /// Call it once the answer is made.
    pub(super) fn free_unless_noted(&self, submission: Option<Submission>) {
        if let Some(submission) = submission.filter(|_| !self.0.load(Relaxed)) {
            submission.did_nothing();
        }
    }
}

pub(super) fn on<T, S>(methods: MethodFilter, handler: impl GuardedHandler<T, S>) -> MethodRouter<S>
where
    S: Clone + Send + Sync + 'static,
{
    let noting = async move |State(state): State<S>, request: Request| {
        let (submission, entry) = (request.extensions().get().cloned(), Entry::default());
        let response = handler
            .call_noting_entry(request, state, entry.clone())
            .await;
        entry.free_unless_noted(submission);
        response
    };
    axum::routing::on(methods, noting)
}

impl<F, Fut, S> GuardedHandler<((),), S> for F
where
    F: FnOnce() -> Fut + Clone + Send + Sync + 'static,
    Fut: Future<Output: IntoResponse> + Send,
{
    fn call_noting_entry(
        self,
        _: Request,
        _: S,
        entry: Entry,
    ) -> impl Future<Output = Response> + Send {
        entry.note();
        async { self().await.into_response() }
    }
}

/// Implements the trait for each number of arguments, as axum does its own.
macro_rules! handlers {
    ([$($head:ident)*] $last:ident $($more:ident)*) => {
        #[diagnostic::do_not_recommend]
        #[expect(non_snake_case, reason = "each argument is named after its type")]
        impl<F, Fut, S, M, $($head,)* $last> GuardedHandler<(M, $($head,)* $last,), S> for F
        where
            F: FnOnce($($head,)* $last) -> Fut + Clone + Send + Sync + 'static,
            Fut: Future<Output: IntoResponse> + Send,
            S: Send + Sync + 'static,
            $($head: FromRequestParts<S> + Send,)*
            $last: FromRequest<S, M> + Send,
        {
            fn call_noting_entry(
                self,
                request: Request,
                state: S,
                entry: Entry,
            ) -> impl Future<Output = Response> + Send {
                let noting = move |$($head: $head,)* $last: $last| {
                    entry.note();
                    self($($head,)* $last)
                };
                Handler::<(M, $($head,)* $last,), S>::call(noting, request, state)
            }
        }
        handlers!([$($head)* $last] $($more)*);
    };
    ([$($head:ident)*]) => {};
}

handlers!([] T1 T2 T3 T4 T5 T6 T7 T8 T9 T10 T11 T12 T13 T14 T15 T16);
