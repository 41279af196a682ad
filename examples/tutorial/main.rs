//! The book's listings: `cargo run --bin tutorial -- first_tasks`.
//!
//! Each listing is a whole program, which a reader pastes into `src/main.rs`. They are included here
//! as modules, so that there is one program to link. Those that take arguments of their own are
//! separate programs, listed in `Cargo.toml`.

mod stepper;

use clap::Parser;
use clap::builder::PossibleValuesParser;

macro_rules! listings {
    ($($folder:literal: $($(#[$attribute:meta])* $name:ident),+;)+) => {
        $($(
            $(#[$attribute])*
            mod $name {
                include!(concat!($folder, stringify!($name), ".rs"));
                pub const MAIN: fn() = main;
            }
        )+)+

        /// Each has its output in `book/src/output/`, under the same name.
        const LISTINGS: &[(&str, fn())] = &[$($((stringify!($name), $name::MAIN),)+)+];
    };
}

listings! {
    "": readme;
    "lookout/": one_by_one, first_tasks, first_tasks_solution, time, time_solution, select,
        select_solution, sharing, sharing_stuck, sharing_solution;
    "policies/": order, order_solution, borrowing, borrowing_solution, memory, memory_solution,
        measuring, measuring_solution, lanes, lanes_solution, own_policy, own_policy_solution;
    "build/": future, future_solution, waker, waker_solution, executor, executor_stack,
        executor_solution;
    "guides/": turns, first_answer, frames, interrupts, deadlock, dump, watchdog, explore, more_cores, pinned;
    "mistakes/": no_executor, nested_block_on, wrong_exit_type, unread_panic, too_many_tasks,
        #[expect(clippy::await_holding_refcell_ref, reason = "this is the mistake")]
        borrow_across_await;
}

/// Runs one of the book's listings.
#[derive(Parser)]
#[group(required = true, multiple = false)]
struct Cli {
    #[arg(value_parser = PossibleValuesParser::new(LISTINGS.iter().map(|(name, _)| *name)))]
    listing: Option<String>,
    /// Print the name of each listing.
    #[arg(long)]
    list: bool,
    /// Record the traces of the picture that the reader steps through, and print its HTML.
    #[arg(long)]
    stepper: bool,
}

fn main() {
    let cli = Cli::parse();
    if cli.stepper {
        print!("{}", stepper::html());
    }
    for (name, run) in LISTINGS {
        if cli.list {
            println!("{name}");
        } else if cli.listing.as_deref() == Some(name) {
            run();
        }
    }
}
