//! What a person entered and which button they chose, without what changes by itself.

use bytes::Bytes;

use crate::{
    http::request::{Field, Fields, Value},
    protocol::changes_by_itself,
};

/// Hashes the fields that count.
pub(super) fn hash(fields: &Fields, ignored: &[String]) -> [u8; 32] {
    let all: Vec<&Field> = fields.iter().collect();
    let counted = all.iter().enumerate().filter_map(|(index, &field)| {
        let name = String::from_utf8_lossy(&field.name);
        if changes_by_itself(&name) || ignored.iter().any(|other| *other == name) {
            return None;
        }
        // The names say which image button it was, and the values only where it was hit.
        let mut pairs = all[index.saturating_sub(1)..]
            .windows(2)
            .take(1 + index.min(1));
        Some(match pairs.any(are_coordinates) {
            true => Field {
                name: field.name.clone(),
                value: Value::Text(Bytes::new()),
            },
            false => field.clone(),
        })
    });
    let mut canonical = Vec::new();
    counted
        .collect::<Fields>()
        .write_meaning(true, &mut canonical);
    blake3::hash(&canonical).into()
}

/// An image button sends `NAME.x` and then `NAME.y`, or just `x` and `y`, as whole numbers.
fn are_coordinates(pair: &[&Field]) -> bool {
    fn button(field: &Field, axis: u8) -> Option<&[u8]> {
        let Value::Text(text) = &field.value else {
            return None;
        };
        str::from_utf8(text).ok()?.parse::<i32>().ok()?;
        let name = field.name.strip_suffix(&[axis])?;
        (name.is_empty() || name.ends_with(b".")).then_some(name)
    }
    button(pair[0], b'x').is_some_and(|name| button(pair[1], b'y') == Some(name))
}
