//! What signing out means for the browser's latest submission.

use axum::response::Response;
use bytes::Bytes;
use cookie::{Cookie, time::OffsetDateTime};
use http::{HeaderValue, header};

use super::{
    Page,
    latest::{Entry, Latest},
};
use crate::{
    engine::{
        Standing,
        token::{Holder, Token},
    },
    http::kept,
};

pub(super) fn may_be_duplicate(page: &Page) -> bool {
    page.sender().is_browser() && !page.is_new_browser() && page.is_signed_out()
}

/// A guarded sign-out leaves its own duplicate with a token of the user who has gone. This finds
/// that token and its result, for as long as the result's cookies are replayed. Nothing can run.
pub(super) async fn result_of_duplicate(
    page: &Page,
    token: &[u8],
    intent: &[u8; 16],
) -> Option<(Token, Bytes)> {
    may_be_duplicate(page).then_some(())?;
    let (engine, latest) = (page.engine(), Latest::read(page).await.ok()??.entry);
    let sender = Holder {
        user: latest.user,
        ..page.holder()
    };
    let token = Token::verify(token.trim_ascii(), &engine.keyring, &sender).ok()?;
    (token.id == latest.token.id && *intent == latest.intent).then_some(())?;
    let Standing::Done(_, result) = engine.final_standing(&token).await.ok()? else {
        return None;
    };
    let cookies = kept::cookies(engine, &result, page.browser())?;
    cookies.are_fresh.then_some((token, result))
}

/// A sign-out with no guard never becomes the latest submission, so the same sign-in after it would
/// count as a repeat. This looks at an unguarded response, and keeps that from happening.
///
/// `is_action` is false for a plain page view, which removes a flash message's cookie too.
pub(super) async fn notice(page: &Page, response: Response, is_action: bool) -> Response {
    let lines = response.headers().get_all(header::SET_COOKIE);
    let set: Vec<_> = lines.iter().filter_map(parse).collect();
    let may_sign_out = set.iter().any(|cookie| is_action || is_removal(cookie));
    if may_sign_out && !page.is_new_browser() {
        Box::pin(revise_latest(page, &set, is_action)).await;
    }
    response
}

async fn revise_latest(page: &Page, set: &[Cookie<'_>], is_action: bool) -> Option<()> {
    let (latest, user) = (Latest::read(page).await.ok()??, page.holder().user);
    let entry = latest.entry;
    if entry.user.is_none() && user.is_some() {
        // It signed this user in, so from now on only they can repeat it.
        latest.replace(page, Some(&Entry { user, ..entry })).await;
    } else if is_action && removes_cookie_of(page, &entry, set).await? {
        latest.replace(page, None).await;
    }
    Some(())
}

/// Whether `set` removes a cookie that this submission's answer set.
async fn removes_cookie_of(page: &Page, entry: &Entry, set: &[Cookie<'_>]) -> Option<bool> {
    let removed: Vec<_> = set.iter().filter(|cookie| is_removal(cookie)).collect();
    removed.first()?;
    let Standing::Done(_, result) = page.engine().standing(&entry.token).await.ok()? else {
        return None;
    };
    let lines = kept::cookies(page.engine(), &result, page.browser())?.lines;
    let mut own = lines.iter().filter_map(parse);
    Some(own.any(|own| !is_removal(&own) && removed.iter().any(|gone| gone.name() == own.name())))
}

fn parse(line: &HeaderValue) -> Option<Cookie<'_>> {
    Cookie::parse(line.to_str().ok()?).ok()
}

fn is_removal(cookie: &Cookie<'_>) -> bool {
    cookie.value().is_empty()
        || cookie.max_age().is_some_and(|age| !age.is_positive())
        || (cookie.expires_datetime()).is_some_and(|at| at < OffsetDateTime::now_utc())
}
