//! Passwords, TLS and sockets: what is let in, and what the rest is told.

use std::sync::Arc;

use onceform::{
    redis::{ConnectError, Redis},
    store::RedisStore,
};
use testbed::{Certificates, Deployment, Layout, RedisOptions, RedisServer};

use crate::records::claim;

async fn refusal(url: &str) -> ConnectError {
    let error = Redis::connect(url).await.expect_err(url);
    assert!(!format!("{error} {error:?}").contains("hunter"), "{error}");
    error
}

#[tokio::test]
async fn a_wrong_or_missing_password_is_named_as_the_cause() {
    let options = RedisOptions {
        password: Some("hunter@2/é".into()),
        config: "user blind on >hunter3 ~* +@all -info".into(),
        ..Default::default()
    };
    let redis = Deployment::start(Layout::Single, options).await;
    for login in ["", ":hunter1@", "nobody:hunter2@", "blind:hunter3@"] {
        assert!(matches!(
            refusal(&redis.url(login)).await,
            ConnectError::Denied(_)
        ));
    }
    for login in [":hunter%402%2F%C3%A9@", "default:hunter@2/é@"] {
        claim(&RedisStore::connect(&redis.url(login)).await.unwrap())
            .await
            .unwrap();
    }
}

#[tokio::test]
async fn tls_trusts_only_the_named_authority_and_the_named_host() {
    let (ours, theirs) = (Arc::new(Certificates::generate()), Certificates::generate());
    let options = RedisOptions {
        tls: Some(ours.clone()),
        ..Default::default()
    };
    let redis = Deployment::start(Layout::Single, options).await;
    let url = redis.url("");
    Redis::connect(&url).await.unwrap();
    for wrong in [
        url.replace(&ours.path("ca"), &theirs.path("ca")),
        url.replace("127.0.0.1", "localhost"),
    ] {
        let error = refusal(&wrong).await.to_string();
        assert!(error.contains("invalid peer certificate"), "{error}");
    }
    let missing = url.replace(&ours.path("ca"), &ours.path("absent"));
    assert!(refusal(&missing).await.to_string().contains("absent.pem"));
}

#[tokio::test]
async fn a_mistaken_sentinel_url_is_told_its_fix() {
    let config = format!(
        "sentinel monitor main 127.0.0.1 {} 1",
        testbed::free_address().port()
    );
    let options = RedisOptions {
        config,
        sentinel: true,
        ..Default::default()
    };
    let sentinel = RedisServer::with_options(options).await;
    assert!(
        refusal(&sentinel.url())
            .await
            .to_string()
            .contains("redis+sentinel://")
    );
    let misnamed = format!("redis+sentinel://{}/other", sentinel.addr());
    assert!(refusal(&misnamed).await.to_string().contains("the name"));
}

#[tokio::test]
async fn a_unix_socket_is_reached_by_its_path() {
    let redis = RedisServer::with_config("unixsocket redis.sock").await;
    let url = format!("unix://{}/redis.sock", redis.folder().display());
    claim(&RedisStore::connect(&url).await.unwrap())
        .await
        .unwrap();
}
