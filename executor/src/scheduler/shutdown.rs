//! Dropping every task, at the end of `run` and with the executor.

use std::rc::Rc;

use super::context::Entered;
use super::{Core, Mode, dump, memory};
use crate::base::{ExecutorId, Failures};
use crate::scheduler::hooks::EventSource;
use crate::wait::current_poll;

impl Core {
    /// Drops every task, and leaves the executor usable. Returns the failures that no run has.
    pub fn clear(self: &Rc<Self>) -> Failures {
        self.cancel_all(|| self.mail.read(self));
        memory::trim(self);
        self.reports.take_all()
    }

    /// As `clear`, but ends the executor. Its core lives on for as long as any handle does.
    pub fn close(self: &Rc<Self>) -> Failures {
        if self.mode() != Mode::Closed {
            self.cancel_all(|| self.mail.close(self));
            self.set_mode(Mode::Closed);
            self.id.set(ExecutorId::NONE);
            dump::unregister(self);
            self.address.release();
            self.sources.iter().for_each(EventSource::close);
            // A policy or an exit value may hold a handle, and so this core.
            self.endings.close();
            self.lanes.close(self);
            self.extras.trim(0);
            self.storage.close();
        }
        self.reports.take_all()
    }

    /// Cancels every task, one at a time, so that long chains need no stack. Then does `last`,
    /// and cancels what that spawns.
    fn cancel_all(self: &Rc<Self>, last: impl FnOnce()) {
        let _entered = (Entered::new(self), current_poll::Suspended::new());
        self.set_mode(Mode::Shutdown);
        self.counts.end_quick_spawns();
        let mut tasks = self.storage.tasks();
        // The search passes over every vacant block, so it stops with the last task.
        while self.counts.live() != 0
            && let Some(task) = tasks.next()
        {
            self.cancel(task);
        }
        self.end_poll();
        self.cancel_aborted();
        self.sources
            .iter()
            .for_each(|source| source.tasks_dropped(self.hooks()));
        last();
        self.cancel_aborted();
        self.lanes.clear();
        self.reports.forget_stop();
        self.set_mode(Mode::Host);
    }
}
