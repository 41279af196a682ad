//! Random programs that mix the executor's features with fred-sync's.
//!
//! Each seed is one round: the whole life of an executor or a pool, on a thread of its own. A round
//! fails if:
//!
//! - anything is dropped twice or never, or a result is not what its task did;
//! - a failure is not returned, attached or printed, or is reported twice;
//! - a wait never ends, or a task starves;
//! - a task starts in a full lane, or a dump differs from the program's own records;
//! - a task of a paused lane is polled, or a task runs out of its policy's order;
//! - a scope returns before its tasks and their results are gone;
//! - a stream that moves between threads loses or reorders a byte;
//! - memory stays allocated after a burst, or after the round.
//!
//! ```sh
//! STRESS_SEED=7 STRESS_OPERATIONS=1000000 cargo test --release -p fred-sync --test stress
//! ```
//!
//! Rounds run from `STRESS_SEED` upwards until they have done `STRESS_OPERATIONS`. A seed fixes
//! every choice, but not the real clock or other threads, so a failure may take several tries.

use counting_allocator as counting;

mod bursts;
mod census;
mod dumps;
mod failures;
mod handlers;
mod host;
mod ledger;
mod limits;
mod meddling;
mod operations;
mod orders;
mod pausing;
mod policies;
mod pool;
mod ranks;
mod remote;
mod scopes;
mod sockets;
mod spawning;
mod stderr;
mod subject;
mod supervisor;
mod world;

use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};
use std::{env, thread};

use fred_executor::Executor;
use libtest_mimic::{Arguments, Trial};

use ledger::Tally;
use stderr::Capture;

/// crossbeam frees a pool's old buffers during a later pool's life, so only their sum is bounded.
const POOL_GARBAGE: isize = 1 << 20;
static KEPT_BY_POOLS: AtomicIsize = AtomicIsize::new(0);

fn main() {
    if stderr::is_filter_process() {
        return stderr::run_filter();
    }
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
    let operations = setting("STRESS_OPERATIONS", 200_000);
    supervisor::supervise(move || {
        // Mailboxes are kept for good, and a round uses one for each of its executors.
        let executors = pool::MOST_WORKERS.max(sockets::MOST_EXECUTORS);
        drop(Vec::from_iter((0..executors).map(|_| Executor::new())));
        // The first `run_for` that makes more than a few polls starts a thread that is kept for good too.
        let executor = Executor::new();
        (0..1000).for_each(|_| drop(executor.spawn(async {})));
        executor
            .run_for(std::time::Duration::from_secs(60))
            .unwrap();
        drop(executor);
        wait_for_quiet_allocator();
        let mut stderr = Capture::start().unwrap();
        let (mut seed, mut tally) = (first_seed, Tally::default());
        while tally.operations < operations {
            run_round(seed, &mut tally, &mut stderr);
            seed = seed.wrapping_add(1);
        }
        println!("stress: seeds {first_seed}..{seed} passed: {tally:?}");
    });
}

/// A thread that has just been spawned frees its name once it runs, which may be during a round.
fn wait_for_quiet_allocator() {
    let mut bytes = None;
    while bytes.replace(counting::process_bytes()) != bytes {
        thread::sleep(std::time::Duration::from_millis(100));
    }
}

fn setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |text| {
        text.parse()
            .unwrap_or_else(|_| panic!("{name} must be a whole number, not {text:?}"))
    })
}

fn run_round(seed: u64, tally: &mut Tally, stderr: &mut Capture) {
    supervisor::begin_round(seed);
    let before = counting::process_bytes();
    // The thread's end frees its spare wait nodes, and its name shows in a sanitizer's report.
    let round = thread::Builder::new().name(format!("seed {seed}"));
    let has_pool = seed % 8 == 1 || seed % 64 == 7;
    let live: fn(u64) -> _ = match seed % 64 {
        7 => |seed| sockets::live(seed, true),
        23 | 39 | 55 => |seed| sockets::live(seed, false),
        _ if has_pool => pool::live,
        3 => bursts::live,
        _ if seed % 8 == 5 => orders::live,
        _ => host::live,
    };
    let round = round.spawn(move || supervisor::contain(|| live(seed)));
    let on_panic = round.unwrap().join().unwrap();
    failures::audit(on_panic, stderr);
    ledger::audit(tally);
    let leaked = counting::process_bytes() - before;
    if has_pool {
        let kept = KEPT_BY_POOLS.fetch_add(leaked, Relaxed) + leaked;
        assert!(kept < POOL_GARBAGE, "pools have kept {kept} bytes");
    } else if !scopes::round_forgot_handles() {
        assert_eq!(leaked, 0, "bytes stayed allocated");
    }
}
