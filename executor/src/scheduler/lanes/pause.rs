//! Pausing a lane. Its tasks are queued as usual, but it gets no turns.

use std::cell::Cell;
use std::rc::Rc;

use super::{LaneQueue, Lanes};
use crate::base::Flags;
use crate::policy::Reason;
use crate::raw::TaskRef;
use crate::scheduler::Core;

/// A tick in progress has picked its tasks already. A search of them at each pause would make the
/// tick quadratic, so those of a paused lane are put off as they come up.
#[derive(Default)]
pub(super) struct BatchPauses {
    /// Whether any lane has been paused since the batch was picked.
    has_any: Cell<bool>,
    /// This counts the batches that have had a pause.
    number: Cell<u64>,
}

impl BatchPauses {
    #[inline]
    pub fn has_any(&self) -> bool {
        self.has_any.get()
    }

    pub fn clear(&self) {
        self.has_any.set(false);
    }
}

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
            if lane.is_in_rotation.replace(false) {
                let mut rotation = self.rotation.borrow_mut();
                rotation.retain(|other| !Rc::ptr_eq(other, lane));
            }
            if self.has_batch() && !self.batch_pauses.has_any.replace(true) {
                self.batch_pauses.number.update(|number| number + 1);
            }
        } else if self.lane_has_work(lane) {
            self.join_rotation(core, Rc::clone(lane));
            core.host.tell(core);
        }
    }

    /// The next task of the batch that may run. Those before it go back to their lanes.
    pub(super) fn pop_unpaused(&self, core: &Core) -> Option<TaskRef> {
        let batch = self.batch_pauses.number.get();
        loop {
            let task = self.batch.pop_front()?;
            if !self.batch_pauses.has_any() || task.flags.any(Flags::DONE) {
                return Some(task);
            }
            // Once one task has been put off, so are the rest of its lane, which keeps their order.
            let lane = self.get(task.lane());
            if !lane.is_paused() && lane.put_off_in.get() != batch {
                return Some(task);
            }
            lane.put_off_in.set(batch);
            self.enqueue(core, task, Reason::Woken);
        }
    }
}
