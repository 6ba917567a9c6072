//! Tables of orders and debits, and an order whose work can be paused.

use std::sync::atomic::{AtomicUsize, Ordering};

use futures_util::future::BoxFuture;
use onceform::{
    lock::{LockGuard, Order},
    sql::Failure,
};
use sqlx::{Any, AnyPool, AssertSqlSafe, Transaction};
use tempfile::TempDir;

use crate::support::new_key;

#[derive(Clone, Copy)]
pub enum Database {
    Sqlite,
    Postgres,
    MySql,
}

pub enum Index {
    None,
    Unique,
}

pub struct Shop {
    pub pool: AnyPool,
    /// Keeps its tables and order numbers apart from those of other tests.
    pub name: String,
    reached_work: AtomicUsize,
    _folder: TempDir,
}

impl Shop {
    pub async fn open(database: Database, index: Index) -> Self {
        sqlx::any::install_default_drivers();
        let folder = tempfile::tempdir().unwrap();
        let service = |name| std::env::var(name).expect("run this under scripts/with-services");
        let url = match database {
            Database::Sqlite => format!("sqlite:{}/db?mode=rwc", folder.path().display()),
            Database::Postgres => service("ONCEFORM_TEST_POSTGRES_URL"),
            Database::MySql => service("ONCEFORM_TEST_MYSQL_URL"),
        };
        let shop = Self {
            pool: AnyPool::connect(&url).await.unwrap(),
            name: new_key(),
            reached_work: AtomicUsize::new(0),
            _folder: folder,
        };
        let unique = match index {
            Index::None => "",
            Index::Unique => "UNIQUE",
        };
        let orders = format!("CREATE TABLE orders_# (number VARCHAR(40) {unique}, fence BIGINT)");
        shop.execute(&orders).await;
        shop.execute("CREATE TABLE debits_# (cents BIGINT)").await;
        shop
    }

    fn sql(&self, text: &str) -> AssertSqlSafe<String> {
        AssertSqlSafe(text.replace('#', &self.name))
    }

    async fn execute(&self, text: &str) {
        sqlx::raw_sql(self.sql(text))
            .execute(&self.pool)
            .await
            .unwrap();
    }

    /// On PostgreSQL, a deferred trigger runs inside `COMMIT`.
    pub async fn slow_down_commits(&self) {
        self.execute(
            "CREATE FUNCTION slow_#() RETURNS trigger LANGUAGE plpgsql
                 AS 'BEGIN PERFORM pg_sleep(1); RETURN NULL; END';
             CREATE CONSTRAINT TRIGGER slow AFTER INSERT ON orders_# INITIALLY DEFERRED
                 FOR EACH ROW EXECUTE FUNCTION slow_#()",
        )
        .await;
    }

    /// Every order of a shop has the same number. It runs `pause` in the middle of its work.
    pub fn order<'a, F>(&'a self, pause: impl Fn() -> F + Send + Sync + 'a) -> TestOrder<'a>
    where
        F: Future<Output = ()> + Send + 'a,
    {
        TestOrder {
            shop: self,
            pause: Box::new(move || Box::pin(pause())),
            number: self.name.clone(),
            refusal: None,
            is_blind: false,
        }
    }

    pub fn reached_work(&self) -> usize {
        self.reached_work.load(Ordering::SeqCst)
    }

    /// The committed orders and debits.
    pub async fn rows(&self) -> [i64; 2] {
        let counts = "SELECT (SELECT COUNT(*) FROM orders_#), (SELECT COUNT(*) FROM debits_#)";
        let counts = sqlx::query_as::<_, (i64, i64)>(self.sql(counts));
        counts.fetch_one(&self.pool).await.unwrap().into()
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Refusal {
    Invalid,
    EmptyWallet,
}

pub struct TestOrder<'a> {
    shop: &'a Shop,
    pause: Box<dyn Fn() -> BoxFuture<'a, ()> + Send + Sync + 'a>,
    pub number: String,
    pub refusal: Option<Refusal>,
    /// Whether `find` never sees an order.
    pub is_blind: bool,
}

impl Order<Any> for TestOrder<'_> {
    /// The fence under which it was placed.
    type Placed = i64;
    type Refusal = Refusal;

    fn number(&self) -> &str {
        &self.number
    }

    fn validate(&self) -> Result<(), Refusal> {
        match self.refusal {
            Some(Refusal::Invalid) => Err(Refusal::Invalid),
            _ => Ok(()),
        }
    }

    async fn find(&self, tx: &mut Transaction<'_, Any>) -> Result<Option<i64>, Failure<Refusal>> {
        let find = format!(
            "SELECT fence FROM orders_# WHERE number = '{}'",
            self.number
        );
        let found = sqlx::query_scalar(self.shop.sql(&find)).fetch_optional(&mut **tx);
        Ok(found.await?.filter(|_| !self.is_blind))
    }

    async fn work(
        &self,
        tx: &mut Transaction<'_, Any>,
        lock: &LockGuard,
    ) -> Result<i64, Failure<Refusal>> {
        self.shop.reached_work.fetch_add(1, Ordering::SeqCst);
        let debit = self.shop.sql("INSERT INTO debits_# VALUES (1250)");
        sqlx::query(debit).execute(&mut **tx).await?;
        (self.pause)().await;
        self.refusal
            .map_or(Ok(lock.fence()), |it| Err(Failure::Refused(it)))
    }

    async fn insert(&self, tx: &mut Transaction<'_, Any>, fence: &i64) -> Result<(), sqlx::Error> {
        let insert = format!("INSERT INTO orders_# VALUES ('{}', {fence})", self.number);
        sqlx::query(self.shop.sql(&insert))
            .execute(&mut **tx)
            .await?;
        Ok(())
    }
}
