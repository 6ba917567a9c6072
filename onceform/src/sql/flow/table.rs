//! The table `onceform_flows`, which has one row for each accepted submission.
//!
//! An attempt takes a row by writing a random owner into it. Each of its later writes names that
//! owner, so a server that has been taken over from can store nothing.

use std::{sync::Arc, time::Duration};

use sqlx::{Pool, SqlStr};

use crate::{
    SubmissionId,
    engine::Engine,
    sql::{
        Database, Dialect, Error, Intent, Retry,
        schema::{Table, millis},
        statement::Statement,
    },
};

const TABLE: Table = Table {
    name: "onceform_flows",
    key: "name, id",
    sqlite: include_str!("../schema/flows.sqlite.sql"),
    postgres: include_str!("../schema/flows.postgres.sql"),
    mysql: include_str!("../schema/flows.mysql.sql"),
};

const FORMAT: i64 = 1;
/// How many due rows are read at a time.
pub(super) const PAGE: usize = 100;

/// The numbers are stored, and the statements compare them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum State {
    Running = 0,
    /// It gave up, and the app's hook has yet to finish.
    InHook = 1,
    /// It gave up, and waits for an operator. A retry subtracts 2.
    Stuck = 2,
    StuckInHook = 3,
    Done = 4,
    DidNothing = 5,
}

/// A row, with its last four columns decrypted. Each is `None` if this server can't open it.
pub(super) struct Row {
    pub state: State,
    pub caller: Vec<u8>,
    pub content: Vec<u8>,
    /// How many attempts have begun since a step was last stored.
    pub tries: i64,
    pub is_due: bool,
    pub input: Option<Vec<u8>>,
    pub steps: Option<Vec<u8>>,
    pub failure: Option<Vec<u8>>,
    pub result: Option<Vec<u8>>,
}

/// The right to write to a row.
#[derive(Clone, Copy)]
pub(super) struct Owner {
    pub id: SubmissionId,
    number: i64,
}

impl Owner {
    pub fn new(id: SubmissionId) -> Self {
        let number = rand::random_range(1..=i64::MAX);
        Self { id, number }
    }
}

/// One flow's rows.
pub(super) struct Rows<DB: Database> {
    pub engine: Arc<Engine>,
    pub pool: Pool<DB>,
    pub name: &'static str,
    version: i64,
    keep: Duration,
    sql: Sql,
}

/// The statements that every submission needs, spelled once.
struct Sql {
    insert: SqlStr,
    save: SqlStr,
    finish: SqlStr,
}

const BY_ID: &str = "name = ? AND id = ?";
const BY_OWNER: &str = "name = ? AND id = ? AND owner = ?";

impl<DB: Database> Rows<DB> {
    pub fn new(
        engine: Arc<Engine>,
        pool: Pool<DB>,
        name: &'static str,
        version: u32,
        keep: Duration,
    ) -> Self {
        let dialect = Dialect::of(&pool);
        let (now, lease) = (dialect.now(), millis(engine.settings.lease));
        let sql = Sql {
            insert: dialect.spell(format!(
                "INSERT INTO onceform_flows (caller, content, input, name, id, owner, format, \
                 version, state, revision, tries, due_at, steps, failure, result) \
                 VALUES (?, ?, ?, ?, ?, ?, {FORMAT}, {version}, 0, 0, 1, {now} + {lease}, \
                 {empty}, {empty}, {empty}){}",
                dialect.unless_present(),
                empty = dialect.no_bytes(),
            )),
            // The revision keeps a write that the network delayed from undoing a later one.
            save: dialect.spell(format!(
                "UPDATE onceform_flows SET steps = ?, revision = ?, tries = 1, \
                 due_at = {now} + {lease} WHERE {BY_OWNER} AND revision <= ?"
            )),
            finish: dialect.spell(format!(
                "UPDATE onceform_flows SET state = ?, result = ?, {} WHERE {BY_OWNER}",
                finished(dialect, keep),
            )),
        };
        Self {
            engine,
            pool,
            name,
            version: version.into(),
            keep,
            sql,
        }
    }

    pub async fn migrate(&self) -> Result<(), Error> {
        TABLE.create(&self.pool).await
    }

    /// Stores a submission's input, and tells whether it is new.
    pub async fn insert(&self, owner: Owner, intent: &Intent, input: &[u8]) -> Result<bool, Error> {
        let input = self.seal(owner.id, "input", input)?;
        let mut connection = self.pool.acquire().await?;
        let mut attempts = Retry::new().start();
        loop {
            let insert = Statement::<DB>::new(self.sql.insert.clone())
                .bytes(&intent.caller)
                .bytes(&intent.content)
                .bytes(&input);
            match self.owned(insert, owner).insert(&mut connection).await {
                Err(Error::Contended(_)) if attempts.pause().await => {}
                Err(Error::Unreachable(error) | Error::Other(error)) => {
                    return Err(Error::CommitUncertain(error));
                }
                inserted => return inserted,
            }
        }
    }

    pub async fn read(&self, id: SubmissionId) -> Result<Option<Row>, Error> {
        let read = format!(
            "SELECT format, state, caller, content, tries, due_at - {}, input, steps, failure, \
             result FROM onceform_flows WHERE {BY_ID}",
            self.now(),
        );
        let (_, rows) = self.send(|| self.keyed(self.statement(&read), id)).await?;
        let Some(row) = rows.first() else {
            return Ok(None);
        };
        let state = match (DB::int(row, 0)?, DB::int(row, 1)?) {
            (FORMAT, 0) => State::Running,
            (FORMAT, 1) => State::InHook,
            (FORMAT, 2) => State::Stuck,
            (FORMAT, 3) => State::StuckInHook,
            (FORMAT, 4) => State::Done,
            (FORMAT, 5) => State::DidNothing,
            _ => return Err(Error::ResultUnreadable),
        };
        let open = |index, column| DB::bytes(row, index).map(|bytes| self.open(id, column, bytes));
        Ok(Some(Row {
            state,
            caller: DB::bytes(row, 2)?,
            content: DB::bytes(row, 3)?,
            tries: DB::int(row, 4)?,
            is_due: DB::int(row, 5)? <= 0,
            input: open(6, "input")?,
            steps: open(7, "steps")?,
            failure: open(8, "failure")?,
            result: open(9, "result")?,
        }))
    }

    /// Takes over a row that is due, unless a later version of the flow has had it.
    pub async fn take(&self, id: SubmissionId) -> Result<Option<(Owner, Row)>, Error> {
        let (owner, lease) = (Owner::new(id), millis(self.engine.settings.lease));
        let take = format!(
            "UPDATE onceform_flows SET owner = ?, revision = 0, tries = tries + 1, version = {}, \
             due_at = {} + {lease} WHERE {BY_ID} AND {}",
            self.version,
            self.now(),
            self.is_due(),
        );
        let take = || self.keyed(self.statement(&take).int(owner.number), id);
        if !self.change(take).await? {
            return Ok(None);
        }
        let row = self.read(id).await?;
        // A server that stalled since it took the row must not start on what it has just read.
        let still_ours = self.renew(owner).await?;
        Ok(row.filter(|_| still_ours).map(|row| (owner, row)))
    }

    /// Extends the lease, and tells whether the row is still this owner's.
    pub async fn renew(&self, owner: Owner) -> Result<bool, Error> {
        let renew = format!(
            "UPDATE onceform_flows SET due_at = {} + {} WHERE {BY_OWNER}",
            self.now(),
            millis(self.engine.settings.lease),
        );
        self.change(|| self.owned(self.statement(&renew), owner))
            .await
    }

    /// The statement that stores the steps' results. It matches no row once the owner is replaced.
    pub fn save(&self, owner: Owner, revision: i64, sealed_steps: &[u8]) -> Statement<DB> {
        let save = Statement::new(self.sql.save.clone()).bytes(sealed_steps);
        self.owned(save.int(revision), owner).int(revision)
    }

    pub async fn finish(&self, owner: Owner, state: State, result: &[u8]) -> Result<bool, Error> {
        let result = self.seal(owner.id, "result", result)?;
        let finish = || Statement::new(self.sql.finish.clone()).int(state as i64);
        self.change_persistently(|| self.owned(finish().bytes(&result), owner))
            .await
    }

    /// Gives a row back after a failure. It leaves the steps alone, since a commit that got no
    /// reply may have added one.
    pub async fn release(&self, owner: Owner, release: Release<'_>) -> Result<bool, Error> {
        let failure = self.seal(owner.id, "failure", release.failure)?;
        let result = release.early_result;
        let result = (result.map(|result| self.seal(owner.id, "result", result))).transpose()?;
        let sql = format!(
            "UPDATE onceform_flows SET owner = 0, state = ?, tries = ?, due_at = {} + ?, \
             failure = ?{} WHERE {BY_OWNER}",
            self.now(),
            if result.is_some() { ", result = ?" } else { "" },
        );
        self.change_persistently(|| {
            let statement = (self.statement(&sql).int(release.state as i64))
                .int(release.tries)
                .int(millis(release.pause))
                .bytes(&failure);
            let statement = result.iter().fold(statement, |it, result| it.bytes(result));
            self.owned(statement, owner)
        })
        .await
    }

    /// Deletes a row that did nothing, so that its id can be used for other content.
    pub async fn discard(&self, id: SubmissionId, content: &[u8]) -> Result<bool, Error> {
        let delete =
            format!("DELETE FROM onceform_flows WHERE {BY_ID} AND state = 5 AND content = ?");
        self.change(|| self.keyed(self.statement(&delete), id).bytes(content))
            .await
    }

    pub async fn due(&self) -> Result<Vec<SubmissionId>, Error> {
        // A server that stalls just before its commit keeps its row locked.
        let unlocked = match Dialect::of(&self.pool) {
            Dialect::Sqlite => "",
            Dialect::Postgres | Dialect::MySql => " FOR UPDATE SKIP LOCKED",
        };
        self.ids(&format!("{} LIMIT {PAGE}{unlocked}", self.is_due()))
            .await
    }

    /// The rows that gave up, and those that no server has taken for three leases.
    pub async fn stuck(&self) -> Result<Vec<SubmissionId>, Error> {
        let overdue = millis(self.engine.settings.lease * 3);
        let now = self.now();
        self.ids(&format!(
            "state IN (0, 1, 2, 3) AND (state > 0 OR due_at < {now} - {overdue}) \
             ORDER BY due_at LIMIT 1000"
        ))
        .await
    }

    pub async fn retry(&self, id: SubmissionId) -> Result<bool, Error> {
        let retry = format!(
            "UPDATE onceform_flows SET state = state - 2, tries = 0, due_at = {} \
             WHERE {BY_ID} AND state IN (2, 3)",
            self.now(),
        );
        self.change(|| self.keyed(self.statement(&retry), id)).await
    }

    pub async fn settle(&self, id: SubmissionId, result: &[u8]) -> Result<bool, Error> {
        let result = self.seal(id, "result", result)?;
        let settle = format!(
            "UPDATE onceform_flows SET state = 4, result = ?, {} WHERE {BY_ID} AND state IN (2, 3)",
            finished(Dialect::of(&self.pool), self.keep),
        );
        self.change(|| self.keyed(self.statement(&settle).bytes(&result), id))
            .await
    }

    /// Deletes finished rows that have been kept for long enough.
    pub async fn purge(&self) -> Result<u64, Error> {
        let old = format!("name = ? AND state IN (4, 5) AND due_at <= {}", self.now());
        let bind = |batch: Statement<DB>| batch.bytes(self.name.as_bytes());
        TABLE.purge(&self.pool, &old, bind).await
    }

    pub fn seal(&self, id: SubmissionId, column: &str, plain: &[u8]) -> Result<Vec<u8>, Error> {
        let sealed = self.engine.keyring.seal(&self.place(id, column), plain);
        sealed.ok_or_else(|| Error::TooLong(sqlx::Error::Encode("too long to encrypt".into())))
    }

    fn open(&self, id: SubmissionId, column: &str, sealed: Vec<u8>) -> Option<Vec<u8>> {
        match sealed.is_empty() {
            true => Some(sealed),
            false => self.engine.keyring.open(&self.place(id, column), &sealed),
        }
    }

    /// Binds a sealed value to its row and column, so that it opens nowhere else.
    fn place(&self, id: SubmissionId, column: &str) -> Vec<u8> {
        [id.as_bytes(), column.as_bytes(), b" ", self.name.as_bytes()].concat()
    }

    /// Tries a write that is safe to repeat for up to a lease, as giving up repeats outside work.
    pub async fn change_persistently(
        &self,
        statement: impl Fn() -> Statement<DB>,
    ) -> Result<bool, Error> {
        let until = tokio::time::Instant::now() + self.engine.settings.lease;
        let mut attempts = Retry::new().attempts(usize::MAX).start();
        loop {
            match self.change(&statement).await {
                Err(Error::Unreachable(_) | Error::Busy)
                    if tokio::time::Instant::now() < until && attempts.pause().await => {}
                changed => return changed,
            }
        }
    }

    async fn change(&self, statement: impl Fn() -> Statement<DB>) -> Result<bool, Error> {
        Ok(DB::rows_affected(&self.send(statement).await?.0) > 0)
    }

    async fn ids(&self, filter: &str) -> Result<Vec<SubmissionId>, Error> {
        let select = format!("SELECT id FROM onceform_flows WHERE name = ? AND {filter}");
        let select = || self.statement(&select).bytes(self.name.as_bytes());
        let (_, rows) = self.send(select).await?;
        let id = |row| DB::bytes(row, 0).ok()?.try_into().ok().map(SubmissionId);
        Ok(rows.iter().filter_map(id).collect())
    }

    async fn send(
        &self,
        statement: impl Fn() -> Statement<DB>,
    ) -> Result<(DB::QueryResult, Vec<DB::Row>), Error> {
        let mut connection = self.pool.acquire().await?;
        let mut attempts = Retry::new().start();
        loop {
            match statement().run(&mut connection).await {
                Err(Error::Contended(_)) => {}
                answer => return answer,
            }
            if !attempts.pause().await {
                return Err(Error::Contended(None));
            }
        }
    }

    fn is_due(&self) -> String {
        format!(
            "state IN (0, 1) AND due_at <= {} AND format = {FORMAT} AND version <= {}",
            self.now(),
            self.version,
        )
    }

    fn now(&self) -> &'static str {
        Dialect::of(&self.pool).now()
    }

    fn statement(&self, sql: &str) -> Statement<DB> {
        Statement::spelled(Dialect::of(&self.pool), sql.to_owned())
    }

    fn keyed(&self, statement: Statement<DB>, id: SubmissionId) -> Statement<DB> {
        statement.bytes(self.name.as_bytes()).bytes(id.as_bytes())
    }

    fn owned(&self, statement: Statement<DB>, owner: Owner) -> Statement<DB> {
        self.keyed(statement, owner.id).int(owner.number)
    }
}

/// What a failed attempt leaves in its row.
pub(super) struct Release<'a> {
    pub state: State,
    pub tries: i64,
    pub pause: Duration,
    pub failure: &'a [u8],
    pub early_result: Option<&'a [u8]>,
}

/// A finished row keeps its result alone.
fn finished(dialect: Dialect, keep: Duration) -> String {
    format!(
        "owner = 0, input = {empty}, steps = {empty}, failure = {empty}, due_at = {} + {}",
        dialect.now(),
        millis(keep),
        empty = dialect.no_bytes(),
    )
}
