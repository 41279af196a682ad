//! A queue with one server, simulated on the virtual clock: months pass in a moment.
//!
//! Arrivals and services take exponentially distributed times (an M/M/1 queue), so theory gives
//! the mean wait, and the simulation can be checked against it.
//!
//! `cargo run --release --example queue_simulation -- --arrival 60s --service 45s`

use std::num::NonZeroU32;
use std::time::Duration;

use clap::error::ErrorKind;
use clap::{CommandFactory, Parser};
use fastrand::Rng;
use fred_executor::time::{Clock, Instant, sleep};
use fred_executor::{Executor, spawn};
use fred_sync::mpsc;
use humantime::parse_duration;

/// Simulates a queue, and compares its mean wait with the M/M/1 formula.
#[derive(Clone, Copy, Parser)]
#[command(name = "queue_simulation")]
struct Shop {
    /// The mean time between two arrivals
    #[arg(long, default_value = "60s", value_parser = parse_duration)]
    arrival: Duration,
    /// The mean time to serve a customer
    #[arg(long, default_value = "45s", value_parser = parse_duration)]
    service: Duration,
    /// How many customers come
    #[arg(long, default_value = "1000000")]
    customers: NonZeroU32,
    /// The same seed gives the same run
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

#[derive(Debug, PartialEq)]
struct Report {
    mean_wait: Duration,
    simulated: Duration,
}

impl Shop {
    /// The mean wait before service in the long run. `None` if the queue grows without end.
    fn expected_wait(self) -> Option<Duration> {
        let load = self.service.div_duration_f64(self.arrival);
        (load < 1.0).then(|| self.service.mul_f64(load / (1.0 - load)))
    }

    fn simulate(self) -> Report {
        let executor = Executor::builder().clock(Clock::Virtual).build();
        executor.run(self.open())
    }

    async fn open(self) -> Report {
        let mut rng = Rng::with_seed(self.seed);
        let (door, mut queue) = mpsc::unbounded_channel();
        spawn(self.send_customers(door, rng.fork()));
        let (opened, mut waited) = (Instant::now(), Duration::ZERO);
        while let Some(arrived) = queue.recv().await {
            waited += arrived.elapsed();
            sleep(exponential(self.service, &mut rng)).await;
        }
        Report {
            mean_wait: waited / self.customers.get(),
            simulated: opened.elapsed(),
        }
    }

    async fn send_customers(self, door: mpsc::UnboundedSender<Instant>, mut rng: Rng) {
        for _ in 0..self.customers.get() {
            sleep(exponential(self.arrival, &mut rng)).await;
            door.send(Instant::now()).expect("the shop is open");
        }
    }

    /// Whether the run fits well within the 292 years that an `Instant` can count.
    fn fits_the_clock(self) -> bool {
        const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);
        // Allows for a few customers who take far longer than the mean.
        let customers = self.customers.get().saturating_add(1000);
        self.arrival.saturating_mul(customers) < 250 * YEAR
    }
}

fn exponential(mean: Duration, rng: &mut Rng) -> Duration {
    mean.mul_f64((1.0 - rng.f64()).recip().ln())
}

fn main() {
    let shop = Shop::parse();
    let refuse = |why| Shop::command().error(ErrorKind::ValueValidation, why);
    let Some(expected) = shop.expected_wait() else {
        refuse("the queue would grow without end: make --service shorter than --arrival").exit()
    };
    if !shop.fits_the_clock() {
        refuse("that is centuries of virtual time: lower --customers or --arrival").exit()
    }
    let start = std::time::Instant::now();
    let report = shop.simulate();
    let days = report.simulated.as_secs_f64() / (24.0 * 3600.0);
    println!("simulated {days:.1} days in {:.1?}", start.elapsed());
    println!(
        "mean wait {:.1?}, in theory {expected:.1?}",
        report.mean_wait
    );
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shop(options: &str) -> Shop {
        Shop::parse_from(["shop"].into_iter().chain(options.split(' ')))
    }

    #[test]
    fn the_mean_wait_matches_the_formula() {
        for (service, seconds) in [("20s", 10.0), ("40s", 80.0)] {
            let shop = shop(&format!("--service {service} --customers 100000"));
            assert!((shop.expected_wait().unwrap().as_secs_f64() - seconds).abs() < 1e-6);
            let wait = shop.simulate().mean_wait.as_secs_f64();
            assert!((wait / seconds - 1.0).abs() < 0.05, "{wait} s");
        }
    }

    #[test]
    fn the_seed_alone_decides_the_run() {
        let run = |seed| shop(&format!("--customers 500 --seed {seed}")).simulate();
        assert_eq!(run(7), run(7));
        assert_ne!(run(7), run(8));
    }

    #[test]
    fn a_run_with_no_answer_is_recognized() {
        assert_eq!(shop("--service 60s").expected_wait(), None);
        assert_eq!(shop("--arrival 0s --service 0s").expected_wait(), None);
        assert!(shop("--seed 1").fits_the_clock() && !shop("--arrival 1day").fits_the_clock());
    }
}
