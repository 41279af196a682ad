//! Random programs that mix the executor's features with fred-sync's.
//!
//! Each seed is one round: an executor's whole life, on a thread of its own. A round fails if
//! anything is dropped twice or never, if a result is not what its task did, if a wait never ends,
//! or if a byte stays allocated.
//!
//! ```sh
//! STRESS_SEED=7 STRESS_OPERATIONS=1000000 cargo test --release -p fred-sync --test stress
//! ```
//!
//! Rounds run from `STRESS_SEED` upwards until they have done `STRESS_OPERATIONS`. A seed fixes
//! every choice, but not the real clock or the second thread, so a failure may take several tries.

use counting_allocator as counting;

mod failure;
mod handlers;
mod host;
mod ledger;
mod meddling;
mod operations;
mod policies;
mod remote;
mod spawning;
mod subject;
mod world;

use std::{env, thread};

use fred_executor::Executor;
use libtest_mimic::{Arguments, Trial};

use ledger::Tally;

fn main() {
    // On this one thread, the harness allocates nothing while a round counts bytes.
    let arguments = Arguments {
        test_threads: Some(1),
        ..Arguments::from_args()
    };
    let trial = Trial::test("random_programs_lose_and_leak_nothing", || {
        run_rounds();
        Ok(())
    });
    libtest_mimic::run(&arguments, vec![trial]).exit();
}

fn run_rounds() {
    let first_seed = setting("STRESS_SEED", 0);
    let operations = setting("STRESS_OPERATIONS", 300_000);
    failure::supervise(move || {
        // Mailboxes are kept for good, and a round uses two.
        drop([Executor::new(), Executor::new()]);
        let (mut seed, mut tally) = (first_seed, Tally::default());
        while tally.operations < operations {
            run_round(seed, &mut tally);
            seed = seed.wrapping_add(1);
        }
        println!("stress: seeds {first_seed}..{seed} passed: {tally:?}");
    });
}

fn setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |text| {
        text.parse()
            .unwrap_or_else(|_| panic!("{name} must be a whole number, not {text:?}"))
    })
}

fn run_round(seed: u64, tally: &mut Tally) {
    failure::begin_round(seed);
    let before = counting::process_bytes();
    // The thread's end frees its spare wait nodes, and its name shows in a sanitizer's report.
    let round = thread::Builder::new().name(format!("seed {seed}"));
    let round = round.spawn(move || host::live(seed)).unwrap();
    round.join().expect("a planned panic escaped");
    ledger::audit(tally);
    let leaked = counting::process_bytes() - before;
    assert_eq!(leaked, 0, "bytes stayed allocated");
}
