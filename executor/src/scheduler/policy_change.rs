//! Replacing a lane's policy, on request or because it is faulty.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

use super::listing::Fault;
use super::{Core, LaneState};
use crate::error::RunError;
use crate::flags::Flags;
use crate::join_error::{drop_quietly, panic_text};
use crate::policy::{AnyPolicy, Fifo, Listing, Ready, Reason};
use crate::raw::TaskRef;

impl Core {
    /// Takes a lane's tasks back from a faulty policy, and ends the run.
    #[cold]
    pub(super) fn dismiss_policy(&self, lane: &LaneState, fault: Fault) {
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
}
