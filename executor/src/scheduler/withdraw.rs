//! Taking a task out of a ready queue, by letting its entry go stale.

use std::rc::Rc;

use super::{Core, LaneState};
use crate::flags::Flags;
use crate::policy::{Order, Reason};
use crate::raw::{Standing, TaskRef};

/// A queue is purged once it holds this many more stale entries than there are tasks.
const STALE_SLACK: usize = 1024;

impl Core {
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
