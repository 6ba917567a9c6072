//! Real processes, which are this test program run again as [`contender`].

use std::{env, fs, path::Path, process::Command, time::Duration};

use testbed::{Process, eventually};
use tokio::time::sleep;

use crate::support::{SHORT_LEASE, Store, connect, new_key, on_each_store, promptly};

const PROCESSES: usize = 3;
const ROUNDS: usize = 20;

on_each_store!(
    processes_that_hold_the_lock_lose_no_update,
    a_killed_holder_frees_the_lock_within_a_lease,
);

fn spawn(role: &str, store: &Store, key: &str, folder: &Path) -> Process {
    Process::spawn(
        Command::new(env::current_exe().unwrap())
            .args(["processes::contender", "--exact", "--ignored", "--quiet"])
            .envs([("ROLE", role), ("STORE", &store.url()), ("KEY", key)])
            .stdout(std::process::Stdio::null())
            .current_dir(folder),
    )
}

async fn until_started(folder: &Path, processes: usize) {
    eventually("the processes have started", || async {
        (fs::read_dir(folder).unwrap().count() >= processes).then_some(())
    })
    .await;
}

fn count(folder: &Path) -> usize {
    fs::read_to_string(folder.join("count")).map_or(0, |text| text.parse().unwrap_or(0))
}

#[tokio::test]
#[ignore = "a child process of the other tests in this file"]
async fn contender() {
    let [role, store, key] = ["ROLE", "STORE", "KEY"].map(|name| env::var(name).unwrap());
    let locks = connect(&store).await;
    let started = || fs::write(std::process::id().to_string(), "").unwrap();
    if role == "hold" {
        let guard = locks.lease(SHORT_LEASE).lock(&key).await.unwrap();
        started();
        return guard.lost().await;
    }

    locks.ready().await.unwrap();
    started();
    let here = Path::new(".");
    until_started(here, PROCESSES).await;
    for _ in 0..ROUNDS {
        let guard = match role.as_str() {
            "locked" => Some(locks.lock(&key).await.unwrap()),
            _ => None,
        };
        let seen = count(here);
        sleep(Duration::from_millis(20)).await;
        fs::write("count", (seen + 1).to_string()).unwrap();
        if let Some(guard) = guard {
            guard.release().await.unwrap();
        }
    }
}

async fn count_in_processes(role: &str, store: &Store) -> usize {
    let (key, folder) = (new_key(), tempfile::tempdir().unwrap());
    let processes = [(); PROCESSES].map(|()| spawn(role, store, &key, folder.path()));
    for mut process in processes {
        eventually("it ends", || {
            std::future::ready(process.has_ended().then_some(()))
        })
        .await;
    }
    count(folder.path())
}

async fn processes_that_hold_the_lock_lose_no_update(store: Store) {
    assert_eq!(
        count_in_processes("locked", &store).await,
        PROCESSES * ROUNDS
    );
}

#[tokio::test]
async fn the_same_processes_lose_updates_without_the_lock() {
    let count = count_in_processes("unlocked", &Store::redis().await).await;
    assert!((1..PROCESSES * ROUNDS).contains(&count), "{count}");
}

async fn a_killed_holder_frees_the_lock_within_a_lease(store: Store) {
    let (key, folder) = (new_key(), tempfile::tempdir().unwrap());
    let holder = spawn("hold", &store, &key, folder.path());
    until_started(folder.path(), 1).await;
    let locks = store.locks().await;
    assert!(locks.wait(Duration::ZERO).lock(&key).await.is_err());

    drop(holder);
    let guard = promptly(locks.lock(&key)).await.unwrap();
    guard.release().await.unwrap();
}
