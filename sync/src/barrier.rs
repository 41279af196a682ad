//! A meeting point for a fixed number of tasks.

use std::cell::Cell;

use fred_executor::WaitQueue;
use fred_executor::task::coop;

/// Holds tasks back until a set number have arrived, and then starts over.
///
/// ```
/// # fred_executor::run(async {
/// let barrier = fred_sync::Barrier::new(2);
/// let (first, second) = futures::join!(barrier.wait(), barrier.wait());
/// assert!(!first.is_leader() && second.is_leader());
/// # });
/// ```
#[derive(Debug)]
pub struct Barrier {
    parties: usize,
    arrived: Cell<usize>,
    queue: WaitQueue,
}

impl Barrier {
    /// Makes a barrier for `parties` tasks. Zero counts as one.
    pub const fn new(parties: usize) -> Self {
        Self {
            parties,
            arrived: Cell::new(0),
            queue: WaitQueue::labelled("Barrier"),
        }
    }

    /// Arrives, and waits for the rest. The last to arrive is the leader.
    ///
    /// # Cancel safety
    /// Not cancel safe: an arrival still counts after its future is dropped.
    pub async fn wait(&self) -> BarrierWaitResult {
        let completes = || self.arrived.get() + 1 >= self.parties;
        if completes() {
            coop::consume_budget().await;
        }
        let is_leader = completes();
        if is_leader {
            self.arrived.set(0);
            self.queue.wake_all();
        } else {
            self.arrived.update(|arrived| arrived + 1);
            self.queue.wait().await;
        }
        BarrierWaitResult(is_leader)
    }
}

/// What [`Barrier::wait`] returns.
#[derive(Clone, Debug)]
pub struct BarrierWaitResult(bool);

impl BarrierWaitResult {
    /// True for one task in each round.
    pub fn is_leader(&self) -> bool {
        self.0
    }
}
