//! Interleaved samples and their medians.

use std::{
    cell::Cell,
    time::{Duration, Instant},
};

use anyhow::Result;
use futures_util::{TryStreamExt, stream::FuturesUnordered};

/// How long and how often to sample.
pub struct Bench {
    scale: f64,
    rounds: usize,
}

impl Bench {
    pub fn new(scale: f64, rounds: usize) -> Self {
        Self { scale, rounds }
    }

    /// A sample's usual length, scaled as the user asked.
    pub fn seconds(&self, seconds: f64) -> Duration {
        Duration::from_secs_f64(seconds * self.scale)
    }

    /// Samples every side once per round, starting each round one side further on, so that drift
    /// in the machine falls on all alike.
    pub async fn interleave<S, T, const N: usize>(
        &self,
        sides: [S; N],
        sample: impl AsyncFn(&S) -> Result<T>,
    ) -> Result<[Samples<T>; N]> {
        let mut samples = [(); N].map(|()| Samples(Vec::new()));
        for round in 0..self.rounds {
            for turn in 0..N {
                let side = (round + turn) % N;
                samples[side].0.push(sample(&sides[side]).await?);
            }
        }
        Ok(samples)
    }
}

/// One side's samples.
pub struct Samples<T>(Vec<T>);

impl<T> Samples<T> {
    pub fn median_of(&self, figure: impl Fn(&T) -> f64) -> f64 {
        percentile(self.0.iter().map(figure).collect(), 50)
    }
}

impl Samples<f64> {
    pub fn median(&self) -> f64 {
        self.median_of(|&figure| figure)
    }
}

pub fn percentile(mut values: Vec<f64>, percent: usize) -> f64 {
    values.sort_by(f64::total_cmp);
    let index = values.len() * percent / 100;
    values.get(index).copied().unwrap_or(f64::NAN)
}

/// Operations per second, with `tasks` at a time for `length`. Each gets a number, from zero up.
pub async fn rate(
    tasks: usize,
    length: Duration,
    operation: impl AsyncFn(u64) -> Result<()>,
) -> Result<f64> {
    let started = Instant::now();
    let count = Cell::new(0);
    all((0..tasks).map(async |_| {
        while started.elapsed() < length {
            operation(count.replace(count.get() + 1)).await?;
        }
        Ok(())
    }))
    .await?;
    Ok(count.get() as f64 / started.elapsed().as_secs_f64())
}

/// Runs all at once, polling only those that were woken.
pub async fn all(tasks: impl Iterator<Item = impl Future<Output = Result<()>>>) -> Result<()> {
    tasks.collect::<FuturesUnordered<_>>().try_collect().await
}
