//! An executor's settings.

use std::time::Duration;

use super::Executor;
use crate::base::OnPanic;
use crate::diagnostics::{Stall, WatchdogSettings};
use crate::policy::{AnyPolicy, Fifo};
use crate::scheduler::{Core, Settings};

const MAX_CAPACITY: usize = 100_000_000;

/// Configures an [`Executor`].
///
/// ```
/// use fred_executor::{Executor, OnPanic, policy};
///
/// let executor = Executor::builder()
///     .policy(policy::Lifo)
///     .max_tasks(10_000)
///     .on_unobserved_panic(OnPanic::Continue)
///     .build();
/// assert_eq!(executor.run(async { 2 + 2 }), 4);
/// ```
#[derive(Debug)]
#[must_use = "call `build` to make the executor"]
pub struct Builder {
    policy: AnyPolicy,
    settings: Settings,
    watchdog: Option<WatchdogSettings>,
    #[cfg(feature = "time")]
    clock: crate::time::Clock,
    #[cfg(feature = "net")]
    driver: crate::net::Driver,
}

impl Default for Builder {
    fn default() -> Self {
        Self {
            policy: Fifo.into(),
            watchdog: None,
            #[cfg(feature = "time")]
            clock: crate::time::Clock::default(),
            #[cfg(feature = "net")]
            driver: crate::net::Driver::default(),
            settings: Settings {
                capacity: 2000,
                max_tasks: usize::MAX,
                on_panic: OnPanic::default(),
                quantum: Duration::from_millis(1),
                shutdown_timeout: Duration::MAX,
            },
        }
    }
}

impl Builder {
    /// Sets the [policy](crate::policy), which picks the ready task that runs next. The default is
    /// [`Fifo`].
    pub fn policy(mut self, policy: impl Into<AnyPolicy>) -> Self {
        self.policy = policy.into();
        self
    }

    /// Sets how many tasks the executor allocates room for at its first spawn. The default is
    /// 2,000.
    ///
    /// The room is for small tasks, of up to 256 bytes. It is not a limit: the executor grows past
    /// it, and shrinks back to it when idle.
    ///
    /// # Panics
    /// If `tasks` is above 100,000,000.
    #[track_caller]
    pub fn capacity(mut self, tasks: usize) -> Self {
        assert!(
            tasks <= MAX_CAPACITY,
            "`capacity` is at most {MAX_CAPACITY}, not {tasks}: ask for less, as the executor grows by itself"
        );
        self.settings.capacity = tasks;
        self
    }

    /// Limits how many tasks may be alive at once. By default only memory limits them.
    ///
    /// At the limit, [`spawn`](crate::spawn) panics and [`try_spawn`](crate::try_spawn) returns an
    /// error.
    ///
    /// Every refused `spawn` unwinds with the same message, but in one run or tick the panic hook gets
    /// at most one in ten seconds. The others are counted by line. That count goes to standard error
    /// when the run ends, or before the next panic that the hook gets for a refusal.
    pub fn max_tasks(mut self, tasks: usize) -> Self {
        self.settings.max_tasks = tasks;
        self
    }

    /// Sets what happens when a task panics and nobody reads that from its handle. The default is
    /// [`OnPanic::Stop`].
    pub fn on_unobserved_panic(mut self, action: OnPanic) -> Self {
        self.settings.on_panic = action;
        self
    }

    /// Sets the quantum: about how long a task runs before a [`checkpoint`](crate::checkpoint)
    /// makes it yield. The default is 1 ms.
    ///
    /// Under the policy [`Random`](crate::policy::Random), or on a virtual or manual clock, runs
    /// must repeat exactly. There each checkpoint counts as a microsecond, whatever time has really
    /// passed.
    pub fn quantum(mut self, quantum: Duration) -> Self {
        self.settings.quantum = quantum;
        self
    }

    /// Sets the clock that the executor's timers follow. The default is
    /// [`Clock::Real`](crate::time::Clock::Real).
    #[cfg(feature = "time")]
    pub fn clock(mut self, clock: crate::time::Clock) -> Self {
        self.clock = clock;
        self
    }

    /// Chooses how the executor's sockets do their I/O.
    ///
    /// The default is [`Driver::Mio`](crate::net::Driver::Mio), which is also used if the system
    /// refuses your choice. [`Executor::driver`] tells which one is in use.
    #[cfg(feature = "net")]
    pub fn driver(mut self, driver: crate::net::Driver) -> Self {
        self.driver = driver;
        self
    }

    /// Limits how long the executor waits for [blocking jobs](crate::spawn_blocking) at the end of
    /// `run`, or when it is dropped.
    ///
    /// Jobs that take longer keep running on their threads. By default it waits for as long as they
    /// take.
    #[cfg(feature = "blocking")]
    pub fn shutdown_timeout(mut self, timeout: Duration) -> Self {
        self.settings.shutdown_timeout = timeout;
        self
    }

    /// Starts a watchdog: a thread that calls `report` when tasks are stuck.
    ///
    /// It reports each of these once, when it has lasted for `threshold`:
    ///
    /// - a poll, while it still holds the executor's thread;
    /// - a cycle of tasks that wait for each other, even while other tasks and timers run;
    /// - a lane that [`max_in_flight`](crate::Lane::max_in_flight) keeps full with the same tasks,
    ///   unless one of them waits only for timers, sockets and blocking jobs.
    ///
    /// The watchdog adds a read of the clock and a lock to each poll. To find cycles and full
    /// lanes, the executor lists its tasks with [`dump`](crate::dump()) once each `threshold`, or
    /// less often if that would take over a twentieth of its time.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let (stalls, inbox) = std::sync::mpsc::channel();
    /// let executor = fred_executor::Executor::builder()
    ///     .watchdog(Duration::from_millis(5), move |stall| _ = stalls.send(stall.id()))
    ///     .build();
    /// executor.block_on(async {
    ///     // This blocks the thread, until the watchdog says so.
    ///     assert_eq!(inbox.recv().unwrap(), fred_executor::current().id());
    /// });
    /// ```
    pub fn watchdog(
        mut self,
        threshold: Duration,
        report: impl FnMut(Stall) + Send + 'static,
    ) -> Self {
        self.watchdog = Some(WatchdogSettings::new(threshold, Box::new(report)));
        self
    }

    /// Makes the executor.
    ///
    /// # Panics
    /// If 65,535 executors are alive already (127 on 32-bit targets), or if a
    /// [`watchdog`](Self::watchdog) was asked for and its thread cannot be started.
    #[track_caller]
    pub fn build(self) -> Executor {
        let core = Core::new(self.settings, self.policy);
        #[cfg(feature = "time")]
        if self.clock != crate::time::Clock::Real {
            crate::time::Timers::of(core.hooks()).set_clock(core.hooks(), self.clock);
        }
        #[cfg(feature = "net")]
        self.driver.install(core.hooks());
        let executor = Executor { core };
        if let Some(watchdog) = self.watchdog {
            watchdog.install(executor.hooks());
        }
        executor
    }
}
