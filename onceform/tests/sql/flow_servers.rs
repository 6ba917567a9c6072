//! Servers that run a checkout flow, each on a runtime of its own, so that one can die or freeze.

use std::{
    collections::HashMap,
    sync::{Arc, LazyLock},
    time::Duration,
};

use onceform::{
    Onceform, RunError, Secret,
    sql::{Error, Flow, FlowBuilder, Halt, Steps},
    store::MemoryStore,
};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use sqlx::{Any, AnyPool, Executor};
use testbed::eventually;
use tokio::runtime::{self, Runtime};

use crate::{database::Database, support::*};

pub const LEASE: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Order {
    pub card: String,
    pub seats: i64,
}

pub fn order(card: &str, seats: i64) -> Order {
    let card = card.into();
    Order { card, seats }
}

/// What goes wrong at a point in the checkout.
#[derive(Clone, Copy, PartialEq)]
pub enum Trouble {
    /// The next server to reach it waits there, and goes on renewing its lease.
    Hang,
    /// The next server to reach it stops altogether, until the trouble is cleared.
    Freeze,
    Fail,
    Panic,
}

/// All that the servers share.
pub struct World {
    pub url: String,
    pub pool: AnyPool,
    pub store: Mutex<MemoryStore>,
    /// The bank's first answer to each key, with the order that it came with.
    pub bank: Mutex<HashMap<String, Order>>,
    events: Mutex<Vec<&'static str>>,
    troubles: Mutex<HashMap<&'static str, (Trouble, bool)>>,
}

impl World {
    pub async fn new(db: &Database) -> Arc<Self> {
        Self::empty(db.url.clone(), db.pool().await)
    }

    /// Another world in the same database, which is emptied.
    pub async fn afresh(&self) -> Arc<Self> {
        let empty = "DELETE FROM effects; DROP TABLE IF EXISTS onceform_flows";
        self.pool.execute(empty).await.unwrap();
        Self::empty(self.url.clone(), self.pool.clone())
    }

    fn empty(url: String, pool: AnyPool) -> Arc<Self> {
        Arc::new(Self {
            url,
            pool,
            store: Mutex::default(),
            bank: Mutex::default(),
            events: Mutex::default(),
            troubles: Mutex::default(),
        })
    }

    pub fn cause(&self, point: &'static str, trouble: Trouble) {
        self.troubles.lock().insert(point, (trouble, false));
    }

    pub fn clear(&self, point: &str) {
        self.troubles.lock().remove(point);
    }

    pub fn count(&self, point: &str) -> usize {
        self.events.lock().iter().filter(|it| **it == point).count()
    }

    pub async fn reached(&self, point: &str) {
        eventually(point, || async { (self.count(point) > 0).then_some(()) }).await;
    }

    pub async fn rows(&self, query: &'static str, wanted: i64) {
        let matches = || async { (number(&self.pool, query).await == wanted).then_some(()) };
        eventually(query, matches).await;
    }

    pub async fn finished(&self) {
        self.rows("SELECT COUNT(*) FROM onceform_flows WHERE state < 4", 0)
            .await;
    }

    pub async fn bookings(&self) -> Vec<String> {
        let names = sqlx::query_scalar("SELECT name FROM effects");
        names.fetch_all(&self.pool).await.unwrap()
    }

    pub async fn pass(&self, point: &'static str) -> Result<(), Error> {
        self.events.lock().push(point);
        let trouble = (self.troubles.lock().get_mut(point))
            .map(|(trouble, taken)| (*trouble, std::mem::replace(taken, true)));
        let lasts = || self.troubles.lock().contains_key(point);
        match trouble {
            Some((Trouble::Fail, _)) => return Err(Error::Busy),
            Some((Trouble::Panic, _)) => panic!("the flow panics, as the test asked"),
            Some((Trouble::Hang, false)) => {
                eventually(point, || async { (!lasts()).then_some(()) }).await
            }
            Some((Trouble::Freeze, false)) => {
                while lasts() {
                    std::thread::sleep(Duration::from_millis(5));
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Whether the card was good.
    async fn charge(&self, key: String, order: &Order) -> Result<bool, Error> {
        let first = self.bank.lock().entry(key).or_insert(order.clone()).clone();
        self.pass("charging").await?;
        Ok(first.card != "declined")
    }
}

/// The card `careful` gets its mail at most once, and `eager` is answered before its mail.
async fn checkout(mut steps: Steps<Any>, order: Order, world: Arc<World>) -> Result<String, Halt> {
    let (world, booking) = (&world, &format!("{} seats", order.seats));
    let _ = world.pass("accepted").await;
    if !steps
        .call("charge", |key| world.charge(key, &order))
        .await?
    {
        steps.did_nothing();
        return Ok("declined".into());
    }
    let _ = world.pass("charged").await;
    let book = steps.transaction("book", |tx| {
        Box::pin(async move {
            effect(tx, booking).await?;
            world.pass("booking").await
        })
    });
    match order.card.as_str() {
        "careless" => drop(book.await),
        _ => book.await?,
    }
    let _ = world.pass("booked").await;
    if order.card == "eager" {
        steps.answer_early(booking)?;
    }
    match order.card.as_str() {
        "careful" => _ = steps.at_most_once("mail", || world.pass("mailing")).await?,
        "looping" => {
            steps
                .at_least_once("book", || world.pass("mailing"))
                .await?
        }
        _ => {
            steps
                .at_least_once("mail", || world.pass("mailing"))
                .await?
        }
    }
    let _ = world.pass("mailed").await;
    Ok(booking.clone())
}

pub type Checkout = Flow<Any, Order, String>;
pub type Settings = FlowBuilder<Any, Order, String>;

/// Dropping it ends its tasks where they stand.
pub struct Server {
    runtime: Option<Runtime>,
    pub world: Arc<World>,
    pub once: Onceform,
    pub flow: Checkout,
}

static SECRET: LazyLock<Secret> = LazyLock::new(Secret::random);

impl Server {
    pub async fn start(world: &Arc<World>) -> Self {
        Self::with(world, &world.url, |flow| flow).await
    }

    pub async fn with(
        world: &Arc<World>,
        url: &str,
        settings: impl FnOnce(Settings) -> Settings + Send + 'static,
    ) -> Self {
        let mut runtime = runtime::Builder::new_multi_thread();
        let runtime = runtime.worker_threads(1).enable_all().build().unwrap();
        let (shared, world, url) = (world.clone(), world.clone(), url.to_owned());
        let start = runtime.spawn(async move {
            let once = Onceform::builder(world.store.lock().clone(), SECRET.clone())
                .lease(LEASE)
                .wait(LEASE)
                .keep_receipts(Duration::from_secs(60))
                .build();
            let flow = once.flow("checkout", &pool_of(4, &url).await, move |steps, order| {
                checkout(steps, order, world.clone())
            });
            let flow = settings(flow.first_pause(Duration::from_millis(20))).start();
            flow.migrate().await.unwrap();
            (once, flow)
        });
        let (once, flow) = start.await.unwrap();
        let runtime = Some(runtime);
        Self {
            runtime,
            world: shared,
            once,
            flow,
        }
    }

    /// Starts the one submission that there is, at once.
    pub fn send(
        &self,
        order: Order,
    ) -> impl Future<Output = Result<String, RunError<Error>>> + use<> {
        let flow = self.flow.clone();
        let run = self.once.run_resumable(
            flow.clone(),
            "orders",
            "1",
            &order.clone(),
            move |submission| flow.run(&submission, order),
        );
        let run = self.runtime.as_ref().unwrap().spawn(run);
        async { run.await.unwrap().map(|ran| ran.value) }
    }

    /// Sends for as long as the answer says to.
    pub async fn settle(&self, order: Order) -> Result<String, RunError<Error>> {
        let settled = || async {
            let answer = self.send(order.clone()).await;
            let open = matches!(answer, Err(RunError::InProgress | RunError::Unavailable(_)));
            (!open).then_some(answer)
        };
        eventually("the submission is settled", settled).await
    }

    pub async fn kill(mut self) {
        let runtime = self.runtime.take();
        // Its connections close with it, once its tasks can no longer use them.
        let end = tokio::task::spawn_blocking(move || drop((runtime, self)));
        end.await.unwrap();
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}
