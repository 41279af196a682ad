//! The book's listings, one module for each: `cargo run --bin tutorial -- first-tasks`.

mod borrowing;
mod compare;
mod deadlock;
mod explore;
mod first_answer;
mod first_tasks;
mod frames;
mod interrupts;
mod lanes;
mod memory;
mod mistakes;
mod more_cores;
mod own_policy;
mod pinned;
mod policies;
mod ranks;
mod readme;
mod scales;
mod server;
mod sharing;
mod time_limit;
mod turns;

use clap::Parser;
use clap::builder::PossibleValuesParser;

/// Each has its output in `book/src/output/`, under the same name.
const LISTINGS: &[(&str, fn())] = &[
    ("readme", readme::main),
    ("first-tasks", first_tasks::main),
    ("turns", turns::main),
    ("first-answer", first_answer::main),
    ("borrowing", borrowing::main),
    ("policies", policies::main),
    ("ranks", ranks::main),
    ("compare", compare::main),
    ("memory", memory::main),
    ("lanes", lanes::main),
    ("own-policy", own_policy::main),
    ("sharing", sharing::main),
    ("time-limit", time_limit::main),
    ("server", server::main),
    ("frames", frames::main),
    ("interrupts", interrupts::main),
    ("deadlock", deadlock::main),
    ("dump", deadlock::with_a_timer),
    ("explore", explore::main),
    ("more-cores", more_cores::main),
    ("pinned", pinned::main),
    ("no-executor", mistakes::no_executor),
    ("nested-block-on", mistakes::nested_block_on),
    ("wrong-exit-type", mistakes::wrong_exit_type),
    ("unread-panic", mistakes::unread_panic),
    ("borrow-across-await", mistakes::borrow_across_await),
    ("too-many-tasks", mistakes::too_many_tasks),
];

/// Runs one of the book's listings.
#[derive(Parser)]
struct Cli {
    #[arg(value_parser = PossibleValuesParser::new(LISTINGS.iter().map(|(name, _)| *name)))]
    listing: String,
}

fn main() {
    let chosen = Cli::parse().listing;
    LISTINGS
        .iter()
        .filter(|(name, _)| *name == chosen)
        .for_each(|(_, run)| run());
}
