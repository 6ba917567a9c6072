//! Renders the page, and the parts of it that htmx swaps.

use std::sync::LazyLock;

use axum::{http::StatusCode, response::Html};
use minijinja::{Environment, Value, context};
use onceform::{Page, Refusal};

use crate::{
    Answer,
    bookings::{Booking, TOURS},
};

static TEMPLATES: LazyLock<Environment> = LazyLock::new(|| {
    let mut templates = Environment::new();
    for (name, source) in [
        ("home.html", include_str!("templates/home.html")),
        ("tour.html", include_str!("templates/tour.html")),
        ("bookings.html", include_str!("templates/bookings.html")),
        ("booked.html", include_str!("templates/booked.html")),
    ] {
        templates.add_template(name, source).expect(name);
    }
    templates
});

pub fn home(page: &Page, own: &[Booking]) -> Answer<Html<String>> {
    let tours: Result<Vec<_>, _> = TOURS.map(|number| tour(page, number)).collect();
    render(
        "home.html",
        context! { tours => tours?, bookings => rows(page, own)? },
    )
}

/// The tour with a fresh form, and the list of bookings.
pub fn booked(page: &Page, number: u32, own: &[Booking]) -> Answer<Html<String>> {
    let (tour, bookings) = (tour(page, number)?, rows(page, own)?);
    render("booked.html", context! { tour, bookings })
}

pub fn bookings(page: &Page, own: &[Booking]) -> Answer<Html<String>> {
    render("bookings.html", context! { bookings => rows(page, own)? })
}

fn tour(page: &Page, number: u32) -> Result<Value, Refusal> {
    let action = format!("/tours/{number}/book");
    // Without a script, a form with wrong fields comes back here with what was typed.
    let rejected = page.rejected(&action);
    let field = |name, usual| {
        context! {
            value => rejected.and_then(|form| form.value(name)).unwrap_or(usual),
            error => rejected.and_then(|form| form.error(name)),
        }
    };
    Ok(context! {
        number,
        name => field("name", ""),
        seats => field("seats", "1"),
        ..form(page, &action)?
    })
}

fn rows(page: &Page, own: &[Booking]) -> Result<Vec<Value>, Refusal> {
    let row = |booking: &Booking| {
        let action = format!("/bookings/{}/cancel", booking.number);
        let cancel = (!booking.cancelled).then(|| form(page, &action));
        Ok(context! { cancel => cancel.transpose()?, ..Value::from_serialize(booking) })
    };
    own.iter().map(row).collect()
}

/// The script needs no token in the HTML. With one, a browser that has no script needs one click.
fn form(page: &Page, action: &str) -> Result<Value, Refusal> {
    // The action holds only digits and the app's own text.
    let [hidden, action] =
        [page.hidden_fields(action)?, action.into()].map(Value::from_safe_string);
    Ok(context! { action, hidden })
}

fn render(name: &str, values: Value) -> Answer<Html<String>> {
    let html = TEMPLATES
        .get_template(name)
        .and_then(|it| it.render(values));
    Ok(Html(html.map_err(|error| {
        (StatusCode::INTERNAL_SERVER_ERROR, error.to_string())
    })?))
}
