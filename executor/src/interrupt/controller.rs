//! One executor's interrupts: which are due, and delivering them.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, Location, catch_unwind};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use super::handler::{Action, Handler, Interrupt, standard};
use super::mask::Masks;
use super::pending::PendingSignals;
use super::signal::{Signal, SignalSet};
use crate::base::platform::Instant;
use crate::base::{FailReason, Identity, JoinError, Key, RunError, drop_quietly};
use crate::scheduler::hooks::{
    CheckpointAdvice, EventSource, Hooks, NextEvent, Phase, SafePointHook, trace_interrupt,
};
use crate::task::masks::MaskChange;
use crate::task::{Task, try_current};
use crate::wait::current_poll;

pub(super) struct Controller {
    pub signals: Arc<PendingSignals>,
    handlers: [RefCell<Option<Handler>>; Signal::ALL.len()],
    /// The errors that wait for the Error handler. Unlike other signals, each is delivered.
    errors: RefCell<VecDeque<JoinError>>,
    /// Whether a handler is running.
    protected: Cell<bool>,
    pub masks: Masks,

    granularity: Cell<u32>,
    /// How many checkpoints have been counted. With the polls, they make up the safe points.
    checkpoints: Cell<u64>,
    /// The number of the safe point at which Poll is raised next.
    poll_at: Cell<u64>,
    pub idle_interval: Cell<Duration>,
    last_poll: Cell<Instant>,

    #[cfg(feature = "time")]
    pub alarm: super::alarm::AlarmClock,
    #[cfg(all(unix, feature = "signal"))]
    ctrl_c: super::ctrl_c::CtrlC,
}

impl Controller {
    pub fn of(hooks: Hooks<'_>) -> &Self {
        hooks.source_or(|| {
            let controller = Rc::new(Self {
                signals: Arc::new(PendingSignals::new(hooks.address())),
                handlers: Default::default(),
                errors: RefCell::default(),
                protected: Cell::new(false),
                masks: Masks::default(),
                granularity: Cell::new(1000),
                checkpoints: Cell::new(0),
                poll_at: Cell::new(0),
                idle_interval: Cell::new(Duration::from_millis(50)),
                last_poll: Cell::new(Instant::now()),
                #[cfg(feature = "time")]
                alarm: Default::default(),
                #[cfg(all(unix, feature = "signal"))]
                ctrl_c: Default::default(),
            });
            hooks.set_safe_point_hook(controller.clone());
            controller
        })
    }

    fn has_handler(&self, signal: Signal) -> bool {
        self.handlers[signal as usize].borrow().is_some()
    }

    #[track_caller]
    pub fn set_handler(&self, hooks: Hooks<'_>, signal: Signal, handler: Option<Handler>) {
        #[cfg(all(unix, feature = "signal"))]
        if signal == Signal::Break && handler.is_some() != self.has_handler(signal) {
            match handler {
                Some(_) => self.ctrl_c.listen(&self.signals),
                None => self.ctrl_c.stop_listening(),
            }
        }
        if signal == Signal::Poll {
            self.restart_poll(hooks);
        }
        let replaced = self.handlers[signal as usize].replace(handler);
        drop(replaced);
    }

    pub fn set_granularity(&self, hooks: Hooks<'_>, safe_points: u32) -> u32 {
        let old = self.granularity.replace(safe_points);
        self.restart_poll(hooks);
        old
    }

    /// The number of the latest safe point. The gap before a poll has that poll's number.
    fn safe_points(&self, hooks: Hooks<'_>) -> u64 {
        let is_in_gap = current_poll::key() == Key::NONE;
        hooks.polls() + u64::from(is_in_gap) + self.checkpoints.get()
    }

    fn restart_poll(&self, hooks: Hooks<'_>) {
        self.poll_at
            .set(self.safe_points(hooks) + u64::from(self.granularity.get()));
        self.last_poll.set(Instant::now());
        hooks.request_safe_point();
    }

    pub fn raise(&self, hooks: Hooks<'_>, signal: Signal, location: &'static Location<'static>) {
        if signal == Signal::Error {
            let identity =
                try_current().map_or_else(|| Identity::new(None, location), |task| task.identity());
            return hooks
                .report_unread(FailReason::new("Error was raised".into()).into_error(identity));
        }
        self.signals.set(signal);
        hooks.request_safe_point();
    }

    /// Raises the signals that time and safe points have made due.
    fn raise_due(&self, hooks: Hooks<'_>) {
        #[cfg(feature = "time")]
        if self.alarm.is_due(&self.signals) {
            self.signals.set(Signal::Alarm);
        }
        if self.has_handler(Signal::Poll) && self.safe_points(hooks) >= self.poll_at.get() {
            self.signals.set(Signal::Poll);
        }
    }

    /// Delivers each pending signal that is not `masked`, once. `interrupted` is a task's key.
    fn deliver_pending(&self, hooks: Hooks<'_>, interrupted: Key, masked: SignalSet) {
        #[cfg(all(unix, feature = "signal"))]
        self.ctrl_c.acknowledge(&self.signals);
        if self.protected.get() {
            return;
        }
        for (task, reason) in self.signals.take_failures() {
            self.masks
                .apply_local(hooks, task, MaskChange::Fail(reason));
        }
        self.raise_due(hooks);
        if masked & Signal::Error.bit() == 0 {
            self.flush_errors(hooks);
        }
        for signal in Signal::ALL {
            #[cfg(all(unix, feature = "signal"))]
            if signal == Signal::Break
                && masked & signal.bit() == 0
                && self.ctrl_c.try_receive(&self.signals)
            {
                self.signals.set(signal);
            }
            if masked & signal.bit() != 0 || !self.signals.take(signal.bit()) {
                continue;
            }
            if signal == Signal::Poll {
                self.restart_poll(hooks);
            }
            self.deliver_one(hooks, signal, Task::polled_under(interrupted), None);
        }
    }

    /// Runs one handler, and does what it answers.
    fn deliver_one(
        &self,
        hooks: Hooks<'_>,
        signal: Signal,
        task: Option<Task>,
        error: Option<JoinError>,
    ) {
        let interrupt = Interrupt {
            signal,
            task: match &error {
                Some(error) => Some(Task::ended(error.identity())),
                None => task,
            },
            error,
            on_panic: hooks.on_panic(),
        };
        trace_interrupt(&signal, interrupt.task.as_ref().map(Task::id));
        let handler = self.handlers[signal as usize].borrow().clone();
        let location = handler
            .as_ref()
            .map_or(Location::caller(), |handler| handler.location);
        let identity = || Identity::new(Some(format!("{signal:?} handler").into()), location);

        self.protected.set(true);
        let answer = catch_unwind(AssertUnwindSafe(|| match &handler {
            Some(handler) => (handler.call.borrow_mut())(&interrupt),
            None => standard(&interrupt),
        }));
        self.protected.set(false);

        match (answer, interrupt.error, interrupt.task) {
            (Err(panic), error, _) => {
                error
                    .into_iter()
                    .for_each(|error| hooks.apply_on_panic(error));
                hooks.apply_on_panic(JoinError::new(identity(), Some(panic)));
            }
            (Ok(Action::Resume), _, _) => {}
            (Ok(_), Some(error), _) => hooks.end_run(RunError::from_unobserved(error)),
            (Ok(Action::Stop), None, _) => hooks.end_run(RunError::Stopped),
            (Ok(Action::Fail(error)), None, Some(task)) => {
                let change = MaskChange::Fail(FailReason::new(error));
                self.masks.apply(hooks, &task, change);
            }
            (Ok(Action::Fail(error)), None, None) => {
                hooks.report_unread(FailReason::new(error).into_error(identity()))
            }
        }
        drop_quietly(handler);
    }
}

impl SafePointHook for Controller {
    fn between_polls(&self, hooks: Hooks<'_>, last: Key) {
        self.deliver_pending(hooks, last, 0);
        if self.has_pending() {
            // A handler has raised another signal, which must be delivered at the next safe point.
            hooks.attend_within(0);
        } else if self.has_handler(Signal::Poll) {
            hooks.attend_within(
                self.poll_at
                    .get()
                    .saturating_sub(self.safe_points(hooks))
                    .max(1),
            );
        }
    }

    fn at_checkpoint(&self, hooks: Hooks<'_>) -> CheckpointAdvice {
        let counts_each = self.has_handler(Signal::Poll);
        if counts_each && !self.protected.get() {
            self.checkpoints.update(|checkpoints| checkpoints + 1);
            // The run loop's count of polls until the next Poll is out of date.
            hooks.attend_within(0);
        }
        let masked = self.masks.of_running(hooks);
        self.deliver_pending(hooks, current_poll::key(), masked.unwrap_or(0));
        CheckpointAdvice {
            must_not_yield: masked.is_some() || self.protected.get(),
            wants_next: counts_each || self.signals.pending() & !masked.unwrap_or(0) != 0,
        }
    }

    fn take_error(&self, hooks: Hooks<'_>, error: JoinError) -> Result<(), JoinError> {
        let is_masked = self
            .masks
            .of_running(hooks)
            .is_some_and(|masked| masked & Signal::Error.bit() != 0);
        if !self.has_handler(Signal::Error) && !is_masked {
            return Err(error);
        }
        self.errors.borrow_mut().push_back(error);
        hooks.request_safe_point();
        Ok(())
    }

    fn flush_errors(&self, hooks: Hooks<'_>) -> bool {
        // Errors that the handler itself causes wait for the next safe point.
        let due = self.errors.borrow().len();
        for _ in 0..due {
            let error = self.errors.borrow_mut().pop_front();
            self.deliver_one(hooks, Signal::Error, None, error);
        }
        due != 0
    }

    fn has_pending(&self) -> bool {
        self.signals.pending() != 0 || !self.errors.borrow().is_empty()
    }
}

impl EventSource for Controller {
    fn deliver(&self, _: Hooks<'_>, phase: Phase) {
        if phase == Phase::AfterSleep
            && self.has_handler(Signal::Poll)
            && self.last_poll.get().elapsed() >= self.idle_interval.get()
        {
            self.signals.set(Signal::Poll);
        }
    }

    fn next_event(&self, _: Hooks<'_>) -> NextEvent {
        let interval = self.idle_interval.get();
        if self.has_handler(Signal::Poll) && interval != Duration::MAX {
            NextEvent::In(interval.saturating_sub(self.last_poll.get().elapsed()))
        } else if self.has_handler(Signal::Break) && cfg!(all(unix, feature = "signal")) {
            NextEvent::Unknown
        } else {
            NextEvent::Never
        }
    }

    fn close(&self) {
        #[cfg(all(unix, feature = "signal"))]
        self.ctrl_c.stop_listening();
        // A handler may hold a task's handle, which would keep this executor alive in a cycle.
        drop_quietly(self.handlers.each_ref().map(RefCell::take));
    }
}
