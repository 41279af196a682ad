//! Replacing a lane's policy, on request or because it is faulty.

use std::iter;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

use super::custom::{PolicyFault, task_of};
use super::stack::task_behind;
use super::{LaneQueue, Lanes};
use crate::base::{Flags, RunError, discard, drop_quietly, panic_text};
use crate::policy::{AnyPolicy, DynPolicy, Fifo, Reason, Token};
use crate::raw::TaskRef;
use crate::scheduler::{Core, Mode};

pub(super) fn drop_policy(core: &Core, policy: Option<Box<dyn DynPolicy>>) {
    if let Err(panic) = catch_unwind(AssertUnwindSafe(|| drop(policy))) {
        let message = format!(
            "a policy panicked as it was dropped: {}",
            panic_text(&panic)
        );
        discard(panic);
        core.hooks().end_run(RunError::FaultyPolicy(message));
    }
}

impl Lanes {
    /// Has the run loop put `policy` in charge of `lane` before its next poll.
    pub fn set_policy(&self, core: &Core, lane: Rc<LaneQueue>, policy: AnyPolicy) {
        if core.mode() != Mode::Closed {
            self.note_rules(core, &policy);
            self.policy_changes
                .borrow_mut()
                .push_back((lane, Some(policy)));
            core.countdown.expire();
        }
    }

    /// Makes the changes that have been asked for, and tells whether there were any.
    #[inline]
    pub(in crate::scheduler) fn apply_policy_changes(&self, core: &Core) -> bool {
        let has_any = !self.policy_changes.borrow().is_empty();
        if has_any {
            self.change_policies(core);
        }
        has_any
    }

    #[cold]
    fn change_policies(&self, core: &Core) {
        while let Some((lane, policy)) = { self.policy_changes.borrow_mut().pop_front() } {
            let Some(policy) = policy else {
                let is_live = |token: &Token| task_of(core, token, Flags::IN_POLICY).is_some();
                self.consult(core, &lane, |policy, _| policy.purge(&is_live));
                continue;
            };
            let mut held = Vec::new();
            self.consult(core, &lane, |old, fault| {
                let mut tasks = iter::from_fn(|| lane.take_back(core, old, None).transpose());
                *fault = tasks
                    .try_for_each(|task| task.map(|task| held.push(task)))
                    .err();
            });
            match lane.users.get() {
                0 => drop_quietly(policy),
                _ => self.reorder(core, &lane, held, policy),
            }
        }
    }

    /// Takes a lane's tasks back from a faulty policy, and ends the run.
    #[cold]
    pub(super) fn dismiss_policy(&self, core: &Core, lane: &LaneQueue, fault: PolicyFault) {
        let message = match &fault {
            PolicyFault::Panicked(panic) => format!("a policy panicked: {}", panic_text(panic)),
            PolicyFault::Withheld => format!(
                "a policy withheld {} ready task(s): its `pop` must give back every token that \
                 `push` was given before it returns `None`",
                lane.in_policy.get()
            ),
        };
        drop_quietly(fault);
        let is_held = |task: &TaskRef| task.lane() == lane.id && task.flags.any(Flags::IN_POLICY);
        let mut held: Vec<TaskRef> = core.storage.tasks().filter(is_held).collect();
        held.sort_unstable_by_key(|task| task.id);
        held.iter()
            .for_each(|task| task.flags.remove(Flags::IN_POLICY));
        lane.in_policy.set(0);
        self.reorder(core, lane, held, Fifo.into());
        core.hooks().end_run(RunError::FaultyPolicy(message));
    }

    /// Queues all of a lane's ready tasks afresh, oldest first, under a new policy.
    /// `held` are those that its `Policy` had.
    fn reorder(&self, core: &Core, lane: &LaneQueue, held: Vec<TaskRef>, policy: AnyPolicy) {
        let behind = lane.behind.take().into_iter().filter_map(|token| {
            let task = task_behind(core, &token)?;
            // Versions repeat, so a second token may stand for this task. This makes that one stale.
            task.flags.insert(Flags::QUEUED);
            Some((task, token.reason()))
        });
        let queued = held
            .into_iter()
            .chain(lane.adaptive.take())
            .chain(self.ready_queue(lane).take());
        let queued = queued.filter(|task| !task.flags.any(Flags::DONE));
        let tasks: Vec<_> = behind
            .chain(queued.map(|task| (task.clone(), Reason::take(&task))))
            .collect();
        // Nothing may wake one of them again while the old policy is dropped.
        for (task, _) in &tasks {
            task.flags
                .change(Flags::BEHIND | Flags::KEPT_PLACE, Flags::QUEUED);
        }
        lane.stale.set(0);
        lane.has_buried_events.set(false);
        lane.newest_from.set(0);
        lane.rules.set(policy.rules);
        let old = lane.policy.replace(policy.custom);
        self.choose_shortcuts(core.mode());
        drop_policy(core, old);
        for (task, reason) in tasks {
            self.enqueue(core, task, reason);
        }
    }
}
