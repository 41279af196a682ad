//! The executor as a future, for another runtime to poll.

use std::future::poll_fn;
use std::panic::Location;
use std::pin::{Pin, pin};
use std::task::Context;

use super::{Executor, MainTask};
use crate::base::RunError;
use crate::scheduler::AwaitedRun;

impl Executor {
    /// Returns a future that runs this executor's tasks until `future` has finished.
    ///
    /// Await it in another runtime, the *host*: tokio, smol, a GUI's executor or
    /// wasm-bindgen-futures. It is [`block_on`](Self::block_on) without the blocking.
    ///
    /// The tasks run inside that host's polls, so they can use its libraries. A task that such a
    /// library spawns belongs to the host, and reaches this executor through a
    /// [`Spawner`](crate::Spawner).
    ///
    /// - It gives the thread back after about a [quantum](crate::Builder::quantum), though it cannot cut
    ///   a poll short. While no task is ready, it does not ask to be polled.
    /// - Timers and sockets work. A helper thread sleeps for them, and is started on first need.
    ///   On the web, `setTimeout` does that, and a busy run lets the event loop turn every 10 ms.
    /// - A virtual clock jumps once no task is ready and the host has had one more turn. To make it
    ///   wait longer for the host, take a [`ClockHold`](crate::testing::ClockHold). A manual clock waits
    ///   for [`advance`](Self::advance).
    /// - It never reports a deadlock, as the host may yet spawn or wake a task.
    /// - A host such as tokio limits how many of its operations may complete in one of its polls.
    ///   The tasks that run in that poll share the limit, and those that it refuses take turns to
    ///   go first. To lift tokio's limit, wrap this future in `tokio::task::unconstrained`.
    ///
    /// # Panics
    /// If `future` panics, or if the run ends early, as [`RunError`] lists.
    ///
    /// From its first poll to its end it is the executor's only run: a second `run_until`, or a
    /// call such as `block_on` or `tick`, panics.
    ///
    /// # Cancel safety
    /// Dropping it drops `future`. The other tasks stay for the next run.
    ///
    /// # Example
    /// ```
    /// use fred_executor::{Executor, spawn};
    ///
    /// let executor = Executor::new();
    /// let mut log = Vec::new();
    /// futures::executor::block_on(async {
    ///     let main = async { log.push(spawn(async { 6 * 7 }).await.unwrap()) };
    ///     executor.run_until(main).await;
    /// });
    /// assert_eq!(log, [42]);
    /// ```
    #[track_caller]
    pub fn run_until<F: Future>(&self, future: F) -> impl Future<Output = F::Output> {
        self.run_awaited(future, |outcome| {
            outcome.unwrap_or_else(|error| error.raise("Executor::try_run_until"))
        })
    }

    /// Returns a future that runs tasks until `future` has finished, and gives its output or the
    /// reason why the run ended early.
    ///
    /// It is [`run_until`](Self::run_until) with an error in place of that panic.
    #[track_caller]
    pub fn try_run_until<F: Future>(
        &self,
        future: F,
    ) -> impl Future<Output = Result<F::Output, RunError>> {
        self.run_awaited(future, |outcome| outcome)
    }

    /// It takes `finish`, since each `async` block around it would hold another copy of `future`.
    #[track_caller]
    fn run_awaited<F: Future, R>(
        &self,
        future: F,
        finish: fn(Result<F::Output, RunError>) -> R,
    ) -> impl Future<Output = R> {
        let location = Location::caller();
        async move {
            let mut main = MainTask::new(|exit| {
                panic!(
                    "`exit` at {} cannot end the future of `run_until`, whose result may borrow: \
                     return the value instead, or `spawn` the future",
                    exit.location()
                )
            });
            let future = pin!(Some(future));
            let run = AwaitedRun::begin(&self.core, location);
            let mut running = Running { run, future };
            let outcome = poll_fn(|cx| {
                let future = running.future.as_mut().as_pin_mut();
                let mut future = future.expect("it is dropped only after the last poll");
                let root = &mut |cx: &mut Context<'_>| main.poll(self, future.as_mut(), cx);
                running.run.poll(cx, root)
            });
            let outcome = outcome.await;
            main.note_outcome(outcome);
            let mut run = running.run.end().expect("it ends only here or in its drop");
            running.future.set(None);
            finish(main.conclude(&mut run))
        }
    }
}

/// Sees that the executor is current when an unfinished future is dropped, as it is for a task's.
struct Running<'a, 'b, F> {
    run: AwaitedRun<'a>,
    future: Pin<&'b mut Option<F>>,
}

impl<F> Drop for Running<'_, '_, F> {
    fn drop(&mut self) {
        let _run = self.run.end();
        self.future.set(None);
    }
}
