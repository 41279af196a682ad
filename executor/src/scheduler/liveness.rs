//! What may still wake a task, and so whether an executor with none ready sleeps or is deadlocked.

use std::cell::Cell;
use std::time::Duration;

use super::Core;
use crate::base::{Flags, RunError};
use crate::mailbox::KeepAliveCount;
use crate::raw::TaskRef;
use crate::scheduler::hooks::{EventSource, NextEvent, Phase};

pub(super) enum IdleAction<'a> {
    /// This source's virtual clock may jump.
    Jump(&'a dyn EventSource),
    /// A sleep, until mail comes or for this long.
    Sleep(Option<Duration>),
}

#[derive(Default)]
pub(super) struct Liveness {
    /// How many unfinished tasks have had their wakers cloned.
    cloned_wakers: Cell<usize>,
    /// The handles through which another thread could give this executor work.
    remote_handles: KeepAliveCount,
    /// The work on other threads that a virtual clock must wait for.
    clock_holds: KeepAliveCount,
}

impl Liveness {
    pub fn remote_handles(&self) -> &KeepAliveCount {
        &self.remote_handles
    }

    pub fn clock_holds(&self) -> &KeepAliveCount {
        &self.clock_holds
    }

    pub fn note_cloned_waker(&self, task: &TaskRef) {
        if !task.flags.any(Flags::WAKER_CLONED | Flags::DONE) {
            task.flags.insert(Flags::WAKER_CLONED);
            self.cloned_wakers.update(|count| count + 1);
        }
    }

    /// The task has ended, so clones of its waker no longer rule out a deadlock.
    pub fn forget(&self, task: &TaskRef) {
        if task.flags.any(Flags::WAKER_CLONED) {
            self.cloned_wakers.update(|count| count - 1);
        }
    }

    /// No task is ready: moves a virtual clock, reports a deadlock, or sleeps.
    pub fn idle(&self, core: &Core, may_deadlock: bool) {
        let hooks = core.hooks();
        match self.idle_action(core) {
            IdleAction::Jump(clock) => jump(core, clock),
            IdleAction::Sleep(None) if may_deadlock && self.is_deadlocked(core) => {
                hooks.end_run(RunError::Deadlock(hooks.dump()));
            }
            IdleAction::Sleep(timeout) => core.sources.sleep(core, prepare_to_sleep(core, timeout)),
        }
    }

    /// What comes next, given that no task is ready.
    pub fn idle_action<'a>(&self, core: &'a Core) -> IdleAction<'a> {
        let (mut timeout, mut clock) = (None, None);
        for source in core.sources.iter() {
            match source.next_event(core.hooks()) {
                NextEvent::In(wait) => timeout = timeout.into_iter().chain([wait]).min(),
                NextEvent::OnClockJump => clock = Some(source),
                NextEvent::Unknown | NextEvent::Never => {}
            }
        }
        // The holds are read before the mail, as a thread posts its wake-ups before it lets go.
        let clock = clock.filter(|_| !self.clock_holds.is_held());
        clock.map_or(IdleAction::Sleep(timeout), IdleAction::Jump)
    }

    /// Whether no task can ever run again, given that none is ready.
    ///
    /// A task can be woken only through a clone of its waker, by one of our own waits, or by an
    /// abort. Our own waits are on this thread, where only tasks and event sources can run.
    fn is_deadlocked(&self, core: &Core) -> bool {
        let is_silent =
            |source: &dyn EventSource| source.next_event(core.hooks()) == NextEvent::Never;
        self.cloned_wakers.get() == 0
            && core.sources.iter().all(is_silent)
            && !self.remote_handles.is_held()
            && !self.clock_holds.is_held()
            && !core.extras.has_abort_handles()
            // This comes last, as whoever held a handle posted its mail before it let go.
            && !core.has_work()
    }
}

/// Moves a virtual clock to its next deadline, unless a last look finds something to do first.
pub(super) fn jump(core: &Core, clock: &dyn EventSource) {
    let (hooks, sources) = (core.hooks(), &core.sources);
    core.as_events(|| {
        let is_delayed = sources.iter().any(|source| source.delays_clock_jump(hooks));
        sources.deliver(core, Phase::BeforeIdle);
        if !is_delayed && !core.has_work() && !core.countdown.is_over() {
            clock.jump_clock(hooks);
            sources.deliver(core, Phase::AfterSleep);
        }
    });
}

/// Gives back memory, and returns how long the sleep may last if the next event is `timeout` away.
pub(super) fn prepare_to_sleep(core: &Core, timeout: Option<Duration>) -> Option<Duration> {
    let sources = core.sources.iter();
    let limits = sources.filter_map(|source| source.max_sleep(core.hooks()));
    let timeout = limits.chain(timeout).min();
    super::memory::trim(core);
    timeout
}
