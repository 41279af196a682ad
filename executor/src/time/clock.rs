//! The three clocks, and what a host does with them.

use std::rc::Rc;
use std::time::Duration;

use super::Instant;
use super::timers::Timers;
use crate::builder::Builder;
use crate::executor::Executor;
use crate::scheduler::sources::Kind;
use crate::scheduler::{Core, context};

/// What moves an executor's time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Clock {
    /// The system's monotonic clock.
    #[default]
    Real,
    /// It stands still while any task can run, and jumps to the next deadline when all wait: for
    /// tests and simulations. It waits for blocking jobs and for a
    /// [`ClockHold`](crate::testing::ClockHold), but not for sockets or other threads.
    ///
    /// It jumps where a real clock would sleep, in `run`, `block_on` and `run_all`. A host that
    /// calls `tick` moves it with [`advance`](Executor::advance).
    Virtual,
    /// It moves only by [`advance`](Executor::advance): for games, which pause and slow down. A run
    /// that would have to sleep until it moves is a deadlock.
    Manual,
}

impl Clock {
    pub(crate) fn install(self, core: &Core) {
        if self != Self::Real {
            core.repeatable.set(true);
            core.source_or(Kind::Timers, || Rc::new(Timers::new(self)));
        }
    }
}

impl Builder {
    /// What moves the executor's time. The default is [`Clock::Real`].
    pub fn clock(mut self, clock: Clock) -> Self {
        self.clock = clock;
        self
    }
}

impl Executor {
    /// The time on this executor's clock.
    pub fn now(&self) -> Instant {
        Timers::of(&self.core).now()
    }

    /// Moves a manual or a virtual clock forward, and wakes the tasks whose timers are then due.
    /// They run in the next run, and all see the new time.
    ///
    /// # Panics
    /// On the real clock.
    ///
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
        let timers = Timers::of(&self.core);
        assert!(
            timers.clock != Clock::Real,
            "`advance` cannot move the real clock: build the executor with `.clock(Clock::Manual)`"
        );
        // A task in mid-poll under an inner executor can be woken only by mail.
        let is_idle = self.core.mode() == crate::scheduler::Mode::Host;
        let _entered = is_idle.then(|| context::Entered::new(&self.core));
        self.core
            .as_events(|| timers.fire_until(&self.core, timers.now() + duration));
    }

    /// When the earliest timer is due, so that a host knows how long it may sleep. Compare it with
    /// [`now`](Self::now), and ask again after each run.
    pub fn next_deadline(&self) -> Option<Instant> {
        self.core.source::<Timers>(Kind::Timers)?.next_deadline()
    }
}
