//! The guard on a form's route: from a submit's token to its handler, and back to its sender.

use std::sync::Arc;

use axum::{
    body::Body,
    extract::MatchedPath,
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use http::{HeaderValue, Request, request::Parts};
use tracing::Instrument;

use super::{
    Page,
    browser::{Sender, TOKEN},
    intent,
    latest::{self, Candidate, Consent, Decision, Earlier, Entry, Latest, Replaced},
    native, sign_out,
};
use crate::{
    Submission, SubmissionId,
    engine::{
        Attempt, Claimed, Denied, Door, Lease, Standing,
        framing::{hash_parts, truncate},
        telemetry,
        token::Token,
    },
    http::{
        Refusal,
        exchange::Exchange,
        guard::{claimed_request, replay},
        kept,
        options::RouteOptions,
        receipt::Run,
        request::{self, Encoding, Fields, Received, Room, Source},
        service::Handler,
    },
    protocol::{
        AGAIN_FIELD, AGAIN_HEADER, CONFIRM_FIELD, Code, FORM_FIELD, PAGE_FIELD, REPEAT_HEADER,
        REPEATABLE_FIELD, SURE_FIELD, TOKEN_FIELD,
    },
};

const NO_LAYER: &str = "This form's route is outside the forms layer, so it has not run. Call \
    `.layer(once.forms())` on the router after all its routes.";

#[derive(Clone)]
pub(in crate::http) struct FormGuard {
    /// A hash of the route's pattern.
    route: [u8; 8],
    options: Arc<RouteOptions>,
}

/// What the guard has learnt of a submit, for the outermost layer to answer its sender with.
pub(super) struct Submitted {
    pub fields: Fields,
    pub encoding: Encoding,
    /// Once it has been verified.
    pub token: Option<Token>,
    /// The earlier submission that kept this one from running.
    pub stopped_by: Option<SubmissionId>,
    /// The result of the submission that had this token, and other content.
    pub first_result: Option<Bytes>,
    pub replaced: Option<Replaced>,
    _room: Room,
}

/// One submit on its way through the guard.
struct Submit<'a> {
    guard: &'a FormGuard,
    page: &'a Page,
    submitted: Submitted,
    content: blake3::Hash,
    /// When it began to arrive, so that a slow upload doesn't outlast its token.
    began: u64,
}

impl FormGuard {
    pub(super) fn new(pattern: &str, options: Arc<RouteOptions>) -> Self {
        let route = truncate(blake3::hash(pattern.as_bytes()).as_bytes());
        Self { route, options }
    }

    pub async fn serve<H: Handler>(
        self,
        mut request: Request<Body>,
        handler: H,
    ) -> Result<Response, H::Error> {
        // A request that another guard has claimed runs once already.
        if request.method().is_safe() || request.extensions().get::<Submission>().is_some() {
            return handler.handle(request).await;
        }
        let extensions = request.extensions_mut();
        let (Some(exchange), Some(page)) = (
            extensions.remove::<Exchange>(),
            extensions.get::<Page>().cloned(),
        ) else {
            return Ok(Refusal::misconfigured(NO_LAYER)
                .counted("form")
                .into_response());
        };
        let answer = self.submit(&page, &exchange, request, handler).await;
        Ok(answer.unwrap_or_else(|refusal| exchange.refuse(refusal.counted("form"))))
    }

    async fn submit(
        &self,
        page: &Page,
        exchange: &Exchange,
        request: Request<Body>,
        handler: impl Handler,
    ) -> Result<Response, Refusal> {
        let (parts, body) = request.into_parts();
        let (mut parts, began) = (Box::new(parts), page.engine().now());
        page.enter_form_guard();
        let in_header = token_in_header(&parts).map(|text| page.verify(text, Some(page.path())));
        let verified = match in_header {
            // A sign-out's duplicate is told from a stranger by its body.
            Some(Err(refusal)) if !sign_out::may_be_duplicate(page) => {
                request::discard(body);
                return Err(refusal);
            }
            in_header => in_header.and_then(Result::ok),
        };
        let is_verified = verified.is_some();
        let source = Source::Form { is_verified };
        let mut received = request::receive(page.engine(), &mut parts, body, source).await?;
        native::add_notice_fields(page, &mut parts, &mut received.fields)?;
        let Received {
            content,
            fields,
            encoding,
            body,
            room,
        } = received;
        let submitted = Submitted {
            fields,
            encoding,
            token: verified,
            _room: room,
            stopped_by: None,
            first_result: None,
            replaced: None,
        };
        let mut submit = Submit {
            guard: self,
            page,
            submitted,
            content,
            began,
        };
        exchange.begin_claim();
        let claimed = submit.claim(&parts).await;
        page.set_submitted(submit.submitted);
        let browser = page.browser();
        let lease = match claimed? {
            (_, Claimed::First(lease)) => lease,
            (submission, Claimed::Replay(result)) => {
                return Ok(exchange.replay(replay(&submission, result, Some(browser))?));
            }
        };
        let span = telemetry::span(lease.submission.attempt());
        let request = claimed_request(parts, body, lease.submission.clone());
        let run = Run {
            lease,
            browser: Some(*browser),
            options: self.options.clone(),
        };
        exchange
            .run(run, || handler.handle(request))
            .instrument(span)
            .await
    }
}

impl Submit<'_> {
    async fn claim(&mut self, parts: &Parts) -> Result<(Submission, Claimed), Refusal> {
        let token = match self.token(parts).await {
            Ok(token) => token,
            Err(refusal) => {
                return Box::pin(self.replay_sign_out(parts)).await.ok_or(refusal);
            }
        };
        let submission = self.submission(token, self.content);
        let span = telemetry::span(submission.attempt());
        let claimed = async {
            match submission.claim().await {
                claimed if !self.page.sender().is_browser() => Ok(claimed?),
                Ok(Claimed::First(lease)) => Box::pin(self.check_latest(lease, token, parts)).await,
                Err(Denied::ContentChanged) => Box::pin(self.compare_intent(token, parts)).await,
                Ok(Claimed::Replay(result)) if self.page.sender() == Sender::Native => {
                    Box::pin(self.replay_or_ask(result, token, parts)).await
                }
                claimed => Ok(claimed?),
            }
        };
        let claimed = claimed.instrument(span).await?;
        Ok((submission, claimed))
    }

    fn token_text<'a>(&'a self, parts: &'a Parts) -> Option<&'a [u8]> {
        token_in_header(parts)
            .or_else(|| self.submitted.fields.text(TOKEN_FIELD).map(str::as_bytes))
    }

    async fn token(&mut self, parts: &Parts) -> Result<Token, Refusal> {
        let text = self.token_text(parts).ok_or(Code::TokenMissing)?;
        let mut token = match self.submitted.token {
            Some(token) => token,
            None => self.page.verify(text, Some(self.page.path()))?,
        };
        token.action.resumable = self.guard.options.may_resume();
        self.submitted.token = Some(token);
        if self.page.sender() == Sender::Native && self.submitted.fields.has(CONFIRM_FIELD) {
            (token, _) = Box::pin(self.page.engine().renew(&token, true)).await?;
            self.submitted.token = Some(token);
        }
        Ok(token)
    }

    async fn replay_sign_out(&mut self, parts: &Parts) -> Option<(Submission, Claimed)> {
        let (text, intent) = (self.token_text(parts)?, self.intent(&target(parts).ok()?));
        let (token, result) = sign_out::result_of_duplicate(self.page, text, &intent).await?;
        self.submitted.token = Some(token);
        let submission = self.submission(token, self.content);
        Some((submission, Claimed::Replay(result)))
    }

    fn submission(&self, token: Token, content: blake3::Hash) -> Submission {
        let attempt = Attempt {
            id: token.submission(),
            caller: truncate(blake3::hash(&token.binding(&self.page.holder())).as_bytes()),
            content,
            door: Door::Form {
                token,
                late: self.began >= token.expires_at,
            },
            resumable: self.guard.options.may_resume(),
        };
        Submission::new(self.page.engine().clone(), attempt)
    }

    /// Lets a claimed submit run unless it repeats the browser's latest.
    async fn check_latest(
        &mut self,
        lease: Lease,
        token: Token,
        parts: &Parts,
    ) -> Result<Claimed, Refusal> {
        let deciding = async {
            let candidate = self.candidate(token, parts).await?;
            Ok::<_, Refusal>(latest::decide(self.page, &candidate).await?)
        };
        let decision = lease.hold(std::pin::pin!(deciding)).await;
        let (stopped_by, refusal) = match decision.unwrap_or_else(|| Err(Refusal::overloaded())) {
            Ok(Decision::New(replaced)) => {
                self.submitted.replaced = replaced;
                return Ok(Claimed::First(lease));
            }
            Ok(Decision::Repeat(earlier, result)) => {
                let run = earlier.run.to_string();
                if let Some(result) = kept::with_header(&result, REPEAT_HEADER, &run) {
                    // This page's token gets the same receipt, so no later click on it can run.
                    lease.share_result(&result).await;
                    return Ok(Claimed::Replay(result.into()));
                }
                (Some(earlier.run), Code::ResponseNotKept.into())
            }
            Ok(Decision::Unsettled(Earlier {
                token,
                content: Some(content),
                ..
            })) if self.guard.options.may_resume() => {
                // Its server died, and its dedup guard knows it by its own id.
                lease.free().await;
                self.submitted.token = Some(token);
                return Ok(self.submission(token, content.into()).claim().await?);
            }
            Ok(Decision::Unsettled(earlier)) => {
                self.page.engine().report(earlier.run, &Denied::Unknown);
                (Some(earlier.run), Code::OutcomeUnknown.into())
            }
            Ok(Decision::Stray(earlier)) => (Some(earlier), Code::TooSoon.into()),
            Err(refusal) => (None, refusal),
        };
        lease.free().await;
        self.submitted.stopped_by = stopped_by;
        Err(refusal)
    }

    /// The token has run with other content, which may differ only in what changes by itself.
    async fn compare_intent(&mut self, token: Token, parts: &Parts) -> Result<Claimed, Refusal> {
        let standing = self.page.engine().final_standing(&token).await?;
        let entry = self.entry(token, parts)?;
        let first = self.latest_with(token).await?;
        let first = first.filter(|first| entry.repeats(first));
        let content = match (first, standing) {
            (Some(first), Standing::Done(..) | Standing::Lapsed(_)) => first.content.into(),
            (None, Standing::Done(_, result)) => {
                self.submitted.first_result = Some(result);
                return Err(Code::ContentChanged.into());
            }
            (None, Standing::Lapsed(_)) => return Err(Code::ContentChanged.into()),
            // The first did nothing, so the token is free for this content.
            _ => self.content,
        };
        match self.submission(token, content).claim().await? {
            Claimed::First(lease) => self.check_latest(lease, token, parts).await,
            Claimed::Replay(result) => self.replay_or_ask(result, token, parts).await,
        }
    }

    /// A duplicate gets the first result as if it were its own. But a spent token also comes back
    /// with Back, when the person may mean it. If that can be so, they are told, and can send again.
    async fn replay_or_ask(
        &self,
        result: Bytes,
        token: Token,
        parts: &Parts,
    ) -> Result<Claimed, Refusal> {
        let entry = self.entry(token, parts)?;
        let is_duplicate = self.latest_with(token).await?.is_some_and(|first| {
            entry.is_double_click_after(&first)
                || (entry.content == first.content && !self.is_repeatable())
        });
        let run = token.submission().to_string();
        let marked = (!is_duplicate).then(|| kept::with_header(&result, REPEAT_HEADER, &run));
        Ok(Claimed::Replay(marked.flatten().map_or(result, Into::into)))
    }

    /// The browser's latest submission, if it had this token.
    async fn latest_with(&self, token: Token) -> Result<Option<Entry>, Denied> {
        let latest = Latest::read(self.page).await?.map(|latest| latest.entry);
        Ok(latest.filter(|latest| latest.token.id == token.id))
    }

    fn is_repeatable(&self) -> bool {
        self.guard.options.repeatable || self.submitted.fields.has(REPEATABLE_FIELD)
    }

    async fn candidate(&self, token: Token, parts: &Parts) -> Result<Candidate, Refusal> {
        let fields = &self.submitted.fields;
        let sure = fields.text(SURE_FIELD).and_then(|id| id.parse().ok());
        let consent = match sure.filter(|_| fields.has(AGAIN_FIELD)) {
            _ if self.is_repeatable() || parts.headers.contains_key(AGAIN_HEADER) => Consent::Any,
            Some(earlier) => Consent::After(earlier),
            None => Consent::None,
        };
        let is_native = self.page.sender() == Sender::Native;
        Ok(Candidate {
            entry: self.entry(token, parts)?,
            consent,
            shown: native::shown_unedited(self.page, fields, &self.content).await?,
            may_be_stray: is_native && fields.has(PAGE_FIELD),
        })
    }

    fn entry(&self, token: Token, parts: &Parts) -> Result<Entry, Refusal> {
        let form = self.submitted.fields.text(FORM_FIELD).unwrap_or_default();
        // Routers that are nested apart may share a pattern, and server functions an axum route.
        let mount = parts.extensions.get().map_or("", MatchedPath::as_str);
        let target = target(parts)?;
        Ok(Entry {
            token,
            content: self.content.into(),
            intent: self.intent(&target),
            user: self.page.holder().user,
            route: hash_parts(&[mount.as_bytes(), &self.guard.route]),
            form: hash_parts(&[&target, form.as_bytes()]),
            at: self.began,
        })
    }

    fn intent(&self, target: &[u8]) -> [u8; 16] {
        let entered = match self.submitted.encoding {
            Encoding::Other => self.content.into(),
            _ => intent::hash(&self.submitted.fields, &self.guard.options.ignored_fields),
        };
        hash_parts(&[target, &entered])
    }
}

fn token_in_header(parts: &Parts) -> Option<&[u8]> {
    let token = parts.headers.get(&TOKEN).map(HeaderValue::as_bytes);
    token.filter(|token| !token.is_empty())
}

fn target(parts: &Parts) -> Result<Vec<u8>, Refusal> {
    let mut target = Vec::new();
    request::write_target(parts, &mut target)?;
    Ok(target)
}
