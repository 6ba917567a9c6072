//! Names the signed-in user, inside the app's layers that sign users in.

use axum::{body::Body, extract::FromRequestParts, response::Response};
use http::Request;
use tower::Layer;

use super::{Page, token_routes};
use crate::{
    Onceform,
    http::{
        Guarded,
        naming::Naming,
        service::{Handler, Role},
    },
};

impl Onceform {
    /// A layer that names the signed-in user, so that a token issued to one user is no good to the
    /// next one at the same browser.
    ///
    /// `name` is an async function of one axum extractor, such as a session. Add this layer after
    /// the routes and the fallback, and before the layers that sign users in. Once it has been
    /// made, a form that it doesn't cover is refused.
    ///
    /// ```
    /// # use axum::Router;
    /// # use onceform::{Onceform, Secret, store::MemoryStore};
    /// use tower_sessions::{Session, SessionManagerLayer};
    ///
    /// # let once = Onceform::new(MemoryStore::new(), Secret::random());
    /// let app: Router = Router::new()
    ///     .merge(once.route("/pay", async || "Paid"))
    ///     .layer(once.user(async |session: Session| session.get("user").await.ok()?))
    ///     .layer(SessionManagerLayer::new(tower_sessions::MemoryStore::default()))
    ///     .layer(once.forms());
    /// ```
    pub fn user<E, F>(&self, name: impl FnOnce(E) -> F + Clone + Send + Sync + 'static) -> UserLayer
    where
        E: FromRequestParts<()> + Send,
        F: Future<Output = Option<String>> + Send,
    {
        self.mounts.expect_users();
        UserLayer(Naming::new(name))
    }
}

/// Names the signed-in user for the forms and pages inside it. Made by [`Onceform::user`].
#[derive(Clone)]
#[must_use]
pub struct UserLayer(Naming);

impl<S> Layer<S> for UserLayer {
    type Service = Guarded<S>;

    fn layer(&self, inner: S) -> Guarded<S> {
        Guarded {
            inner,
            role: Role::User(self.0.clone()),
        }
    }
}

pub(in crate::http) async fn name_user<H: Handler>(
    naming: Naming,
    request: Request<Body>,
    handler: H,
) -> Result<Response, H::Error> {
    // Outside the forms layer there is nothing to name, and the guards say so.
    let Some(page) = request.extensions().get::<Page>().cloned() else {
        return handler.handle(request).await;
    };
    let (mut parts, body) = request.into_parts();
    match naming.name(&mut parts).await {
        Ok(user) => page.set_user(user),
        Err(rejection) => return Ok(rejection),
    }
    match token_routes::find(&page, &parts) {
        Some(route) => Ok(route.answer(page, parts).await),
        None => handler.handle(Request::from_parts(parts, body)).await,
    }
}
