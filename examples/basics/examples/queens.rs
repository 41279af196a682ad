//! Two workloads on one executor: an N-queens search runs depth first in a lane of its own and
//! stops at its first answer, while the default FIFO lane keeps answering requests.
//!
//! `cargo run --release --example queens -- 20`

use std::cell::Cell;
use std::rc::Rc;

use clap::{Parser, value_parser};
use fred_executor::policy::DepthFirst;
use fred_executor::{Lane, run, spawn, stats};

/// Places N queens on an N x N board so that none attacks another, with one task a position.
#[derive(Parser)]
#[command(name = "queens")]
struct Args {
    /// The number of queens
    #[arg(default_value_t = 16, value_parser = value_parser!(u8).range(1..=32))]
    n: u8,
}

/// The column of the queen in each row filled so far.
type Queens = Vec<u8>;

/// Every way to add a queen to the next row, from left to right.
fn next_positions(size: u8, queens: &[u8]) -> impl Iterator<Item = Queens> {
    let is_safe = move |column: &u8| {
        let mut above = queens.iter().rev().zip(1..);
        above.all(|(queen, distance)| queen != column && queen.abs_diff(*column) != distance)
    };
    (0..size)
        .filter(is_safe)
        .map(move |column| [queens, &[column]].concat())
}

async fn search(size: u8, queens: Queens, visited: Rc<Cell<u64>>) -> Option<Queens> {
    visited.update(|count| count + 1);
    if queens.len() == usize::from(size) {
        return Some(queens);
    }
    // Children stay in this task's lane. Returning early aborts those that have not started.
    let children: Vec<_> = next_positions(size, &queens)
        .map(|position| spawn(search(size, position, visited.clone())).abort_on_drop())
        .collect();
    for child in children {
        if let Some(answer) = child.await.expect("the search does not panic") {
            return Some(answer);
        }
    }
    None
}

struct Report {
    answer: Option<Queens>,
    visited: u64,
    requests_answered: u64,
    peak_live: usize,
}

async fn search_while_serving(size: u8) -> Report {
    let visited = Rc::new(Cell::new(0));
    let searching = Lane::new(DepthFirst).spawn(search(size, Queens::new(), visited.clone()));

    // The other workload: ask for the search's progress, one task a request, until it ends.
    let mut requests_answered = 0;
    while !searching.is_finished() {
        let visited = visited.clone();
        let request = spawn(async move { visited.get() });
        request.await.expect("a request does not panic");
        requests_answered += 1;
    }
    Report {
        answer: searching.await.expect("the search does not panic"),
        visited: visited.get(),
        requests_answered,
        peak_live: stats().peak_live,
    }
}

fn main() {
    let size = Args::parse().n;
    let report = run(search_while_serving(size));
    match report.answer {
        Some(queens) => {
            for queen in queens.into_iter().map(usize::from) {
                let after = usize::from(size) - queen - 1;
                println!("{}Q{}", ". ".repeat(queen), " .".repeat(after));
            }
        }
        None => println!("{size} queens cannot be placed."),
    }
    println!(
        "Visited {} positions with at most {} tasks alive, and answered {} requests meanwhile.",
        report.visited, report.peak_live, report.requests_answered
    );
}

#[cfg(test)]
mod tests {
    use super::*;

    fn recurse(size: u8, queens: Queens, visited: &mut u64) -> Option<Queens> {
        *visited += 1;
        if queens.len() == usize::from(size) {
            return Some(queens);
        }
        next_positions(size, &queens).find_map(|position| recurse(size, position, visited))
    }

    #[test]
    fn it_finds_the_first_answer_or_none() {
        let first = vec![0, 4, 7, 5, 2, 6, 1, 3];
        assert_eq!(run(search_while_serving(8)).answer, Some(first));
        assert_eq!(run(search_while_serving(3)).answer, None);
    }

    #[test]
    fn it_does_no_more_work_than_recursion() {
        for size in 1..=14 {
            let mut visited = 0;
            let answer = recurse(size, Queens::new(), &mut visited);
            let report = run(search_while_serving(size));
            assert_eq!((report.answer, report.visited), (answer, visited));
            assert!(report.peak_live <= usize::from(size).pow(2) + 2);
        }
    }

    #[test]
    fn requests_are_answered_throughout() {
        let report = run(search_while_serving(14));
        assert!(report.visited > 1_000);
        assert!(report.requests_answered > report.visited / 100);
    }
}
