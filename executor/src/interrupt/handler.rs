//! Handlers: what they learn, what they answer, and setting them.

use std::cell::RefCell;
use std::panic::Location;
use std::rc::Rc;

use super::controller::Controller;
use super::{BoxError, Signal};
use crate::base::{JoinError, OnPanic, print_unless_panic};
use crate::scheduler::hooks::OwnedHooks;
use crate::task::{self, Task};

/// What a handler is told about an interrupt: the signal, the task, and any error.
#[derive(Debug)]
pub struct Interrupt {
    pub(super) signal: Signal,
    pub(super) task: Option<Task>,
    pub(super) error: Option<JoinError>,
    pub(super) on_panic: OnPanic,
}

impl Interrupt {
    /// The signal being delivered.
    pub fn signal(&self) -> Signal {
        self.signal
    }

    /// The task that was interrupted: the one at a checkpoint, or else the one that was polled
    /// last.
    ///
    /// It is `None` if that task has finished, or the executor was idle. For [`Signal::Error`], it
    /// is the task that failed.
    pub fn task(&self) -> Option<&Task> {
        self.task.as_ref()
    }

    /// What went wrong, if the signal is [`Signal::Error`].
    pub fn error(&self) -> Option<&JoinError> {
        self.error.as_ref()
    }
}

/// What a handler tells the executor to do next.
#[derive(Debug)]
#[non_exhaustive]
pub enum Action {
    /// Carry on. For Error, this means that the error has been dealt with.
    Resume,
    /// End the interrupted task, and give its handle this error.
    ///
    /// A task that holds a [`mask`](super::mask()) ends when it drops its last one. If there is no
    /// task to end, this raises Error. From the Error handler, it acts as `Stop`.
    Fail(BoxError),
    /// End the run with [`RunError::Stopped`](crate::RunError::Stopped) or, for Error, with that
    /// error.
    Stop,
}

impl Action {
    /// Makes an [`Action::Fail`] from any error or a string.
    pub fn fail(error: impl Into<BoxError>) -> Self {
        Self::Fail(error.into())
    }
}

type Call = dyn FnMut(&Interrupt) -> Action;

#[derive(Clone)]
pub(super) struct Handler {
    /// No signal is delivered while a handler runs, so this borrow never fails.
    pub call: Rc<RefCell<Call>>,
    pub location: &'static Location<'static>,
}

/// The handler that a signal has until you set another.
///
/// It stops the run on Break, follows [`OnPanic`] on Error, and otherwise resumes. Ctrl-C is caught
/// only once a Break handler is set, so set this one to have Ctrl-C stop the run and let
/// destructors run. You can also call it from a handler of your own.
pub fn standard(interrupt: &Interrupt) -> Action {
    match (interrupt.signal, &interrupt.error) {
        (Signal::Break, _) => Action::Stop,
        (_, Some(_)) if interrupt.on_panic == OnPanic::Stop => Action::Stop,
        (_, error) => {
            error.iter().for_each(print_unless_panic);
            Action::Resume
        }
    }
}

/// Sets the function that the current executor calls for `signal`, in place of any earlier one.
///
/// The handler runs on the executor's thread, between two polls or inside a checkpoint, and should
/// be quick. It may spawn, wake, abort and raise. If it panics, the [`OnPanic`] rule applies.
///
/// With the `signal` feature, a Break handler listens for Ctrl-C, and also gets an earlier one that
/// no listener has received. If a second Ctrl-C comes before the executor has reached a
/// [safe point](super), it still ends the process, unless Ctrl-C was ignored or another library's
/// handler was there first.
///
/// # Panics
/// Outside an executor; for [`Signal::User`], which takes [`set_user_handler`]; and if the system
/// refuses to let Ctrl-C be caught.
#[track_caller]
pub fn set_handler(signal: Signal, handler: impl FnMut(&Interrupt) -> Action + 'static) {
    assert!(
        signal != Signal::User,
        "the User handler is async: set it with `set_user_handler`"
    );
    install(signal, handler);
}

/// Sets the async handler of [`Signal::User`], in place of any earlier one.
///
/// Each delivery calls `handler`, and spawns its future as an ordinary task in the executor's own
/// lane.
///
/// # Panics
/// Outside an executor.
///
/// # Example
/// ```
/// use fred_executor::interrupt::{self, Signal};
/// use fred_executor::{Executor, RunError, stop};
///
/// let outcome = Executor::new().try_run(async {
///     interrupt::set_user_handler(|_| async { stop() });
///     interrupt::raise(Signal::User);
///     std::future::pending::<()>().await
/// });
/// assert!(matches!(outcome, Err(RunError::Stopped)));
/// ```
#[track_caller]
pub fn set_user_handler<F: Future<Output = ()> + 'static>(
    mut handler: impl FnMut(Interrupt) -> F + 'static,
) {
    let location = Location::caller();
    install(Signal::User, move |interrupt| {
        let future = handler(Interrupt {
            task: interrupt.task.clone(),
            error: None,
            ..*interrupt
        });
        task::spawn_unrelated(future, "User handler", location);
        Action::Resume
    });
}

#[track_caller]
fn install(signal: Signal, call: impl FnMut(&Interrupt) -> Action + 'static) {
    let executor = OwnedHooks::current("interrupt::set_handler");
    let hooks = executor.get();
    let handler = Handler {
        call: Rc::new(RefCell::new(call)),
        location: Location::caller(),
    };
    Controller::of(hooks).set_handler(hooks, signal, Some(handler));
}

/// Removes the handler that was set for `signal`, so that the [`standard`] one applies.
///
/// Without a handler of your own, the executor no longer raises Poll.
///
/// Ctrl-C stays caught: one that nobody hears is kept for the next listener, and a second ends the
/// process.
#[track_caller]
pub fn remove_handler(signal: Signal) {
    let executor = OwnedHooks::current("interrupt::remove_handler");
    let hooks = executor.get();
    Controller::of(hooks).set_handler(hooks, signal, None);
}
