//! Dealing with a `Policy`: handing it tokens, checking what comes back, and replacing it.
//!
//! Tokens own nothing, so a policy can do no harm with them.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

use super::{Core, LaneState};
use crate::error::RunError;
use crate::flags::Flags;
use crate::join_error::{Payload, discard, panic_text};
use crate::policy::{AnyPolicy, Fifo, Listing, Order, Ready, Reason};
use crate::raw::{Standing, TaskRef};

/// A queue is purged once it holds this many more stale entries than there are tasks.
const STALE_SLACK: usize = 1024;

impl Core {
    /// The task of a token that is still good: the newest one issued, to a task in this `state`.
    #[inline]
    pub(super) fn holder_of(&self, token: &Ready, state: Flags) -> Option<TaskRef> {
        self.storage.find(token.slot).filter(|task| {
            task.id == token.id && task.standing.get().stamp == token.stamp && task.flags.any(state)
        })
    }

    /// Hands the active lane's policy the tasks in the ring, and takes its next.
    #[inline(always)]
    pub(super) fn pop_listed(&self, lane: &LaneState) -> Option<TaskRef> {
        self.end_turn();
        self.consult(lane, |policy| {
            let mut newest = None;
            while let Some(task) = self.ready.pop_front() {
                if !task.flags.any(Flags::DONE) {
                    let token = Ready::issue(&task, Reason::take(&task));
                    task.flags.insert(Flags::LISTED);
                    lane.listed.update(|listed| listed + 1);
                    if let Some(older) = newest.replace(token) {
                        policy.push(older);
                    }
                }
            }
            self.take_back(lane, policy, newest)
        })
    }

    /// The policy's next task after it is given `newest`, passing over stale tokens.
    #[inline(always)]
    fn take_back(
        &self,
        lane: &LaneState,
        policy: &mut dyn Listing,
        mut newest: Option<Ready>,
    ) -> Option<TaskRef> {
        loop {
            let token = policy.push_then_pop(newest.take())?;
            if let Some(task) = self.holder_of(&token, Flags::LISTED)
                && task.lane() == lane.id
                && task.priority() == token.priority
            {
                task.flags.remove(Flags::LISTED);
                lane.listed.update(|listed| listed - 1);
                return Some(task);
            }
        }
    }

    /// Runs `ask`, which returns `None` only when the policy has no more to give.
    #[inline(always)]
    fn consult(
        &self,
        lane: &LaneState,
        ask: impl FnOnce(&mut dyn Listing) -> Option<TaskRef>,
    ) -> Option<TaskRef> {
        let answer = catch_unwind(AssertUnwindSafe(|| {
            ask(lane.policy.borrow_mut().as_deref_mut()?)
        }));
        match answer {
            Ok(task) if task.is_some() || lane.listed.get() == 0 => return task,
            answer => self.dismiss_policy(lane, answer.err()),
        }
        None
    }

    /// Takes a lane's tasks back from a faulty policy, and ends the run.
    #[cold]
    fn dismiss_policy(&self, lane: &LaneState, panic: Option<Payload>) {
        let fault = match &panic {
            Some(panic) => format!("a policy panicked: {}", panic_text(panic)),
            None => format!(
                "a policy withheld {} ready task(s): its `pop` must give back every token that \
                 `push` was given before it returns `None`",
                lane.listed.get()
            ),
        };
        panic.into_iter().for_each(discard);
        let listed = |task: &TaskRef| task.lane() == lane.id && task.flags.any(Flags::LISTED);
        let mut lost: Vec<TaskRef> = self.storage.tasks().filter(listed).collect();
        lost.sort_unstable_by_key(|task| task.id);
        lost.iter()
            .for_each(|task| task.flags.remove(Flags::LISTED));
        lane.listed.set(0);
        self.reorder(lane, lost, Some(Fifo.into()));
        self.report_fault(RunError::FaultyPolicy(fault));
    }

    /// Has the run loop put `policy` in charge of `lane` before its next poll.
    pub fn set_policy(&self, lane: Rc<LaneState>, policy: AnyPolicy) {
        self.allow_skipped_yields(&policy);
        self.policy_changes
            .borrow_mut()
            .push_back((lane, Some(policy)));
        self.countdown.set(0);
    }

    pub(super) fn change_policies(&self) {
        while let Some((lane, policy)) = { self.policy_changes.borrow_mut().pop_front() } {
            let mut held = Vec::new();
            self.consult(&lane, |old| {
                held.extend(std::iter::from_fn(|| self.take_back(&lane, old, None)));
                None
            });
            self.reorder(&lane, held, policy);
        }
    }

    /// Queues all of a lane's ready tasks afresh, oldest first, under a new policy or the same.
    /// `held` are those that its `Policy` had.
    fn reorder(&self, lane: &LaneState, held: Vec<TaskRef>, policy: Option<AnyPolicy>) {
        let behind = lane.behind.take().into_iter();
        let behind =
            behind.filter_map(|token| Some((self.holder_of(&token, Flags::BEHIND)?, token.reason)));
        let queued = held.into_iter().chain(self.ring_of(lane).take());
        let queued = queued.filter(|task| !task.flags.any(Flags::DONE));
        let tasks: Vec<_> = behind
            .chain(queued.map(|task| (task.clone(), Reason::take(&task))))
            .collect();
        // Nothing may wake one of them again while the old policy is dropped.
        tasks
            .iter()
            .for_each(|(task, _)| task.flags.change(Flags::BEHIND, Flags::QUEUED));
        lane.stale.set(0);
        lane.newest_from.set(0);
        if let Some(policy) = policy {
            lane.install(policy);
        }
        for (task, reason) in tasks {
            self.enqueue(task, reason);
        }
    }

    /// Makes whatever stands for `task` in its lane's queues stale.
    pub(super) fn withdraw(&self, task: &TaskRef) {
        if !task.flags.any(Flags::QUEUED | Flags::BEHIND) {
            return;
        }
        let lane = self.lane(task.lane());
        if task.flags.any(Flags::LISTED) {
            lane.listed.update(|listed| listed - 1);
        }
        task.flags
            .change(Flags::LISTED | Flags::BEHIND, Flags::QUEUED);
        // Stale entries deep in a stack, or of a low priority, might never come out.
        lane.stale.update(|stale| stale + 1);
        if lane.stale.get() > self.live.get() + STALE_SLACK {
            self.purge(lane);
        }
    }

    #[cold]
    fn purge(&self, lane: Rc<LaneState>) {
        lane.stale.set(0);
        if lane.order.get() == Order::Listed {
            self.policy_changes.borrow_mut().push_back((lane, None));
            return self.countdown.set(0);
        }
        let is_live = |task: &TaskRef| !task.flags.any(Flags::DONE);
        self.ring_of(&lane).edit(|ring| {
            lane.newest_from.update(|newest| {
                ring.iter()
                    .take(newest)
                    .filter(|task| is_live(task))
                    .count()
            });
            ring.retain(is_live);
        });
    }

    pub fn set_priority(&self, task: TaskRef, priority: u8) {
        if task.priority() == priority {
            return;
        }
        task.standing.update(|standing| Standing {
            priority,
            ..standing
        });
        if self.key_of(&task) == super::turn::key() {
            self.heritage.set(task.standing.get());
        }
        if task.flags.any(Flags::LISTED) {
            self.withdraw(&task);
            let reason = Reason::take(&task);
            self.enqueue(task, reason);
        }
    }
}
