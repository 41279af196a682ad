//! Dealing with a `Policy`: handing it tokens, checking what comes back, and replacing it.
//!
//! Tokens own nothing, so a policy can do no harm with them.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

use super::poll::Root;
use super::{Core, LaneState};
use crate::error::RunError;
use crate::flags::Flags;
use crate::join_error::{Payload, drop_quietly, panic_text};
use crate::policy::{AnyPolicy, Fifo, Listing, Order, Ready, Reason};
use crate::raw::{Standing, TaskRef};

/// A queue is purged once it holds this many more stale entries than there are tasks.
const STALE_SLACK: usize = 1024;

enum Fault {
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
            self.storage.touch(token.slot());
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
    fn consult(&self, lane: &LaneState, ask: impl FnOnce(&mut dyn Listing, &mut Option<Fault>)) {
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
    fn take_back(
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

    /// Takes a lane's tasks back from a faulty policy, and ends the run.
    #[cold]
    fn dismiss_policy(&self, lane: &LaneState, fault: Fault) {
        let message = match &fault {
            Fault::Panicked(panic) => format!("a policy panicked: {}", panic_text(panic)),
            Fault::Withheld => format!(
                "a policy withheld {} ready task(s): its `pop` must give back every token that \
                 `push` was given before it returns `None`",
                lane.listed.get()
            ),
        };
        drop_quietly(fault);
        let listed = |task: &TaskRef| task.lane() == lane.id && task.flags.any(Flags::LISTED);
        let mut lost: Vec<TaskRef> = self.storage.tasks().filter(listed).collect();
        lost.sort_unstable_by_key(|task| task.id);
        lost.iter()
            .for_each(|task| task.flags.remove(Flags::LISTED));
        lane.listed.set(0);
        self.reorder(lane, lost, Fifo.into());
        self.report_fault(RunError::FaultyPolicy(message));
    }

    pub(super) fn drop_policy(&self, policy: Option<Box<dyn Listing>>) {
        if let Err(panic) = catch_unwind(AssertUnwindSafe(|| drop(policy))) {
            let message = format!(
                "a policy panicked as it was dropped: {}",
                panic_text(&panic)
            );
            drop_quietly(panic);
            self.report_fault(RunError::FaultyPolicy(message));
        }
    }

    /// Has the run loop put `policy` in charge of `lane` before its next poll.
    pub fn set_policy(&self, lane: Rc<LaneState>, policy: AnyPolicy) {
        if self.mode() == super::Mode::Gone {
            return;
        }
        self.allow_skipped_yields(&policy);
        self.policy_changes
            .borrow_mut()
            .push_back((lane, Some(policy)));
        self.countdown.set(0);
    }

    pub(super) fn change_policies(&self) {
        while let Some((lane, policy)) = { self.policy_changes.borrow_mut().pop_front() } {
            let Some(policy) = policy else {
                let is_good = |token: &Ready| self.holder_of(token, Flags::LISTED).is_some();
                self.consult(&lane, |policy, _| policy.purge(&is_good));
                continue;
            };
            let mut held = Vec::new();
            self.consult(&lane, |old, fault| {
                let mut tasks = std::iter::from_fn(|| self.take_back(&lane, old, None).transpose());
                *fault = tasks
                    .try_for_each(|task| task.map(|task| held.push(task)))
                    .err();
            });
            match lane.users.get() {
                0 => drop_quietly(policy),
                _ => self.reorder(&lane, held, policy),
            }
        }
    }

    /// Queues all of a lane's ready tasks afresh, oldest first, under a new policy.
    /// `held` are those that its `Policy` had.
    fn reorder(&self, lane: &LaneState, held: Vec<TaskRef>, policy: AnyPolicy) {
        let behind = lane.behind.take().into_iter();
        let behind = behind
            .filter_map(|token| Some((self.holder_of(&token, Flags::BEHIND)?, token.reason())));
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
        let old = lane.install(policy);
        self.set_mode(self.mode());
        self.drop_policy(old);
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
