//! The two changes that an order allows: its note, and cancelling it.
//!
//! Every check is made inside the dedup guard. Only there is it known that no earlier run of the
//! submission committed, so that it is true to say that it did nothing.

use onceform::Submission;
use onceform::sql::{self, Advance, Deduped, Failure, Save, StateMachine, Version};
use sqlx::AnyConnection;

use super::input::check_note;
use super::{CHANGES, Customer, Sent};
use crate::model::{Order, ShopError};

pub const PLACED: &str = "placed";
pub const CANCELLED: &str = "cancelled";

const STATE: StateMachine = StateMachine::new(
    "shop_orders_v1",
    "state",
    "number = ? AND visitor = ?",
    &[(PLACED, CANCELLED)],
);
const NOTE: Version = Version::new(
    "shop_orders_v1",
    "note_version",
    "number = ? AND visitor = ? AND state = ?",
);

/// The answer of work that changed nothing: a refusal, or a success if all was already as asked.
/// It leaves the dedup guard as an error, so that no row is kept and the token stays free.
type Unchanged<T> = Failure<Result<T, ShopError>>;

fn refuse<T>(error: ShopError) -> Unchanged<T> {
    Failure::Refused(Err(error))
}

fn answer<T>(
    submission: &Submission,
    outcome: Result<Deduped<T>, Unchanged<T>>,
) -> Result<T, ShopError> {
    match outcome {
        Ok(changed) => Ok(changed.value),
        Err(Failure::Refused(answer)) => {
            submission.did_nothing();
            answer
        }
        // The guard has told the submission whether this may have committed.
        Err(Failure::Sql(error)) => Err(error.into()),
    }
}

impl Customer {
    /// Saves the note over one of the versions that the person has `seen`, and gives its version.
    pub async fn save_note(
        &self,
        submission: &Submission,
        number: &str,
        seen: &[i64],
        note: &str,
    ) -> Result<i64, ShopError> {
        self.record(Sent::Change {
            number: number.into(),
        });
        let saved = CHANGES.run(&self.shop.pool, submission, |tx| {
            Box::pin(async move {
                let order = self.own_order(tx, number).await?;
                if order.cancelled {
                    return Err(refuse(ShopError::conflict(
                        "This order was cancelled and refunded, so it can't take a note.",
                    )));
                }
                let note = check_note(note).map_err(refuse)?;
                if note == order.note {
                    return Err(Failure::Refused(Ok(order.note_version)));
                }
                if !seen.contains(&order.note_version) {
                    return Err(refuse(clash(&order)));
                }
                let key = (number, &self.visitor, PLACED);
                match NOTE
                    .save(&mut *tx, &key, order.note_version, "note = ?", &(&note,))
                    .await?
                {
                    Save::Saved { version } => Ok(version),
                    // It changed since the read above. This has the guard start again.
                    Save::Conflict { .. } | Save::Missing => {
                        Err(sql::Error::Contended(None).into())
                    }
                }
            })
        });
        answer(submission, saved.await)
    }

    /// Only the request that moves the order to cancelled refunds it.
    pub async fn cancel_order(
        &self,
        submission: &Submission,
        number: &str,
        confirmed: bool,
    ) -> Result<(), ShopError> {
        self.record(Sent::Change {
            number: number.into(),
        });
        let cancelled = CHANGES.run(&self.shop.pool, submission, |tx| {
            Box::pin(async move {
                let order = self.own_order(tx, number).await?;
                if !confirmed && !order.cancelled {
                    return Err(refuse(ShopError::invalid(
                        "Nothing was cancelled. Tick “Yes, cancel this order” first. \
                         If you don't see that box, reload the page.",
                    )));
                }
                match STATE
                    .advance(&mut *tx, &(number, &self.visitor), CANCELLED)
                    .await?
                {
                    Advance::Advanced => Ok(self.refund(tx, order.total_cents).await?),
                    Advance::AlreadyThere => Err(Failure::Refused(Ok(()))),
                    Advance::NotAllowed { .. } | Advance::Missing => Err(refuse(
                        ShopError::conflict("This order can no longer be cancelled."),
                    )),
                }
            })
        });
        answer(submission, cancelled.await)
    }

    async fn own_order<T>(
        &self,
        db: &mut AnyConnection,
        number: &str,
    ) -> Result<Order, Unchanged<T>> {
        self.find_order(db, number).await?.ok_or_else(|| {
            refuse(ShopError::invalid(
                "You have no order with that number. Reload the page to see your orders.",
            ))
        })
    }
}

fn clash(current: &Order) -> ShopError {
    let message = match current.note.as_str() {
        "" => "The note was removed elsewhere. Save again to put yours in its place.".to_owned(),
        note => format!(
            "The note was changed elsewhere to “{note}”. Save again to replace that with yours."
        ),
    };
    ShopError {
        note_version: Some(current.note_version),
        ..ShopError::conflict(message)
    }
}
