//! One poll of one task.

use std::task::{Context, Poll};

use super::turn::{self, Events};
use super::{Core, wake};
use crate::flags::Flags;
use crate::key::Key;
use crate::policy::{Order, Reason};
use crate::raw::TaskRef;

/// Polls the future that the root task stands in for.
pub(super) type Root<'a> = &'a mut dyn FnMut(&mut Context<'_>) -> Poll<()>;

impl Core {
    /// Gives a task that has left its queue one poll.
    #[inline(always)]
    pub(super) fn poll(&self, task: TaskRef, root: Root<'_>) {
        let flags = task.flags.get();
        if flags.intersects(Flags::DONE | Flags::ROOT) {
            return self.poll_root(task, root);
        }
        let waker = wake::lend(self.begin_poll(&task), flags);
        let polled = task.poll(&mut Context::from_waker(&waker));
        let events = turn::events();
        match polled {
            Ok(Poll::Pending) if !events.contains(Events::EXITED) => self.suspend(task, events),
            Ok(Poll::Ready(())) if !events.contains(Events::EXITED) => self.finish(task),
            Ok(_) => self.finish_by_exit(task),
            Err(panic) => self.fail(task, Some(panic)),
        }
    }

    #[inline]
    fn poll_root(&self, task: TaskRef, root: Root<'_>) {
        let flags = task.flags.get();
        if flags.contains(Flags::DONE) {
            // It was aborted while it was queued.
            return;
        }
        let waker = wake::lend(self.begin_poll(&task), flags);
        match root(&mut Context::from_waker(&waker)) {
            Poll::Pending => self.suspend(task, turn::events()),
            Poll::Ready(()) => {
                task.flags.insert(Flags::DONE | Flags::QUEUED);
                self.attend_at.set(0);
            }
        }
    }

    #[inline(always)]
    fn begin_poll(&self, task: &TaskRef) -> Key {
        task.flags.change(Flags::QUEUED, Flags::STARTED);
        self.polls.update(|polls| polls + 1);
        self.begin_turn(task)
    }

    /// Makes `task` the current one.
    #[inline(always)]
    pub(super) fn begin_turn(&self, task: &TaskRef) -> Key {
        let key = self.key_of(task);
        self.heir_lane.set(task.lane);
        self.heir_priority.set(task.priority.get());
        turn::begin(key);
        key
    }

    #[inline(always)]
    fn suspend(&self, task: TaskRef, events: Events) {
        if !events.contains(Events::WOKEN) || task.flags.any(Flags::QUEUED) {
            return;
        }
        if task.lane != self.open_lane.get() {
            return self.enqueue(task, Reason::Yielded);
        }
        match self.order.get() {
            Order::Fifo => task.flags.insert(Flags::QUEUED),
            Order::Listed => task.flags.insert(Flags::QUEUED | Flags::BY_YIELD),
            _ => return self.enqueue(task, Reason::Yielded),
        }
        self.ready.borrow_mut().push_back(task);
    }

    /// Whether the yield that `task` is making is its first, in a lane that skips those.
    pub fn skips_yield(&self, task: &TaskRef) -> bool {
        let skips = !task.flags.any(Flags::SKIPPED_YIELD)
            && self.lanes.borrow()[task.lane.index()]
                .skips_first_yield
                .get();
        if skips {
            task.flags.insert(Flags::SKIPPED_YIELD);
        }
        skips
    }
}
