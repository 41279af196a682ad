//! From a waker to the ready queue.

use std::rc::Rc;

use super::{Core, Mode, context, trace};
use crate::base::{Flags, Key, Slot};
use crate::mailbox;
use crate::policy::Reason;
use crate::raw::{Route, TaskRef, Wakers};
use crate::wait::{Router, Wakeup, current_poll, waker};

impl Route for Router {
    #[inline]
    fn wakers() -> &'static Wakers {
        &waker::WAKERS
    }

    #[inline(always)]
    fn wake(key: Key) {
        if key == current_poll::key() {
            return current_poll::note_self_wake();
        }
        context::with_running(
            #[inline(always)]
            |core| match core {
                Some(core) if core.id.get() == key.executor() => core.wake_key(key),
                _ => wake_from_outside(key),
            },
        );
    }

    fn cloned(key: Key) {
        context::with_executor(key.executor(), move |core| {
            if let Some(task) = core.find(key) {
                core.liveness.note_cloned_waker(&task);
            }
        });
    }
}

#[cold]
fn wake_from_outside(key: Key) {
    // While an executor's tasks run, the one to wake may be in a poll further up this stack.
    let is_at_hand =
        |core: &Rc<Core>| core.id.get() == key.executor() && core.mode() != Mode::Tasks;
    if let Some(core) = context::current().filter(is_at_hand) {
        core.wake_key(key);
    } else if let Some(mailbox) = mailbox::find(key.executor()) {
        mailbox.wake(key);
    }
}

impl Core {
    /// `key` is one of this executor's.
    #[inline(always)]
    pub(super) fn wake_key(&self, key: Key) {
        match self.storage.find(key.slot()) {
            Some(task) if key.suits(task.id) => self.wake_task(task),
            Some(stranger) => drop_out_of_line(stranger),
            None => {}
        }
    }

    #[inline(always)]
    pub(super) fn wake_slot(&self, slot: Slot) {
        if let Some(task) = self.storage.find(slot) {
            self.wake_task(task);
        }
    }

    /// Wakes the tasks that wait in `next_tick`. Call it as an event.
    #[inline(never)]
    pub(super) fn end_tick_waits(&self) {
        self.host.tick_waits().end_all(
            #[inline(always)]
            |key| self.wake_task_by_event(key),
        );
    }

    /// As a waker would, but quicker for a task of this executor in a `Fifo` or `Adaptive` lane. A wait
    /// seldom outlives its task, and then costs only a spurious poll, so the key's id is not compared.
    #[inline(always)]
    fn wake_task_by_event(&self, key: Key) {
        /// It is handed the task that was found, so that the loop over the waits has no code to drop one.
        #[cold]
        fn wake_any(key: Key, _: Option<TaskRef>) {
            Wakeup::Task(key).wake();
        }

        let is_ours = key.executor() == self.id.get();
        match is_ours.then(|| self.storage.find(key.slot())).flatten() {
            Some(task)
                if !task.flags.any(Flags::QUEUED) && task.lane() == self.lanes.fifo_lane() =>
            {
                trace::event("wake", &task);
                self.lanes.push_to_fifo_lane(task);
            }
            task => wake_any(key, task),
        }
    }

    /// Each branch ends by handing the task on, so that no register has to be saved for its drop.
    #[inline(always)]
    fn wake_task(&self, task: TaskRef) {
        if task.flags.any(Flags::QUEUED) {
            return self.wake_queued(task);
        }
        trace::event("wake", &task);
        if task.lane() == self.lanes.open_lane() {
            task.flags.change(Flags::BEHIND, Flags::QUEUED);
            self.lanes.push_to_open_lane(task);
        } else {
            self.wake_in_any_lane(task);
        }
    }

    #[inline(never)]
    fn wake_queued(&self, task: TaskRef) {
        if self.mode() != Mode::Tasks {
            self.lanes.note_event_for_queued(self, &task);
        }
    }

    #[inline(never)]
    fn wake_in_any_lane(&self, task: TaskRef) {
        match self.mode() {
            Mode::Tasks => self.lanes.enqueue(self, task, Reason::Woken),
            _ if task.flags.any(Flags::BEHIND) => {}
            _ => self.lanes.enqueue(self, task, Reason::External),
        }
    }
}

#[cold]
#[inline(never)]
fn drop_out_of_line(_: TaskRef) {}
