//! Where handlers leave their effects, out of reach of every fault.
//!
//! A plain handler appends to a ledger file as it starts, with nothing to stop a second entry. A
//! resumable one inserts a row in SQLite, under the dedup guard and no other constraint. A payment
//! books in SQLite too, and its mail is a ledger entry.

use std::{
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
    time::Duration,
};

use onceform::sql;
use sqlx::{
    SqlitePool,
    sqlite::{SqliteConnectOptions, SqlitePoolOptions, SqliteSynchronous},
};

use crate::bank::Charge;

const ENTRY: usize = 16;

/// One effect of one submission.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Effect {
    pub submission: u64,
    /// A random number, which a success shows to its sender.
    pub run: i64,
}

/// An append-only file that all servers share. Its length orders events without a clock.
pub struct Ledger {
    file: File,
    path: PathBuf,
}

impl Ledger {
    pub fn open(folder: &Path) -> Self {
        let path = folder.join("ledger");
        let file = File::options().create(true).append(true).open(&path);
        Self {
            file: file.expect("the ledger"),
            path,
        }
    }

    pub fn append(&self, Effect { submission, run }: Effect) {
        let entry = [submission.to_le_bytes(), run.to_le_bytes()];
        (&self.file)
            .write_all(entry.as_flattened())
            .expect("room for the ledger");
    }

    pub fn position(&self) -> usize {
        self.file.metadata().expect("the ledger's length").len() as usize / ENTRY
    }

    pub fn entries(&self) -> Vec<Effect> {
        let bytes = fs::read(&self.path).expect("the ledger");
        let entries = bytes.as_chunks().0.as_chunks().0.iter();
        let entry = |&[submission, run]: &[[u8; 8]; 2]| Effect {
            submission: u64::from_le_bytes(submission),
            run: i64::from_le_bytes(run),
        };
        entries.map(entry).collect()
    }
}

pub fn database(folder: &Path) -> SqlitePool {
    let options = SqliteConnectOptions::new()
        .filename(folder.join("effects.sqlite"))
        .create_if_missing(true)
        .busy_timeout(Duration::from_secs(10))
        // Processes die here, and the machine doesn't.
        .synchronous(SqliteSynchronous::Off);
    let pool = SqlitePoolOptions::new()
        .max_connections(1)
        .test_before_acquire(false);
    pool.connect_lazy_with(options)
}

pub async fn create_tables(pool: &SqlitePool) {
    sql::migrate(pool).await.expect("the dedup table");
    let create = sqlx::query("CREATE TABLE effects (submission INTEGER, run INTEGER)");
    create.execute(pool).await.expect("the effects table");
    let create =
        sqlx::query("CREATE TABLE bookings (charge INTEGER, submission INTEGER, cents INTEGER)");
    create.execute(pool).await.expect("the bookings table");
}

pub async fn rows(pool: &SqlitePool) -> Vec<Effect> {
    let rows = sqlx::query_as("SELECT submission, run FROM effects").fetch_all(pool);
    let rows = rows.await.expect("the effects").into_iter();
    rows.map(|(submission, run)| Effect { submission, run })
        .collect()
}

pub async fn bookings(pool: &SqlitePool) -> Vec<Charge> {
    let rows = sqlx::query_as("SELECT charge, submission, cents FROM bookings").fetch_all(pool);
    let rows = rows.await.expect("the bookings").into_iter();
    rows.map(|(id, submission, cents)| Charge {
        id,
        submission,
        cents,
    })
    .collect()
}

pub async fn unfinished_flows(pool: &SqlitePool) -> i64 {
    let count = sqlx::query_scalar("SELECT COUNT(*) FROM onceform_flows WHERE input != x''");
    count.fetch_one(pool).await.expect("the flows")
}
