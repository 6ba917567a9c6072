//! Field errors from the `garde` crate.

use super::FieldErrors;

/// Nested fields get the names that forms give them: `items[0].name` is `items[0][name]`.
impl From<garde::Report> for FieldErrors {
    fn from(report: garde::Report) -> Self {
        let mut errors = Self::new();
        for (path, error) in report.iter() {
            let path = path.to_string();
            let mut parts = path.split(['.', '[', ']']).filter(|part| !part.is_empty());
            let mut name = parts.next().unwrap_or_default().to_owned();
            name.extend(parts.flat_map(|part| ["[", part, "]"]));
            errors.add(name, error.message());
        }
        errors
    }
}

#[cfg(test)]
mod tests {
    use garde::{Error, Path, Report};

    use super::*;

    #[test]
    fn a_report_names_fields_as_a_form_does() {
        let mut report = Report::new();
        report.append(Path::new("seats"), Error::new("Too many."));
        report.append(Path::new("seats"), Error::new("Not even."));
        report.append(
            Path::new("guests").join(1usize).join("name"),
            Error::new("Empty."),
        );
        report.append(Path::empty(), Error::new("Sold out."));
        let expected = FieldErrors::new()
            .with("order[seats]", "Too many. Not even.")
            .with("order[guests][1][name]", "Empty.")
            .with("", "Sold out.");
        assert_eq!(FieldErrors::from(report).under("order"), expected);
    }
}
