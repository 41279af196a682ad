//! Polling tasks: the hot path.

use std::task::{Context, Poll};

use super::turn::{self, Events};
use super::{Core, trace, wake};
use crate::flags::Flags;
use crate::key::Key;
use crate::policy::{Order, Reason};
use crate::raw::TaskRef;

/// Polls the future that the root task stands in for.
pub(super) type Root<'a> = &'a mut dyn FnMut(&mut Context<'_>) -> Poll<()>;

impl Core {
    /// Polls the active lane's tasks until there are none, or until something needs attention.
    /// Each order gets its own copy of the loop.
    pub(super) fn poll_active_lane(&self, root: Root<'_>) {
        let lane = &*self.active_lane();
        let to_ring = |task: TaskRef| {
            task.flags.insert(Flags::STARTED);
            self.ready.push_back(task);
        };
        let behind = |task: TaskRef| self.yield_behind(lane, task);
        match lane.order.get() {
            _ if lane.gate.get().is_some() || self.observer.get().is_some() => {
                self.poll_each(root, || self.pick());
            }
            Order::Fifo => self.poll_all(root, || self.ready.pop_front(), to_ring),
            Order::Lifo => self.poll_all(root, || self.pop_lifo(lane), behind),
            Order::DepthFirst => self.poll_all(root, || self.pop_depth_first(lane), behind),
            Order::Listed => self.poll_listed(lane, root),
        }
    }

    /// Polls the tasks that `tick` has picked, until there are none or something needs attention.
    pub(super) fn poll_batch(&self, root: Root<'_>) {
        let pop = || self.batch.pop_front();
        if self.observer.get().is_none() {
            self.poll_all(root, pop, |task| self.requeue(task));
        } else {
            self.poll_each(root, pop);
        }
    }

    /// As `poll_all`, with each poll observed.
    fn poll_each(&self, root: Root<'_>, pop: impl Fn() -> Option<TaskRef>) {
        while !self.countdown.is_over()
            && !self.address.mailbox.is_urgent()
            && let Some(task) = pop()
        {
            self.countdown.count_one_anyway();
            self.poll_one(task, root);
        }
    }

    #[inline(never)]
    pub(super) fn poll_all(
        &self,
        root: Root<'_>,
        mut pop: impl FnMut() -> Option<TaskRef>,
        requeue: impl Fn(TaskRef),
    ) {
        let mailbox = self.address.mailbox;
        while !self.countdown.is_over() && !mailbox.is_urgent() && !trace::is_on() {
            // First, as a policy may end the countdown.
            self.countdown.count();
            match pop() {
                Some(task) => self.poll(task, root, &requeue),
                None => return self.countdown.uncount(),
            }
        }
    }

    /// Polls a task of any lane. The poll has been counted.
    pub(super) fn poll_one(&self, task: TaskRef, root: Root<'_>) {
        let _watched = (self.observe(&task), self.spans.enter(self, &task));
        self.poll(task, root, &|task| self.requeue(task));
    }

    /// Puts back a task of any lane that has yielded.
    #[inline(always)]
    fn requeue(&self, task: TaskRef) {
        trace::event("yield", &task);
        task.flags.insert(Flags::STARTED);
        self.enqueue(task, Reason::Yielded);
    }

    /// The task stays `QUEUED` meanwhile: a wake-up during its poll is noted in the turn instead.
    #[inline(always)]
    fn poll(&self, task: TaskRef, root: Root<'_>, requeue: &impl Fn(TaskRef)) {
        let waker = wake::lend(self.begin_turn(&task), task.flags.get());
        let cx = &mut Context::from_waker(&waker);
        if task.has_future() {
            match task.poll(cx) {
                Ok(Poll::Pending) => {}
                Ok(Poll::Ready(())) if !turn::events().contains(Events::EXITED) => {
                    return self.finish(task);
                }
                Ok(Poll::Ready(())) => return self.finish_by_exit(task),
                Err(panic) => return self.fail(task, Some(panic)),
            }
        } else if task.flags.any(Flags::DONE) {
            // It was aborted while it was queued.
            return self.countdown.uncount();
        } else if root(cx).is_ready() {
            task.flags.insert(Flags::DONE);
            return self.countdown.set(0);
        }
        match turn::events() & (Events::WOKEN | Events::EXITED) {
            Events::WOKEN => (*requeue)(task),
            events if events.is_empty() => task.flags.change(Flags::QUEUED, Flags::STARTED),
            _ => self.finish_by_exit(task),
        }
    }

    /// Makes `task` the current one.
    #[inline(always)]
    pub(super) fn begin_turn(&self, task: &TaskRef) -> Key {
        let key = self.key_of(task);
        self.heritage.set(task.standing.get());
        turn::begin(key);
        turn::with(|turn| turn.id.set(Some(task.id)));
        key
    }

    /// Leaves no task current, before code that belongs to none.
    #[inline]
    pub(super) fn end_turn(&self) {
        turn::end();
        self.heritage.take();
    }

    /// Whether the yield that `task` is making is its first, in a lane that skips those.
    pub fn skips_yield(&self, task: &TaskRef) -> bool {
        let skips = !task.flags.any(Flags::SKIPPED_YIELD)
            && self.lanes.borrow()[task.lane().index()]
                .skips_first_yield
                .get();
        if skips {
            task.flags.insert(Flags::SKIPPED_YIELD);
        }
        skips
    }
}
