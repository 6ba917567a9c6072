//! A checkout that charges, books and mails: as a flow, and as a handler that needs its sender.
//!
//! Both answer with the charge's id, or with [`NO_CHARGE`].

use std::{convert::Infallible, sync::Arc};

use axum::{Form, Json, Router, extract::State, http::StatusCode};
use onceform::{
    Onceform, Submission,
    sql::{self, Halt, Steps},
};
use sqlx::{Sqlite, SqliteConnection};

use super::{App, DEDUP, Fields, RESUMABLE};
use crate::{bank::CHARGES, effects::Effect};

pub const NO_CHARGE: i64 = 0;

pub(super) async fn flow(once: &Onceform, app: &Arc<App>) -> Router<Arc<App>> {
    let shared = app.clone();
    let checkout = move |steps, fields| checkout(steps, fields, shared.clone());
    let flow = once.flow("checkout", &app.pool, checkout).start();
    flow.migrate().await.expect("the flows' table");
    let guard = flow.clone();
    let pay = async move |submission: Submission, Form(fields): Form<Fields>| {
        let paid = flow.run(&submission, fields).await;
        paid.map(Json).or(Err(StatusCode::SERVICE_UNAVAILABLE))
    };
    once.route(RESUMABLE, pay).resumable(guard).into()
}

async fn checkout(mut steps: Steps<Sqlite>, fields: Fields, app: Arc<App>) -> Result<i64, Halt> {
    let (fields, app) = (&fields, &app);
    let Some(id) = steps.call("charge", |key| charge(app, key, fields)).await? else {
        steps.did_nothing();
        return Ok(NO_CHARGE);
    };
    fields.work().await;
    steps
        .transaction("book", |tx| Box::pin(book(tx, id, fields)))
        .await?;
    steps.at_most_once("mail", || mail(app, id, fields)).await?;
    Ok(id)
}

/// The control: a resumable route that gives the bank an outgoing key, and books under dedup.
pub(super) async fn recipe(
    State(app): State<Arc<App>>,
    submission: Submission,
    Form(fields): Form<Fields>,
) -> Result<Json<i64>, StatusCode> {
    let charged = charge(&app, submission.outgoing_key("charge"), &fields).await;
    let charged = charged.inspect_err(|_| submission.uncertain());
    let Some(id) = charged.or(Err(StatusCode::SERVICE_UNAVAILABLE))? else {
        submission.did_nothing();
        return Ok(Json(NO_CHARGE));
    };
    fields.work().await;
    let fields = &fields;
    let booked = DEDUP.run(&app.pool, &submission, |tx| Box::pin(book(tx, id, fields)));
    if !booked
        .await
        .or(Err(StatusCode::SERVICE_UNAVAILABLE))?
        .replayed
    {
        let Ok(()) = mail(&app, id, fields).await;
    }
    Ok(Json(id))
}

async fn charge(app: &App, key: String, fields: &Fields) -> Result<Option<i64>, String> {
    let Fields {
        submission, cents, ..
    } = fields;
    let request = format!("key={key}&submission={submission}&cents={cents}");
    let answer = app.bank.request(CHARGES, None, Some(request)).await;
    answer.map_err(|failure| format!("{failure:?}"))
}

async fn book(tx: &mut SqliteConnection, charge: i64, fields: &Fields) -> Result<(), sql::Error> {
    let insert = sqlx::query("INSERT INTO bookings VALUES (?, ?, ?)").bind(charge);
    let insert = insert
        .bind(fields.submission.cast_signed())
        .bind(fields.cents);
    Ok(insert.execute(tx).await.map(drop)?)
}

async fn mail(app: &App, charge: i64, fields: &Fields) -> Result<(), Infallible> {
    app.ledger.append(Effect {
        submission: fields.submission,
        run: charge,
    });
    Ok(())
}
