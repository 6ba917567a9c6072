//! Random histories against the real engine: at most one run, the truth told, nothing typed
//! lost, and nothing sent unasked.

use std::time::Duration;

use proptest::{
    prelude::*,
    sample::select,
    test_runner::{Config, RngSeed, TestError, TestRunner},
};

use crate::world::{Move, Removed, World};

fn any_move() -> impl Strategy<Value = Move> {
    // Within a double click, past one, past a handler, past a token, and past a receipt.
    let sleeps =
        [100, 1000, 1000, 60_000, 1_200_000, 1_200_000, 90_000_000].map(Duration::from_millis);
    prop_oneof![
        12 => Just(Move::Proceed),
        6 => Just(Move::Click),
        3 => select(&["", "slow", "fail", "refuse", "secret"][..]).prop_map(Move::Edit),
        2 => Just(Move::PressStatusButton),
        2 => select(&[Move::Reload, Move::Reload, Move::ReloadAndClickEarly, Move::ComeBackLater][..]),
        1 => Just(Move::AppResets),
        6 => select(&[Move::DropRequest, Move::DropResponse, Move::Delay, Move::Intercept][..]),
        2 => Just(Move::DeliverDelayed),
        3 => select(sleeps.to_vec()).prop_map(Move::Sleep),
    ]
}

/// `PROPTEST_CASES` and `PROPTEST_RNG_SEED` widen the search.
fn explore(removed: Option<Removed>) -> Result<(), TestError<Vec<Move>>> {
    let mut config = Config {
        failure_persistence: None,
        ..Config::default()
    };
    if std::env::var_os("PROPTEST_CASES").is_none() {
        config.cases = 2000;
    }
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(1);
    }
    TestRunner::new(config).run(&prop::collection::vec(any_move(), 0..80), |moves| {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let history = async {
            let mut world = World::new(removed).await;
            for next in moves {
                world.play(next).await?;
            }
            world.finish().await
        };
        runtime
            .enable_time()
            .start_paused(true)
            .build()?
            .block_on(history)
            .map_err(TestCaseError::fail)
    })
}

#[test]
fn the_promises_hold_through_random_histories() {
    explore(None).unwrap();
}

#[test]
fn removing_a_rule_breaks_the_promise_that_it_keeps() {
    for (rule, promise) in [
        (Removed::SpentStaysSpent, "once:"),
        (Removed::RetryKeepsItsId, "once:"),
        (Removed::BlindClicksAreBlocked, "once:"),
        (Removed::OnlyAReloadResends, "unasked:"),
        (Removed::OnlyTheAppAnswers, "truth:"),
        (Removed::NotSentMeansNeverRan, "truth:"),
        (Removed::ReloadAdopts, "typed:"),
    ] {
        match explore(Some(rule)) {
            Err(TestError::Fail(why, _)) => {
                assert!(why.message().starts_with(promise), "{rule:?}: {why}")
            }
            other => panic!("without {rule:?}: {other:?}"),
        }
    }
}
