//! What the run loop does when no task is ready: sleep, move a clock, or report a deadlock.

use super::Core;
use super::sources::{Occasion, Outlook};
use crate::error::RunError;

impl Core {
    /// Waits until a task may be ready, when none is now.
    pub(super) fn idle(&self, may_deadlock: bool) {
        let (mut timeout, mut jumper) = (None, None);
        for source in self.sources.iter() {
            match source.outlook(self) {
                Outlook::After(wait) => {
                    timeout = Some(timeout.map_or(wait, |other| wait.min(other)))
                }
                Outlook::Jump => jumper = Some(source),
                Outlook::Anytime | Outlook::Nothing => {}
            }
        }
        // In this order: a thread that has let go of the clock has posted its wake-ups.
        if let Some(clock) = jumper.filter(|_| !self.outside_work.is_held()) {
            return self.as_events(|| {
                self.ask_sources(Occasion::Thorough);
                if !self.has_work() && !self.countdown.is_over() {
                    clock.jump(self);
                    self.ask_sources(Occasion::Awoke);
                }
            });
        }
        if may_deadlock && timeout.is_none() && self.is_deadlocked() {
            return self.report_fault(RunError::Deadlock(self.dump()));
        }
        let timeout = self
            .sources
            .iter()
            .filter_map(|source| source.patience(self))
            .chain(timeout)
            .min();
        self.trim();
        if !self.as_events(|| {
            self.sources
                .iter()
                .any(|source| source.sleep(self, timeout))
        }) {
            self.address.mailbox.sleep(timeout);
        }
        // The sleep says nothing about how slow polls are.
        self.sources.last_look.set(None);
        self.deliver_from_sources(Occasion::Awoke);
    }

    /// Whether no task can ever run again, given that none is ready.
    ///
    /// A task can be woken only through a clone of its waker, by one of our own waits, or by an
    /// abort. Our own waits are on this thread, where only tasks and sources can run.
    fn is_deadlocked(&self) -> bool {
        self.kept_wakers.get() == 0
            && self.sources.iter().all(|source| source.outlook(self) == Outlook::Nothing)
            && !self.remote_handles.is_held()
            && !self.outside_work.is_held()
            && !self.has_abort_handles()
            // Last: whoever held a handle posted its mail before it let go.
            && !self.has_work()
    }
}
