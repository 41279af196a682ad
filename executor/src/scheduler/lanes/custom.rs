//! Dealing with a `Policy`: handing it tokens, and checking what comes back.
//!
//! Tokens own nothing, so a policy can do no harm with them.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::{LaneQueue, Lanes};
use crate::base::{Flags, Payload};
use crate::policy::{DynPolicy, Reason, Token};
use crate::raw::TaskRef;
use crate::scheduler::Core;
use crate::scheduler::poll::Root;

pub(super) enum PolicyFault {
    Panicked(Payload),
    Withheld,
}

/// A policy's next task, or `None` if it has no more.
type Answer = Result<Option<TaskRef>, PolicyFault>;

#[inline(always)]
fn guard<R>(call: impl FnOnce() -> R) -> Result<R, PolicyFault> {
    catch_unwind(AssertUnwindSafe(call)).map_err(PolicyFault::Panicked)
}

/// The task of a token that is not stale: the newest one issued, to a task in this `state`.
#[inline(always)]
pub(super) fn task_of(core: &Core, token: &Token, state: Flags) -> Option<TaskRef> {
    let task = core.storage.find(token.slot());
    task.filter(|task| token.stands_for(task) && task.flags.any(state))
}

impl LaneQueue {
    /// Makes the token for a task that is about to be given to this lane's policy.
    #[inline(always)]
    fn issue(&self, task: &TaskRef, reason: Reason, rank: i64) -> Token {
        task.flags.insert(Flags::IN_POLICY);
        self.in_policy.update(|count| count + 1);
        Token::issue(task, reason, rank)
    }

    #[inline(always)]
    fn redeem(&self, core: &Core, token: &Token) -> Option<TaskRef> {
        let task = task_of(core, token, Flags::IN_POLICY)?;
        if task.lane() != self.id
            || task.priority() != token.priority()
            || !token.has_rank(core.extras.rank(&task))
        {
            return None;
        }
        task.flags.remove(Flags::IN_POLICY);
        self.in_policy.update(|count| count - 1);
        Some(task)
    }

    /// The policy's next task after it is given `newest`, passing over stale tokens.
    #[inline(always)]
    pub(super) fn take_back(
        &self,
        core: &Core,
        policy: &mut dyn DynPolicy,
        mut newest: Option<Token>,
    ) -> Answer {
        loop {
            let pushed = newest.take();
            match guard(|| policy.push_then_pop(pushed))? {
                Some(token) => match self.redeem(core, &token) {
                    None => {}
                    task => return Ok(task),
                },
                None if self.in_policy.get() == 0 => return Ok(None),
                None => return Err(PolicyFault::Withheld),
            }
        }
    }

    /// Hands the policy of this lane, which is active, the ready queue and then `newest`, and takes its next.
    #[inline(always)]
    fn exchange(&self, core: &Core, policy: &mut dyn DynPolicy, newest: Option<Token>) -> Answer {
        core.end_poll();
        if core.lanes.has_new_tasks() {
            self.hand_over(core, policy)?;
        }
        self.take_back(core, policy, newest)
    }

    #[inline(never)]
    fn hand_over(&self, core: &Core, policy: &mut dyn DynPolicy) -> Result<(), PolicyFault> {
        guard(|| {
            while let Some(task) = core.lanes.ready.pop_front() {
                if !task.flags.any(Flags::DONE) {
                    let rank = core.extras.rank(&task);
                    policy.push(self.issue(&task, Reason::take(&task), rank), rank);
                }
            }
        })
    }
}

impl Lanes {
    /// As `poll_active`, when a `Policy` orders the active lane.
    pub(super) fn poll_custom(&self, core: &Core, lane: &LaneQueue, root: Root<'_>) {
        // A task that yields skips the ready queue, unless it may have a rank or the loop ends first.
        let yielded = Cell::new(None);
        self.consult(core, lane, |policy, fault| {
            core.poll_all(
                root,
                #[inline(always)]
                |core| {
                    lane.exchange(core, policy, yielded.take())
                        .map_err(|found| *fault = Some(found))
                        .ok()?
                },
                #[inline(always)]
                |core, task| {
                    if task.flags.any(Flags::EXTRAS) {
                        return core.lanes.requeue_by_policy(core, task);
                    }
                    task.flags.insert(Flags::STARTED);
                    yielded.set(Some(lane.issue(&task, Reason::Yielded, 0)));
                },
            );
        });
        if let Some(task) = yielded.take().and_then(|token| lane.redeem(core, &token)) {
            self.enqueue(core, task, Reason::Yielded);
        }
    }

    /// The active lane's next task, when a `Policy` orders it.
    pub(super) fn pop_custom(&self, core: &Core, lane: &LaneQueue) -> Option<TaskRef> {
        let mut task = None;
        self.consult(core, lane, |policy, fault| {
            match lane.exchange(core, policy, None) {
                Ok(next) => task = next,
                Err(found) => *fault = Some(found),
            }
        });
        task
    }

    /// Lends the lane's policy to `ask`, and dismisses it if that finds a fault.
    pub(super) fn consult(
        &self,
        core: &Core,
        lane: &LaneQueue,
        ask: impl FnOnce(&mut dyn DynPolicy, &mut Option<PolicyFault>),
    ) {
        let mut fault = None;
        if let Some(policy) = lane.policy.borrow_mut().as_deref_mut() {
            ask(policy, &mut fault);
        }
        if let Some(fault) = fault {
            self.dismiss_policy(core, lane, fault);
        }
        if lane.users.get() == 0 {
            self.empty(core, lane);
        }
    }
}
