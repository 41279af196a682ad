//! Polling tasks: the hot path.

use std::task::{Context, Poll};

use super::{Core, trace};
use crate::base::{Flags, Key};
use crate::raw::{Attributes, TaskRef};
use crate::wait::{Events, current_poll, waker};

/// Polls the future that the root task stands in for.
pub(super) type Root<'a> = &'a mut dyn FnMut(&mut Context<'_>) -> Poll<()>;

impl Core {
    /// Polls what `pop` gives until it has no more, or until something needs attention. A task that
    /// yields goes to `requeue`. Each caller gets its own copy of this loop, and the closures are
    /// given `self` so that they take up no registers.
    #[inline(never)]
    pub(super) fn poll_all(
        &self,
        root: Root<'_>,
        mut pop: impl FnMut(&Self) -> Option<TaskRef>,
        requeue: impl Fn(&Self, TaskRef),
    ) {
        let mailbox = self.address.mailbox;
        while !self.countdown.is_over() && !mailbox.is_urgent() && !trace::is_on() {
            // The poll is counted first, as a policy may end the countdown.
            self.countdown.count();
            match pop(self) {
                Some(task) => self.poll(task, root, &requeue),
                None => return self.countdown.uncount(),
            }
        }
    }

    /// As `poll_all`, but slower: for tasks of any lane, and with each poll observed.
    pub(super) fn poll_each(&self, root: Root<'_>, pop: impl Fn(&Self) -> Option<TaskRef>) {
        while !self.countdown.is_over()
            && !self.address.mailbox.is_urgent()
            && let Some(task) = pop(self)
        {
            self.countdown.count_one_anyway();
            self.poll_one(task, root);
        }
    }

    /// Polls a task of any lane. The poll has been counted.
    pub(super) fn poll_one(&self, task: TaskRef, root: Root<'_>) {
        // An entry is stale if its task was aborted while it was queued.
        if task.flags.any(Flags::DONE) || self.observers.holds_back(self, &task) {
            return self.countdown.uncount();
        }
        let _observed = (
            self.observers.begin_poll(self, &task),
            self.spans.enter(self, &task),
        );
        self.poll(task, root, &|core, task| core.lanes.requeue(core, task));
    }

    /// The task stays `QUEUED` meanwhile: a wake-up during its poll is noted as an event instead.
    #[inline(always)]
    fn poll(&self, task: TaskRef, root: Root<'_>, requeue: &impl Fn(&Self, TaskRef)) {
        let waker = waker::lend(self.begin_poll(&task), task.flags.get());
        let cx = &mut Context::from_waker(&waker);
        if task.has_future() {
            match task.poll(cx) {
                Ok(Poll::Pending) => {}
                Ok(Poll::Ready(())) if !current_poll::has(Events::EXITED) => {
                    return self.finish(task);
                }
                polled => return self.end_early(task, polled.err()),
            }
        } else if task.flags.any(Flags::DONE) {
            // It was aborted while it was queued.
            return self.countdown.uncount();
        } else if root(cx).is_ready() {
            task.flags.insert(Flags::DONE);
            return self.countdown.expire();
        }
        match current_poll::events() & (Events::WOKEN | Events::EXITED) {
            Events::WOKEN => (*requeue)(self, task),
            events if events.is_empty() => {
                let queued = Flags::QUEUED | Flags::BEHIND | Flags::KEPT_PLACE;
                task.flags.change(queued, Flags::STARTED)
            }
            _ => self.end_early(task, None),
        }
    }

    /// Makes `task` the current one, until the next is.
    #[inline(always)]
    pub(super) fn begin_poll(&self, task: &TaskRef) -> Key {
        let address = self.address_of(task);
        self.lanes.inherit_from(task.attributes.get());
        current_poll::begin(address);
        address.key
    }

    /// Leaves no task current, before code that belongs to none.
    #[inline]
    pub(super) fn end_poll(&self) {
        current_poll::end();
        self.lanes.inherit_from(Attributes::default());
    }
}
