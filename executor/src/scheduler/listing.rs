//! Dealing with a `Policy`: handing it tokens, and checking what comes back.
//!
//! Tokens own nothing, so a policy can do no harm with them.

use std::cell::Cell;
use std::hint::black_box;
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::poll::Root;
use super::{Core, LaneState};
use crate::flags::Flags;
use crate::join_error::Payload;
use crate::policy::{Listing, Ready, Reason};
use crate::raw::TaskRef;

pub(super) enum Fault {
    Panicked(Payload),
    Withheld,
}

/// A policy's next task, or `None` if it has no more.
type Answer = Result<Option<TaskRef>, Fault>;

#[inline(always)]
fn guard<R>(call: impl FnOnce() -> R) -> Result<R, Fault> {
    catch_unwind(AssertUnwindSafe(call)).map_err(Fault::Panicked)
}

impl LaneState {
    /// Makes the token for a task that is about to be given to this lane's policy.
    #[inline(always)]
    fn list(&self, task: &TaskRef, reason: Reason) -> Ready {
        task.flags.insert(Flags::LISTED);
        self.listed.update(|listed| listed + 1);
        Ready::issue(task, reason)
    }
}

impl Core {
    /// The task of a token that is still good: the newest one issued, to a task in this `state`.
    #[inline(always)]
    pub(super) fn holder_of(&self, token: &Ready, state: Flags) -> Option<TaskRef> {
        self.storage
            .find(token.slot())
            .filter(|task| token.stands_for(task) && task.flags.any(state))
    }

    /// Brings the tasks of these tokens into the cache.
    pub fn fetch(&self, tokens: &[Ready]) {
        for token in tokens {
            let task = self.storage.find(token.slot());
            black_box(task.map(|task| (task.id, task.link.get())));
        }
    }

    /// As `poll_all`, for the active lane when a `Policy` orders it.
    pub(super) fn poll_listed(&self, lane: &LaneState, root: Root<'_>) {
        // A task that yields skips the ring, unless the stretch ends first.
        let yielded = Cell::new(None);
        self.consult(lane, |policy, fault| {
            self.poll_all(
                root,
                #[inline(always)]
                || {
                    self.exchange(lane, policy, yielded.take())
                        .map_err(|found| *fault = Some(found))
                        .ok()?
                },
                #[inline(always)]
                |task| {
                    task.flags.insert(Flags::STARTED);
                    yielded.set(Some(lane.list(&task, Reason::Yielded)));
                },
            );
        });
        if let Some(task) = yielded.take().and_then(|token| self.redeem(lane, &token)) {
            self.enqueue(task, Reason::Yielded);
        }
    }

    /// The active lane's next task, when a `Policy` orders it.
    pub(super) fn pop_listed(&self, lane: &LaneState) -> Option<TaskRef> {
        let mut task = None;
        self.consult(lane, |policy, fault| {
            match self.exchange(lane, policy, None) {
                Ok(next) => task = next,
                Err(found) => *fault = Some(found),
            }
        });
        task
    }

    /// Lends the lane's policy to `ask`, and dismisses it if that finds a fault.
    pub(super) fn consult(
        &self,
        lane: &LaneState,
        ask: impl FnOnce(&mut dyn Listing, &mut Option<Fault>),
    ) {
        let mut fault = None;
        if let Some(policy) = lane.policy.borrow_mut().as_deref_mut() {
            ask(policy, &mut fault);
        }
        if let Some(fault) = fault {
            self.dismiss_policy(lane, fault);
        }
        if lane.users.get() == 0 {
            self.empty_lane(lane);
        }
    }

    /// Hands the policy the tasks in the ring, then `newest`, and takes its next.
    #[inline(always)]
    fn exchange(
        &self,
        lane: &LaneState,
        policy: &mut dyn Listing,
        newest: Option<Ready>,
    ) -> Answer {
        self.end_turn();
        if !self.ready.is_empty() {
            self.hand_over(lane, policy)?;
        }
        self.take_back(lane, policy, newest)
    }

    #[inline(never)]
    fn hand_over(&self, lane: &LaneState, policy: &mut dyn Listing) -> Result<(), Fault> {
        guard(|| {
            while let Some(task) = self.ready.pop_front() {
                if !task.flags.any(Flags::DONE) {
                    policy.push(lane.list(&task, Reason::take(&task)));
                }
            }
        })
    }

    /// The policy's next task after it is given `newest`, passing over stale tokens.
    #[inline(always)]
    pub(super) fn take_back(
        &self,
        lane: &LaneState,
        policy: &mut dyn Listing,
        mut newest: Option<Ready>,
    ) -> Answer {
        loop {
            let pushed = newest.take();
            match guard(|| policy.push_then_pop(pushed))? {
                Some(token) => match self.redeem(lane, &token) {
                    None => {}
                    task => return Ok(task),
                },
                None if lane.listed.get() == 0 => return Ok(None),
                None => return Err(Fault::Withheld),
            }
        }
    }

    #[inline(always)]
    fn redeem(&self, lane: &LaneState, token: &Ready) -> Option<TaskRef> {
        let task = self.holder_of(token, Flags::LISTED)?;
        if task.lane() != lane.id || task.priority() != token.priority() {
            return None;
        }
        task.flags.remove(Flags::LISTED);
        lane.listed.update(|listed| listed - 1);
        Some(task)
    }
}
