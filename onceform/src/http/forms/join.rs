//! Answers one token with an earlier submission's result.
//!
//! The form's own token is claimed as usual, and its handler is the earlier submission. So it ends
//! up with the same receipt, and no later click on that page can run. If the earlier one has no
//! receipt, the form's own token is freed.

use std::convert::Infallible;

use axum::{body::Body, response::Response};
use http::Request;

use super::{Page, submit::Sent};
use crate::{
    Submission,
    engine::token::Token,
    http::{
        Refusal,
        guard::{DidNothing, broken},
        request::Room,
        service::Handler,
    },
    protocol::Code,
};

pub(super) async fn join(
    page: &Page,
    sent: Sent,
    own: Token,
    earlier: Token,
    handler: impl Handler,
) -> Result<Response, Refusal> {
    let earlier = Earlier {
        page: page.clone(),
        token: earlier,
        sent: Sent {
            parts: Box::new(Request::new(()).into_parts().0),
            body: Body::empty(),
            room: Room::default(),
            ..sent
        },
        handler,
    };
    let mut response = sent.run(page, own, earlier).await?;
    response.extensions_mut().remove().map_or(Ok(response), Err)
}

struct Earlier<H> {
    page: Page,
    token: Token,
    /// Its request comes once the form's own token is claimed.
    sent: Sent,
    handler: H,
}

impl<H: Handler> Handler for Earlier<H> {
    type Error = Infallible;

    async fn handle(self, request: Request<Body>) -> Result<Response, Infallible> {
        let (mut parts, body) = request.into_parts();
        let own = parts.extensions.remove::<Submission>();
        let sent = Sent {
            parts: Box::new(parts),
            body,
            ..self.sent
        };
        let answer = sent.run(&self.page, self.token, self.handler).await;
        let (response, has_receipt) = match answer {
            Ok(response) => {
                let did_nothing = response.extensions().get::<DidNothing>().is_some();
                (response, !did_nothing)
            }
            Err(refusal) => {
                let has_receipt = refusal.code() == Code::ResponseNotKept;
                (carrying(refusal), has_receipt)
            }
        };
        if !has_receipt {
            own.inspect(Submission::did_nothing);
        }
        Ok(response)
    }
}

/// A handler can only answer, so a refusal goes back to [`join`] inside an answer, whose broken
/// body is never replayed.
fn carrying(refusal: Refusal) -> Response {
    let mut response = Response::new(broken());
    response.extensions_mut().insert(refusal);
    response
}
