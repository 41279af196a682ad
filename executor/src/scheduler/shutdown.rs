//! Dropping every task, at the end of `run` and with the executor.

use std::rc::Rc;

use super::context::Entered;
use super::sources::Source;
use super::{Core, LaneState, Mode, turn};
use crate::error::Failures;
use crate::join_error::drop_quietly;
use crate::key::ExecutorId;

impl Core {
    /// A copy, as what is dropped from one lane may free another.
    fn all_lanes(&self) -> Vec<Rc<LaneState>> {
        self.lanes
            .borrow()
            .iter()
            .map(|(_, lane)| Rc::clone(lane))
            .collect()
    }

    /// Cancels every task, one at a time, so that long chains need no stack. Then does `last`,
    /// and cancels what that spawns.
    fn cancel_all(self: &Rc<Self>, last: impl FnOnce()) {
        let _context = (turn::Suspended::new(false), Entered::new(self));
        self.set_mode(Mode::Shutdown);
        self.quick_spawns_below.set(0);
        if self.live.get() != 0 {
            for task in self.storage.tasks() {
                self.cancel(task);
                if self.live.get() == 0 {
                    break;
                }
            }
        }
        self.reap();
        self.end_turn();
        self.sources
            .iter()
            .for_each(|source| source.tasks_dropped(self));
        last();
        self.reap_and_report();

        self.batch.take();
        let lanes = self.all_lanes();
        for lane in lanes {
            self.ring_of(&lane).edit(Vec::clear);
            lane.newest_from.set(0);
            lane.behind.borrow_mut().clear();
            lane.gate.get().map(|gate| gate.resumed.take());
        }
        self.stopped.set(false);
        self.set_mode(Mode::Host);
    }

    /// Waits until other threads have let go, and meanwhile cancels what they spawn.
    #[cfg(feature = "blocking")]
    pub fn outwait(&self, tethers: &super::Tethers, timeout: std::time::Duration) {
        let start = std::time::Instant::now();
        while tethers.is_held() && start.elapsed() < timeout {
            self.address
                .mailbox
                .sleep(Some(timeout.saturating_sub(start.elapsed())));
            self.read_mail();
            self.reap();
        }
    }

    /// Drops every task, and leaves the executor usable. Returns the failures that no run has.
    pub fn clear(self: &Rc<Self>) -> Failures {
        self.cancel_all(|| self.read_mail());
        self.trim();
        self.faults.take()
    }

    /// Ends the executor. Its core lives on for as long as any handle does.
    pub fn close(self: &Rc<Self>) -> Failures {
        if self.mode.get() == Mode::Gone {
            return Failures::default();
        }
        self.cancel_all(|| {
            self.address
                .mailbox
                .close()
                .into_iter()
                .for_each(|job| job())
        });
        self.set_mode(Mode::Gone);
        self.id.set(ExecutorId::NONE);
        self.address.release();
        self.sources.iter().for_each(Source::close);

        // A policy or an exit value may hold a handle, and so this core.
        drop_quietly((self.policy_changes.take(), self.exit.take()));
        let lanes = self.all_lanes();
        lanes.iter().for_each(|lane| self.empty_lane(lane));
        self.hide_from_dumps();
        for queue in [&self.ready, &self.doomed, &self.batch, &self.undisposed] {
            queue.take();
        }
        self.mail.take();
        self.extras.borrow_mut().trim(0);
        self.storage.close();
        self.faults.take()
    }
}
