//! Starting a task.

use std::panic::Location;

use super::{Core, Mode, trace};
use crate::error::Refusal;
use crate::flags::Flags;
use crate::key::LaneId;
use crate::policy::Reason;
use crate::raw::{Birth, Claim, TaskRef, fits_in_block};

impl Core {
    /// What a task spawned now starts with, if there is room for one. Call `spawn` next.
    #[inline]
    #[track_caller]
    pub fn admit(&self) -> Result<Birth, Refusal> {
        if !self.admits_quickly() {
            self.admit_with_care()?;
        }
        Ok(self.birth_at(Location::caller()))
    }

    #[inline]
    pub fn birth_at(&self, location: &'static Location<'static>) -> Birth {
        Birth {
            location,
            flags: Flags::QUEUED,
            standing: self.heritage.get(),
        }
    }

    /// As `admit`, but a refusal is a panic.
    #[inline]
    #[track_caller]
    pub fn admit_or_panic(&self) -> Birth {
        match self.admit() {
            Ok(birth) => birth,
            Err(refusal) => refusal.raise(),
        }
    }

    /// Admits a task, if that is a simple matter.
    #[inline]
    pub fn admits_quickly(&self) -> bool {
        let (live, limit) = (self.live.get(), self.quick_spawns_below.get());
        if live < limit {
            return true;
        }
        // Zero stands for the first spawn, and for shutdown.
        let is_new_peak = limit != 0 && live < self.settings.max_tasks;
        if is_new_peak {
            self.peak_live.set(live + 1);
            self.quick_spawns_below.set(live + 1);
        }
        is_new_peak
    }

    #[cold]
    fn admit_with_care(&self) -> Result<(), Refusal> {
        let (live, max_tasks) = (self.live.get(), self.settings.max_tasks);
        match self.mode.get() {
            Mode::Gone => return Err(Refusal::Gone),
            // A destructor's spawn must not panic, and the task is about to be cancelled.
            Mode::Shutdown => return Ok(()),
            _ if live >= max_tasks => return Err(Refusal::Full { max_tasks }),
            _ if self.peak_live.get() == 0 => {
                self.preallocate();
                self.show_to_dumps();
            }
            _ => {}
        }
        self.peak_live.update(|peak| peak.max(live + 1));
        self.quick_spawns_below.set(self.peak_live.get());
        Ok(())
    }

    #[inline]
    pub fn spawn<F: Future<Output: 'static> + 'static>(
        &self,
        future: F,
        birth: Birth,
    ) -> Claim<F::Output> {
        let (task, claim) = if const { fits_in_block::<F>() } {
            self.storage.insert(future, birth)
        } else {
            self.storage.insert(Box::pin(future), birth)
        };
        self.live.update(|live| live + 1);
        self.spawned.update(|spawned| spawned + 1);
        // Both are the default lane, which is zero.
        if birth.standing.lane.0 | self.open_lane.get().0 == LaneId::DEFAULT.0 {
            self.ready.push_back(task);
        } else {
            self.start_in_lane(task);
        }
        trace::event("spawn", claim.task());
        claim
    }

    #[inline(never)]
    fn start_in_lane(&self, task: TaskRef) {
        if task.lane() != LaneId::DEFAULT {
            let lane = &self.lanes.borrow()[task.lane().index()];
            lane.users.update(|users| users + 1);
            if let Some(gate) = lane.gate.get()
                && let Some(parent) = self.find(super::turn::key())
            {
                gate.add_child(&parent, &task);
            }
        }
        if task.lane() == self.open_lane.get() {
            self.ready.push_back(task);
        } else {
            // What the host woke before this spawn went by mail, but became ready first.
            let mailbox = self.address.mailbox;
            if self.mode.get() == Mode::Host && mailbox.has_mail() {
                mailbox
                    .take_wakes()
                    .into_iter()
                    .for_each(|key| self.wake_key(key));
            }
            self.enqueue(task, Reason::Spawned);
        }
    }
}
