//! One executor's interrupts: which are due, and delivering them.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, Location, catch_unwind};
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::handler::{Action, Handler, Interrupt, standard};
use super::line::Line;
use super::mask::Masks;
use super::signal::{Signal, SignalSet};
use crate::error::RunError;
use crate::flags::Flags;
use crate::join_error::{Doom, JoinError, Origin, drop_quietly};
use crate::key::Key;
use crate::scheduler::sources::{Kind, Occasion, Outlook, Source};
use crate::scheduler::{Core, Supervisor, Verdict, trace, turn};
use crate::task::{Task, guest};

pub(super) struct Controller {
    pub line: Arc<Line>,
    handlers: [RefCell<Option<Handler>>; Signal::ALL.len()],
    /// Each is one delivery of Error.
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
    pub fn of(core: &Core) -> &Self {
        core.source_or(Kind::Interrupts, || {
            let controller = Rc::new(Self {
                line: Arc::new(Line::new(core.address)),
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
            core.supervisor.get_or_init(|| controller.clone());
            controller
        })
    }

    fn has_handler(&self, signal: Signal) -> bool {
        self.handlers[signal as usize].borrow().is_some()
    }

    #[track_caller]
    pub fn set_handler(&self, core: &Core, signal: Signal, handler: Option<Handler>) {
        #[cfg(all(unix, feature = "signal"))]
        if signal == Signal::Break && handler.is_some() != self.has_handler(signal) {
            match handler {
                Some(_) => self.ctrl_c.listen(&self.line),
                None => self.ctrl_c.stop_listening(),
            }
        }
        if signal == Signal::Poll {
            self.restart_poll(core);
        }
        let replaced = self.handlers[signal as usize].replace(handler);
        drop(replaced);
    }

    pub fn set_granularity(&self, core: &Core, safe_points: u32) -> u32 {
        let old = self.granularity.replace(safe_points);
        self.restart_poll(core);
        old
    }

    /// The number of the latest safe point. The gap before a poll has that poll's number.
    fn safe_points(&self, core: &Core) -> u64 {
        let is_in_gap = turn::key() == Key::NONE;
        core.countdown.polls() + u64::from(is_in_gap) + self.checkpoints.get()
    }

    fn restart_poll(&self, core: &Core) {
        self.poll_at
            .set(self.safe_points(core) + u64::from(self.granularity.get()));
        self.last_poll.set(Instant::now());
        core.interrupt_soon();
    }

    pub fn raise(&self, core: &Core, signal: Signal, location: &'static Location<'static>) {
        if signal == Signal::Error {
            let origin = crate::try_current()
                .map_or_else(|| Origin::nameless(location), |task| task.origin());
            return core.report_unobserved(Doom::new("Error was raised".into()).into_error(origin));
        }
        self.line.set(signal);
        core.interrupt_soon();
        core.tell_host();
    }

    /// Raises the signals that time and safe points have made due.
    fn raise_due(&self, core: &Core) {
        #[cfg(feature = "time")]
        if self.alarm.has_rung(&self.line) {
            self.line.set(Signal::Alarm);
        }
        if self.has_handler(Signal::Poll) && self.safe_points(core) >= self.poll_at.get() {
            self.line.set(Signal::Poll);
        }
    }

    /// Delivers each pending signal that is not `masked`, once. `interrupted` is a task's key.
    fn deliver_pending(&self, core: &Core, interrupted: Key, masked: SignalSet) {
        #[cfg(all(unix, feature = "signal"))]
        self.ctrl_c.acknowledge(&self.line);
        if self.protected.get() {
            return;
        }
        for (key, id, doom) in self.line.take_failures() {
            self.masks.fail(core, key, id, doom);
        }
        self.raise_due(core);
        if masked & Signal::Error.bit() == 0 {
            self.flush_errors(core);
        }
        for signal in Signal::ALL {
            #[cfg(all(unix, feature = "signal"))]
            if signal == Signal::Break
                && masked & signal.bit() == 0
                && self.ctrl_c.try_receive(&self.line)
            {
                self.line.set(signal);
            }
            if masked & signal.bit() != 0 || !self.line.take(signal) {
                continue;
            }
            if signal == Signal::Poll {
                self.restart_poll(core);
            }
            self.deliver_one(core, signal, interrupted_task(core, interrupted), None);
        }
    }

    /// Runs one handler, and does what it answers.
    fn deliver_one(
        &self,
        core: &Core,
        signal: Signal,
        task: Option<Task>,
        error: Option<JoinError>,
    ) {
        let interrupt = Interrupt {
            signal,
            task: match &error {
                Some(error) => Some(Task::ended(error.origin())),
                None => task,
            },
            error,
            on_panic: core.settings.on_panic,
        };
        trace::interrupt(&signal, interrupt.task.as_ref().map(Task::id));
        let handler = self.handlers[signal as usize].borrow().clone();
        let origin = || Origin {
            name: Some(format!("{signal:?} handler").into()),
            ..Origin::nameless(
                handler
                    .as_ref()
                    .map_or(Location::caller(), |handler| handler.location),
            )
        };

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
                    .for_each(|error| core.apply_panic_rule(error));
                core.apply_panic_rule(JoinError::new(origin(), Some(panic)));
            }
            (Ok(Action::Resume), _, _) => {}
            (Ok(_), Some(error), _) => core.report_fault(RunError::from_unobserved(error)),
            (Ok(Action::Stop), None, _) => core.stop(),
            (Ok(Action::Fail(error)), None, Some(task)) => match task.as_guest() {
                Some(guest) => guest.fail(Doom::new(error)),
                None => self.masks.fail(core, task.key, task.id(), Doom::new(error)),
            },
            (Ok(Action::Fail(error)), None, None) => {
                core.report_unobserved(Doom::new(error).into_error(origin()))
            }
        }
        drop_quietly(handler);
    }
}

/// The unfinished task that is being polled under `key`, or that was polled last under it.
fn interrupted_task(core: &Core, key: Key) -> Option<Task> {
    if let Some(host) = guest::host_of(key) {
        return host
            .running()
            .or_else(|| host.latest())
            .map(Task::from_guest);
    }
    let task = core.find(key).filter(|task| !task.flags.any(Flags::DONE))?;
    Some(Task::new(core, &task))
}

impl Supervisor for Controller {
    fn between_polls(&self, core: &Core, last: Key) {
        self.deliver_pending(core, last, 0);
        if self.has_pending() {
            // A handler has raised it, and it waits for the next safe point.
            core.countdown.set(0);
        } else if self.has_handler(Signal::Poll) {
            core.countdown.limit(
                self.poll_at
                    .get()
                    .saturating_sub(self.safe_points(core))
                    .max(1),
            );
        }
    }

    fn at_checkpoint(&self, core: &Core) -> Verdict {
        let counts_each = self.has_handler(Signal::Poll);
        if counts_each && !self.protected.get() {
            self.checkpoints.update(|checkpoints| checkpoints + 1);
            // The run loop's count of polls until the next Poll is out of date.
            core.countdown.set(0);
        }
        let masked = self.masks.of_running(core);
        self.deliver_pending(core, turn::key(), masked.unwrap_or(0));
        Verdict {
            is_masked: masked.is_some() || self.protected.get(),
            counts_each: counts_each || self.line.pending() & !masked.unwrap_or(0) != 0,
        }
    }

    fn take_error(&self, core: &Core, error: JoinError) -> Result<(), JoinError> {
        let is_masked = self
            .masks
            .of_running(core)
            .is_some_and(|masked| masked & Signal::Error.bit() != 0);
        if !self.has_handler(Signal::Error) && !is_masked {
            return Err(error);
        }
        self.errors.borrow_mut().push_back(error);
        core.interrupt_soon();
        core.tell_host();
        Ok(())
    }

    fn flush_errors(&self, core: &Core) -> bool {
        // Those that the handler itself causes wait for the next safe point.
        let due = self.errors.borrow().len();
        for _ in 0..due {
            let error = self.errors.borrow_mut().pop_front();
            self.deliver_one(core, Signal::Error, None, error);
        }
        due != 0
    }

    fn has_pending(&self) -> bool {
        self.line.pending() != 0 || !self.errors.borrow().is_empty()
    }
}

impl Source for Controller {
    fn deliver(&self, _: &Core, occasion: Occasion) {
        if occasion == Occasion::Awoke
            && self.has_handler(Signal::Poll)
            && self.last_poll.get().elapsed() >= self.idle_interval.get()
        {
            self.line.set(Signal::Poll);
        }
    }

    fn outlook(&self, _: &Core) -> Outlook {
        let interval = self.idle_interval.get();
        if self.has_handler(Signal::Poll) && interval != Duration::MAX {
            Outlook::After(interval.saturating_sub(self.last_poll.get().elapsed()))
        } else if self.has_handler(Signal::Break) && cfg!(all(unix, feature = "signal")) {
            Outlook::Anytime
        } else {
            Outlook::Nothing
        }
    }

    fn close(&self) {
        #[cfg(all(unix, feature = "signal"))]
        self.ctrl_c.stop_listening();
        // A handler may hold a handle, and so this executor's core.
        drop_quietly(self.handlers.each_ref().map(RefCell::take));
    }
}
