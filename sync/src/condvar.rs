//! Waiting for a change to the value in a mutex.

use std::future::poll_fn;
use std::mem;
use std::pin::Pin;

use fred_executor::WaitQueue;

use crate::MutexGuard;

/// A condition variable, with which tasks wait for a change to the value in a
/// [`Mutex`](crate::Mutex).
///
/// Waiters wake in the order in which they came.
///
/// A notification that finds nobody waiting is not remembered, and the value may change again
/// before a waiter has the lock back. So wait in a loop, as [`wait_while`](Self::wait_while) does.
///
/// ```
/// # fred_executor::run(async {
/// let (stock, restocked) = (fred_sync::Mutex::new(0), fred_sync::Condvar::new());
/// let buyer = async { *restocked.wait_while(stock.lock().await, |stock| *stock == 0).await };
/// let supplier = async {
///     *stock.lock().await = 3;
///     restocked.notify_one();
/// };
/// assert_eq!(futures::join!(buyer, supplier).0, 3);
/// # });
/// ```
#[derive(Debug)]
pub struct Condvar {
    queue: WaitQueue,
}

impl Condvar {
    /// Makes a condition variable with nobody waiting.
    pub const fn new() -> Self {
        Self {
            queue: WaitQueue::labelled("Condvar"),
        }
    }

    /// Unlocks the mutex, waits for a notification, and locks it again.
    ///
    /// No notification can be missed between the unlock and the start of the wait.
    ///
    /// # Cancel safety
    /// Dropping the future leaves the mutex unlocked. If it had been notified, another waiter may
    /// be woken in its place, so a `notify_one` is never lost.
    pub async fn wait<'a, T>(&self, guard: MutexGuard<'a, T>) -> MutexGuard<'a, T> {
        struct NotifyOnDrop<'a>(&'a Condvar);

        impl Drop for NotifyOnDrop<'_> {
            fn drop(&mut self) {
                self.0.notify_one();
            }
        }

        let mutex = MutexGuard::mutex(&guard);
        let (mut guard, mut notified) = (Some(guard), self.queue.wait());
        // The task joins the queue before it unlocks, as unlocking may run a waker that notifies.
        poll_fn(|cx| {
            let poll = Pin::new(&mut notified).poll(cx);
            guard = None;
            poll
        })
        .await;
        let notify_on_drop = NotifyOnDrop(self);
        let guard = mutex.lock().await;
        mem::forget(notify_on_drop);
        guard
    }

    /// Waits for notifications until `condition` is false, and returns the guard.
    ///
    /// The condition is tested with the mutex locked, the first time before any wait.
    ///
    /// # Cancel safety
    /// Dropping the future leaves the mutex unlocked, and loses no `notify_one`.
    pub async fn wait_while<'a, T>(
        &self,
        mut guard: MutexGuard<'a, T>,
        mut condition: impl FnMut(&mut T) -> bool,
    ) -> MutexGuard<'a, T> {
        while condition(&mut guard) {
            guard = self.wait(guard).await;
        }
        guard
    }

    /// Wakes the task that has waited longest, if any waits.
    pub fn notify_one(&self) {
        self.queue.wake_one();
    }

    /// Wakes every task that is waiting.
    pub fn notify_all(&self) {
        self.queue.wake_all();
    }
}

impl Default for Condvar {
    fn default() -> Self {
        Self::new()
    }
}
