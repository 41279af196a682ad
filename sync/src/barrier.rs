//! A meeting point for a fixed number of tasks.

use std::cell::Cell;

use fred_executor::WaitQueue;
use fred_executor::task::coop;

/// A meeting point that makes tasks wait until a set number have arrived, and then starts over.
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
    /// How many times the barrier has released its waiters.
    generation: Cell<u64>,
    queue: WaitQueue,
}

impl Barrier {
    /// Makes a barrier for `parties` tasks. Zero counts as one.
    pub const fn new(parties: usize) -> Self {
        Self {
            parties,
            arrived: Cell::new(0),
            generation: Cell::new(0),
            queue: WaitQueue::labelled("Barrier"),
        }
    }

    /// Waits until the set number of tasks have called this. The last of them is the *leader*.
    ///
    /// # Cancel safety
    /// Dropping the future withdraws its arrival, unless the last task has arrived already.
    pub async fn wait(&self) -> BarrierWaitResult {
        // Only a barrier for one can be ready time after time. At any other, a leader that yielded
        // for its budget could be overtaken, or be dropped and leave the others with no leader.
        if self.parties <= 1 {
            coop::consume_budget().await;
        }
        self.arrived.update(|arrived| arrived + 1);
        let is_leader = self.arrived.get() >= self.parties;
        if is_leader {
            self.arrived.set(0);
            self.generation.update(|generation| generation + 1);
            self.queue.wake_all();
        } else {
            // The arrival is dropped first, as leaving the queue runs a waker's destructor.
            let mut released = self.queue.wait();
            let _arrival = Arrival {
                barrier: self,
                generation: self.generation.get(),
            };
            (&mut released).await;
        }
        BarrierWaitResult(is_leader)
    }
}

/// Withdraws an arrival if it is dropped before the barrier has released its generation.
struct Arrival<'a> {
    barrier: &'a Barrier,
    generation: u64,
}

impl Drop for Arrival<'_> {
    fn drop(&mut self) {
        if self.generation == self.barrier.generation.get() {
            self.barrier.arrived.update(|arrived| arrived - 1);
        }
    }
}

/// The result of [`Barrier::wait`], which tells whether this task was the last to arrive.
#[derive(Clone, Debug)]
pub struct BarrierWaitResult(bool);

impl BarrierWaitResult {
    /// Whether this task was the last to arrive. That is true of one task in each round.
    pub fn is_leader(&self) -> bool {
        self.0
    }
}
