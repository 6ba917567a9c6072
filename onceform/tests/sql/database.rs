//! An empty database for each test.

use std::{
    process,
    sync::atomic::{AtomicU32, Ordering},
    time::UNIX_EPOCH,
};

use onceform::sql::Dialect;
use sqlx::{AnyConnection, AssertSqlSafe, Connection, Executor};
use tempfile::TempDir;

/// Makes tests of functions that take a [`Database`], on the named databases or on all three.
macro_rules! on_databases {
    ($($test:ident),+ $(,)?) => {
        on_databases!([sqlite, postgres, mysql] $($test),+);
    };
    ($databases:tt $($test:ident),+ $(,)?) => {
        $(on_databases!(@each $test $databases);)+
    };
    (@each $test:ident [$($database:ident),+]) => {
        mod $test {
            $(
                #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
                async fn $database() {
                    let database = crate::database::Database::$database().await;
                    super::$test(&database).await;
                }
            )+
        }
    };
}

pub struct Database {
    pub url: String,
    pub dialect: Dialect,
    _folder: Option<TempDir>,
}

impl Database {
    pub async fn sqlite() -> Self {
        sqlx::any::install_default_drivers();
        let folder = TempDir::new().unwrap();
        let url = format!(
            "sqlite:{}?mode=rwc",
            folder.path().join("test.db").display()
        );
        Self {
            url,
            dialect: Dialect::Sqlite,
            _folder: Some(folder),
        }
    }

    pub async fn postgres() -> Self {
        Self::on_server("ONCEFORM_TEST_POSTGRES_URL", Dialect::Postgres).await
    }

    pub async fn mysql() -> Self {
        Self::on_server("ONCEFORM_TEST_MYSQL_URL", Dialect::MySql).await
    }

    async fn on_server(variable: &str, dialect: Dialect) -> Self {
        static MADE: AtomicU32 = AtomicU32::new(0);
        sqlx::any::install_default_drivers();
        let server = std::env::var(variable).unwrap_or_else(|_| {
            panic!("{variable} is unset: run under `scripts/with-services postgres mysql --`")
        });
        let name = format!(
            "test_{}_{}_{}",
            UNIX_EPOCH.elapsed().unwrap().as_secs(),
            process::id(),
            MADE.fetch_add(1, Ordering::Relaxed),
        );
        let mut admin = AnyConnection::connect(&server).await.unwrap();
        admin
            .execute(AssertSqlSafe(format!("CREATE DATABASE {name}")))
            .await
            .unwrap();
        admin.close().await.unwrap();
        let url = format!("{}/{name}", server.rsplit_once('/').unwrap().0);
        Self {
            url,
            dialect,
            _folder: None,
        }
    }
}
