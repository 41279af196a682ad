//! Ends the process, naming the seed, on a hang or an unplanned panic.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Barrier};
use std::time::Duration;
use std::{panic, process, thread};

static SEED: AtomicU64 = AtomicU64::new(0);

/// Counted in naps, so that a process that was suspended is not taken to hang.
const PATIENCE: u32 = 300;
const NAP: Duration = Duration::from_millis(100);

/// Parts of the executor's own panics that rounds provoke on purpose.
const PROVOKED: [&str; 2] = ["is at its `max_tasks`", "::Misfit`"];

pub fn begin_round(seed: u64) {
    SEED.store(seed, Relaxed);
}

pub fn is_provoked(panic: &(dyn std::any::Any + Send)) -> bool {
    let text = panic.downcast_ref::<String>();
    text.is_some_and(|text| PROVOKED.iter().any(|part| text.contains(part)))
}

pub fn supervise(rounds: impl FnOnce() + Send + 'static) {
    // The executor would catch a failed assertion in a task. Planned panics bypass the hook.
    let print = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        if !is_provoked(info.payload()) {
            print(info);
            let seed = SEED.load(Relaxed);
            eprintln!("stress: failed; to repeat, set STRESS_SEED={seed} STRESS_OPERATIONS=1");
            process::exit(1);
        }
    }));

    // Past the barrier, this thread leaves the allocator alone.
    let started = Arc::new(Barrier::new(2));
    let also_started = Arc::clone(&started);
    let worker = thread::spawn(move || {
        also_started.wait();
        rounds();
    });
    started.wait();
    let (mut seed, mut naps) = (0, 0);
    while !worker.is_finished() {
        thread::sleep(NAP);
        let now = SEED.load(Relaxed);
        (seed, naps) = (now, if now == seed { naps + 1 } else { 0 });
        assert!(naps < PATIENCE, "the round hangs");
    }
    worker.join().unwrap();
}
