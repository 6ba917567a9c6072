//! Lost replies, dead servers and a store that forgets.

use std::{
    sync::{Arc, atomic::Ordering::SeqCst},
    time::Duration,
};

use onceform::{
    SettleError, Settlement,
    protocol::Progress,
    store::{Key, Kind, Put, Store, Swap},
};
use parking_lot::Mutex;
use proptest::prelude::*;

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn a_lost_reply_to_the_claim_or_the_receipt_still_runs_once() {
    use Fault::*;
    for faults in [
        vec![DropReply],
        vec![DropRequest],
        vec![None, DropReply],
        vec![None, DropRequest, DropRequest],
    ] {
        let app = App::new();
        let form = app.open("/form").await;
        app.store.plan(faults);
        assert_ran(&app.send(form.post(), "").await, 1);
        assert_replayed(&app.twin().send(form.post(), "").await, 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_claim_that_was_given_up_is_freed_even_if_it_lands_late() {
    use Fault::*;
    for faults in [
        [DropReply, DropRequest],
        [Delay(Duration::from_secs(3)), DropRequest],
    ] {
        let app = App::new();
        let form = app.open("/form").await;
        app.store.plan(faults);
        assert_refused(&app.send(form.post(), "").await, 503, "store-unavailable");
        pass(MINUTE).await;
        assert_eq!(
            (app.runs(), &app.report(&form).await["state"]),
            (0, &"unsent".into())
        );
        assert_ran(&app.send(form.post(), "").await, 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_claim_that_lands_after_its_resend_did_nothing_is_freed() {
    let app = App::new();
    let form = app.open("/form").await;
    app.store.plan([Fault::Delay(Duration::from_secs(3))]);
    assert_ran(
        &app.send(form.post().header("x-do", "nothing"), "").await,
        1,
    );
    pass(MINUTE).await;
    assert_ran(&app.send(form.post(), "").await, 2);
}

#[tokio::test(start_paused = true)]
async fn with_the_store_down_nothing_runs_and_all_recovers() {
    let app = App::new();
    let form = app.open("/form").await;
    app.store.down.store(true, SeqCst);
    for head in [
        form.post(),
        keyed("/key", "k"),
        http::Request::get("/onceform/token?action=/form"),
    ] {
        let answer = app.send(head, "").await;
        assert_refused(&answer, 503, "store-unavailable");
        assert!(answer.headers.contains_key("retry-after"));
    }
    assert!(app.once.ready().await.is_err());
    assert_eq!(
        app.send(http::Request::get("/"), "").await.status,
        200,
        "pages are still shown"
    );
    app.store.down.store(false, SeqCst);
    app.once.ready().await.unwrap();
    assert_ran(&app.send(form.post(), "").await, 1);
    assert_ran(&app.send(keyed("/key", "k"), "").await, 2);
}

#[tokio::test(start_paused = true)]
async fn a_handler_that_runs_for_many_leases_runs_once() {
    let app = App::new();
    let twin = app.twin();
    app.send_and_leave(keyed("/key/resumable", "k").header("x-sleep", 205), "")
        .await;
    for _ in 0..20 {
        assert_refused(
            &twin.send(keyed("/key/resumable", "k"), "").await,
            409,
            "in-progress",
        );
    }
    assert_replayed(&twin.send(keyed("/key/resumable", "k"), "").await, 1);
}

#[tokio::test(start_paused = true)]
async fn shutdown_waits_for_a_handler_whose_client_has_left() {
    let app = App::new();
    app.send_and_leave(keyed("/key", "k").header("x-sleep", 100), "")
        .await;
    app.once.drain().await;
    app.cut.store(true, SeqCst);
    assert_replayed(&app.twin().send(keyed("/key", "k"), "").await, 1);
}

#[tokio::test(start_paused = true)]
async fn a_dead_servers_submission_is_unknown_until_it_is_settled() {
    let app = App::new();
    let reported = Arc::new(Mutex::new(Vec::new()));
    let hook = reported.clone();
    let twin = app.twin_with(secret('a'), |settings| {
        settings.on_unknown(move |id| hook.lock().push(id))
    });

    let form = app.open("/form").await;
    app.die_during(form.post(), "").await;
    let id = app.last_submission().id();
    assert_refused(&twin.send(form.post(), "").await, 500, "outcome-unknown");
    assert_eq!(*reported.lock(), [id]);
    assert_eq!(twin.renew(&form, "&confirm=1").await.unwrap().1, "unknown");
    assert_eq!(
        twin.once.look_up(id).await.unwrap(),
        Some(Progress::Unknown)
    );
    twin.once
        .settle(id, Settlement::Ran(http::Response::new("run 1".into())))
        .await
        .unwrap();
    assert_replayed(&twin.send(form.post(), "").await, 1);
    assert!(matches!(
        twin.once.settle(id, Settlement::DidNothing).await,
        Err(SettleError::NotUnknown)
    ));

    let form = twin.open("/form").await;
    app.twin().die_during(form.post(), "").await;
    twin.once
        .settle(app.last_submission().id(), Settlement::DidNothing)
        .await
        .unwrap();
    assert_ran(&twin.send(form.post(), "").await, 3);
}

#[tokio::test(start_paused = true)]
async fn a_waiting_duplicate_hears_of_a_death_within_one_lease() {
    let app = App::new();
    let twin = app.twin_with(secret('a'), |settings| settings.wait(HOUR));
    app.send_and_leave(keyed("/key", "k").header("x-sleep", 9999), "")
        .await;
    app.cut.store(true, SeqCst);
    let died = tokio::time::Instant::now();
    assert_refused(
        &twin.send(keyed("/key", "k"), "").await,
        500,
        "outcome-unknown",
    );
    assert_eq!(died.elapsed().as_secs(), 30);
}

#[tokio::test(start_paused = true)]
async fn a_late_owner_writes_its_receipt_unless_it_was_taken_over() {
    for (path, final_run) in [("/key", 1), ("/key/resumable", 2)] {
        let app = App::new();
        let twin = app.twin();
        app.send_and_leave(keyed(path, "k").header("x-sleep", 50), "")
            .await;
        app.cut.store(true, SeqCst);
        pass(MINUTE).await;
        twin.send(keyed(path, "k"), "").await;
        app.cut.store(false, SeqCst);
        app.once.drain().await;
        assert_replayed(&twin.send(keyed(path, "k"), "").await, final_run);
    }
}

#[tokio::test(start_paused = true)]
async fn a_resumable_route_is_taken_over_by_one_retry_with_the_same_content() {
    let app = App::new();
    let (twin, form) = (app.twin(), app.open("/resumable").await);
    app.die_during(form.post(), "a=1").await;
    assert!(!app.last_submission().is_resumed());
    assert_eq!(twin.report(&form).await["state"], "resend");
    assert_refused(&twin.send(form.post(), "a=2").await, 422, "content-changed");

    twin.send(form.post().header("x-do", "nothing"), "a=1")
        .await;
    assert_eq!(
        twin.report(&form).await["state"],
        "resend",
        "the first run may still have had an effect"
    );
    let answers = twin
        .copies(form.post().header("x-sleep", 1), "a=1", 16)
        .await;
    assert!(
        answers.iter().all(|answer| answer.body == "run 3") && app.last_submission().is_resumed()
    );
}

#[tokio::test]
async fn an_uncertain_run_is_resumed_or_else_unknown() {
    let app = App::new();
    let uncertain = |path, key| keyed(path, key).header("x-do", "uncertain");
    assert_refused(
        &app.send(uncertain("/key/resumable", "a"), "").await,
        503,
        "store-unavailable",
    );
    assert_ran(&app.send(keyed("/key/resumable", "a"), "").await, 2);
    for _ in 0..2 {
        assert_refused(
            &app.send(uncertain("/key", "b"), "").await,
            500,
            "outcome-unknown",
        );
    }
    assert_eq!(app.runs(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_token_that_a_flush_or_an_old_snapshot_hides_is_lost_until_confirmed() {
    for (from_snapshot, wait) in [
        (true, Duration::ZERO),
        (true, HOUR),
        (false, Duration::ZERO),
        (false, HOUR),
    ] {
        let app = App::new();
        let form = app.open("/form").await;
        let snapshot = app.store.writes.lock().len();
        app.send(form.post(), "").await;
        app.store
            .restore(if from_snapshot { snapshot } else { 0 })
            .await;
        pass(wait).await;
        for answer in app.copies(form.post(), "", 8).await {
            assert_refused(&answer, 410, "token-lost");
        }
        assert_eq!(
            app.renew(&form, "").await.unwrap_err(),
            (410, "token-lost".into())
        );
        assert_eq!(
            app.report(&form).await,
            serde_json::json!({"state": "unknown", "code": "token-lost"})
        );
        assert_eq!(app.runs(), 1);

        let (confirmed, state) = app.renew(&form, "&confirm=1").await.unwrap();
        assert_eq!(state, "resend", "it is never again called unsent");
        assert_ran(&app.send(confirmed.post(), "").await, 2);
        assert_replayed(&app.send(form.post(), "").await, 2);
    }
}

#[tokio::test(start_paused = true)]
async fn a_lost_token_runs_unasked_on_a_resumable_route_while_receipts_are_kept() {
    let app = App::new();
    let (form, old) = (app.open("/resumable").await, app.open("/resumable").await);
    app.store.flush();
    assert_eq!(app.report(&form).await["state"], "resend");
    assert_ran(&app.send(form.post(), "").await, 1);
    assert!(app.last_submission().is_resumed());
    pass(24 * HOUR).await;
    assert_refused(&app.send(old.post(), "").await, 410, "token-lost");
}

#[tokio::test(start_paused = true)]
async fn a_primary_that_may_have_been_replaced_never_calls_a_resumable_token_unsent() {
    let app = App::new();
    app.store.replicated.store(true, SeqCst);
    let (plain, resumable) = (app.open("/form").await, app.open("/resumable").await);
    assert_eq!(app.renew(&resumable, "").await.unwrap().1, "resend");
    pass(HOUR).await;
    assert_eq!(app.report(&resumable).await["state"], "resend");
    assert_ran(&app.send(resumable.post(), "").await, 1);
    assert!(app.last_submission().is_resumed());
    // No other primary would have run this one.
    assert_refused(&app.send(plain.post(), "").await, 410, "token-expired");
}

#[tokio::test(start_paused = true)]
async fn a_run_in_flight_through_a_flush_leaves_its_receipt() {
    let app = App::new();
    app.send_and_leave(keyed("/key", "k").header("x-sleep", 15), "")
        .await;
    app.store.flush();
    pass(Duration::from_secs(11)).await;
    assert_replayed(&app.send(keyed("/key", "k"), "").await, 1);
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn a_damaged_record_never_runs_and_never_panics(damage in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 0..4), keep in 1..140usize) {
        block_on(async {
            let app = App::new();
            app.send(keyed("/key", "k"), "").await;
            let key = Key(*app.last_submission().id().as_bytes());
            let (receipt, _) = app.store.read(key).await.unwrap().record.unwrap();
            let mut value = receipt.to_vec();
            for (at, byte) in damage {
                *at.get_mut(&mut value) = byte;
            }
            value.truncate(keep);
            let put = Some(Put { value: value.into(), ttl: HOUR, kind: Kind::Receipt });
            app.store.swap(Swap { key, expect: Some(receipt), put, wants_generation: false }).await.unwrap();
            app.send(keyed("/key", "k"), "").await;
            assert_eq!(app.runs(), 1);
        });
    }
}

#[tokio::test(start_paused = true)]
async fn a_claim_that_a_full_store_refused_is_not_withdrawn() {
    let app = App::new();
    *app.store.memory.lock() = onceform::store::MemoryStore::with_capacity(0);
    assert_refused(
        &app.send(keyed("/key", "k"), "").await,
        503,
        "store-unavailable",
    );
    pass(HOUR).await;
    assert_eq!((app.store.writes.lock().len(), app.runs()), (1, 0));
}

#[tokio::test(start_paused = true)]
async fn only_so_many_given_up_claims_are_looked_for() {
    let late_looks = async |requests: usize| {
        let app = App::with(|settings| settings.max_running(2));
        for key in 0..requests {
            app.store.plan([Fault::DropRequest; 2]);
            let answer = app.send(keyed("/key", &key.to_string()), "").await;
            assert_refused(&answer, 503, "store-unavailable");
            pass(Duration::from_millis(1)).await;
        }
        let before = app.store_calls();
        pass(HOUR).await;
        app.store_calls() - before
    };
    assert!(late_looks(2).await > late_looks(1).await);
    assert_eq!(late_looks(50).await, late_looks(2).await);
}
