//! A tree search on every core: it counts the ways to place N queens.
//!
//! Under `Lifo` each worker goes depth first, and one that runs dry takes the oldest task of
//! another, which is the largest subtree left.
//!
//! `cargo run --release --example pool_search -- 15`

use std::io;
use std::num::NonZeroUsize;
use std::time::Instant;

use clap::{Parser, value_parser};
use fred_executor::policy::Lifo;
use fred_executor::pool::{self, JoinHandle, Pool, Report};

/// Below this many empty rows, a subtree is too small to be worth its own tasks.
const SPLIT_ROWS: u32 = 9;

/// Counts the ways to place N queens on an N x N board so that none attacks another.
#[derive(Parser)]
#[command(name = "pool_search")]
struct Args {
    /// The number of queens
    #[arg(default_value_t = 13, value_parser = value_parser!(u32).range(1..=27))]
    n: u32,
    /// Worker threads [default: one for each core]
    #[arg(long)]
    workers: Option<NonZeroUsize>,
}

/// A board filled down to some row, as sets of columns.
#[derive(Clone, Copy)]
struct Board {
    free: u32,
    /// The next row's squares that are attacked along each diagonal.
    attacked_leftward: u32,
    attacked_rightward: u32,
}

impl Board {
    fn empty(size: u32) -> Self {
        Self {
            free: (1 << size) - 1,
            attacked_leftward: 0,
            attacked_rightward: 0,
        }
    }

    fn with_one_more_queen(self) -> impl Iterator<Item = Self> {
        let mut safe = self.free & !(self.attacked_leftward | self.attacked_rightward);
        std::iter::from_fn(move || {
            let queen = 1 << safe.checked_ilog2()?;
            safe ^= queen;
            Some(Self {
                free: self.free ^ queen,
                attacked_leftward: (self.attacked_leftward | queen) << 1,
                attacked_rightward: (self.attacked_rightward | queen) >> 1,
            })
        })
    }

    fn count_here(self) -> u64 {
        match self.free {
            0 => 1,
            _ => self.with_one_more_queen().map(Self::count_here).sum(),
        }
    }

    /// It returns the handle, as the compiler cannot prove a recursive `async fn` to be `Send`.
    fn count_on_pool(self) -> JoinHandle<u64> {
        pool::spawn(async move {
            if self.free.count_ones() < SPLIT_ROWS {
                return self.count_here();
            }
            let children: Vec<_> = self
                .with_one_more_queen()
                .map(Self::count_on_pool)
                .collect();
            let mut solutions = 0;
            for child in children {
                solutions += child.await.expect("the search does not panic");
            }
            solutions
        })
    }
}

fn search(size: u32, workers: Option<NonZeroUsize>) -> io::Result<(u64, Report)> {
    let mut builder = Pool::builder().policy(Lifo);
    if let Some(workers) = workers {
        builder = builder.workers(workers.get());
    }
    Ok(builder.build()?.run(async move {
        let solutions = Board::empty(size).count_on_pool().await;
        solutions.expect("the search does not panic")
    }))
}

fn main() -> io::Result<()> {
    let (Args { n, workers }, start) = (Args::parse(), Instant::now());
    let (solutions, report) = search(n, workers)?;
    println!("{n} queens can be placed in {solutions} ways.");
    println!(
        "{} tasks found that in {:.1?}.",
        report.finished,
        start.elapsed()
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_the_known_counts() {
        let counts = (1..=10).map(|size| search(size, None).unwrap().0);
        assert!(counts.eq([1, 0, 0, 2, 10, 4, 40, 92, 352, 724]));
    }

    #[test]
    fn any_number_of_workers_does_the_same_work() {
        for workers in [1, 2, 20] {
            let (solutions, report) = search(10, NonZeroUsize::new(workers)).unwrap();
            // The empty board, 10 with one queen, and 72 with two.
            assert_eq!((solutions, report.finished, report.cancelled), (724, 83, 0));
        }
    }
}
