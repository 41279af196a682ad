//! What a workload is, and the parts that workloads share.

use std::cell::Cell;
use std::future::poll_fn;
use std::task::{Poll, Waker};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::memory::Bytes;
use crate::runtimes::Runtime;

/// A program that runs unchanged on every runtime `R`.
///
/// One that needs more than [`Runtime`] offers adds a bound of its own to its `impl`.
pub trait Workload<R: Runtime>: 'static {
    /// Whether the main task does timed work. If so, it is timed as the root and as a spawned task.
    const MAIN_WORKS: bool = true;

    fn main(scale: Scale) -> impl Future<Output = Outcome> + 'static;
}

/// How much work to do. A row's description says what the two numbers count.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Scale {
    pub size: u64,
    pub repeats: u64,
}

impl Scale {
    pub const fn new(size: u64, repeats: u64) -> Self {
        Self { size, repeats }
    }

    pub const fn total(self) -> u64 {
        self.size * self.repeats
    }
}

pub type Outcome = Result<Work, Fault>;

/// What a workload did, once its result has been checked.
#[derive(Debug)]
pub struct Work {
    pub operations: u64,
    /// The resident memory that the operations added, from a workload that measures it.
    pub growth: Option<Bytes>,
    /// Time in which the workload only waited, and which is not charged.
    pub idle: Duration,
    /// The cost in the row's unit, from a workload whose cost is not its running time.
    pub own_cost: Option<f64>,
}

impl Work {
    /// `operations` were done, provided that they computed `expected`.
    pub fn checked(operations: u64, got: u64, expected: u64) -> Outcome {
        if got != expected {
            return Err(Fault::WrongResult { got, expected });
        }
        Ok(Self {
            operations,
            growth: None,
            idle: Duration::ZERO,
            own_cost: None,
        })
    }

    pub fn costing(self, cost: f64) -> Self {
        let own_cost = Some(cost);
        Self { own_cost, ..self }
    }
}

#[derive(Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
pub enum Fault {
    /// Ends the whole run.
    #[error("computed {got} instead of {expected}")]
    WrongResult { got: u64, expected: u64 },
    /// Only takes this form out of its row.
    #[error("its yield does not switch tasks")]
    DidNotSwitch,
    /// Leaves the row unmeasured.
    #[error("`{0}` is not installed")]
    MissingTool(String),
}

/// 0 + 1 + ... + (n - 1).
pub const fn sum_below(n: u64) -> u64 {
    n * n.saturating_sub(1) / 2
}

/// The value that `percent` of `values` do not exceed.
pub fn percentile(values: &mut [Duration], percent: usize) -> Duration {
    let rank = (values.len() * percent).div_ceil(100);
    *values.select_nth_unstable(rank - 1).1
}

/// Lets the main task wait for detached tasks, so that a row that is not about joining does not
/// charge a runtime for its join handles.
#[derive(Default)]
pub struct Arrivals {
    count: Cell<u64>,
    awaited: Cell<u64>,
    waiter: Cell<Option<Waker>>,
}

impl Arrivals {
    pub fn arrive(&self) {
        self.count.set(self.count.get() + 1);
        if self.count.get() == self.awaited.get()
            && let Some(waiter) = self.waiter.take()
        {
            waiter.wake();
        }
    }

    /// Waits until there have been `count` arrivals in all.
    pub async fn reach(&self, count: u64) {
        self.awaited.set(count);
        poll_fn(|cx| {
            if self.count.get() >= count {
                return Poll::Ready(());
            }
            self.waiter.set(Some(cx.waker().clone()));
            Poll::Pending
        })
        .await;
    }
}

/// [`Arrivals`] that each bring a number.
#[derive(Default)]
pub struct Tally {
    arrivals: Arrivals,
    sum: Cell<u64>,
}

impl Tally {
    pub fn add(&self, number: u64) {
        self.sum.update(|sum| sum + number);
        self.arrivals.arrive();
    }

    /// Waits for `count` numbers in all, and returns their sum.
    pub async fn sum_of(&self, count: u64) -> u64 {
        self.arrivals.reach(count).await;
        self.sum.get()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrong_result_is_a_fault() {
        let (got, expected) = (4, 5);
        let fault = Work::checked(1, got, expected).unwrap_err();
        assert_eq!(fault, Fault::WrongResult { got, expected });
    }
}
