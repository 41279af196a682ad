//! The run of `run_until`, which returns `Pending` to its host where another run would sleep.

use std::panic::Location;
use std::rc::Rc;
use std::task::{Context, Poll};

use super::liveness::{self, IdleAction};
use super::poll::Root;
use super::slice::Slices;
use super::{Core, Goal, Run};
use crate::base::{Flags, RunError};
use crate::mailbox::Alarm;
use crate::raw::TaskRef;

/// Each of its polls is a short [`Run`], and all of them share one root. Its owner must call `end`.
pub(crate) struct AwaitedRun<'a> {
    core: &'a Rc<Core>,
    root: Option<TaskRef>,
    is_started: bool,
    is_asleep: bool,
    slices: Slices,
    alarm: Alarm,
}

impl<'a> AwaitedRun<'a> {
    pub fn begin(core: &'a Rc<Core>, location: &'static Location<'static>) -> Self {
        core.assert_no_run("run_until");
        core.host.set_awaited_at(Some(location));
        Self {
            core,
            root: Some(core.new_root(location)),
            is_started: false,
            is_asleep: false,
            slices: Slices::new(),
            alarm: Alarm::new(core.address),
        }
    }

    /// Runs one slice, and sees that the host polls again when there is more to do.
    pub fn poll(&mut self, cx: &mut Context<'_>, root: Root<'_>) -> Poll<Result<(), RunError>> {
        let core = self.core;
        let task = self.root.clone().expect("the run has not ended");
        let run = Run::resume(core);
        self.slices.begin(core);
        if !std::mem::replace(&mut self.is_started, true) {
            core.queue_root(&task);
        }
        if std::mem::take(&mut self.is_asleep) {
            core.address.mailbox.resume();
            core.sources.after_sleep(core);
        }
        core.drive(Goal::Slice(&task, &self.slices), root)?;
        if task.flags.any(Flags::DONE) {
            return Poll::Ready(Ok(()));
        }
        self.is_asleep = !core.has_work() && self.prepare_to_sleep();
        self.slices.end(core, self.is_asleep);
        // The host may be another of our executors, whose waker works best while that one is current.
        drop(run);
        if self.is_asleep {
            core.address.mailbox.sleep_in_host(cx.waker());
        } else {
            self.alarm.yield_to_host(cx.waker());
        }
        Poll::Pending
    }

    /// No task is ready. Sees that whatever could change that ends the sleep, and says whether to sleep.
    fn prepare_to_sleep(&mut self) -> bool {
        let core = self.core;
        let IdleAction::Sleep(timeout) = core.liveness.idle_action(core) else {
            // A task may be waiting only for the host to have its turn, which takes no virtual time.
            self.slices.allow_clock_jump();
            return false;
        };
        self.alarm.set(liveness::prepare_to_sleep(core, timeout));
        core.as_events(|| {
            let sources = core.sources.iter();
            sources.for_each(|source| source.keep_watch(core.hooks()));
        });
        !core.has_work()
    }

    /// Frees the executor for other runs. The first call gives a last one, in which to drop the future.
    pub fn end(&mut self) -> Option<Run<'a>> {
        let root = self.root.take()?;
        self.alarm.set(None);
        self.core.host.set_awaited_at(None);
        self.core.address.mailbox.resume();
        let mut run = Run::resume(self.core);
        run.end_with(root);
        Some(run)
    }
}
