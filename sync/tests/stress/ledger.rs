//! What has happened to each value and each task of the round.
//!
//! It is a `static`, so that a value that is dropped twice is counted and corrupts nothing.

use std::sync::{Mutex, MutexGuard};

static LEDGER: Mutex<Ledger> = Mutex::new(Ledger {
    values: Vec::new(),
    tasks: Vec::new(),
    is_clearing: false,
    is_choosing: false,
    tally: Tally::ZERO,
});

struct Ledger {
    /// What each is, and whether it has been dropped.
    values: Vec<(&'static str, bool)>,
    tasks: Vec<Record>,
    is_clearing: bool,
    is_choosing: bool,
    tally: Tally,
}

fn ledger() -> MutexGuard<'static, Ledger> {
    LEDGER.lock().unwrap()
}

/// How much was done, and how the tasks ended whose results were read.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub operations: u64,
    pub tasks: u64,
    pub returned: u64,
    pub cancelled: u64,
    pub panicked: u64,
    pub failed: u64,
}

impl Tally {
    const ZERO: Self = Self {
        operations: 0,
        tasks: 0,
        returned: 0,
        cancelled: 0,
        panicked: 0,
        failed: 0,
    };
}

pub fn count(change: impl FnOnce(&mut Tally)) {
    change(&mut ledger().tally);
}

/// A value that must be dropped exactly once.
pub struct Tracked(usize);

impl Tracked {
    pub fn new(kind: &'static str) -> Self {
        let mut ledger = ledger();
        ledger.values.push((kind, false));
        Self(ledger.values.len() - 1)
    }
}

impl Clone for Tracked {
    fn clone(&self) -> Self {
        Self::new("a copy")
    }
}

impl Drop for Tracked {
    fn drop(&mut self) {
        let (kind, was_dropped) = &mut ledger().values[self.0];
        assert!(!*was_dropped, "{kind} was dropped twice");
        *was_dropped = true;
    }
}

/// Numbers the round's tasks. A task waits only for later ones, so no joins form a cycle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Serial(usize);

#[derive(Clone, Copy, Debug, Default)]
pub struct Record {
    pub may_be_cancelled: bool,
    /// It was aborted from the executor's thread, which takes effect before the next poll.
    pub must_not_run: bool,
    pub made_output: bool,
    pub threw: bool,
    pub is_dropped: bool,
    pub is_read: bool,
}

impl Serial {
    pub fn next() -> Self {
        let mut ledger = ledger();
        ledger.tasks.push(Record::default());
        Self(ledger.tasks.len() - 1)
    }

    pub fn record(self) -> Record {
        ledger().tasks[self.0]
    }

    pub fn note(self, change: impl FnOnce(&mut Record)) {
        change(&mut ledger().tasks[self.0]);
    }

    pub fn note_local_abort(self) {
        let is_choosing = ledger().is_choosing;
        self.note(|task| {
            task.may_be_cancelled = true;
            task.must_not_run |= !is_choosing;
        });
    }

    pub fn note_drop(self) {
        let is_clearing = ledger().is_clearing;
        self.note(|task| {
            assert!(!task.is_dropped, "a future was dropped twice");
            task.is_dropped = true;
            task.may_be_cancelled |= is_clearing;
        });
    }
}

/// Says whether the executor has been told to drop all its tasks.
pub fn set_clearing(is_clearing: bool) {
    ledger().is_clearing = is_clearing;
}

/// Says whether a policy is running. Its aborts come too late for the poll that it is choosing.
pub fn set_choosing(is_choosing: bool) -> bool {
    std::mem::replace(&mut ledger().is_choosing, is_choosing)
}

/// Checks that the round dropped everything, and makes way for the next.
pub fn audit(tally: &mut Tally) {
    let mut ledger = ledger();
    for task in std::mem::take(&mut ledger.tasks) {
        assert!(task.is_dropped, "a future was never dropped: {task:?}");
        ledger.tally.tasks += 1;
    }
    for (kind, is_dropped) in std::mem::take(&mut ledger.values) {
        assert!(is_dropped, "{kind} was never dropped");
    }
    ledger.is_clearing = false;
    *tally = ledger.tally;
}
