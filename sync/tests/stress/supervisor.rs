//! Ends the process, naming the seed, on a hang or an unplanned panic.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Barrier};
use std::time::Duration;
use std::{panic, process, thread};

static SEED: AtomicU64 = AtomicU64::new(0);

/// Counted in naps, so that a process that was suspended is not taken to hang.
const PATIENCE: u32 = 300;
const NAP: Duration = Duration::from_millis(100);

pub fn begin_round(seed: u64) {
    SEED.store(seed, Relaxed);
}

/// Whether `text` is that of one of the executor's own panics that rounds provoke on purpose.
///
/// It must match from the start, as the message of a failed check may quote such a panic.
pub fn is_provoked(text: &str) -> bool {
    text.starts_with("cannot spawn: this executor is at its `max_tasks`")
        || text.starts_with("`exit` at ") && text.contains("::Misfit`")
}

/// Planned panics bypass the hook, so one that escapes from `round` must be given to it.
pub fn contain<T>(round: impl FnOnce() -> T + panic::UnwindSafe) -> T {
    panic::catch_unwind(round).unwrap_or_else(|panic| {
        let text = panic.downcast::<String>().unwrap_or_default();
        panic!("a planned panic escaped: {text}")
    })
}

pub fn supervise(rounds: impl FnOnce() + Send + 'static) {
    // The executor would catch a failed assertion in a task. Planned panics bypass the hook.
    let print = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        let text = info.payload().downcast_ref::<String>();
        if !text.is_some_and(|text| is_provoked(text)) {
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
