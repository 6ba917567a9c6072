//! Field errors from the `validator` crate.

use validator::{ValidationError, ValidationErrors, ValidationErrorsKind};

use super::FieldErrors;

/// Where `validator` puts the errors of a whole struct.
const WHOLE: &str = "__all__";

/// Nested fields get the names that forms give them, such as `items[0][name]`. A rule with no
/// `message` gets an English one.
impl From<ValidationErrors> for FieldErrors {
    fn from(found: ValidationErrors) -> Self {
        let mut errors = Self::new();
        collect(&found, "", &mut errors);
        errors.0.sort();
        errors
    }
}

fn collect(found: &ValidationErrors, parent: &str, errors: &mut FieldErrors) {
    for (field, kind) in found.errors() {
        let name = match (parent, &**field) {
            (_, WHOLE) => parent.to_owned(),
            ("", field) => field.to_owned(),
            (_, field) => format!("{parent}[{field}]"),
        };
        match kind {
            ValidationErrorsKind::Field(broken) => {
                broken
                    .iter()
                    .for_each(|rule| errors.add(&name, message(rule)));
            }
            ValidationErrorsKind::Struct(inner) => collect(inner, &name, errors),
            ValidationErrorsKind::List(items) => {
                for (index, inner) in items {
                    collect(inner, &format!("{name}[{index}]"), errors);
                }
            }
        }
    }
}

/// The crate's own text is for developers, and quotes the value, which may be a secret.
fn message(rule: &ValidationError) -> String {
    if let Some(message) = &rule.message {
        return message.to_string();
    }
    let bounds = match (rule.params.get("min"), rule.params.get("max")) {
        (Some(min), Some(max)) => Some(format!("from {min} to {max}")),
        (Some(min), None) => Some(format!("at least {min}")),
        (None, Some(max)) => Some(format!("at most {max}")),
        (None, None) => None,
    };
    match (&*rule.code, bounds) {
        ("required", _) => "Fill this in.".into(),
        ("email", _) => "Enter an email address.".into(),
        ("url", _) => "Enter a web address.".into(),
        ("range", Some(bounds)) => format!("This must be {bounds}."),
        ("length", Some(bounds)) => format!("Its length must be {bounds}."),
        _ => "This is not valid.".into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_name_fields_as_a_form_does_and_never_quote_a_value() {
        let mut short = ValidationError::new("length");
        short.add_param("min".into(), &8);
        short.add_param("value".into(), &"hunter2");
        let mut guest = ValidationErrors::new();
        guest.add("password", short);
        let mut found = ValidationErrors::new();
        found.add(
            "seats",
            ValidationError::new("range").with_message("Too many.".into()),
        );
        found.add(WHOLE, ValidationError::new("custom"));
        let guests = ValidationErrorsKind::List([(1, Box::new(guest))].into());
        found.errors_mut().insert("guests".into(), guests);
        let expected = FieldErrors::new()
            .with("", "This is not valid.")
            .with("guests[1][password]", "Its length must be at least 8.")
            .with("seats", "Too many.");
        assert_eq!(FieldErrors::from(found), expected);
    }
}
