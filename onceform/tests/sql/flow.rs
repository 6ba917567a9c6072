//! A flow that charges, books and mails, through crashes, stalls, failures and deploys.

use std::{sync::Arc, time::Instant};

use futures_util::future::join_all;
use onceform::{RunError, sql::Stuck, store::MemoryStore};
use sqlx::Executor;
use testbed::{Fault, eventually};

use crate::{
    database::Database,
    flow_servers::{Trouble::*, *},
    support::*,
};

on_databases!(
    wherever_its_server_dies_it_is_finished_without_its_sender,
    a_mail_cut_short_is_repeated_only_if_its_step_allows_it,
    a_server_that_was_taken_over_from_stores_and_starts_nothing,
    a_slow_step_keeps_its_flow,
    a_step_that_never_ends_is_tried_again,
    copies_on_servers_whose_store_forgot_them_run_once,
    after_a_failed_booking_other_content_is_refused_and_the_first_is_finished,
    after_a_decline_another_card_gets_another_key,
    a_retry_that_its_handler_turns_away_is_not_told_that_nothing_was_done,
    a_flow_that_gives_up_is_listed_until_it_is_retried,
    the_hook_refunds_once_and_its_result_reaches_the_sender,
    an_older_version_leaves_a_newer_ones_flow_alone,
    input_is_encrypted_and_erased_and_only_finished_flows_are_purged,
);
on_databases!(
    [postgres, mysql]
    a_lost_reply_from_the_database_repeats_no_step,
    a_booking_committed_on_the_last_attempt_is_seen_by_the_hook,
    a_server_frozen_inside_its_transaction_is_taken_over_from,
);
on_databases!(
    [sqlite]
    a_sender_answered_early_does_not_wait_for_the_mail,
    a_failed_at_most_once_step_is_not_retried,
    a_panic_a_reused_name_and_an_ignored_halt_are_failures,
    an_operator_can_settle_what_the_hook_could_not,
);

async fn die_at(world: &Arc<World>, server: Server, point: &'static str, order: Order) {
    world.cause(point, Hang);
    drop(server.send(order));
    world.reached(point).await;
    server.kill().await;
}

async fn stuck(server: &Server) -> Stuck<Order> {
    let waiting = "SELECT COUNT(*) FROM onceform_flows WHERE state IN (2, 3)";
    server.world.rows(waiting, 1).await;
    server.flow.stuck().await.unwrap().remove(0)
}

async fn wherever_its_server_dies_it_is_finished_without_its_sender(db: &Database) {
    let points = [
        "accepted", "charging", "charged", "booking", "booked", "mailed",
    ];
    let first = World::new(db).await;
    for point in points {
        let world = first.afresh().await;
        let rivals = [Server::start(&world).await, Server::start(&world).await];
        die_at(&world, Server::start(&world).await, point, order("good", 2)).await;
        world.finished().await;
        assert_eq!(world.bookings().await, ["2 seats"], "{point}");
        assert_eq!(
            (world.bank.lock().len(), world.count("mailing")),
            (1, 1),
            "{point}"
        );
        assert_eq!(
            world.count("charging"),
            1 + usize::from(point == "charging"),
            "{point}"
        );

        assert_eq!(rivals[0].once.unsettled().await.unwrap(), []);
        assert_eq!(rivals[1].settle(order("good", 2)).await.unwrap(), "2 seats");
        assert_eq!(world.count("accepted"), 2, "{point}");
        join_all(rivals.map(Server::kill)).await;
    }
}

async fn a_mail_cut_short_is_repeated_only_if_its_step_allows_it(db: &Database) {
    let first = World::new(db).await;
    for (card, mails) in [("good", 2), ("careful", 1)] {
        let world = first.afresh().await;
        let heir = Server::start(&world).await;
        die_at(
            &world,
            Server::start(&world).await,
            "mailing",
            order(card, 1),
        )
        .await;
        let died = Instant::now();
        world.reached("mailed").await;
        assert!(died.elapsed() < 3 * LEASE, "{:?}", died.elapsed());
        assert_eq!(heir.settle(order(card, 1)).await.unwrap(), "1 seats");
        assert_eq!(world.count("mailing"), mails);
        heir.kill().await;
    }
}

async fn freeze_at(world: &Arc<World>, point: &'static str) {
    let servers = [Server::start(world).await, Server::start(world).await];
    world.cause(point, Freeze);
    let answer = servers[0].send(order("good", 1));
    world.reached(point).await;
    world.finished().await;
    world.clear(point);
    assert_eq!(answer.await.unwrap(), "1 seats");
    assert_eq!(world.bookings().await, ["1 seats"], "{point}");
    assert_eq!(
        (world.bank.lock().len(), world.count("mailing")),
        (1, 1),
        "{point}"
    );
    join_all(servers.map(Server::kill)).await;
}

async fn a_server_that_was_taken_over_from_stores_and_starts_nothing(db: &Database) {
    let first = World::new(db).await;
    for point in ["charging", "charged"] {
        freeze_at(&first.afresh().await, point).await;
    }
}

async fn a_server_frozen_inside_its_transaction_is_taken_over_from(db: &Database) {
    freeze_at(&World::new(db).await, "booking").await;
}

async fn a_slow_step_keeps_its_flow(db: &Database) {
    let world = World::new(db).await;
    let servers = [Server::start(&world).await, Server::start(&world).await];
    world.cause("charging", Hang);
    let answer = servers[0].send(order("good", 1));
    tokio::time::sleep(3 * LEASE).await;
    world.clear("charging");
    assert_eq!(answer.await.unwrap(), "1 seats");
    assert_eq!(world.count("accepted"), 1);
}

async fn copies_on_servers_whose_store_forgot_them_run_once(db: &Database) {
    let (world, mut servers) = (World::new(db).await, Vec::new());
    for _ in 0..4 {
        *world.store.lock() = MemoryStore::new();
        servers.push(Server::start(&world).await);
    }
    let copies = servers[1..]
        .iter()
        .map(|server| server.settle(order("good", 1)));
    for answer in join_all(copies).await {
        assert_eq!(answer.unwrap(), "1 seats");
    }
    let other = servers[0].settle(order("good", 4)).await;
    assert!(matches!(other, Err(RunError::ContentChanged)), "{other:?}");
    assert_eq!((world.count("charging"), world.count("booking")), (1, 1));
}

async fn after_a_failed_booking_other_content_is_refused_and_the_first_is_finished(db: &Database) {
    let world = World::new(db).await;
    let server = Server::start(&world).await;
    world.cause("booking", Fail);
    let first = server.send(order("good", 1)).await;
    assert!(matches!(first, Err(RunError::Unavailable(_))), "{first:?}");
    let changed = server.send(order("good", 4)).await;
    assert!(
        matches!(changed, Err(RunError::ContentChanged)),
        "{changed:?}"
    );
    world.clear("booking");
    world.finished().await;
    assert_eq!(world.bookings().await, ["1 seats"]);
    assert_eq!(world.count("charging"), 1);
}

async fn a_retry_that_its_handler_turns_away_is_not_told_that_nothing_was_done(db: &Database) {
    let world = World::new(db).await;
    let server = Server::start(&world).await;
    world.cause("booking", Fail);
    server.send(order("good", 1)).await.unwrap_err();
    let sold_out = async |submission: onceform::Submission| {
        submission.did_nothing();
        Err::<String, _>("sold out")
    };
    let (flow, order) = (server.flow.clone(), order("good", 1));
    let retry = server
        .once
        .run_resumable(flow, "orders", "1", &order, sold_out)
        .await;
    assert!(matches!(retry, Err(RunError::Unavailable(_))), "{retry:?}");
    world.clear("booking");
    assert_eq!(server.settle(order).await.unwrap(), "1 seats");
}

async fn after_a_decline_another_card_gets_another_key(db: &Database) {
    let world = World::new(db).await;
    let server = Server::start(&world).await;
    die_at(
        &world,
        Server::start(&world).await,
        "charging",
        order("declined", 1),
    )
    .await;
    for _ in 0..2 {
        assert_eq!(
            server.settle(order("declined", 1)).await.unwrap(),
            "declined"
        );
    }
    assert_eq!(server.settle(order("good", 1)).await.unwrap(), "1 seats");
    assert_eq!((world.bank.lock().len(), world.count("charging")), (2, 3));
}

async fn a_flow_that_gives_up_is_listed_until_it_is_retried(db: &Database) {
    let world = World::new(db).await;
    let server = Server::with(&world, &db.url, |flow| flow.attempts(3)).await;
    world.cause("booking", Fail);
    assert!(server.send(order("good", 1)).await.is_err());
    let listed = stuck(&server).await;
    assert_eq!(listed.input, Some(order("good", 1)));
    assert_eq!(listed.failure.unwrap().step, "book");
    assert_eq!(world.count("booking"), 3);

    world.clear("booking");
    assert!(server.flow.retry(listed.id).await.unwrap());
    world.finished().await;
    assert_eq!(world.bookings().await, ["1 seats"]);
    assert!(server.flow.stuck().await.unwrap().is_empty());
    assert!(!server.flow.retry(listed.id).await.unwrap());
    assert!(
        !server
            .flow
            .settle(listed.id, &"other".into())
            .await
            .unwrap()
    );
}

async fn refunding(world: &Arc<World>, url: &str, attempts: u32) -> Server {
    let hooked = world.clone();
    Server::with(world, url, move |flow| {
        flow.attempts(attempts)
            .on_give_up(move |mut steps, _, failure| {
                let world = hooked.clone();
                async move {
                    if steps.stored::<()>("book")?.is_some() {
                        return Ok(Some("booked after all".into()));
                    }
                    steps.call("refund", |_| world.pass("refunding")).await?;
                    let _ = world.pass("refunded").await;
                    Ok(Some(format!("refunded after {}", failure.step)))
                }
            })
    })
    .await
}

async fn the_hook_refunds_once_and_its_result_reaches_the_sender(db: &Database) {
    let world = World::new(db).await;
    world.cause("booking", Fail);
    die_at(
        &world,
        refunding(&world, &db.url, 2).await,
        "refunded",
        order("good", 1),
    )
    .await;
    world.clear("booking");
    let heir = refunding(&world, &db.url, 2).await;
    world.finished().await;
    assert_eq!(
        heir.settle(order("good", 1)).await.unwrap(),
        "refunded after book"
    );
    assert_eq!(
        (world.count("refunding"), effects(&world.pool).await),
        (1, 0)
    );
}

async fn an_operator_can_settle_what_the_hook_could_not(db: &Database) {
    let world = World::new(db).await;
    let server = refunding(&world, &db.url, 2).await;
    world.cause("booking", Fail);
    world.cause("refunding", Fail);
    assert!(server.send(order("good", 1)).await.is_err());
    let listed = stuck(&server).await;
    let failure = listed.failure.unwrap();
    assert!(failure.step == "book" && failure.hook_error.is_some());

    // The refund may have gone through, so a retry must not book.
    world.clear("booking");
    assert!(server.flow.retry(listed.id).await.unwrap());
    stuck(&server).await;
    assert_eq!(
        (world.count("refunding"), effects(&world.pool).await),
        (4, 0)
    );
    assert!(
        server
            .flow
            .settle(listed.id, &"by hand".into())
            .await
            .unwrap()
    );
    assert_eq!(server.settle(order("good", 1)).await.unwrap(), "by hand");
}

async fn an_older_version_leaves_a_newer_ones_flow_alone(db: &Database) {
    let world = World::new(db).await;
    let version = |number| Server::with(&world, &db.url, move |flow| flow.version(number));
    let old = version(1).await;
    die_at(&world, version(2).await, "charged", order("good", 1)).await;
    assert!(old.send(order("good", 1)).await.is_err());
    let overdue = eventually("it is listed", || async {
        old.flow.stuck().await.unwrap().pop()
    });
    assert_eq!((overdue.await.failure, world.count("accepted")), (None, 1));

    let _newest = version(3).await;
    assert_eq!(old.settle(order("good", 1)).await.unwrap(), "1 seats");
    assert_eq!((world.count("charging"), world.count("booking")), (1, 1));
}

async fn input_is_encrypted_and_erased_and_only_finished_flows_are_purged(db: &Database) {
    let world = World::new(db).await;
    let server = Server::with(&world, &db.url, |flow| flow.attempts(1)).await;
    let purge_all_that_is_due = async || {
        let age = "UPDATE onceform_flows SET due_at = 0";
        world.pool.execute(age).await.unwrap();
        server.flow.purge().await.unwrap();
        number(&world.pool, "SELECT COUNT(*) FROM onceform_flows").await
    };
    let stored = async || {
        let row = sqlx::query_as("SELECT input, steps, failure FROM onceform_flows");
        let row: (Vec<u8>, Vec<u8>, Vec<u8>) = row.fetch_one(&world.pool).await.unwrap();
        String::from_utf8_lossy(&[row.0, row.1, row.2].concat()).into_owned()
    };
    world.cause("mailing", Fail);
    assert!(server.send(order("4242424242", 1)).await.is_err());
    let (id, open) = (stuck(&server).await.id, stored().await);
    assert!(
        !open.is_empty()
            && !["4242424242", "charge", "mail"]
                .iter()
                .any(|it| open.contains(it))
    );
    assert_eq!(purge_all_that_is_due().await, 1);

    world.clear("mailing");
    server.flow.retry(id).await.unwrap();
    world.finished().await;
    assert_eq!(
        (stored().await, server.flow.purge().await.unwrap()),
        (String::new(), 0)
    );
    assert_eq!(purge_all_that_is_due().await, 0);
}

async fn a_lost_reply_from_the_database_repeats_no_step(db: &Database) {
    let first = World::new(db).await;
    // The flow's name is in each of its own statements.
    for (point, statement) in [
        ("charging", "checkout"),
        ("booking", "COMMIT"),
        ("mailed", "checkout"),
    ] {
        for fault in [Fault::DropRequest, Fault::DropReply] {
            let (world, (proxy, url)) = (first.afresh().await, db.proxied().await);
            let server = Server::with(&world, &url, |flow| flow).await;
            world.cause(point, Hang);
            drop(server.send(order("good", 1)));
            world.reached(point).await;
            let trap = proxy.once(fault, statement.as_bytes());
            world.clear(point);
            trap.sprung().await;
            assert_eq!(server.settle(order("good", 1)).await.unwrap(), "1 seats");
            assert_eq!(world.bookings().await, ["1 seats"]);
            assert_eq!((world.count("charging"), world.count("mailing")), (1, 1));
            server.kill().await;
        }
    }
}

async fn a_booking_committed_on_the_last_attempt_is_seen_by_the_hook(db: &Database) {
    let (world, (proxy, url)) = (World::new(db).await, db.proxied().await);
    let server = refunding(&world, &url, 1).await;
    let _trap = proxy.once(Fault::DropReply, b"COMMIT");
    assert_eq!(
        server.settle(order("good", 1)).await.unwrap(),
        "booked after all"
    );
    assert_eq!(
        (world.count("refunding"), effects(&world.pool).await),
        (0, 1)
    );
}

async fn a_sender_answered_early_does_not_wait_for_the_mail(db: &Database) {
    let world = World::new(db).await;
    let server = Server::start(&world).await;
    world.cause("mailing", Fail);
    assert_eq!(server.send(order("eager", 1)).await.unwrap(), "1 seats");
    assert_eq!(world.count("mailed"), 0);
    world.clear("mailing");
    world.reached("mailed").await;
}

async fn a_failed_at_most_once_step_is_not_retried(db: &Database) {
    let world = World::new(db).await;
    world.cause("mailing", Fail);
    let server = Server::start(&world).await;
    assert_eq!(server.send(order("careful", 1)).await.unwrap(), "1 seats");
    assert_eq!(world.count("mailing"), 1);
}

async fn a_panic_a_reused_name_and_an_ignored_halt_are_failures(db: &Database) {
    let first = World::new(db).await;
    for (card, trouble, error) in [
        ("good", Some(Panic), "panicked"),
        ("looping", None, "two steps are named `book`"),
        ("careless", Some(Fail), "held the lock"),
    ] {
        let world = first.afresh().await;
        let server = Server::with(&world, &db.url, |flow| flow.attempts(1)).await;
        trouble.inspect(|trouble| world.cause("booking", *trouble));
        assert!(server.send(order(card, 1)).await.is_err());
        let failure = stuck(&server).await.failure.unwrap();
        assert!(failure.error.contains(error), "{failure:?}");
        assert_eq!(world.count("mailing"), 0);
        server.kill().await;
    }
}

async fn a_step_that_never_ends_is_tried_again(db: &Database) {
    let world = World::new(db).await;
    world.cause("charging", Hang);
    world.cause("booking", Hang);
    let server = Server::with(&world, &db.url, |flow| flow.timeout(LEASE)).await;
    assert_eq!(server.settle(order("good", 1)).await.unwrap(), "1 seats");
    assert_eq!((world.count("charging"), world.count("booking")), (2, 2));
    assert_eq!(world.bank.lock().len(), 1);
    assert_eq!(effects(&world.pool).await, 1);
}
