//! During an upgrade, servers of two releases must stand in the same line for a lock. These values
//! were read from ZooKeeper while the first release held one. They are never made again.

use std::time::Duration;

use onceform::lock::LockError;
use zookeeper_client::{Acls, Client, CreateMode};

use crate::support::{Store, promptly};

const KEY: &str = "lab e0e806811d05c9e844b01e84082545f777a3c6a48fd01403af019642ac478b1c";
const FOLDER: &str = "/onceform/locks/v1/d1BtcUZNBc6TZlJTXUy60w";
/// An ephemeral node with no data. ZooKeeper added the sequence number `0000000000`.
const HOLDER: &str = "-SovXx4wlLE0bmf-sdBL2Q.";

#[tokio::test]
async fn a_zookeeper_lock_that_the_first_release_holds_keeps_this_one_out() {
    let store = Store::zookeeper();
    let released = Client::connect(&store.url()).await.unwrap();
    let folder = CreateMode::Container.with_acls(Acls::anyone_all());
    released.mkdir(FOLDER, &folder).await.unwrap();
    let place = CreateMode::EphemeralSequential.with_acls(Acls::anyone_all());
    let stem = format!("{FOLDER}/{HOLDER}");
    let (node, sequence) = released.create(&stem, &[], &place).await.unwrap();

    let impatient = store.locks().await.wait(Duration::ZERO);
    assert!(matches!(impatient.lock(KEY).await, Err(LockError::Busy)));

    released
        .delete(&format!("{stem}{sequence}"), None)
        .await
        .unwrap();
    let locks = store.locks().await;
    let guard = promptly(locks.lock(KEY)).await.unwrap();
    assert!(guard.fence() > node.czxid);

    // The first release finds its place by the number after the dot.
    let names = released.list_children(FOLDER).await.unwrap();
    let (_, number) = names[0].rsplit_once('.').unwrap();
    assert!(number.parse::<i64>().unwrap() > sequence.into_i64());
}
