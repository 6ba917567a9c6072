//! What browser and server both know.

use std::fmt;

use leptos::server_fn::codec::JsonEncoding;
use leptos::server_fn::error::{FromServerFnError, ServerFnErrorErr};
use onceform::FieldErrors;
use serde::{Deserialize, Serialize};

pub struct Product {
    pub id: &'static str,
    pub name: &'static str,
    pub cents: i64,
}

pub static PRODUCTS: [Product; 3] = [
    Product {
        id: "beans",
        name: "Espresso beans",
        cents: 1850,
    },
    Product {
        id: "mug",
        name: "Stoneware mug",
        cents: 2400,
    },
    Product {
        id: "kettle",
        name: "Pour-over kettle",
        cents: 6400,
    },
];

impl Product {
    pub fn find(id: &str) -> Option<&'static Product> {
        PRODUCTS.iter().find(|product| product.id == id)
    }
}

/// The checkout's fields, as typed.
#[derive(Clone, Serialize, Deserialize)]
pub struct Draft {
    pub product: String,
    pub quantity: String,
    pub name: String,
    pub address: String,
}

impl Default for Draft {
    /// A valid order, so that a visitor can just press the button.
    fn default() -> Self {
        Self {
            product: PRODUCTS[0].id.into(),
            quantity: "1".into(),
            name: "Demo customer".into(),
            address: "1 Example Street, Sampletown".into(),
        }
    }
}

/// Which of the shop's pages this is.
#[derive(Clone, Serialize, Deserialize)]
pub enum Screen {
    /// The checkout, filled in like this, and the latest orders.
    Checkout(Draft),
    /// The orders that are older than this one, or the latest if it is empty.
    Orders { before: String },
}

/// Cents as dollars: `$1,234.50`.
pub fn money(cents: i64) -> String {
    let mut text = format!("${}.{:02}", cents / 100, cents % 100);
    let mut at = text.len() - ".00".len();
    while at > "$000".len() {
        at -= 3;
        text.insert(at, ',');
    }
    text
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Order {
    pub number: String,
    /// The product's name when it was ordered.
    pub product: String,
    pub quantity: i64,
    pub total_cents: i64,
    pub name: String,
    pub address: String,
    pub note: String,
    pub note_version: i64,
    pub cancelled: bool,
}

/// A visitor's wallet and a page of orders, newest first.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Account {
    pub balance_cents: i64,
    pub orders: Vec<Order>,
    /// Whether there are older orders too.
    pub more: bool,
    /// The `before` of the page of newer orders, if there is one.
    pub newer: Option<String>,
}

impl Account {
    /// The number of the page's last order, or nothing.
    pub fn oldest(&self) -> String {
        let oldest = self.orders.last().map(|order| order.number.clone());
        oldest.unwrap_or_default()
    }
}

/// Why a server function didn't do as asked.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ShopError {
    /// What is wrong with the request as a whole. Empty when only fields are.
    pub message: String,
    /// The kit shows these in a form. They are here for any other client.
    #[serde(skip_deserializing)]
    pub fields: FieldErrors,
    /// After a clash over a delivery note, the version that `message` quotes.
    pub note_version: Option<i64>,
    /// It travels as the HTTP status.
    #[serde(skip)]
    pub kind: ErrorKind,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum ErrorKind {
    /// What was sent is wrong.
    #[default]
    Invalid,
    /// The wallet or the order doesn't allow it.
    Conflict,
    /// The shop failed.
    Unavailable,
}

impl ShopError {
    pub fn invalid(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            ..Self::default()
        }
    }

    pub fn conflict(message: impl Into<String>) -> Self {
        Self {
            kind: ErrorKind::Conflict,
            ..Self::invalid(message)
        }
    }

    pub fn unavailable(message: impl Into<String>) -> Self {
        Self {
            kind: ErrorKind::Unavailable,
            ..Self::invalid(message)
        }
    }
}

impl From<FieldErrors> for ShopError {
    fn from(fields: FieldErrors) -> Self {
        Self {
            fields,
            ..Self::default()
        }
    }
}

impl fmt::Display for ShopError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl FromServerFnError for ShopError {
    type Encoder = JsonEncoding;

    fn from_server_fn_error(error: ServerFnErrorErr) -> Self {
        Self::unavailable(error.to_string())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn money_has_two_decimals_and_grouped_thousands() {
        let shown = [0, 5, 99_999, 100_000, 123_456_789].map(money);
        assert_eq!(
            shown,
            ["$0.00", "$0.05", "$999.99", "$1,000.00", "$1,234,567.89"]
        );
    }
}
