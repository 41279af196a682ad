//! The pool, as its owner sees it.

use std::ops::Deref;
use std::sync::Arc;
use std::{fmt, panic, thread};

use super::shared::{Home, Shared};
use super::{Builder, JoinHandle, Spawner, TaskBuilder};
use crate::RunError;
use crate::error::Failures;

/// Worker threads that share tasks. It spawns through the methods of [`Spawner`].
///
/// Dropping it [shuts it down](super#shutdown) and joins the workers. If a panic is still unobserved
/// by then, the drop prints it. Dropped by one of its own tasks, it cannot wait, and does not.
///
/// ```
/// let pool = fred_executor::pool::Pool::builder().workers(2).build()?;
/// let squares = [1, 2, 3].map(|number| pool.spawn(async move { number * number }));
/// assert_eq!(squares.map(|square| square.join().unwrap()), [1, 4, 9]);
/// # std::io::Result::Ok(())
/// ```
pub struct Pool {
    spawner: Spawner,
    pub(super) threads: Vec<thread::JoinHandle<()>>,
}

/// What became of a pool's tasks.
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
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} finished, {} cancelled",
            self.finished, self.cancelled
        )
    }
}

impl Pool {
    /// Starts from the default settings.
    pub fn builder() -> Builder {
        Builder::default()
    }

    pub(super) fn without_workers(shared: &Arc<Shared>) -> Self {
        Self {
            spawner: Spawner(Home::new(shared)),
            threads: Vec::new(),
        }
    }

    /// A handle that spawns on this pool from any thread, and does not keep it running.
    pub fn spawner(&self) -> Spawner {
        self.spawner.clone()
    }

    /// Runs `main` on the workers and waits for it. When it ends, the pool shuts down.
    ///
    /// # Panics
    /// As [`Running::join`] does.
    #[track_caller]
    pub fn run<F>(self, main: F) -> (F::Output, Report)
    where
        F: Future<Output: Send> + Send + 'static,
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
        F: Future<Output: Send> + Send + 'static,
    {
        struct CloseOnDrop(Home);
        impl Drop for CloseOnDrop {
            fn drop(&mut self) {
                self.0.pool().close();
            }
        }

        let (closer, main) = (CloseOnDrop(self.spawner.0.clone()), Box::pin(main));
        let main = async move {
            let _closer = closer;
            crate::join_error::output_of(|| main).await
        };
        Running {
            main: TaskBuilder::new().name("main").spawn_on(main, &self),
            pool: self,
        }
    }

    /// Shuts down as dropping it does, and says what became of the tasks.
    ///
    /// # Errors
    /// If the pool had ended early, or a panic is still unobserved.
    ///
    /// # Panics
    /// On one of its own workers.
    #[track_caller]
    pub fn shutdown(mut self) -> Result<Report, RunError> {
        self.expect_outside("shutdown");
        let (failures, report) = self.end();
        failures.into_result().map(|()| report)
    }

    #[track_caller]
    fn expect_outside(&self, caller: &str) {
        assert!(
            !self.spawner.is_on_worker(),
            "`{caller}` would make a worker wait for itself: call it outside the pool, or end the \
             pool with `fred_executor::stop`"
        );
    }

    fn end(&mut self) -> (Failures, Report) {
        self.spawner.0.pool().close();
        self.join_workers()
    }

    fn join_workers(&mut self) -> (Failures, Report) {
        let threads = self.threads.drain(..);
        let panics: Vec<_> = threads.filter_map(|thread| thread.join().err()).collect();
        let ending = self.spawner.0.pool().collect();
        match panics.into_iter().next() {
            Some(panic) if !thread::panicking() => panic::resume_unwind(panic),
            _ => ending,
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
        if self.spawner.is_on_worker() {
            return self.spawner.0.pool().close();
        }
        drop(self.end());
    }
}

impl fmt::Debug for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pool")
            .field("workers", &self.workers())
            .finish_non_exhaustive()
    }
}

/// A pool that is running its main task. It spawns through the methods of [`Spawner`].
///
/// Dropping it drops the pool, which cancels the main task with the rest.
#[must_use = "dropping this shuts the pool down: call `join` to wait for the main task"]
pub struct Running<T> {
    // Dropped first, so that the pool hears of the main task's unread panic.
    main: JoinHandle<T>,
    pool: Pool,
}

impl<T> Running<T> {
    /// Whether the workers have ended, so that `join` will not wait.
    pub fn is_finished(&self) -> bool {
        self.pool.threads.iter().all(|thread| thread.is_finished())
    }

    /// Waits until the main task has ended and the pool has shut down.
    ///
    /// # Panics
    /// If the main task panics; if the pool ends early, as [`RunError`] lists; and on one of its
    /// own workers.
    #[track_caller]
    pub fn join(self) -> (T, Report) {
        match self.try_join() {
            (Ok(output), report) => (output, report),
            (Err(error), _) => error.raise("pool::Running::try_join"),
        }
    }

    /// As [`join`](Self::join), but a pool that ends early gives an error.
    #[track_caller]
    pub fn try_join(mut self) -> (Result<T, RunError>, Report) {
        self.pool.expect_outside("join");
        let (failures, mut report) = self.pool.join_workers();
        let output = self.main.join();
        match &output {
            Err(error) if error.is_cancelled() => report.cancelled -= 1,
            _ => report.finished -= 1,
        }
        let output = match output {
            Err(error) if error.is_panic() => error.raise(),
            output => output,
        };
        let output = match (output, failures.into_result().err()) {
            (_, Some(fault)) => Err(fault),
            (Ok(output), None) => Ok(output),
            (Err(error), None) => Err(RunError::Failed(error)),
        };
        (output, report)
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
