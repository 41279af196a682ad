//! A pipeline with back-pressure: a fast source feeds a pool of workers, which feed a slow sink.
//! The channels are bounded, so the source waits for the sink and the backlog stays small.
//!
//! `cargo run --example pipeline -- 1000 --workers 3 --capacity 4`

use std::cell::Cell;
use std::rc::Rc;

use clap::{Parser, value_parser};
use fred_executor::{run, spawn, yield_now};
use fred_sync::{mpmc, mpsc};

/// Adds up the squares of the numbers from 1 to N, in three stages.
#[derive(Parser)]
#[command(name = "pipeline")]
struct Args {
    /// How many numbers the source makes
    #[arg(default_value_t = 1_000)]
    n: u32,
    /// How many tasks square them
    #[arg(long, default_value_t = 3, value_parser = value_parser!(u16).range(1..))]
    workers: u16,
    /// How many messages each channel holds
    #[arg(long, default_value_t = 4, value_parser = value_parser!(u16).range(1..))]
    capacity: u16,
}

async fn source(count: u32, numbers: mpmc::Sender<u32>, sent: Rc<Cell<u32>>) {
    for number in 1..=count {
        if numbers.send(number).await.is_err() {
            return;
        }
        sent.set(number);
    }
}

async fn worker(numbers: mpmc::Receiver<u32>, squares: mpsc::Sender<u64>) {
    while let Some(number) = numbers.recv().await {
        if squares.send(u64::from(number).pow(2)).await.is_err() {
            return;
        }
    }
}

#[derive(Default)]
struct Report {
    sum: u128,
    /// The most numbers that had left the source and not reached the sink.
    peak_backlog: u32,
}

async fn sink(mut squares: mpsc::Receiver<u64>, sent: Rc<Cell<u32>>) -> Report {
    let (mut report, mut received) = (Report::default(), 0);
    while let Some(square) = squares.recv().await {
        received += 1;
        report.sum += u128::from(square);
        // Slow work, during which the other stages fill their channels.
        for _ in 0..10 {
            yield_now().await;
        }
        report.peak_backlog = report.peak_backlog.max(sent.get() - received);
    }
    report
}

async fn pipeline(args: Args) -> Report {
    let (numbers_in, numbers_out) = mpmc::channel(args.capacity.into());
    let (squares_in, squares_out) = mpsc::channel(args.capacity.into());
    let sent = Rc::new(Cell::new(0));
    spawn(source(args.n, numbers_in, sent.clone()));
    for _ in 0..args.workers {
        spawn(worker(numbers_out.clone(), squares_in.clone()));
    }
    // A stage ends when the senders before it are gone, so keep none here.
    drop((numbers_out, squares_in));
    sink(squares_out, sent).await
}

fn main() {
    let Report { sum, peak_backlog } = run(pipeline(Args::parse()));
    println!("The squares add up to {sum}. At most {peak_backlog} numbers were under way at once.");
}

#[cfg(test)]
mod tests {
    use super::*;

    fn report(n: u32, workers: u16, capacity: u16) -> Report {
        run(pipeline(Args {
            n,
            workers,
            capacity,
        }))
    }

    #[test]
    fn every_number_arrives_once() {
        assert_eq!(report(0, 3, 4).sum, 0);
        assert_eq!(report(100, 1, 1).sum, 338_350);
        assert_eq!(report(100, 7, 2).sum, 338_350);
    }

    #[test]
    fn the_backlog_is_what_the_channels_and_the_workers_hold() {
        assert_eq!(report(2_000, 3, 4).peak_backlog, 4 + 3 + 4);
        assert!(report(2_000, 3, 2_000).peak_backlog > 1_000);
    }
}
