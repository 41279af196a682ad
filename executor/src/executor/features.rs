//! What the features add to an executor's own methods.

use super::Executor;
use crate::base::Dump;
use crate::interrupt::Interrupter;
use crate::scheduler::{Mode, context};
#[cfg(feature = "time")]
use crate::time::{Duration, Instant, Timers};

impl Executor {
    /// Returns a handle with which any thread can [interrupt](crate::interrupt) this executor.
    pub fn interrupter(&self) -> Interrupter {
        Interrupter::new(self.hooks())
    }

    /// Lists this executor's unfinished tasks, and what each waits for. Inside a task, use
    /// [`dump`](crate::dump()).
    pub fn dump(&self) -> Dump {
        self.hooks().dump()
    }

    /// Returns the driver that does the I/O of this executor's sockets.
    ///
    /// It is the one that [`Builder::driver`](crate::Builder::driver) chose, unless the system
    /// refused that.
    #[cfg(feature = "net")]
    pub fn driver(&self) -> crate::net::Driver {
        crate::net::Driver::of(self.hooks())
    }

    /// Returns a file descriptor that is readable while one of the executor's sockets has an event.
    ///
    /// A host that sleeps in a loop of its own can watch it, and run the executor when it is
    /// readable. Never take events from it. Each call returns a new duplicate.
    ///
    /// Other work is announced by [`on_work`](Self::on_work).
    #[cfg(all(unix, feature = "net"))]
    pub fn reactor_fd(&self) -> std::io::Result<std::os::fd::OwnedFd> {
        crate::net::reactor_fd(self.hooks())
    }
}

#[cfg(feature = "time")]
impl Executor {
    /// The time on this executor's clock.
    pub fn now(&self) -> Instant {
        Timers::of(self.hooks()).now()
    }

    /// Moves a manual or a virtual clock forward, and wakes the tasks whose timers are then due.
    /// They are polled in the next run, and all see the new time.
    ///
    /// # Panics
    /// If the executor is on the real clock.
    ///
    /// # Example
    /// ```
    /// use fred_executor::Executor;
    /// use fred_executor::time::{Clock, Duration, sleep};
    ///
    /// let executor = Executor::builder().clock(Clock::Manual).build();
    /// let task = executor.spawn(async { sleep(Duration::from_millis(30)).await });
    /// let mut frames = 0;
    /// while !task.is_finished() {
    ///     executor.run_until_stalled().unwrap();
    ///     executor.advance(Duration::from_millis(16));
    ///     frames += 1;
    /// }
    /// assert_eq!(frames, 3);
    /// ```
    #[track_caller]
    pub fn advance(&self, duration: Duration) {
        // A task in mid-poll under an inner executor can be woken only by mail.
        let is_idle = self.core.mode() == Mode::Host;
        let _entered = is_idle.then(|| context::Entered::new(&self.core));
        Timers::of(self.hooks()).advance(self.hooks(), duration);
    }

    /// Returns when the earliest timer is due, or `None` if there is no timer.
    ///
    /// It tells a host how long it may sleep. Compare it with [`now`](Self::now), and ask again
    /// after each run.
    pub fn next_deadline(&self) -> Option<Instant> {
        self.hooks().source::<Timers>()?.next_deadline()
    }
}
