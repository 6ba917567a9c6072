//! A resumable route in a real server process, which is killed around its commit.

use std::{env, net::SocketAddr, process::Command, time::Duration};

use axum::{Router, extract::State, http::StatusCode};
use onceform::{
    Onceform, Secret, Submission,
    sql::{Dedup, Error},
};
use serde_json::Value;
use sqlx::AnyPool;
use tempfile::TempDir;
use testbed::{Fault, Process, Proxy, eventually, free_address};
use tokio::net::{TcpListener, TcpStream};

use crate::{database::Database, store, support::*};

/// Names the step at which the server makes a file in its folder, and stands still.
const STALL: &str = "CRASH_STALL";

async fn reach(step: &str) {
    if env::var(STALL).unwrap() == step {
        std::fs::write("stalled", "").unwrap();
        std::future::pending().await
    }
}

async fn pay(State(pool): State<AnyPool>, submission: Submission) -> Result<String, StatusCode> {
    reach("start").await;
    let paid = Dedup::new("pay").run(&pool, &submission, |tx| {
        Box::pin(async move {
            let receipt = rand::random::<u64>().to_string();
            effect(tx, &receipt).await?;
            reach("work").await;
            Ok::<_, Error>(receipt)
        })
    });
    let paid = paid.await.map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
    reach("committed").await;
    Ok(paid.value)
}

#[tokio::test]
#[ignore = "the server that the other tests start"]
async fn server() {
    let Ok(address) = env::var("CRASH_ADDRESS") else {
        return;
    };
    sqlx::any::install_default_drivers();
    let store = store::open(&env::var("CRASH_STORE").unwrap()).await;
    let once = Onceform::builder(store, Secret::new([7; 32]).unwrap())
        .lease(Duration::from_secs(1))
        .build();
    let router = Router::new()
        .merge(once.route("/resumable", pay).resumable(Dedup::new("pay")))
        .merge(once.route("/plain", pay))
        .with_state(pool_of(2, &env::var("CRASH_DATABASE").unwrap()).await)
        .layer(once.forms());
    axum::serve(TcpListener::bind(address).await.unwrap(), router)
        .await
        .unwrap();
}

/// One submission, and the servers that come and go while it is sent.
struct Story<'a> {
    db: &'a Database,
    pool: AnyPool,
    folder: TempDir,
    address: SocketAddr,
}

impl<'a> Story<'a> {
    async fn new(db: &'a Database) -> Self {
        Self {
            db,
            pool: db.pool().await,
            folder: TempDir::new().unwrap(),
            address: free_address(),
        }
    }

    async fn serve(&self, database_url: &str, stall: &str) -> Process {
        let server = Process::spawn(
            Command::new(env::current_exe().unwrap())
                .args(["--exact", "crash::server", "--ignored"])
                .current_dir(self.folder.path())
                .stdout(std::process::Stdio::null())
                .env("CRASH_ADDRESS", self.address.to_string())
                .env("CRASH_STORE", &self.db.url)
                .env("CRASH_DATABASE", database_url)
                .env(STALL, stall),
        );
        eventually("the server listens", || async {
            TcpStream::connect(self.address).await.ok()
        })
        .await;
        server
    }

    /// Fetches a token, and gives the request that carries it.
    async fn form(&self, action: &str) -> Form {
        let client = reqwest::Client::builder()
            .no_proxy()
            .pool_max_idle_per_host(0)
            .build()
            .unwrap();
        let site = format!("http://{}", self.address);
        let grant = client
            .get(format!("{site}/onceform/token?action={action}"))
            .send()
            .await
            .unwrap();
        let cookie = grant.headers()["set-cookie"]
            .to_str()
            .unwrap()
            .split(';')
            .next()
            .unwrap()
            .to_owned();
        let grant: Value = serde_json::from_str(&grant.text().await.unwrap()).unwrap();
        let request = client.post(site + action).header("cookie", cookie);
        Form(request.header("onceform-token", grant["token"].as_str().unwrap()))
    }

    async fn killed_at(&self, step: &str, action: &str) -> Form {
        let _server = self.serve(&self.db.url, step).await;
        let form = self.form(action).await;
        let stalled = || async { self.folder.path().join("stalled").exists().then_some(()) };
        form.send_until(eventually("the server stalls", stalled))
            .await;
        form
    }

    /// The retry, on a new server, is told of the one effect that there is.
    async fn assert_exactly_once(&self, form: &Form) {
        let _server = self.serve(&self.db.url, "never").await;
        let (status, receipt) = form.settle().await;
        let effects =
            sqlx::query_scalar::<_, String>("SELECT name FROM effects").fetch_all(&self.pool);
        assert_eq!((status, vec![receipt]), (200, effects.await.unwrap()));
    }
}

struct Form(reqwest::RequestBuilder);

impl Form {
    async fn send(&self) -> (u16, String) {
        let response = self.0.try_clone().unwrap().send().await.unwrap();
        (response.status().as_u16(), response.text().await.unwrap())
    }

    async fn send_until(&self, event: impl Future) {
        tokio::select! {
            answer = self.send() => panic!("answered before the crash: {answer:?}"),
            _ = event => {}
        }
    }

    /// Resends for as long as the protocol says to.
    async fn settle(&self) -> (u16, String) {
        let settled =
            || async { Some(self.send().await).filter(|(status, _)| ![409, 503].contains(status)) };
        eventually("the submission is settled", settled).await
    }
}

on_databases!(
    killed_before_the_transaction_it_runs_on_retry,
    killed_before_the_commit_it_runs_again,
    killed_after_the_commit_it_gives_the_committed_result,
    a_route_that_is_not_resumable_says_unknown_and_does_not_run_again,
);
on_databases!(
    [postgres, mysql]
    killed_with_the_commit_on_its_way_it_has_one_effect,
    killed_before_the_commit_is_answered_it_has_one_effect,
    a_lost_commit_is_settled_by_the_retry,
    a_database_failure_is_not_kept_as_the_answer,
    a_resumed_run_that_cannot_see_the_first_commit_shows_no_failure,
);

async fn killed_before_the_transaction_it_runs_on_retry(db: &Database) {
    killed_at(db, "start", 0).await;
}

async fn killed_before_the_commit_it_runs_again(db: &Database) {
    killed_at(db, "work", 0).await;
}

async fn killed_after_the_commit_it_gives_the_committed_result(db: &Database) {
    killed_at(db, "committed", 1).await;
}

async fn killed_at(db: &Database, step: &str, committed: i64) {
    let story = Story::new(db).await;
    let form = story.killed_at(step, "/resumable").await;
    assert_eq!(effects(&story.pool).await, committed);
    story.assert_exactly_once(&form).await;
}

async fn a_route_that_is_not_resumable_says_unknown_and_does_not_run_again(db: &Database) {
    let story = Story::new(db).await;
    let form = story.killed_at("work", "/plain").await;
    let _server = story.serve(&db.url, "never").await;
    let (status, problem) = form.settle().await;
    assert!(
        status == 500 && problem.contains("outcome-unknown"),
        "{problem}"
    );
    assert_eq!(effects(&story.pool).await, 0);
}

/// The commit reaches the database after the lease has lapsed, so the retry is already waiting.
async fn killed_with_the_commit_on_its_way_it_has_one_effect(db: &Database) {
    killed_in_commit(db, Fault::DelayRequest(Duration::from_secs(2))).await;
}

async fn killed_before_the_commit_is_answered_it_has_one_effect(db: &Database) {
    killed_in_commit(db, Fault::HangReply).await;
}

async fn behind_proxy(story: &Story<'_>, action: &str) -> (Proxy, Process, Form) {
    let (proxy, url) = story.db.proxied().await;
    let server = story.serve(&url, "never").await;
    (proxy, server, story.form(action).await)
}

async fn killed_in_commit(db: &Database, fault: Fault) {
    let story = Story::new(db).await;
    let (proxy, server, form) = behind_proxy(&story, "/resumable").await;
    form.send_until(proxy.once(fault, b"COMMIT").sprung()).await;
    drop(server);
    story.assert_exactly_once(&form).await;
}

async fn a_lost_commit_is_settled_by_the_retry(db: &Database) {
    let story = Story::new(db).await;
    let (proxy, server, form) = behind_proxy(&story, "/resumable").await;
    for (fault, committed) in [(Fault::DropRequest, 0), (Fault::DropReply, 1)] {
        let _trap = proxy.once(fault, b"COMMIT");
        let (status, _) = form.send().await;
        assert!([409, 503].contains(&status), "{status}");
        assert_eq!(effects(&story.pool).await, committed);
    }
    drop(server);
    story.assert_exactly_once(&form).await;
}

async fn a_database_failure_is_not_kept_as_the_answer(db: &Database) {
    let story = Story::new(db).await;
    let (proxy, server, form) = behind_proxy(&story, "/plain").await;
    let _trap = proxy.once(Fault::DropReply, b"INSERT INTO effects");
    assert_eq!(form.send().await.0, 500);
    drop(server);
    story.assert_exactly_once(&form).await;
}

async fn a_resumed_run_that_cannot_see_the_first_commit_shows_no_failure(db: &Database) {
    let story = Story::new(db).await;
    let form = story.killed_at("committed", "/resumable").await;
    let (proxy, url) = db.proxied().await;
    let server = story.serve(&url, "never").await;
    let _trap = proxy.once(Fault::DropRequest, b"INSERT INTO onceform_dedup");
    assert_eq!(form.settle().await.0, 200);
    drop(server);
    story.assert_exactly_once(&form).await;
}
