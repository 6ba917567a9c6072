//! Runs that were cut short, whose senders never return.

use std::sync::Arc;

use onceform::{Onceform, Settlement, SubmissionId};
use parking_lot::Mutex;

use crate::support::*;

type Reported = Arc<Mutex<Vec<SubmissionId>>>;

/// A server whose store can be scanned, as the one behind [`App`] can't.
fn watcher(app: &App, reported: &Reported) -> Onceform {
    let reported = reported.clone();
    Onceform::builder(app.store.memory.lock().clone(), secret('a'))
        .on_unknown(move |id| reported.lock().push(id))
        .build()
}

#[tokio::test(start_paused = true)]
async fn on_every_route_a_dead_servers_run_is_reported_once_and_listed_until_it_is_settled() {
    let (app, reported) = (App::new(), Reported::default());
    let first = watcher(&app, &reported);
    pass(MINUTE / 6).await;
    let second = watcher(&app, &reported);
    for path in ["/form", "/resumable", "/key"] {
        let request = match path {
            "/key" => keyed(path, "k"),
            _ => app.open(path).await.post(),
        };
        app.twin().die_during(request, "").await;
        let id = app.last_submission().id();
        pass(MINUTE / 2).await;
        assert_eq!(*reported.lock(), [id]);
        pass(5 * MINUTE).await;
        assert_eq!(std::mem::take(&mut *reported.lock()), [id]);
        assert_eq!(second.unsettled().await.unwrap(), [id]);
        first.settle(id, Settlement::DidNothing).await.unwrap();
        assert_eq!(second.unsettled().await.unwrap(), []);
    }
}

#[tokio::test(start_paused = true)]
async fn a_run_that_is_slow_or_done_is_not_reported() {
    let (app, reported) = (App::new(), Reported::default());
    let once = watcher(&app, &reported);
    app.send(keyed("/key", "quick"), "").await;
    app.send_and_leave(keyed("/key", "slow").header("x-sleep", 7200), "")
        .await;
    pass(5 * MINUTE).await;
    assert_eq!(once.unsettled().await.unwrap(), []);
    assert_eq!(*reported.lock(), []);
}

#[tokio::test(start_paused = true)]
async fn a_store_of_three_methods_is_left_alone_and_gives_no_false_empty_list() {
    let app = App::new();
    pass(HOUR).await;
    assert_eq!(app.store_calls(), 0);
    let error = app.once.unsettled().await.unwrap_err();
    assert!(error.to_string().contains("Store::scan"));
}
