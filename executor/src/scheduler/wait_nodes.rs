//! The nodes of this thread's wait queues.
//!
//! They share one table, so that a new queue allocates nothing, and so that one scan shows what
//! every task waits for.

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;

use super::wait_queue::Woken;
use super::wake::Wakeup;
use crate::key::Key;
use crate::table::{Place, Table};

/// Tells one of a thread's queues from the others. Never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct QueueId(pub u64);

impl QueueId {
    /// That of a queue that nobody has joined yet.
    pub const NONE: Self = Self(0);

    #[inline]
    pub(super) fn next() -> Self {
        NODES.with(|nodes| {
            nodes.queues.update(|queues| queues + 1);
            Self(nodes.queues.get())
        })
    }
}

pub(crate) struct Node {
    pub wakeup: Wakeup,
    /// Once this is set, the node has left its queue's list.
    pub woken: Option<Woken>,
    pub queue: QueueId,
    /// Out of date in the front node.
    pub previous: Place,
    pub next: Place,
    /// What the queue's `Store` gave for the waiter's data.
    pub data: usize,
    /// How many times `wake_all` had been called when it joined.
    pub round: u16,
    pub label: &'static str,
    /// The queue's holder. Kept up to date in the front node only, and `Key::NONE` in the others.
    pub holder: Key,
}

struct Nodes {
    table: RefCell<Table<Node>>,
    queues: Cell<u64>,
    thread_is_ending: Cell<bool>,
}

thread_local! {
    // With no destructor it is cheap to reach, and still works while other thread-locals drop.
    static NODES: ManuallyDrop<Nodes> = const {
        ManuallyDrop::new(Nodes {
            table: RefCell::new(Table::new()),
            queues: Cell::new(0),
            thread_is_ending: Cell::new(false),
        })
    };
    static REAPER: Reaper = const { Reaper };
}

/// Frees the table when the thread ends, or leaves that to the last node to go.
struct Reaper;

impl Drop for Reaper {
    fn drop(&mut self) {
        NODES.with(|nodes| nodes.thread_is_ending.set(true));
        free_if_empty();
    }
}

/// Call this when the table allocates.
pub(super) fn arm_reaper() {
    _ = REAPER.try_with(|_| {});
}

/// Call this after removing a node.
#[inline]
pub(super) fn reap() {
    if NODES.with(|nodes| nodes.thread_is_ending.get()) {
        free_if_empty();
    }
}

#[cold]
fn free_if_empty() {
    borrow(|table| {
        if table.is_empty() {
            *table = Table::new();
        }
    });
}

/// `act` must run no foreign code.
#[inline(always)]
pub(super) fn borrow<R>(act: impl FnOnce(&mut Table<Node>) -> R) -> R {
    NODES.with(
        #[inline(always)]
        |nodes| act(&mut nodes.table.borrow_mut()),
    )
}

/// Acts on this thread's table, which `act` may grow.
pub(crate) fn with_table(act: impl FnOnce(&mut Table<Node>)) {
    arm_reaper();
    borrow(act);
    reap();
}
