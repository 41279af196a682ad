//! What has happened to each value and each task of the round.
//!
//! It is a `static`, so that a value that is dropped twice is counted and corrupts nothing.

use std::collections::BTreeSet;
use std::sync::{Mutex, MutexGuard};

static LEDGER: Mutex<Ledger> = Mutex::new(Ledger {
    values: Vec::new(),
    tasks: Vec::new(),
    unlisted_tasks: 0,
    is_clearing: false,
    is_choosing: false,
    tally: Tally::ZERO,
});

struct Ledger {
    /// What each is, and whether it has been dropped.
    values: Vec<(&'static str, bool)>,
    tasks: Vec<Record>,
    /// How many tasks were spawned that have no record.
    unlisted_tasks: u64,
    is_clearing: bool,
    is_choosing: bool,
    tally: Tally,
}

fn ledger() -> MutexGuard<'static, Ledger> {
    LEDGER.lock().unwrap()
}

/// How much was done and checked, and how the tasks ended whose results were read.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub operations: u64,
    pub tasks: u64,
    pub returned: u64,
    pub cancelled: u64,
    pub panicked: u64,
    pub failed: u64,
    pub failures: u64,
    pub limited_starts: u64,
    pub dumps: u64,
    pub bursts: u64,
    pub lane_pauses: u64,
    pub scoped_tasks: u64,
    pub socket_calls: u64,
    pub ordered_polls: u64,
    /// How often `Adaptive` was given more ready tasks than it runs first in, first out.
    pub overflows: u64,
}

impl Tally {
    const ZERO: Self = Self {
        operations: 0,
        tasks: 0,
        returned: 0,
        cancelled: 0,
        panicked: 0,
        failed: 0,
        failures: 0,
        limited_starts: 0,
        dumps: 0,
        bursts: 0,
        lane_pauses: 0,
        scoped_tasks: 0,
        socket_calls: 0,
        ordered_polls: 0,
        overflows: 0,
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
    pub panics_in_drop: bool,
    /// Its future or its result has panicked, so a further panic does not count.
    pub has_panic: bool,
    /// It is the main task, or it has called `exit` or `fail`, so nothing else need explain its end.
    pub may_end_early: bool,
    pub may_be_failed: bool,
    /// Another thread has spawned it, and it may find the executor full.
    pub may_be_refused: bool,
    /// Nothing but a handler or an `Interrupter` can have ended it.
    pub was_failed: bool,
    pub is_dropped: bool,
    pub is_read: bool,
}

impl Serial {
    pub fn next() -> Self {
        let mut ledger = ledger();
        ledger.tasks.push(Record::default());
        Self(ledger.tasks.len() - 1)
    }

    pub fn index(self) -> usize {
        self.0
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

    /// Call it as a task's future is dropped, and before a destructor can panic.
    pub fn note_end(self) {
        let mut ledger = ledger();
        let is_clearing = ledger.is_clearing;
        let task = &mut ledger.tasks[self.0];
        let has_own_reason = task.made_output || task.threw || task.may_end_early;
        task.was_failed = !(has_own_reason || task.may_be_cancelled || is_clearing);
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

pub fn note_unlisted_task() {
    ledger().unlisted_tasks += 1;
}

pub fn task_count() -> u64 {
    let ledger = ledger();
    ledger.tasks.len() as u64 + ledger.unlisted_tasks
}

pub fn failed_tasks() -> BTreeSet<Serial> {
    let ledger = ledger();
    let serials = (0..ledger.tasks.len()).map(Serial);
    serials.filter(|it| ledger.tasks[it.0].was_failed).collect()
}

/// Says whether the executor has been told to drop all its tasks.
pub fn set_clearing(is_clearing: bool) {
    ledger().is_clearing = is_clearing;
}

/// Says whether a policy is running. Its aborts come too late for the poll that it is choosing.
pub fn set_choosing(is_choosing: bool) -> bool {
    std::mem::replace(&mut ledger().is_choosing, is_choosing)
}

pub fn is_choosing() -> bool {
    ledger().is_choosing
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
    ledger.unlisted_tasks = 0;
    ledger.is_clearing = false;
    *tally = ledger.tally;
}
