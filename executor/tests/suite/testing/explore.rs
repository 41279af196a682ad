//! Finding a bug by seed, and replaying it.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::env;
use std::process::Command;
use std::rc::Rc;

use fred_executor::testing::{Explorer, explore, rng};
use fred_executor::time::{Instant, interval, sleep};
use fred_executor::{run, spawn, yield_now};
use futures::future::join_all;

use crate::support::{HOUR, ms};
use crate::support::{Log, assert_says, boom, holding, on_drop, panic_of};

/// The planted bug: the reader trusts that five yields give the writer time for its one.
async fn read_what_was_written() {
    let (cell, steps) = (Rc::new(Cell::new(None)), Log::new());
    let (shared, writer_steps, value) = (cell.clone(), steps.clone(), 7);
    spawn(async move {
        writer_steps.push("writer starts");
        yield_now().await;
        shared.set(Some(value));
    });
    for _ in 0..5 {
        steps.push("reader yields");
        yield_now().await;
    }
    assert_eq!(cell.get(), Some(value), "after {:?}", steps.take());
}

#[test]
fn a_bug_that_fifo_hides_is_found_at_its_first_seed() {
    run(read_what_was_written());
    let explorer = Explorer::new();
    let seed = explorer.try_run(read_what_was_written).unwrap_err().seed();
    for earlier in 0..seed {
        explorer.try_seed(earlier, read_what_was_written).unwrap();
    }
    let panic = panic_of(|| explore(read_what_was_written));
    assert_says(panic.text, &[&format!("FRED_SEED={seed}"), "reader yields"]);
}

#[test]
#[ignore = "fails on purpose: `the_variable_replays_one_seed` runs it in a child process"]
fn planted_bug() {
    explore(|| {
        println!("<trial>");
        read_what_was_written()
    });
}

/// Whether `planted_bug` passes in another process, and what it prints.
fn replay(seed: &str) -> (bool, String) {
    let output = Command::new(env::current_exe().unwrap())
        .args([
            "--ignored",
            "--exact",
            "testing::explore::planted_bug",
            "--nocapture",
        ])
        .env("FRED_SEED", seed)
        .output()
        .unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    (output.status.success(), text)
}

#[test]
fn the_variable_replays_one_seed() {
    let outcome = |seed| Explorer::new().try_seed(seed, read_what_was_written);
    let failure = (1..).find_map(|seed| outcome(seed).err()).unwrap();
    let (passed, text) = replay(&failure.seed().to_string());
    assert!(!passed && text.matches("<trial>").count() == 1, "{text}");
    let failure = failure.to_string();
    let steps = &failure[failure.find("after [").unwrap()..];
    assert_says(text, &[steps.lines().next().unwrap()]);

    let good_seed = (0..).find(|&seed| outcome(seed).is_ok()).unwrap();
    let (passed, text) = replay(&good_seed.to_string());
    assert!(passed && text.matches("<trial>").count() == 1, "{text}");

    let (passed, text) = replay("seven");
    assert!(!passed && text.contains("number of a seed"), "{text}");
}

#[test]
fn a_seed_fixes_the_order_the_times_and_the_numbers() {
    let trace = |seed| {
        let log = Log::new();
        let worker = |id| {
            let log = log.clone();
            spawn(async move {
                let start = Instant::now();
                for _ in 0..5 {
                    sleep(ms(rng().u64(..3))).await;
                    log.push((id, start.elapsed(), rng().u64(..)));
                }
            })
        };
        let test = || {
            let workers = join_all((0..5).map(worker));
            async { drop(workers.await) }
        };
        Explorer::new().try_seed(seed, test).unwrap();
        log.take()
    };
    let traces: Vec<_> = (0..20).map(trace).collect();
    assert_eq!(traces, Vec::from_iter((0..20).map(trace)));
    assert_eq!(HashSet::<_>::from_iter(traces).len(), 20);
}

#[test]
fn every_seed_runs_once_and_every_generator_differs() {
    let numbers = RefCell::new(HashSet::new());
    Explorer::new().seeds(30).run(|| {
        numbers.borrow_mut().extend([rng().u64(..), rng().u64(..)]);
        async {}
    });
    assert_eq!(numbers.borrow().len(), 60);
}

fn failure_of<F: Future<Output = ()> + 'static>(test: fn() -> F) -> String {
    let explorer = Explorer::new().max_polls(5000).max_time(HOUR);
    explorer.try_run(test).unwrap_err().to_string()
}

#[test]
fn a_run_that_would_never_end_fails_with_its_seed() {
    let spins = failure_of(|| async {
        loop {
            yield_now().await;
        }
    });
    assert_says(spins, &["seed 0", "max_polls"]);
    let ticks = failure_of(|| async {
        let mut minutes = interval(HOUR / 60);
        loop {
            minutes.tick().await;
        }
    });
    assert_says(ticks, &["seed 0", "max_time"]);
    let stuck = failure_of(std::future::pending);
    assert_says(stuck.to_lowercase(), &["seed 0", "deadlock"]);
}

#[test]
fn a_run_may_use_all_of_its_time() {
    let explorer = Explorer::new().seeds(1).max_time(HOUR);
    explorer.run(|| sleep(HOUR));
    assert!(explorer.try_run(|| sleep(HOUR + ms(1))).is_err());
}

#[test]
fn a_panic_anywhere_fails_the_seed() {
    let detached = failure_of(|| async {
        spawn(boom());
        sleep(ms(1)).await;
    });
    assert_says(detached, &["seed 0", "boom"]);
    let at_shutdown = failure_of(|| async {
        spawn(holding(on_drop(|| panic!("late")), sleep(2 * HOUR)));
    });
    assert_says(at_shutdown, &["seed 0", "late"]);
    let in_set_up = failure_of::<std::future::Ready<()>>(|| panic!("early"));
    assert_says(in_set_up, &["seed 0", "early"]);
}

#[test]
fn misuse_names_the_remedy() {
    assert_says(panic_of(|| run(async { rng() })).text, &["explore"]);
    assert_says(
        panic_of(|| Explorer::new().seeds(0)).text,
        &["one at least"],
    );
}
