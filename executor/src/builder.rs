//! An executor's settings.

use std::time::Duration;

use crate::executor::Executor;
use crate::policy::{AnyPolicy, Fifo};
use crate::scheduler::{Core, OnPanic, Settings};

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
    pub(crate) settings: Settings,
    pub(crate) watchdog: Option<crate::diagnostics::WatchdogSettings>,
    #[cfg(feature = "time")]
    pub(crate) clock: crate::time::Clock,
}

impl Default for Builder {
    fn default() -> Self {
        Self {
            policy: Fifo.into(),
            watchdog: None,
            #[cfg(feature = "time")]
            clock: crate::time::Clock::default(),
            settings: Settings {
                capacity: 2000,
                max_tasks: usize::MAX,
                on_panic: OnPanic::default(),
                quantum: Duration::from_millis(1),
                #[cfg(feature = "blocking")]
                shutdown_timeout: Duration::MAX,
            },
        }
    }
}

impl Builder {
    /// Which ready task runs next. The default is [`Fifo`].
    pub fn policy(mut self, policy: impl Into<AnyPolicy>) -> Self {
        self.policy = policy.into();
        self
    }

    /// How many small tasks, of up to 256 bytes, the first spawn allocates room for. The default
    /// is 2,000. The executor grows past this, and shrinks back to it when idle.
    ///
    /// # Panics
    /// Above 100,000,000.
    #[track_caller]
    pub fn capacity(mut self, tasks: usize) -> Self {
        assert!(
            tasks <= MAX_CAPACITY,
            "`capacity` is at most {MAX_CAPACITY}, not {tasks}: ask for less, as the executor grows by itself"
        );
        self.settings.capacity = tasks;
        self
    }

    /// How many tasks may be alive at once. Past it, [`spawn`](crate::spawn) panics and
    /// [`try_spawn`](crate::try_spawn) fails. By default only memory limits them.
    pub fn max_tasks(mut self, tasks: usize) -> Self {
        self.settings.max_tasks = tasks;
        self
    }

    /// What a task's panic does if its handle is dropped unread. The default is [`OnPanic::Stop`].
    pub fn on_unobserved_panic(mut self, action: OnPanic) -> Self {
        self.settings.on_panic = action;
        self
    }

    /// About how long a task runs before a [`checkpoint`](crate::checkpoint) yields. The default
    /// is 1 ms. Where runs must repeat, each checkpoint counts as a microsecond instead.
    pub fn quantum(mut self, quantum: Duration) -> Self {
        self.settings.quantum = quantum;
        self
    }

    /// Makes the executor.
    ///
    /// # Panics
    /// If 65,535 executors are alive already (127 on 32-bit targets).
    #[track_caller]
    pub fn build(self) -> Executor {
        let executor = Executor {
            core: Core::new(self.settings, self.policy),
        };
        if let Some(watchdog) = self.watchdog {
            watchdog.install(&executor.core);
        }
        #[cfg(feature = "time")]
        self.clock.install(&executor.core);
        executor
    }
}
