//! The wallet, which changes only under its row lock.

use onceform::sql::{self, Failure, RowLock};
use sqlx::{Any, AnyConnection, Transaction};

use super::Customer;
use crate::model::{ShopError, money};

const OPENING_CENTS: i64 = 1_000_000;
const WALLET: RowLock = RowLock::new("shop_wallets_v1", "cents", "visitor = ?");

impl Customer {
    pub(super) async fn balance(&self) -> Result<i64, sqlx::Error> {
        let mut db = self.shop.pool.acquire().await?;
        Ok(self.read_wallet(&mut db).await?.unwrap_or(OPENING_CENTS))
    }

    /// A row lock needs a row. It is made at the first order, so that mere visits write nothing.
    pub(super) async fn open_wallet(
        &self,
        tx: &mut Transaction<'_, Any>,
    ) -> Result<(), sql::Error> {
        if self.read_wallet(tx).await?.is_none() {
            let open = self
                .shop
                .dialect
                .sql("INSERT INTO shop_wallets_v1 (visitor, cents) VALUES (?, ?)");
            // A duplicate means that another order has just opened it.
            _ = sql::insert_unique(
                tx,
                sqlx::query(open).bind(&self.visitor).bind(OPENING_CENTS),
            )
            .await?;
        }
        Ok(())
    }

    async fn read_wallet(&self, db: &mut AnyConnection) -> Result<Option<i64>, sqlx::Error> {
        let read = self
            .shop
            .dialect
            .sql("SELECT cents FROM shop_wallets_v1 WHERE visitor = ?");
        sqlx::query_scalar(read)
            .bind(&self.visitor)
            .fetch_optional(db)
            .await
    }

    /// Takes money out, if the wallet holds enough.
    pub(super) async fn debit(
        &self,
        tx: &mut Transaction<'_, Any>,
        cents: i64,
    ) -> Result<(), Failure<ShopError>> {
        let balance = self.lock_wallet(tx).await?;
        if balance < cents {
            return Err(Failure::Refused(ShopError::conflict(format!(
                "That costs {}, and your wallet holds {}. Order less, or cancel an order.",
                money(cents),
                money(balance),
            ))));
        }
        Ok(self.write_wallet(tx, balance - cents).await?)
    }

    pub(super) async fn refund(
        &self,
        tx: &mut Transaction<'_, Any>,
        cents: i64,
    ) -> Result<(), sql::Error> {
        let balance = self.lock_wallet(tx).await?;
        self.write_wallet(tx, balance + cents).await
    }

    async fn lock_wallet(&self, tx: &mut Transaction<'_, Any>) -> Result<i64, sql::Error> {
        let wallet: Option<(i64,)> = WALLET.lock(tx, &(&self.visitor,)).await?;
        Ok(wallet.ok_or(sqlx::Error::RowNotFound)?.0)
    }

    async fn write_wallet(&self, db: &mut AnyConnection, cents: i64) -> Result<(), sql::Error> {
        let save = "UPDATE shop_wallets_v1 SET cents = ? WHERE visitor = ?";
        sqlx::query(self.shop.dialect.sql(save))
            .bind(cents)
            .bind(&self.visitor)
            .execute(db)
            .await?;
        Ok(())
    }
}
