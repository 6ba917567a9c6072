//! Reading orders, and the two changes that one allows: its note, and cancelling it.

use onceform::Submission;
use onceform::sql::{Advance, Failure, Save, StateMachine, Version};
use sqlx::any::AnyRow;
use sqlx::{AnyConnection, Row};

use super::input::check_note;
use super::{CHANGES, Customer};
use crate::model::{Account, Order, ShopError};

pub const PLACED: &str = "placed";
const CANCELLED: &str = "cancelled";

const STATE: StateMachine = StateMachine::new(
    "shop_orders_v1",
    "state",
    "number = ? AND visitor = ?",
    &[(PLACED, CANCELLED)],
);
const NOTE: Version = Version::new(
    "shop_orders_v1",
    "note_version",
    "number = ? AND visitor = ?",
);

/// How many orders the page shows. Each has two forms, and so two tokens.
const SHOWN: usize = 5;

impl Customer {
    pub async fn account(&self) -> Result<Account, ShopError> {
        let mut orders = self.latest_orders(SHOWN as i64 + 1).await?;
        let more = orders.len() > SHOWN;
        orders.truncate(SHOWN);
        Ok(Account {
            balance_cents: self.balance().await?,
            orders,
            more,
        })
    }

    pub async fn all_orders(&self) -> Result<Vec<Order>, ShopError> {
        Ok(self.latest_orders(i64::MAX).await?)
    }

    /// Saves the note unless it has changed since the person saw it, and gives its new version.
    pub async fn save_note(
        &self,
        submission: &Submission,
        number: &str,
        seen: i64,
        note: &str,
    ) -> Result<i64, ShopError> {
        let note = &check_note(note)?;
        let saved = CHANGES.run(&self.shop.pool, submission, |tx| {
            Box::pin(async move {
                match NOTE
                    .save(
                        &mut *tx,
                        &(number, &self.visitor),
                        seen,
                        "note = ?",
                        &(note,),
                    )
                    .await?
                {
                    Save::Saved { version } => Ok(version),
                    Save::Conflict { .. } | Save::Missing => {
                        Err(Failure::Refused(clash(&self.own_order(tx, number).await?)))
                    }
                }
            })
        });
        Ok(saved.await?.value)
    }

    /// Only the request that moves the order to cancelled refunds it.
    pub async fn cancel_order(
        &self,
        submission: &Submission,
        number: &str,
    ) -> Result<(), ShopError> {
        let cancelled = CHANGES.run(&self.shop.pool, submission, |tx| {
            Box::pin(async move {
                let order = self.own_order(tx, number).await?;
                match STATE
                    .advance(&mut *tx, &(number, &self.visitor), CANCELLED)
                    .await?
                {
                    Advance::Advanced => self.add_to_wallet(tx, order.total_cents).await,
                    Advance::AlreadyThere => Ok(()),
                    Advance::NotAllowed { .. } | Advance::Missing => Err(Failure::Refused(
                        ShopError::new("This order can no longer be cancelled."),
                    )),
                }
            })
        });
        cancelled.await?;
        Ok(())
    }

    pub(super) async fn find_order(
        &self,
        db: &mut AnyConnection,
        number: &str,
    ) -> Result<Option<Order>, sqlx::Error> {
        let find = self
            .shop
            .dialect
            .sql("SELECT * FROM shop_orders_v1 WHERE number = ? AND visitor = ?");
        sqlx::query(find)
            .bind(number)
            .bind(&self.visitor)
            .try_map(order)
            .fetch_optional(db)
            .await
    }

    async fn own_order(
        &self,
        db: &mut AnyConnection,
        number: &str,
    ) -> Result<Order, Failure<ShopError>> {
        let missing = || {
            Failure::Refused(ShopError::new(
                "You have no order with that number. Reload the page to see your orders.",
            ))
        };
        self.find_order(db, number).await?.ok_or_else(missing)
    }

    async fn latest_orders(&self, limit: i64) -> Result<Vec<Order>, sqlx::Error> {
        let list = "SELECT * FROM shop_orders_v1 WHERE visitor = ? ORDER BY placed_ms DESC, number DESC LIMIT ?";
        let list = sqlx::query(self.shop.dialect.sql(list))
            .bind(&self.visitor)
            .bind(limit);
        list.try_map(order).fetch_all(&self.shop.pool).await
    }
}

fn clash(current: &Order) -> ShopError {
    ShopError {
        note_version: Some(current.note_version),
        ..ShopError::new(format!(
            "The note was changed elsewhere to “{}”. Try again to replace that with yours.",
            current.note
        ))
    }
}

fn order(row: AnyRow) -> Result<Order, sqlx::Error> {
    Ok(Order {
        number: row.try_get("number")?,
        product: row.try_get("product")?,
        quantity: row.try_get("quantity")?,
        total_cents: row.try_get("total_cents")?,
        name: row.try_get("name")?,
        address: row.try_get("address")?,
        note: row.try_get("note")?,
        note_version: row.try_get("note_version")?,
        cancelled: row.try_get::<String, _>("state")? == CANCELLED,
    })
}
