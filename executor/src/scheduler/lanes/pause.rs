//! Pausing a lane. Its tasks are queued as usual, but it gets no turns.

use std::rc::Rc;

use super::{LaneQueue, Lanes};
use crate::base::Flags;
use crate::policy::Reason;
use crate::raw::TaskRef;
use crate::scheduler::Core;

impl LaneQueue {
    pub fn is_paused(&self) -> bool {
        self.is_paused.get()
    }
}

impl Lanes {
    pub fn set_paused(&self, core: &Core, lane: &Rc<LaneQueue>, is_paused: bool) {
        if lane.is_paused.replace(is_paused) == is_paused {
            return;
        }
        self.choose_shortcuts(core.mode());
        core.countdown.expire();
        if is_paused {
            self.rotation
                .borrow_mut()
                .retain(|other| !Rc::ptr_eq(other, lane));
            lane.is_in_rotation.set(false);
            // A tick in progress has picked its tasks already.
            let is_own =
                |task: &mut TaskRef| task.lane() == lane.id && !task.flags.any(Flags::DONE);
            let picked: Vec<_> = self
                .batch
                .edit(|batch| batch.extract_if(.., is_own).collect());
            for task in picked {
                self.enqueue(core, task, Reason::Woken);
            }
        } else if self.lane_has_work(lane) {
            self.join_rotation(core, Rc::clone(lane));
            core.host.tell(core);
        }
    }
}
