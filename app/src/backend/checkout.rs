//! Placing an order: the shop's steps of the kit's order flow.

use std::time::{SystemTime, UNIX_EPOCH};

use onceform::lock::{self, LockGuard, OrderError};
use onceform::sql::Failure;
use onceform::{Submission, SubmissionId};
use sqlx::{Any, Transaction};

use super::orders::PLACED;
use super::{CHANGES, Customer, Sent, Shop};
use crate::model::{Draft, Order, ShopError};

impl Customer {
    pub async fn place_order(
        &self,
        submission: &Submission,
        draft: &Draft,
    ) -> Result<Order, ShopError> {
        self.record(Sent::Checkout(draft.clone()));
        let Shop { pool, locks, .. } = &self.shop;
        let checkout = Checkout {
            customer: self,
            number: order_number(submission.id()),
            draft,
            resumed: submission.is_resumed(),
        };
        match locks
            .place_order_once(pool, CHANGES, submission, &checkout)
            .await
        {
            Ok(ordered) => Ok(ordered.into_inner()),
            Err(OrderError::Refused(error)) => {
                submission.did_nothing();
                Err(error)
            }
            // The flow tells the submission what a failed database or lock means for it. A taken
            // number stays its answer, since only a new submission gets another number.
            Err(OrderError::Sql(error)) => Err(error.into()),
            Err(error @ (OrderError::Lock(_) | OrderError::NumberTaken)) => {
                tracing::warn!(%error, "an order's number was not free");
                Err(ShopError::unavailable(
                    "The shop is busy. Please try again in a moment.",
                ))
            }
        }
    }
}

/// Every copy of a submission has the same number, so they all meet at one lock and one index.
fn order_number(id: SubmissionId) -> String {
    let [a, b, c, d, e, f, ..] = id.as_bytes();
    format!("{a:02X}{b:02X}-{c:02X}{d:02X}-{e:02X}{f:02X}")
}

struct Checkout<'a> {
    customer: &'a Customer,
    number: String,
    draft: &'a Draft,
    resumed: bool,
}

impl lock::Order<Any> for Checkout<'_> {
    type Placed = Order;
    type Refusal = ShopError;

    fn number(&self) -> &str {
        &self.number
    }

    fn validate(&self) -> Result<(), ShopError> {
        // Only reaching `work`, which checks too, proves that an earlier run didn't commit.
        if self.resumed {
            return Ok(());
        }
        self.draft.to_order(&self.number).map(drop)
    }

    async fn find(
        &self,
        tx: &mut Transaction<'_, Any>,
    ) -> Result<Option<Order>, Failure<ShopError>> {
        Ok(self.customer.find_order(tx, &self.number).await?)
    }

    async fn work(
        &self,
        tx: &mut Transaction<'_, Any>,
        _: &LockGuard,
    ) -> Result<Order, Failure<ShopError>> {
        let order = self
            .draft
            .to_order(&self.number)
            .map_err(Failure::Refused)?;
        self.customer.open_wallet(tx).await?;
        self.customer.debit(tx, order.total_cents).await?;
        Ok(order)
    }

    async fn insert(
        &self,
        tx: &mut Transaction<'_, Any>,
        order: &Order,
    ) -> Result<(), sqlx::Error> {
        let now = SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default();
        let insert = self.customer.shop.dialect.sql(
            "INSERT INTO shop_orders_v1 (number, visitor, placed_ms, product, quantity, total_cents, \
             name, address, note, note_version, state) VALUES (?, ?, ?, ?, ?, ?, ?, ?, '', 0, ?)",
        );
        sqlx::query(insert)
            .bind(&order.number)
            .bind(&self.customer.visitor)
            .bind(now.as_millis() as i64)
            .bind(&order.product)
            .bind(order.quantity)
            .bind(order.total_cents)
            .bind(&order.name)
            .bind(&order.address)
            .bind(PLACED)
            .execute(&mut **tx)
            .await
            .map(drop)
    }
}
