//! Checks on what a person typed.

use onceform::FieldErrors;

use crate::model::{Draft, Order, Product, ShopError};
use crate::quantity::{MAX_QUANTITY, parse_quantity};

/// The width of the text columns, in characters.
const MAX_TEXT: usize = 200;

impl Draft {
    /// Reports every wrong field at once.
    pub(super) fn to_order(&self, number: &str) -> Result<Order, ShopError> {
        let mut errors = FieldErrors::new();
        let product =
            Product::find(&self.product).ok_or_else(|| "Choose one of the products.".to_owned());
        let quantity = parse_quantity(&self.quantity)
            .ok_or_else(|| format!("Enter a number from 1 to {MAX_QUANTITY}."));
        match (
            accept(&mut errors, "product", product),
            accept(&mut errors, "quantity", quantity),
            accept(
                &mut errors,
                "name",
                required("name", &self.name, "Enter your name."),
            ),
            accept(
                &mut errors,
                "address",
                required("address", &self.address, "Enter the address to deliver to."),
            ),
        ) {
            (Some(product), Some(quantity), Some(name), Some(address)) => Ok(Order {
                number: number.to_owned(),
                product: product.name.to_owned(),
                quantity,
                total_cents: product.cents * quantity,
                name,
                address,
                note: String::new(),
                note_version: 0,
                cancelled: false,
            }),
            _ => Err(errors.into()),
        }
    }
}

pub fn check_note(note: &str) -> Result<String, ShopError> {
    let mut errors = FieldErrors::new();
    accept(&mut errors, "note", line("note", note)).ok_or_else(|| errors.into())
}

fn accept<T>(errors: &mut FieldErrors, field: &str, value: Result<T, String>) -> Option<T> {
    value.map_err(|message| errors.add(field, message)).ok()
}

fn required(field: &str, text: &str, if_empty: &str) -> Result<String, String> {
    Some(line(field, text)?)
        .filter(|line| !line.is_empty())
        .ok_or_else(|| if_empty.to_owned())
}

/// Makes one line of any text. Pasted line ends become spaces, as does NUL, which PostgreSQL refuses.
fn line(field: &str, text: &str) -> Result<String, String> {
    let line = text
        .replace("\r\n", " ")
        .replace(char::is_control, " ")
        .trim()
        .to_owned();
    match line.chars().count() {
        0..=MAX_TEXT => Ok(line),
        length => Err(format!(
            "Use at most {MAX_TEXT} characters for the {field}. This has {length}."
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_wrong_field_is_reported_at_once() {
        let draft = Draft {
            product: "tea".into(),
            quantity: "0".into(),
            name: " \t".into(),
            address: "x".repeat(201),
        };
        let error = draft.to_order("1").unwrap_err();
        let fields: Vec<_> = error.fields.iter().map(|(name, _)| name).collect();
        assert_eq!(fields, ["product", "quantity", "name", "address"]);
    }

    #[test]
    fn text_becomes_one_line_and_is_measured_in_characters() {
        assert_eq!(line("note", " a\r\nb\0c\n").unwrap(), "a b c");
        assert_eq!(line("note", &"門".repeat(200)).unwrap().len(), 600);
    }
}
