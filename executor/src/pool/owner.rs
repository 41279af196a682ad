//! The pool, as its owner sees it.

use std::ops::Deref;
use std::time::Duration;
use std::{fmt, thread};

use super::join_handle::JoinHandle;
use super::spawn::TaskBuilder;
use super::spawner::Spawner;
use super::task::PoolRef;
use crate::base::{Failures, RunError, discard, output_of};

/// A group of worker threads that share out tasks.
///
/// It dereferences to a [`Spawner`], whose methods start the tasks.
///
/// Dropping it [shuts it down](super#shutdown) and waits for the workers to end. If a panic is
/// still unobserved by then, the drop prints it. If one of its own tasks or blocking jobs drops it,
/// the drop does not wait.
///
/// ```
/// let pool = fred_executor::pool::Pool::builder().workers(2).build()?;
/// let squares = [1, 2, 3].map(|number| pool.spawn(async move { number * number }));
/// assert_eq!(squares.map(|square| square.join().unwrap()), [1, 4, 9]);
/// # std::io::Result::Ok(())
/// ```
pub struct Pool {
    pub(super) spawner: Spawner,
    pub(super) threads: Vec<thread::JoinHandle<()>>,
}

/// How many of a pool's tasks finished, and how many were cancelled, by the end of its shutdown.
///
/// It counts those from `spawn` and `spawn_pinned`, but not the main task, nor those that the plain
/// [`spawn`](crate::spawn) started on a worker.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// Tasks that returned, exited or panicked.
    pub finished: u64,
    /// Tasks that were aborted, or dropped at shutdown.
    pub cancelled: u64,
    /// Workers that were left behind because the shutdown [timed out](Pool::shutdown_timeout). The
    /// tasks that they still had are not counted.
    pub abandoned_workers: usize,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (finished, cancelled) = (self.finished, self.cancelled);
        write!(f, "{finished} finished, {cancelled} cancelled")?;
        match self.abandoned_workers {
            0 => Ok(()),
            workers => write!(f, ", {workers} of the workers abandoned"),
        }
    }
}

impl Pool {
    /// A handle that spawns on this pool from any thread, and does not keep it running.
    pub fn spawner(&self) -> Spawner {
        self.spawner.clone()
    }

    /// Runs `main` on the workers, and then shuts the pool down. Returns the output and a
    /// [`Report`].
    ///
    /// # Panics
    /// If `main` panics; if the pool ends early, as [`RunError`] lists; and where
    /// [`shutdown`](Self::shutdown) does.
    #[track_caller]
    pub fn run<F>(self, main: F) -> (F::Output, Report)
    where
        F: Future<Output: Send + 'static> + Send + 'static,
    {
        self.start(main).join()
    }

    /// Starts `main` on the workers and returns at once, so that this thread stays free. When
    /// `main` ends, the pool shuts down.
    ///
    /// ```
    /// use fred_executor::pool::{self, Pool};
    ///
    /// let running = Pool::builder().build()?.start(async {
    ///     pool::spawn(std::future::pending::<()>());
    ///     "done"
    /// });
    /// while !running.is_finished() {
    ///     std::thread::yield_now(); // Draw a frame.
    /// }
    /// let (output, report) = running.join();
    /// assert_eq!((output, report.cancelled), ("done", 1));
    /// # std::io::Result::Ok(())
    /// ```
    #[track_caller]
    pub fn start<F>(self, main: F) -> Running<F::Output>
    where
        F: Future<Output: Send + 'static> + Send + 'static,
    {
        struct CloseOnDrop(PoolRef);
        impl Drop for CloseOnDrop {
            fn drop(&mut self) {
                self.0.close();
            }
        }

        let (closer, main) = (CloseOnDrop(self.shared.clone()), Box::pin(main));
        let main = async move {
            let _closer = closer;
            output_of(|| main).await
        };
        Running {
            main: TaskBuilder::new().name("main").spawn_on(main, &self),
            pool: self,
        }
    }

    /// [Shuts the pool down](super#shutdown), waits for the workers, and says what became of the
    /// tasks.
    ///
    /// # Errors
    /// If the pool had ended early, or a panic is still unobserved.
    ///
    /// # Panics
    /// On one of its own workers, and in a blocking job that one of them would wait for.
    #[track_caller]
    pub fn shutdown(mut self) -> Result<Report, RunError> {
        self.expect_outside("shutdown");
        self.shared.close();
        let (failures, abandoned_workers) = self.join_workers();
        failures.into_result()?;
        Ok(self.report(abandoned_workers))
    }

    /// Shuts the pool down, and waits for the workers for at most `timeout`.
    ///
    /// It is [`shutdown`](Self::shutdown) with this limit in place of the builder's.
    ///
    /// A worker that is still in a poll after half of that time no longer keeps the others from
    /// dropping the remaining tasks. One that has not ended when time is up, because of a poll, a
    /// destructor or a blocking job, is counted in [`Report::abandoned_workers`]. Its thread cleans
    /// up by itself when it can, and prints any failure.
    ///
    /// ```
    /// use std::{sync::mpsc, time::Duration};
    ///
    /// let pool = fred_executor::pool::Pool::builder().workers(1).build()?;
    /// let (sender, receiver) = mpsc::sync_channel(0);
    /// pool.spawn(async move { (sender.send(1), sender.send(2)) });
    /// assert_eq!(receiver.recv(), Ok(1));
    /// let report = pool.shutdown_timeout(Duration::from_millis(10)).unwrap();
    /// assert_eq!(report.abandoned_workers, 1);
    /// # std::io::Result::Ok(())
    /// ```
    #[track_caller]
    pub fn shutdown_timeout(self, timeout: Duration) -> Result<Report, RunError> {
        self.expect_outside("shutdown_timeout");
        self.shared.shutdown.begin(Some(timeout));
        self.shutdown()
    }

    /// Whether the workers cannot end while this thread waits for them.
    fn is_held_up(&self) -> bool {
        let mut executors = self.shared.executors();
        executors.any(|executor| executor.is_held_up_by_this_thread())
    }

    #[track_caller]
    fn expect_outside(&self, caller: &str) {
        assert!(
            !self.is_held_up(),
            "`{caller}` would wait for the pool on one of its workers, or in a blocking job that \
             the pool waits for: call it outside the pool, or drop the pool instead"
        );
    }

    /// Waits for the shutdown. Returns its failures, and how many workers it has left behind.
    fn join_workers(&mut self) -> (Failures, usize) {
        let have_ended = self.shared.shutdown.wait_for_workers();
        let threads = self.threads.drain(..).zip(have_ended);
        let (ended, abandoned): (Vec<_>, Vec<_>) = threads.partition(|&(_, has_ended)| has_ended);
        for (thread, _) in ended {
            // The worker has handed over its failures, and the hook has printed any other.
            thread.join().unwrap_or_else(discard);
        }
        (self.shared.shutdown.take_failures(), abandoned.len())
    }

    fn report(&self, abandoned_workers: usize) -> Report {
        Report {
            finished: self.shared.total(false),
            cancelled: self.shared.total(true),
            abandoned_workers,
        }
    }
}

impl Deref for Pool {
    type Target = Spawner;

    fn deref(&self) -> &Spawner {
        &self.spawner
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.shared.close();
        if self.threads.is_empty() || self.is_held_up() {
            drop(self.shared.shutdown.take_failures());
        } else {
            drop(self.join_workers());
        }
    }
}

impl fmt::Debug for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pool")
            .field("workers", &self.workers())
            .finish_non_exhaustive()
    }
}

/// A pool that is running its main task, from [`Pool::start`].
///
/// It dereferences to a [`Spawner`], whose methods start more tasks.
///
/// Dropping it drops the pool, which cancels the main task with the rest.
#[must_use = "dropping this shuts the pool down: call `join` to wait for the main task"]
pub struct Running<T> {
    // This is dropped first, so that the pool hears of the main task's unread panic.
    main: JoinHandle<T>,
    pool: Pool,
}

impl<T> Running<T> {
    /// Whether the workers have ended or the shutdown has timed out, so that `join` will not wait.
    pub fn is_finished(&self) -> bool {
        self.pool.threads.iter().all(|thread| thread.is_finished())
            || self.pool.shared.shutdown.has_timed_out()
    }

    /// Waits until the main task has ended and the pool has shut down.
    ///
    /// # Panics
    /// If the main task panics; if the pool ends early, as [`RunError`] lists; and where
    /// [`Pool::shutdown`] does.
    #[track_caller]
    pub fn join(self) -> (T, Report) {
        match self.try_join() {
            (Ok(output), report) => (output, report),
            (Err(error), _) => error.raise("pool::Running::try_join"),
        }
    }

    /// Waits until the pool has shut down, and returns the main task's output or the reason why the
    /// pool ended early.
    ///
    /// # Panics
    /// If the main task panics, and where [`Pool::shutdown`] does.
    #[track_caller]
    pub fn try_join(mut self) -> (Result<T, RunError>, Report) {
        self.pool.expect_outside("join");
        let (failures, abandoned_workers) = self.pool.join_workers();
        // With no failure, it was the end of the main task that shut the pool down.
        let has_ended = failures.is_empty() || self.main.is_finished();
        let result = has_ended.then(|| self.main.join());
        let mut report = self.pool.report(abandoned_workers);
        match &result {
            Some(Err(error)) if error.is_cancelled() => report.cancelled -= 1,
            Some(_) => report.finished -= 1,
            None => {}
        }
        let failures = match result {
            Some(Ok(output)) if failures.is_empty() => return (Ok(output), report),
            // Unwinding prints the other failures.
            Some(Err(error)) if error.is_panic() => error.raise(),
            Some(Err(error)) if error.must_be_read() || failures.is_empty() => {
                failures.preceded_by(Some(RunError::Failed(error)))
            }
            unwanted => {
                drop(unwanted);
                failures
            }
        };
        let error = failures.into_result().expect_err("there is a failure");
        (Err(error), report)
    }
}

impl<T> Deref for Running<T> {
    type Target = Spawner;

    fn deref(&self) -> &Spawner {
        &self.pool
    }
}

impl<T> fmt::Debug for Running<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Running")
            .field("pool", &self.pool)
            .field("main", &self.main)
            .finish()
    }
}
