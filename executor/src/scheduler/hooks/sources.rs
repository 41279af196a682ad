//! Event sources: timers, sockets and whatever else wakes tasks from outside them.

use std::any::Any;
use std::cell::{Cell, OnceCell};
use std::rc::Rc;
use std::time::Duration;

use super::Hooks;
use crate::base::platform::Instant;
use crate::base::{Key, Wait};
use crate::raw::TypedRc;
use crate::scheduler::Core;
use crate::scheduler::lanes::TURN;
use crate::wait::QueueId;

/// While polls are slow, active sources are checked about this often. Otherwise, once a turn.
const CHECK_INTERVAL: Duration = Duration::from_micros(250);
const MAX_SOURCES: usize = 12;

/// When a source may next wake a task, given that none is ready.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum NextEvent {
    /// After this much real time.
    In(Duration),
    /// When its simulated clock is told to jump.
    OnClockJump,
    /// At any time, through the mailbox or by ending its own `sleep`.
    Unknown,
    Never,
}

/// What the run loop is doing when it asks the sources for their events.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    /// Tasks are running. The real time is given.
    Busy(Instant),
    AfterSleep,
    /// It will not sleep, and must know of every event before it concludes that nothing is ready.
    BeforeIdle,
}

/// An executor has at most one source of each type, and asks them in the order in which they came.
pub(crate) trait EventSource: Any {
    /// Whether it wants `deliver` while tasks run. On becoming so, call [`Hooks::activate_sources`].
    fn is_active(&self) -> bool {
        false
    }

    /// Wakes the tasks whose events have come, without waiting.
    fn deliver(&self, _hooks: Hooks<'_>, _phase: Phase) {}

    /// A timer is about to fire, and must not beat an event that has come already. If the source may
    /// have such events, it delivers them and returns true.
    fn catch_up(&self, _hooks: Hooks<'_>) -> bool {
        false
    }

    fn next_event(&self, _hooks: Hooks<'_>) -> NextEvent {
        NextEvent::Never
    }

    /// A simulated clock is about to jump. If the source has events on their way that a real clock
    /// would have seen first, it waits a little for them and returns true.
    fn delays_clock_jump(&self, _hooks: Hooks<'_>) -> bool {
        false
    }

    /// This is called every few thousand polls and after each spent quantum, active or not.
    fn sample(&self, _hooks: Hooks<'_>) {}

    /// Does what [`NextEvent::OnClockJump`] offered.
    fn jump_clock(&self, _hooks: Hooks<'_>) {}

    /// The longest that the executor may now sleep. Unlike a next event, it rules out no deadlock.
    fn max_sleep(&self, _hooks: Hooks<'_>) -> Option<Duration> {
        None
    }

    /// If it has its own way to sleep, which mail must end, it sleeps and returns true.
    fn sleep(&self, _hooks: Hooks<'_>, _timeout: Option<Duration>) -> bool {
        false
    }

    /// `run_until` is about to return `Pending` with no work. No run will follow until mail comes, so
    /// the source must see that its events arrive by mail. One that can name the time, in `next_event`
    /// or `max_sleep`, has nothing to do: the executor is polled again by then.
    fn keep_watch(&self, _hooks: Hooks<'_>) {}

    /// A run or a tick is about to return, or `run_until` to give its host the thread.
    fn run_ended(&self) {}

    /// Whether `run_all` must wait for it. The executor must be unparked when this becomes false.
    fn has_unfinished_work(&self) -> bool {
        false
    }

    /// Tells a dump which tasks wait for it, other than through a `WaitQueue`.
    fn describe(&self, _add: &mut dyn FnMut(Key, Wait)) {}

    /// The wait queues that it wakes.
    fn queues(&self) -> Vec<QueueId> {
        Vec::new()
    }

    /// Gives back memory, but keeps room for `capacity` tasks.
    fn trim(&self, _capacity: usize) {}

    /// Every task has been dropped, at the end of `run` or of the executor.
    fn tasks_dropped(&self, _hooks: Hooks<'_>) {}

    /// The executor is gone. Whatever outlives it must fail from now on.
    fn close(&self) {}
}

#[derive(Default)]
pub(in crate::scheduler) struct Sources {
    all: [OnceCell<(TypedRc, Rc<dyn EventSource>)>; MAX_SOURCES],
    /// The poll count at which they are next checked. It is `None` while none is active.
    due_at: Cell<Option<u64>>,
    /// The time and the poll count of the last check.
    last_check: Cell<Option<(Instant, u64)>>,
    /// How many polls lie between two checks.
    stride: Cell<u64>,
}

impl Sources {
    pub fn iter(&self) -> impl Iterator<Item = &dyn EventSource> {
        self.all.iter().map_while(|slot| Some(&*slot.get()?.1))
    }

    /// Only the first place is tested inline, which finds the timers of a program without sockets.
    #[inline(always)]
    pub(super) fn get<S: EventSource>(&self) -> Option<&S> {
        self.all[0].get()?.0.get().or_else(|| self.search())
    }

    #[inline(never)]
    fn search<S: EventSource>(&self) -> Option<&S> {
        let mut added = self.all.iter().map_while(OnceCell::get);
        added.find_map(|(source, _)| source.get())
    }

    #[cold]
    pub(super) fn add<S: EventSource>(&self, make: impl FnOnce() -> Rc<S>) -> &S {
        let source = make();
        self.all[self.iter().count()].get_or_init(|| (TypedRc::new(Rc::clone(&source)), source));
        self.get().expect("it has just been added")
    }

    #[inline]
    pub(super) fn activate(&self, core: &Core) {
        if self.due_at.get().is_none() {
            self.last_check.set(None);
            self.check_again_in(core, 1);
        }
    }

    fn check_again_in(&self, core: &Core, polls: u64) {
        self.stride.set(polls);
        self.due_at.set(Some(core.countdown.polls() + polls));
        core.countdown.limit(polls);
    }

    pub fn check_before_next_poll(&self, core: &Core) {
        if self.due_at.get().is_some() {
            self.due_at.set(Some(0));
            core.countdown.expire();
        }
    }

    pub fn limit_countdown(&self, core: &Core) {
        core.countdown.end_by(self.due_at.get());
    }

    #[inline]
    pub fn check_if_due(&self, core: &Core) {
        let is_due = |due_at: u64| core.countdown.polls() >= due_at;
        if self.due_at.get().is_some_and(is_due) {
            self.check(core);
        }
    }

    /// Delivers the sources' events, and judges from the pace of polls when that is next due.
    #[inline(never)]
    fn check(&self, core: &Core) {
        let polls = core.countdown.polls();
        if !self.iter().any(EventSource::is_active) {
            return self.due_at.set(None);
        }
        let now = Instant::now();
        let stride = match self.last_check.replace(Some((now, polls))) {
            None => self.stride.get(),
            Some((then, polls_then)) => {
                let each = ((now - then).as_nanos() as u64 / (polls - polls_then).max(1)).max(1);
                (CHECK_INTERVAL.as_nanos() as u64 / each).clamp(1, TURN.min(4 * self.stride.get()))
            }
        };
        self.check_again_in(core, stride);
        self.deliver(core, Phase::Busy(now));
    }

    pub fn deliver(&self, core: &Core, phase: Phase) {
        if self.all[0].get().is_some() {
            core.as_events(|| {
                self.iter()
                    .for_each(|source| source.deliver(core.hooks(), phase))
            });
        }
    }

    /// Sleeps until mail or an event comes, or for `timeout`, and then delivers the events.
    pub fn sleep(&self, core: &Core, timeout: Option<Duration>) {
        if !core.as_events(|| {
            self.iter()
                .any(|source| source.sleep(core.hooks(), timeout))
        }) {
            core.mail.wait(core, timeout);
        }
        self.after_sleep(core);
    }

    pub fn after_sleep(&self, core: &Core) {
        // The time spent asleep says nothing about how slow polls are.
        self.last_check.set(None);
        self.deliver(core, Phase::AfterSleep);
    }
}
