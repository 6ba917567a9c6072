//! The door for any async work.

use std::{collections::HashMap, sync::atomic::Ordering::SeqCst, time::Duration};

use futures_util::future::{BoxFuture, join_all};
use onceform::{Advice, Ran, RunError, Submission};

use crate::support::*;

type Outcome = Result<usize, String>;
type End = fn(Submission, usize) -> Outcome;

fn work(
    app: &App,
    seconds: u64,
    end: End,
) -> impl FnOnce(Submission) -> BoxFuture<'static, Outcome> + use<> {
    let runs = app.runs.clone();
    move |submission| {
        let run = runs.count.fetch_add(1, SeqCst) + 1;
        runs.started.notify_one();
        Box::pin(async move {
            pass(Duration::from_secs(seconds)).await;
            end(submission, run)
        })
    }
}

fn succeed(_: Submission, run: usize) -> Outcome {
    Ok(run)
}

#[tokio::test(start_paused = true)]
async fn a_message_given_to_many_consumers_at_once_has_one_effect() {
    let app = App::new();
    let consumers = [app.twin(), app.twin()];
    let deliveries = (0..32).map(|n| {
        consumers[n % 2]
            .once
            .run("mail", "7", "hello", work(&app, 1, succeed))
    });
    let results: Vec<_> = join_all(deliveries)
        .await
        .into_iter()
        .map(Result::unwrap)
        .collect();
    assert!(results.iter().all(|ran| ran.value == 1));
    assert_eq!(
        (
            app.runs(),
            results.iter().filter(|ran| ran.replayed).count()
        ),
        (1, 31)
    );

    join_all((0..32).map(|n| {
        app.once
            .run("mail", &format!("id {n}"), "hello", work(&app, 1, succeed))
    }))
    .await;
    assert_eq!(
        app.runs(),
        33,
        "the control, with no shared id, runs every delivery"
    );
}

#[tokio::test(start_paused = true)]
async fn scopes_are_apart_and_content_is_compared_by_value() {
    let app = App::new();
    let content = || {
        (0..20)
            .map(|n| (n.to_string(), n))
            .collect::<HashMap<_, _>>()
    };
    for (scope, value, replayed) in [("mail", 1, false), ("mail", 1, true), ("sms", 2, false)] {
        let ran = app
            .once
            .run(scope, "7", &content(), work(&app, 0, succeed))
            .await
            .unwrap();
        assert_eq!(ran, Ran { value, replayed });
    }
    let changed = app
        .once
        .run("mail", "7", "other", work(&app, 0, succeed))
        .await
        .unwrap_err();
    assert!(matches!(changed, RunError::ContentChanged) && changed.advice() == Advice::SetAside);
}

#[tokio::test(start_paused = true)]
async fn each_failure_tells_the_consumer_what_to_do() {
    let app = App::new();
    let run = async |id, end| app.once.run("s", id, &(), work(&app, 0, end)).await;
    let fails: [(&str, End); 2] = [
        ("bounced", |_, _| Err("bounced".into())),
        ("panicked", |_, _| panic!("as the test asked")),
    ];
    for (id, fail) in fails {
        assert_eq!(run(id, fail).await.unwrap_err().advice(), Advice::SetAside);
        let again = run(id, succeed).await.unwrap_err();
        assert!(again.advice() == Advice::SetAside && again.to_string().contains(id));
    }
    let refuse = |submission: Submission, _| {
        submission.did_nothing();
        Err("no connection".into())
    };
    assert_eq!(
        run("later", refuse).await.unwrap_err().advice(),
        Advice::RetryLater
    );
    assert_eq!(run("later", succeed).await.unwrap().value, 4);

    let retyped = app
        .once
        .run("s", "later", &(), |_| async {
            Ok::<String, String>(String::new())
        })
        .await;
    assert_eq!(retyped.unwrap_err().advice(), Advice::Ack);
    app.store.down.store(true, SeqCst);
    assert_eq!(
        (run("down", succeed).await.unwrap_err().advice(), app.runs()),
        (Advice::RetryLater, 4)
    );
}

#[tokio::test(start_paused = true)]
async fn work_outlives_a_cancelled_call() {
    let app = App::new();
    let call = app.once.run("s", "7", &(), work(&app, 15, succeed));
    tokio::time::timeout(Duration::from_secs(1), call)
        .await
        .unwrap_err();
    let again = async || app.once.run("s", "7", &(), work(&app, 0, succeed)).await;
    assert_eq!(again().await.unwrap_err().advice(), Advice::RetryLater);
    assert_eq!(
        again().await.unwrap(),
        Ran {
            value: 1,
            replayed: true
        }
    );
}

#[tokio::test(start_paused = true)]
async fn work_whose_process_died_is_set_aside_or_resumed() {
    let app = App::new();
    tokio::spawn(app.once.run("s", "7", &(), work(&app, 100_000, succeed)));
    app.runs.started.notified().await;
    app.cut.store(true, SeqCst);
    pass(MINUTE).await;
    let twin = app.twin();
    let unknown = twin
        .once
        .run("s", "7", &(), work(&app, 0, succeed))
        .await
        .unwrap_err();
    assert!(matches!(unknown, RunError::Unknown(_)) && unknown.advice() == Advice::SetAside);
    assert_eq!(
        twin.once
            .run_resumable(NoGuard, "s", "7", &(), work(&app, 0, succeed))
            .await
            .unwrap()
            .value,
        2
    );
}
