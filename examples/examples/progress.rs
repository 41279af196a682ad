//! A long computation whose progress bar is kept alive by the Poll handler, with Ctrl-C opening
//! the inspector.
//!
//! `cargo run --release --example progress`

use std::cell::Cell;
use std::process::ExitCode;
use std::rc::Rc;

use clap::Parser;
use fred_executor::interrupt::{self, Action, Signal};
use fred_executor::{Executor, JoinError, checkpoint, task};
use indicatif::ProgressBar;

/// Finds the longest Collatz chain. Press Ctrl-C to look inside.
#[derive(Parser)]
struct Cli {
    /// Tries every start up to this one
    #[arg(default_value_t = 50_000_000, value_parser = clap::value_parser!(u32).range(1..))]
    up_to: u32,
}

fn steps_to_one(start: u32) -> u32 {
    let (mut number, mut steps) = (u128::from(start), 0);
    while number != 1 {
        number = if number % 2 == 0 {
            number / 2
        } else {
            3 * number + 1
        };
        steps += 1;
    }
    steps
}

/// The most steps, and the start that takes them. It knows nothing of bars or of Ctrl-C.
async fn longest_chain(up_to: u32, tried: Rc<Cell<u32>>) -> (u32, u32) {
    let mut longest = (0, 1);
    for start in 1..=up_to {
        longest = longest.max((steps_to_one(start), start));
        tried.set(start);
        checkpoint().await;
    }
    longest
}

async fn search(up_to: u32, bar: ProgressBar) -> Result<(u32, u32), JoinError> {
    let tried = Rc::new(Cell::new(0));
    let (shown, progress) = (bar.clone(), Rc::clone(&tried));
    interrupt::set_granularity(10_000);
    interrupt::set_handler(Signal::Poll, move |_| {
        shown.set_position(progress.get().into());
        Action::Resume
    });
    let mut inspector = interrupt::inspector();
    interrupt::set_handler(Signal::Break, move |interrupt| {
        bar.suspend(|| inspector(interrupt))
    });
    task::Builder::new()
        .name("search")
        .spawn(longest_chain(up_to, tried))
        .await
}

fn main() -> ExitCode {
    let up_to = Cli::parse().up_to;
    let bar = ProgressBar::new(up_to.into());
    let outcome = Executor::new().try_run(search(up_to, bar.clone()));
    bar.finish_and_clear();
    match outcome {
        Ok(Ok((steps, start))) => {
            println!("{start} takes {steps} steps");
            return ExitCode::SUCCESS;
        }
        Ok(Err(error)) => eprintln!("{error}"),
        Err(error) => eprintln!("{error}"),
    }
    ExitCode::FAILURE
}

#[test]
fn the_bar_moves_while_one_task_computes() {
    let bar = ProgressBar::hidden();
    assert_eq!(
        fred_executor::run(search(100_000, bar.clone())).unwrap(),
        (350, 77_031)
    );
    assert!(bar.position() >= 90_000);
}
