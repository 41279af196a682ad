//! Starting a task, and counting tasks.

use std::cell::Cell;
use std::panic::Location;

use super::{Core, Mode, trace};
use crate::base::{Flags, LaneId, Refusal};
use crate::policy::Reason;
use crate::raw::{NewTask, OutputRef, Scope, TaskRef, fits_in_block};

#[derive(Default)]
pub(crate) struct TaskCounts {
    live: Cell<usize>,
    peak: Cell<usize>,
    spawned: Cell<u64>,
    /// A spawn needs a closer look when `live` has reached this. It is zero before the first spawn
    /// and during shutdown, and otherwise the peak.
    quick_below: Cell<usize>,
}

impl TaskCounts {
    #[inline]
    pub fn live(&self) -> usize {
        self.live.get()
    }

    pub fn peak(&self) -> usize {
        self.peak.get()
    }

    pub fn spawned(&self) -> u64 {
        self.spawned.get()
    }

    #[inline]
    pub(super) fn count_end(&self) {
        self.live.update(|live| live - 1);
    }

    /// Gives the next spawn a closer look, as shutdown has begun.
    pub(super) fn end_quick_spawns(&self) {
        self.quick_below.set(0);
    }
}

impl Core {
    /// What a task spawned now starts with, if there is room for one. Call `spawn` next.
    #[inline]
    #[track_caller]
    pub fn admit(&self) -> Result<NewTask, Refusal> {
        if !self.admits_quickly() {
            self.admit_with_care()?;
        }
        Ok(self.new_task_at(Location::caller()))
    }

    /// As `admit`, but a refusal is a panic.
    #[inline]
    #[track_caller]
    pub fn admit_or_panic(&self) -> NewTask {
        match self.admit() {
            Ok(new_task) => new_task,
            Err(refusal) => refusal.raise(),
        }
    }

    #[inline]
    pub fn new_task_at(&self, location: &'static Location<'static>) -> NewTask {
        NewTask {
            location,
            flags: Flags::QUEUED,
            attributes: self.lanes.inherited(),
        }
    }

    /// Admits a task, if that is a simple matter.
    #[inline]
    pub fn admits_quickly(&self) -> bool {
        let (live, limit) = (self.counts.live(), self.counts.quick_below.get());
        if live < limit {
            return true;
        }
        let is_new_peak = limit != 0 && live < self.settings.max_tasks;
        if is_new_peak {
            self.counts.peak.set(live + 1);
            self.counts.quick_below.set(live + 1);
        }
        is_new_peak
    }

    #[cold]
    fn admit_with_care(&self) -> Result<(), Refusal> {
        let (counts, max_tasks) = (&self.counts, self.settings.max_tasks);
        match self.mode() {
            Mode::Closed => return Err(Refusal::Gone),
            // A destructor's spawn must not panic, and the task is about to be cancelled.
            Mode::Shutdown => return Ok(()),
            _ if counts.live() >= max_tasks => return Err(Refusal::Full { max_tasks }),
            _ if counts.peak() == 0 => {
                let capacity = self.settings.capacity.min(max_tasks);
                self.storage.reserve(capacity);
                self.lanes.reserve(capacity);
                super::dump::register(self);
            }
            _ => {}
        }
        counts.peak.update(|peak| peak.max(counts.live() + 1));
        counts.quick_below.set(counts.peak());
        Ok(())
    }

    #[inline(always)]
    pub fn spawn<F: Future<Output: 'static> + 'static>(
        &self,
        future: F,
        new_task: NewTask,
    ) -> OutputRef<F::Output> {
        let (task, output) = if const { fits_in_block::<F>() } {
            self.storage.insert(future, new_task)
        } else {
            self.storage.insert(Box::pin(future), new_task)
        };
        self.start(task, new_task.attributes.lane);
        trace::event("spawn", output.task());
        output
    }

    /// As `spawn`, in a scope of this executor's. The future must fit in a block.
    #[inline(always)]
    pub fn spawn_scoped<'scope, F>(
        &self,
        scope: &'scope Scope<'scope, '_>,
        future: F,
        new_task: NewTask,
    ) -> OutputRef<F::Output>
    where
        F: Future<Output: 'scope> + 'scope,
    {
        let (task, output) = self.storage.insert_scoped(scope, future, new_task);
        self.start(task, new_task.attributes.lane);
        trace::event("spawn", output.task());
        output
    }

    #[inline(always)]
    fn start(&self, task: TaskRef, lane: LaneId) {
        self.counts.live.update(|live| live + 1);
        self.counts.spawned.update(|spawned| spawned + 1);
        // One test finds that both are the default lane, which is zero and keeps no count of tasks.
        if lane.0 | self.lanes.spawn_lane().0 == LaneId::DEFAULT.0 {
            self.lanes.push_to_open_lane(task);
        } else {
            self.start_in_any_lane(task);
        }
    }

    #[inline(never)]
    fn start_in_any_lane(&self, task: TaskRef) {
        self.lanes.add_task(self, &task);
        if task.lane() == self.lanes.open_lane() {
            self.lanes.push_to_open_lane(task);
        } else {
            self.mail.read_host_wakes(self);
            self.lanes.enqueue(self, task, Reason::Spawned);
        }
    }
}
