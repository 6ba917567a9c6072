//! Answers one token with another submission's result.
//!
//! The form's own token is claimed as usual, and its handler is the other submission. So it ends
//! up spent, with the same receipt, and no later click on that page can run.

use std::convert::Infallible;

use axum::{body::Body, response::Response};
use http::Request;

use super::{Page, routes::Route, submit::Sent};
use crate::{
    Submission,
    engine::token::Token,
    http::{Refusal, request::Room, service::Handler},
};

pub(super) async fn join(
    page: &Page,
    sent: Sent,
    own: Token,
    other: Token,
    handler: impl Handler,
) -> Result<Response, Refusal> {
    let Sent {
        route,
        began,
        content,
        ..
    } = sent;
    let other = Other {
        page: page.clone(),
        token: other,
        route,
        began,
        content,
        handler,
    };
    let mut response = sent.run(page, own, other).await?;
    response.extensions_mut().remove().map_or(Ok(response), Err)
}

struct Other<H> {
    page: Page,
    token: Token,
    route: Route,
    began: u64,
    content: blake3::Hash,
    handler: H,
}

impl<H: Handler> Handler for Other<H> {
    type Error = Infallible;

    async fn handle(self, mut request: Request<Body>) -> Result<Response, Infallible> {
        let Self {
            page,
            token,
            route,
            began,
            content,
            handler,
        } = self;
        let own = request.extensions_mut().remove::<Submission>();
        let sent = Sent {
            route,
            began,
            content,
            request,
            room: Room::default(),
        };
        Ok(sent
            .run(&page, token, handler)
            .await
            .unwrap_or_else(|refusal| {
                own.inspect(Submission::did_nothing);
                let mut refused = Response::default();
                refused.extensions_mut().insert(refusal);
                refused
            }))
    }
}
