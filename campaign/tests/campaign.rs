//! The short campaign, its controls, and servers killed at chosen moments.

use std::{path::Path, time::Duration};

use campaign::{
    app::Guard,
    browser::{Browser, Entry, Failure},
    checker::Breach,
    effects::{self, Ledger},
    faults::deck,
    fleet::Server,
    report::{Count, Report},
    run::Campaign,
};
use onceform::protocol::Code;
use testbed::{Fault, RedisServer, eventually};

const PROGRAM: &str = env!("CARGO_BIN_EXE_campaign");

fn short(guard: Guard) -> Campaign {
    Campaign {
        program: PROGRAM.into(),
        seed: 1,
        submissions: 2000,
        faults: deck().len() as u64,
        sites: 1.try_into().unwrap(),
        guard,
        rolling_restarts: false,
    }
}

async fn run(campaign: Campaign) -> Report {
    let report = campaign.run().await;
    println!("{report}");
    report
}

#[tokio::test]
async fn no_fault_breaks_a_promise() {
    let report = run(short(Guard::Onceform)).await;
    assert!(report.violations.is_empty());
    // A guard that refused everything would break few promises either.
    assert!(report.counts[&Count::Succeeded] > report.counts[&Count::Submissions] / 2);
    assert!(report.counts[&Count::EndedTokenLost] > 0);
}

#[tokio::test]
async fn the_same_faults_make_a_plain_delete_run_twice() {
    let report = run(short(Guard::PlainDelete)).await;
    assert!(report.violations.contains_key(&Breach::RanTwice));
}

#[tokio::test]
async fn the_same_faults_make_the_kit_run_twice_without_generations() {
    let report = run(short(Guard::NoGeneration)).await;
    assert!(report.violations.contains_key(&Breach::RanTwice));
}

#[tokio::test]
async fn every_charge_gets_its_booking_although_senders_leave() {
    let report = run(short(Guard::PaymentFlow)).await;
    assert!(report.violations.is_empty());
    assert!(report.counts[&Count::Charged] > report.counts[&Count::Submissions] / 2);
    assert!(report.counts[&Count::RanUnconfirmed] > 0);
}

#[tokio::test]
async fn the_same_faults_leave_charges_unbooked_without_a_flow() {
    let report = run(short(Guard::PaymentRecipe)).await;
    assert!(
        report
            .violations
            .contains_key(&Breach::ChargeWithoutBooking)
    );
}

#[tokio::test]
async fn a_rolling_restart_under_load_leaves_nothing_unknown() {
    let rolling = Campaign {
        faults: 6,
        rolling_restarts: true,
        ..short(Guard::Onceform)
    };
    let report = run(rolling).await;
    assert!(report.violations.is_empty());
    assert_eq!(
        report.counts[&Count::Succeeded],
        report.counts[&Count::Submissions]
    );
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Moment {
    BeforeTheClaim,
    InTheHandler,
    AfterTheReceipt,
}

#[tokio::test]
async fn a_server_killed_before_during_or_after_a_run_causes_no_second_one() {
    let (redis, folder) = (RedisServer::start().await, tempfile::tempdir().unwrap());
    let (folder, lease) = (folder.path(), Duration::from_secs(1));
    let pool = effects::database(folder);
    effects::create_tables(&pool).await;
    let server = Server::start(
        Path::new(PROGRAM),
        redis.addr(),
        None,
        folder,
        Guard::Onceform,
        lease,
    )
    .await;
    let browser = Browser::new(vec![server.front.addr()], Duration::from_secs(60));
    let ledger = Ledger::open(folder);

    let moments = [
        Moment::BeforeTheClaim,
        Moment::InTheHandler,
        Moment::AfterTheReceipt,
    ];
    let cases = moments
        .into_iter()
        .flat_map(|moment| [(moment, false), (moment, true)]);
    for (number, (moment, resumable)) in (0..).zip(cases) {
        let work_ms = if moment == Moment::InTheHandler {
            1500
        } else {
            0
        };
        let entry = Entry {
            number,
            resumable,
            cents: 0,
            work_ms,
        };
        let token = || async { browser.token(&entry, None).await.ok() };
        let mut token = eventually("a token is issued", token).await.token;
        let runs = || {
            ledger
                .entries()
                .into_iter()
                .filter(|it| it.submission == number)
        };

        let reached = async {
            match moment {
                Moment::BeforeTheClaim => {
                    let never = Fault::DelayRequest(Duration::from_secs(3600));
                    server.back.once(never, b"SET").sprung().await;
                }
                Moment::InTheHandler => _ = eventually("it runs", || async { runs().next() }).await,
                Moment::AfterTheReceipt => std::future::pending().await,
            }
        };
        if moment == Moment::AfterTheReceipt {
            server.front.once(Fault::DropReply, b"POST");
        }
        tokio::select! {
            biased;
            () = reached => {}
            lost = browser.submit(&entry, &token) => assert_eq!(lost, Err(Failure::Open)),
        }
        server.restart(0).await;

        let answer = loop {
            match browser.submit(&entry, &token).await {
                Err(Failure::Open) => {}
                Err(Failure::Refused(Code::TokenExpired)) => {
                    token = browser.token(&entry, Some(&token)).await.unwrap().token;
                }
                answer => break answer,
            }
        };
        let runs: Vec<_> = runs().collect();
        assert_eq!(runs.len(), 1, "{moment:?} {entry:?}");
        if moment == Moment::InTheHandler && !resumable {
            assert_eq!(answer, Err(Failure::Refused(Code::OutcomeUnknown)));
        } else {
            assert_eq!(answer, Ok(runs[0].run), "{moment:?} {entry:?}");
        }
    }
    assert_eq!(effects::rows(&pool).await.len(), 3);
}
