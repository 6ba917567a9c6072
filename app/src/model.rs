//! What browser and server both know.

use std::fmt;

use leptos::server_fn::codec::JsonEncoding;
use leptos::server_fn::error::{FromServerFnError, ServerFnErrorErr};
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

pub const MAX_QUANTITY: i64 = 99;

/// A typed quantity, if the shop sells that many.
pub fn parse_quantity(text: &str) -> Option<i64> {
    let quantity = text.trim().parse().ok()?;
    (1..=MAX_QUANTITY).contains(&quantity).then_some(quantity)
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

/// A visitor's wallet and latest orders, newest first.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Account {
    pub balance_cents: i64,
    pub orders: Vec<Order>,
    /// Whether there are older orders too.
    pub more: bool,
}

/// Why a server function didn't do as asked.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ShopError {
    /// What is wrong with the request as a whole. Empty when only fields are.
    pub message: String,
    /// The name of each wrong field, and what to do about it.
    pub fields: Vec<(String, String)>,
    /// After a clash over a delivery note, the version that `message` quotes.
    pub note_version: Option<i64>,
}

impl ShopError {
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            ..Self::default()
        }
    }

    pub fn about(&self, field: &str) -> Option<String> {
        let (_, message) = self.fields.iter().find(|(name, _)| name == field)?;
        Some(message.clone())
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
        Self::new(error.to_string())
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

    #[test]
    fn a_quantity_is_a_whole_number_that_the_shop_sells() {
        assert_eq!(
            [" 2 ", "07", "99"].map(parse_quantity),
            [Some(2), Some(7), Some(99)]
        );
        for text in ["", "0", "-1", "100", "1.5", "two", "99999999999999999999"] {
            assert_eq!(parse_quantity(text), None, "{text}");
        }
    }
}
