//! A campaign from start to report.

use std::{
    num::NonZeroU64,
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use futures_util::future::join_all;
use rand::{SeedableRng, rngs::StdRng};
use testbed::Pair;
use tokio::{
    sync::{Semaphore, watch},
    task::JoinSet,
};

use crate::{
    app::Guard,
    bank::Bank,
    browser::Browser,
    checker::{self, History},
    effects::{self, Ledger},
    faults::{self, Fault, ServerFault},
    fleet::Server,
    person::{Habits, Person},
    report::Report,
};

const SERVERS: usize = 3;
/// How many people per site are busy with a form at once.
const CROWD: usize = 96;
const LEASE: Duration = Duration::from_millis(1500);
const BROWSER_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Campaign {
    /// The campaign's own program, which is also the server.
    pub program: PathBuf,
    pub seed: u64,
    /// The least that are made. More follow for as long as faults remain.
    pub submissions: u64,
    pub faults: u64,
    /// Independent sets of servers and Redis, which keep the machine busy while one is down.
    pub sites: NonZeroU64,
    pub guard: Guard,
    /// Whether every fault is a SIGTERM and a restart, so that every submission must succeed.
    pub rolling_restarts: bool,
}

impl Campaign {
    pub async fn run(&self) -> Report {
        let started = Instant::now();
        let mut rng = StdRng::seed_from_u64(self.seed);
        let sites = (0..self.sites.get()).map(|_| {
            let (campaign, rng) = (self.clone(), StdRng::from_rng(&mut rng));
            tokio::spawn(campaign.run_site(rng))
        });
        let mut report = Report::default();
        for site in join_all(sites).await {
            report.merge(site.expect("the site ran to its end"));
        }
        report.time = started.elapsed();
        report
    }

    async fn run_site(self, mut rng: StdRng) -> Report {
        let folder = tempfile::tempdir().expect("a scratch folder");
        let pool = effects::database(folder.path());
        effects::create_tables(&pool).await;
        let mut storage = Pair::start().await;
        // Only a crash should end a lease early, and a rolling restart has none.
        let lease = LEASE * if self.rolling_restarts { 20 } else { 1 };
        let redis = storage.primary.addr();
        let bank = Bank::start().await;
        let start = |_| {
            Server::start(
                &self.program,
                redis,
                Some(bank.address),
                folder.path(),
                self.guard,
                lease,
            )
        };
        let servers = join_all((0..SERVERS).map(start)).await;
        let fronts = servers.iter().map(|server| server.front.addr()).collect();
        let crowd = Arc::new(Crowd {
            browser: Browser::new(fronts, BROWSER_PATIENCE),
            ledger: Ledger::open(folder.path()),
            draw: match self.guard.takes_payments() {
                true => Habits::draw_payer,
                false => Habits::draw,
            },
        });

        let submissions = self.submissions.div_ceil(self.sites.get());
        let count = self.faults.div_ceil(self.sites.get()) as usize;
        let plan = match self.rolling_restarts {
            true => vec![Fault::Server(ServerFault::Drain); count],
            false => faults::deal(count, &mut rng),
        };
        let (progress, calm) = (watch::Sender::new(0), watch::Sender::new(false));
        let habits = StdRng::from_rng(&mut rng);
        let (histories, ()) =
            tokio::join!(crowd.submit(submissions, habits, &progress, &calm), async {
                inflict(&plan, submissions, &progress, &servers, &mut storage, rng).await;
                calm.send_replace(true);
            });

        // A request that was held back may still be running.
        join_all(servers.iter().map(Server::terminate)).await;
        if self.guard == Guard::PaymentFlow {
            finish_flows(&servers[0], &pool).await;
        }
        let (count, ledger) = (histories.len(), crowd.ledger.entries());
        let facts = match self.guard.takes_payments() {
            true => {
                let bookings = effects::bookings(&pool).await;
                checker::gather_payments(count, &ledger, &bank.charges(), &bookings)
            }
            false => checker::gather(count, &ledger, &effects::rows(&pool).await),
        };
        Report::new(&plan, &histories, &facts, self.rolling_restarts)
    }
}

/// Gives one server time for the flows that the last faults left. The checker finds any that remain.
async fn finish_flows(server: &Server, pool: &sqlx::SqlitePool) {
    server.restart(0).await;
    let until = Instant::now() + 10 * LEASE;
    while effects::unfinished_flows(pool).await > 0 && Instant::now() < until {
        tokio::time::sleep(LEASE / 10).await;
    }
    server.terminate().await;
}

/// Spreads the faults over the submissions. Servers' faults and Redis's each come one at a time,
/// and overlap with the other kind.
async fn inflict(
    plan: &[Fault],
    submissions: u64,
    progress: &watch::Sender<u64>,
    servers: &[Server],
    storage: &mut Pair,
    mut rng: StdRng,
) {
    let due = async |index: usize| {
        let mark = submissions * (index as u64 + 1) / (plan.len() as u64 + 1);
        let _ = progress.subscribe().wait_for(|&made| made >= mark).await;
    };
    let mut server_rng = StdRng::from_rng(&mut rng);
    let on_servers = async {
        for (index, fault) in plan.iter().enumerate() {
            if let Fault::Server(fault) = fault {
                due(index).await;
                fault
                    .inflict(&servers[index % SERVERS], &mut server_rng)
                    .await;
            }
        }
    };
    let on_redis = async {
        for (index, fault) in plan.iter().enumerate() {
            if let Fault::Redis(fault) = fault {
                due(index).await;
                fault.inflict(storage, servers, &mut rng).await;
            }
        }
    };
    tokio::join!(on_servers, on_redis);
}

struct Crowd {
    browser: Browser,
    ledger: Ledger,
    draw: fn(u64, &mut StdRng) -> Habits,
}

impl Crowd {
    /// Makes submissions until there have been enough and it is `calm`. Gives them by number.
    async fn submit(
        self: &Arc<Self>,
        enough: u64,
        mut rng: StdRng,
        progress: &watch::Sender<u64>,
        calm: &watch::Sender<bool>,
    ) -> Vec<History> {
        let entry = (self.draw)(0, &mut rng).entry;
        let cookie = || async { self.browser.token(&entry, None).await.ok() };
        testbed::eventually("the browser has its cookie", cookie).await;

        let turns = Arc::new(Semaphore::new(CROWD));
        let (mut people, mut histories) = (JoinSet::new(), Vec::new());
        for number in (0..).take_while(|&number| number < enough || !*calm.borrow()) {
            let turn = turns.clone().acquire_owned().await;
            let (crowd, habits) = (self.clone(), (self.draw)(number, &mut rng));
            people.spawn(async move {
                let person = Person::new(&crowd.browser, &crowd.ledger, habits);
                (number, person.submit(turn).await)
            });
            progress.send_replace(number + 1);
            while let Some(ended) = people.try_join_next() {
                histories.push(ended.expect("no panic"));
            }
        }
        histories.extend(people.join_all().await);
        histories.sort_unstable_by_key(|(number, _)| *number);
        histories.into_iter().map(|(_, history)| history).collect()
    }
}
