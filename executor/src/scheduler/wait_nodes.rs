//! The nodes of this thread's wait queues.
//!
//! They share one table, so that a new queue allocates nothing, and so that one scan shows what
//! every task waits for.

use std::cell::RefCell;
use std::rc::Rc;

use super::wait_queue::Woken;
use super::wake::Wakeup;
use crate::key::Key;
use crate::table::{Place, Table};

/// Tells one of a thread's queues from the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct QueueId(pub u32);

pub(crate) struct Node {
    pub wakeup: Wakeup,
    /// Once this is set, the node has left its queue's list.
    pub woken: Option<Woken>,
    pub queue: QueueId,
    pub previous: Place,
    pub next: Place,
    /// Its data's key in the queue's own slab.
    pub data: u32,
    /// How many times `wake_all` had been called when it joined.
    pub round: u32,
    #[expect(dead_code)]
    pub label: &'static str,
    /// The queue's holder. Kept up to date in the front node only.
    pub holder: Key,
}

#[derive(Default)]
pub(crate) struct Nodes {
    pub table: RefCell<Table<Node>>,
    queues: std::cell::Cell<u32>,
}

impl Nodes {
    pub fn next_queue_id(&self) -> QueueId {
        self.queues.update(|queues| queues.wrapping_add(1));
        QueueId(self.queues.get())
    }
}

thread_local!(static NODES: Rc<Nodes> = Rc::default());

/// This thread's nodes or, if the thread is ending, a fresh table.
pub(super) fn share() -> Rc<Nodes> {
    NODES.try_with(Rc::clone).unwrap_or_default()
}

/// Acts on this thread's table, unless the thread is ending.
pub(crate) fn with_table(act: impl FnOnce(&mut Table<Node>)) {
    _ = NODES.try_with(|nodes| act(&mut nodes.table.borrow_mut()));
}
