//! Where timers, sockets and the like plug into the run loop.

use std::any::Any;
use std::cell::{Cell, OnceCell};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::time::{Duration, Instant};

use super::wait_nodes::QueueId;
use super::{Core, Mode, run};
use crate::dump::Wait;
use crate::key::Key;

/// While polls are slow, sources are looked at about this often. Otherwise, once a turn.
const PACE: Duration = Duration::from_micros(250);

/// What a source expects while no task is ready.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Outlook {
    /// It can wake a task after this much real time.
    After(Duration),
    /// It can wake a task by moving a simulated clock.
    #[cfg_attr(not(feature = "time"), expect(dead_code))]
    Jump,
    /// It may wake a task at any time, through the mailbox or by ending its own `sleep`.
    Anytime,
    /// It will wake no task.
    Nothing,
}

/// Why sources are being asked for their events.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Occasion {
    /// Tasks are running, and some have had a turn. The real time is given.
    Busy(Instant),
    /// The executor has just slept.
    Awoke,
    /// The executor is about to conclude that nothing is ready, and will not sleep.
    Thorough,
}

/// Something outside the tasks that wakes them. An executor has at most one of each kind.
pub(crate) trait Source: Any {
    /// Whether it wants `deliver` while tasks run. On becoming so, call `Core::pace_sources`.
    fn is_active(&self) -> bool {
        false
    }

    /// Wakes the tasks whose events have come, without waiting.
    fn deliver(&self, _core: &Core, _occasion: Occasion) {}

    fn outlook(&self, core: &Core) -> Outlook;

    /// The longest that the executor may now sleep. Unlike an outlook, it promises no work.
    fn patience(&self, _core: &Core) -> Option<Duration> {
        None
    }

    /// Tells which tasks wait for it, other than through a `WaitQueue`.
    fn describe(&self, _add: &mut dyn FnMut(Key, Wait)) {}

    /// The numbers of the wait queues that it wakes.
    fn queues(&self) -> Vec<QueueId> {
        Vec::new()
    }

    /// Whether `run_all` must wait for it. The executor must be roused when this turns false.
    fn has_unfinished_work(&self) -> bool {
        false
    }

    /// Does what `Outlook::Jump` offered.
    fn jump(&self, _core: &Core) {}

    /// If it has its own way to sleep, which mail must end, sleeps and returns true.
    fn sleep(&self, _core: &Core, _timeout: Option<Duration>) -> bool {
        false
    }

    /// Gives back memory.
    fn trim(&self, _capacity: usize) {}

    /// Every task has been dropped, at the end of `run` or of the executor.
    fn tasks_dropped(&self, _core: &Core) {}

    /// The executor is gone. Whatever outlives it must fail from now on.
    fn close(&self) {}
}

/// A source's place among the others. They are asked in this order.
#[derive(Clone, Copy)]
pub(crate) enum Kind {
    #[cfg(feature = "pool")]
    Pool,
    #[cfg(feature = "net")]
    Reactor,
    #[cfg(feature = "time")]
    Timers,
    #[cfg(feature = "blocking")]
    Blocking,
    Interrupts,
    Watchdog,
    Limits,
}

const KINDS: usize = Kind::Limits as usize + 1;

#[derive(Default)]
pub(super) struct Sources {
    all: [OnceCell<Rc<dyn Source>>; KINDS],
    /// The poll count at which they are next looked at. `None` while none is active.
    pub due_at: Cell<Option<u64>>,
    /// The time and the poll count of the last look.
    pub last_look: Cell<Option<(Instant, u64)>>,
    /// How many polls lie between two looks.
    stride: Cell<u64>,
}

impl Sources {
    pub fn iter(&self) -> impl Iterator<Item = &dyn Source> {
        self.all
            .iter()
            .filter_map(|source| source.get().map(|source| &**source))
    }
}

impl Core {
    /// The source of this kind, which must be an `S`, if it has been made.
    #[inline]
    pub fn source<S: Source>(&self, kind: Kind) -> Option<&S> {
        let source: &dyn Any = &**self.sources.all[kind as usize].get()?;
        Some(
            source
                .downcast_ref()
                .expect("a kind of source has one type"),
        )
    }

    /// The source of this kind, made on first use.
    #[inline]
    pub fn source_or<S: Source>(&self, kind: Kind, make: impl FnOnce() -> Rc<S>) -> &S {
        self.source(kind)
            .unwrap_or_else(|| self.add_source(kind, make))
    }

    #[cold]
    fn add_source<S: Source>(&self, kind: Kind, make: impl FnOnce() -> Rc<S>) -> &S {
        self.sources.all[kind as usize].get_or_init(|| make());
        self.source(kind).expect("it has just been made")
    }

    /// Has the run loop look at the sources from time to time, for as long as one is active.
    #[cfg(any(feature = "time", feature = "net", feature = "pool"))]
    #[inline]
    pub fn pace_sources(&self) {
        if self.sources.due_at.get().is_none() {
            self.sources.last_look.set(None);
            self.look_again_in(1);
        }
    }

    fn look_again_in(&self, polls: u64) {
        self.sources.stride.set(polls);
        self.sources
            .due_at
            .set(Some(self.countdown.polls() + polls));
        self.countdown.limit(polls);
    }

    /// Has the active sources looked at before the next poll.
    pub(super) fn look_at_sources_next(&self) {
        if self.sources.due_at.get().is_some() {
            self.sources.due_at.set(Some(0));
            self.countdown.set(0);
        }
    }

    /// Looks at the sources, if it is time to.
    pub(super) fn look_at_sources_if_due(&self) {
        let (sources, polls) = (&self.sources, self.countdown.polls());
        if sources.due_at.get().is_none_or(|due_at| polls < due_at) {
            return;
        }
        if !sources.iter().any(Source::is_active) {
            return sources.due_at.set(None);
        }
        let now = Instant::now();
        let stride = match sources.last_look.replace(Some((now, polls))) {
            None => sources.stride.get(),
            Some((then, polls_then)) => {
                let each = ((now - then).as_nanos() as u64 / (polls - polls_then).max(1)).max(1);
                (PACE.as_nanos() as u64 / each).clamp(1, run::TURN.min(4 * sources.stride.get()))
            }
        };
        self.look_again_in(stride);
        self.deliver_from_sources(Occasion::Busy(now));
    }

    pub fn deliver_from_sources(&self, occasion: Occasion) {
        self.as_events(|| self.ask_sources(occasion));
    }

    #[inline]
    pub(super) fn ask_sources(&self, occasion: Occasion) {
        for source in self.sources.iter() {
            source.deliver(self, occasion);
        }
    }

    /// Runs `deliver`, whose wake-ups count as coming from outside.
    pub fn as_events<R>(&self, deliver: impl FnOnce() -> R) -> R {
        let mode = self.mode.get();
        if mode != Mode::Tasks {
            return deliver();
        }
        self.set_mode(Mode::Events);
        let delivered = catch_unwind(AssertUnwindSafe(deliver));
        self.set_mode(mode);
        delivered.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}
