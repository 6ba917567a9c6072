//! Reading a visitor's orders: one, a page, or all.

use sqlx::any::AnyRow;
use sqlx::{AnyConnection, Row};

use super::Customer;
use super::orders::CANCELLED;
use crate::model::{Account, Order, ShopError};

/// How many orders a page starts with. Each has two forms, and so two tokens.
const PAGE: usize = 5;
/// How many it may grow to, so that an order that was on screen stays there.
const LONGEST_PAGE: usize = 50;

/// A place in the list, which is sorted by time and then by number.
#[derive(Clone, Copy)]
struct Cursor<'a> {
    placed_ms: i64,
    number: &'a str,
}

const TOP: Cursor = Cursor {
    placed_ms: i64::MAX,
    number: "",
};

impl Customer {
    /// The wallet, and the page of orders that starts after `before` and grows to include
    /// `through`. Each is ignored unless it is the number of one of this visitor's orders.
    pub async fn account(&self, before: &str, through: &str) -> Result<Account, ShopError> {
        let start = self.cursor(before).await?;
        let mut orders = self
            .orders_after(start.unwrap_or(TOP), LONGEST_PAGE as i64 + 1)
            .await?;
        let last = orders.iter().position(|order| order.number == through);
        let length = last.map_or(PAGE, |last| (last + 1).clamp(PAGE, LONGEST_PAGE));
        let more = orders.len() > length;
        orders.truncate(length);
        Ok(Account {
            balance_cents: self.balance().await?,
            orders,
            more,
            newer: match start {
                Some(start) => Some(self.newer_page(start).await?),
                None => None,
            },
        })
    }

    pub async fn all_orders(&self) -> Result<Vec<Order>, ShopError> {
        Ok(self.orders_after(TOP, i64::MAX).await?)
    }

    pub(super) async fn find_order(
        &self,
        db: &mut AnyConnection,
        number: &str,
    ) -> Result<Option<Order>, sqlx::Error> {
        self.find_row(db, number).await?.map(order).transpose()
    }

    async fn cursor<'a>(&self, number: &'a str) -> Result<Option<Cursor<'a>>, sqlx::Error> {
        let mut db = self.shop.pool.acquire().await?;
        let Some(row) = self.find_row(&mut db, number).await? else {
            return Ok(None);
        };
        let placed_ms = row.try_get("placed_ms")?;
        Ok(Some(Cursor { placed_ms, number }))
    }

    async fn find_row(
        &self,
        db: &mut AnyConnection,
        number: &str,
    ) -> Result<Option<AnyRow>, sqlx::Error> {
        // PostgreSQL fails a query that holds NUL.
        if number.is_empty() || number.contains('\0') {
            return Ok(None);
        }
        let find = "SELECT * FROM shop_orders_v1 WHERE number = ? AND visitor = ?";
        sqlx::query(self.shop.dialect.sql(find))
            .bind(number)
            .bind(&self.visitor)
            .fetch_optional(db)
            .await
    }

    async fn orders_after(&self, start: Cursor<'_>, limit: i64) -> Result<Vec<Order>, sqlx::Error> {
        let list = "SELECT * FROM shop_orders_v1 WHERE visitor = ? AND (placed_ms, number) < (?, ?) \
                    ORDER BY placed_ms DESC, number DESC LIMIT ?";
        sqlx::query(self.shop.dialect.sql(list))
            .bind(&self.visitor)
            .bind(start.placed_ms)
            .bind(start.number)
            .bind(limit)
            .try_map(order)
            .fetch_all(&self.shop.pool)
            .await
    }

    /// The `before` of the page that ends at `end`, which is empty for the first page.
    async fn newer_page(&self, end: Cursor<'_>) -> Result<String, sqlx::Error> {
        let find = "SELECT number FROM shop_orders_v1 WHERE visitor = ? AND (placed_ms, number) >= (?, ?) \
                    ORDER BY placed_ms, number LIMIT 1 OFFSET ?";
        let number = sqlx::query_scalar(self.shop.dialect.sql(find))
            .bind(&self.visitor)
            .bind(end.placed_ms)
            .bind(end.number)
            .bind(PAGE as i64)
            .fetch_optional(&self.shop.pool);
        Ok(number.await?.unwrap_or_default())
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
