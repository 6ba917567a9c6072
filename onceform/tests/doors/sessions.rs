//! Signing in and out, with the real tower-sessions.

use std::sync::atomic::Ordering::SeqCst;

use axum::{
    Router,
    extract::State,
    response::Redirect,
    routing::{get, post},
};
use tower_sessions::{MemoryStore, Session, SessionManagerLayer};

use crate::{support::*, visitor::*};

#[derive(Clone, Copy, PartialEq)]
enum SetUp {
    Unguarded,
    Guarded,
    NamingUsers,
}

/// `/sign-in` stands for any form that signs its sender in, such as a guest's checkout.
fn site(set_up: SetUp) -> (Router, Count) {
    let sign_in = async |State(runs): State<Count>, session: Session| {
        runs.fetch_add(1, SeqCst);
        pass(HANDLER).await;
        session.insert("user", "ada").await.unwrap();
        ([("set-cookie", "flash=welcome")], Redirect::to("/me"))
    };
    let flush = async |session: Session| session.flush().await.unwrap();
    let sign_out = async move |session| (flush(session).await, Redirect::to("/me"));
    let user = async |session: Session| session.get::<String>("user").await.ok()?;
    let me = async move |session| {
        let name = user(session).await.unwrap_or_default();
        ([("set-cookie", "flash=; Max-Age=0")], name)
    };
    let (once, runs) = (engine(), Count::default());
    let sign_in: Router<Count> = match set_up {
        SetUp::Unguarded => {
            let _ = Router::<()>::from(once.route("/sign-in", async || ""));
            Router::new().route("/sign-in", post(sign_in))
        }
        _ => once.route("/sign-in", sign_in).into(),
    };
    let fill_cart = async |session: Session| session.insert("cart", 1).await.unwrap();
    let forget_user = async |session: Session| drop(session.remove_value("user").await);
    let mut app = sign_in
        .route("/me", get(me))
        .route("/cart", post(fill_cart))
        .route(
            "/dismiss",
            post(async || [("set-cookie", "banner=; Max-Age=0")]),
        )
        .route("/sign-out", get(sign_out).post(sign_out))
        .route("/signed-out", get(flush))
        .route("/forget-user", post(forget_user))
        .merge(once.route("/guarded-sign-out", sign_out));
    if set_up == SetUp::NamingUsers {
        app = app.layer(once.user(user));
    }
    let app = app.layer(SessionManagerLayer::new(MemoryStore::default()));
    (app.layer(once.forms()).with_state(runs.clone()), runs)
}

async fn shopper(app: &Router) -> Visitor {
    let mut visitor = Visitor::new(app);
    visitor.send(visitor.head("POST", "/cart"), "").await;
    visitor
}

#[tokio::test(start_paused = true)]
async fn ten_double_clicked_sign_ins_sign_in_ten_times_with_one_run_each() {
    for (set_up, runs_each) in [
        (SetUp::Guarded, 1),
        (SetUp::NamingUsers, 1),
        (SetUp::Unguarded, 2),
    ] {
        let (app, runs) = site(set_up);
        for _ in 0..10 {
            let mut visitor = Visitor::new(&app);
            let answer = visitor.double_click("/sign-in", "name=ada").await;
            assert_eq!(answer.status, 303);
            assert_eq!(visitor.get("/me").await, "ada");
        }
        assert_eq!(runs.load(SeqCst), 10 * runs_each);
    }
}

#[tokio::test(start_paused = true)]
async fn sign_in_sign_out_and_sign_in_again_asks_no_question() {
    use SetUp::{Guarded, NamingUsers};
    for (set_up, method, sign_out) in [
        (Guarded, "POST", "/guarded-sign-out"),
        (Guarded, "POST", "/sign-out"),
        (Guarded, "GET", "/sign-out"),
        (NamingUsers, "POST", "/guarded-sign-out"),
        (NamingUsers, "POST", "/sign-out"),
        (NamingUsers, "GET", "/signed-out"),
        (NamingUsers, "POST", "/forget-user"),
    ] {
        let (app, runs) = site(set_up);
        let mut visitor = shopper(&app).await;
        for _ in 0..3 {
            let answer = visitor.submit("/sign-in", "name=ada").await;
            assert_eq!(answer.status, 303, "{method} {sign_out}");
            match sign_out {
                "/guarded-sign-out" => visitor.submit(sign_out, "").await,
                _ => visitor.send(visitor.head(method, sign_out), "").await,
            };
            assert_eq!(visitor.get("/me").await, "");
        }
        assert_eq!(runs.load(SeqCst), 3);
    }
}

#[tokio::test(start_paused = true)]
async fn a_checkout_that_signs_its_buyer_in_is_not_repeated() {
    for set_up in [SetUp::Guarded, SetUp::NamingUsers] {
        let (app, runs) = site(set_up);
        let mut visitor = shopper(&app).await;
        visitor.submit("/sign-in", "item=7&password=hunter2").await;
        for (method, path) in [("GET", "/"), ("GET", "/me"), ("POST", "/dismiss")] {
            visitor.send(visitor.head(method, path), "").await;
            let notice = visitor.submit("/sign-in", "item=7&password=hunter2").await;
            assert!(text(&notice).contains("went through"), "after {path}");
        }
        assert_eq!(runs.load(SeqCst), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_duplicate_gets_its_result_although_the_first_changed_who_is_signed_in() {
    let (app, runs) = site(SetUp::NamingUsers);
    let mut visitor = shopper(&app).await;
    for (action, user, refusal) in [("/sign-in", "ada", 422), ("/guarded-sign-out", "", 403)] {
        let body = visitor.fill(action, "a=1").await;
        let lost = send(&app, visitor.head("POST", action), body.clone()).await;
        let other = visitor
            .send(visitor.head("POST", action), &body.replace("a=1", "a=2"))
            .await;
        let again = visitor.send(visitor.head("POST", action), &body).await;
        assert_eq!(
            [lost.status, other.status, again.status],
            [303, refusal, 303],
            "{action}"
        );
        assert!(again.replayed());
        assert_eq!(visitor.get("/me").await, user);
    }
    assert_eq!(runs.load(SeqCst), 1);
}

#[tokio::test(start_paused = true)]
async fn a_sign_in_page_that_is_reached_by_back_can_sign_in_again() {
    let (app, runs) = site(SetUp::Guarded);
    let mut visitor = Visitor::new(&app);
    let body = visitor.fill("/sign-in", "name=ada").await;
    visitor.send(visitor.head("POST", "/sign-in"), &body).await;
    visitor.send(visitor.head("POST", "/sign-out"), "").await;
    let notice = visitor.send(visitor.head("POST", "/sign-in"), &body).await;
    assert_eq!(visitor.send_again("/sign-in", &notice).await.status, 303);
    assert_eq!((&*visitor.get("/me").await, runs.load(SeqCst)), ("ada", 2));
}
