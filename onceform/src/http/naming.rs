//! An app's async function that names who sent a request.

use std::sync::Arc;

use axum::{
    extract::FromRequestParts,
    response::{IntoResponse, Response},
};
use futures_util::future::BoxFuture;
use http::request::Parts;

/// The name, if anyone is signed in, or the rejection of the function's extractor.
type Named<'a> = BoxFuture<'a, Result<Option<String>, Response>>;

#[derive(Clone)]
pub(super) struct Naming(Arc<dyn Fn(&mut Parts) -> Named<'_> + Send + Sync>);

impl Naming {
    pub fn new<E, F>(name: impl FnOnce(E) -> F + Clone + Send + Sync + 'static) -> Self
    where
        E: FromRequestParts<()> + Send,
        F: Future<Output = Option<String>> + Send,
    {
        Self(Arc::new(move |parts| {
            let name = name.clone();
            Box::pin(async move {
                let extracted = E::from_request_parts(parts, &()).await;
                let extracted = extracted.map_err(IntoResponse::into_response)?;
                Ok(name(extracted).await)
            })
        }))
    }

    pub fn name<'a>(&self, parts: &'a mut Parts) -> Named<'a> {
        self.0(parts)
    }
}
