//! Why a run ended early.

use std::error::Error;
use std::fmt;

use crate::base::{Dump, JoinError, Wait};

pub(crate) const DEADLOCK: &str =
    "deadlock: every task waits, and nothing is left that could wake one";

/// The reason why a run ended early. The executor stays usable.
///
/// If several things go wrong, no failure is lost:
///
/// - A call that keeps the other tasks, such as [`try_block_on`](crate::Executor::try_block_on),
///   returns one failure. Each further one ends a later run.
/// - A call that drops them, such as [`try_run`](crate::Executor::try_run), returns the first
///   failure of a task, with the rest in [`others`](Self::others).
/// - A failure that can be neither returned nor attached is printed to standard error.
///
/// Where several tasks of the same name, or of none, fail with the same text, a report shows the
/// first and counts the rest by the line that spawned them.
#[derive(Debug)]
#[non_exhaustive]
pub enum RunError {
    /// [`stop`](crate::stop) was called.
    Stopped,
    /// A task panicked, and its handle was dropped unread. See [`OnPanic`](crate::OnPanic).
    UnobservedPanic(JoinError),
    /// [`interrupt::fail`](crate::interrupt::fail) was called, the main task was failed, or a task
    /// was failed and its handle dropped unread.
    Failed(JoinError),
    /// Every task waits, and nothing can ever wake one. The [`Dump`] says what each waits for.
    ///
    /// See [`diagnostics`](crate::diagnostics) for when the executor can know this.
    Deadlock(Dump),
    /// A [`Policy`](crate::policy::Policy) panicked or withheld ready tasks, as the text says.
    /// Its lane has gone over to [`Fifo`](crate::policy::Fifo), and has lost no task.
    FaultyPolicy(String),
}

impl RunError {
    /// Everything else that went wrong in the same run. The message shows or counts each of these.
    pub fn others(&self) -> &[RunError] {
        match self {
            Self::UnobservedPanic(error) | Self::Failed(error) => error.others(),
            _ => &[],
        }
    }

    pub(crate) fn from_unobserved(error: JoinError) -> Self {
        if error.is_panic() {
            Self::UnobservedPanic(error)
        } else {
            Self::Failed(error)
        }
    }

    /// Turns this into the panic of a call that cannot return it. `try_form` is the one that can.
    #[track_caller]
    pub(crate) fn raise(self, try_form: &str) -> ! {
        match self {
            Self::UnobservedPanic(error) => error.raise(),
            error => panic!("{error}\nTo get this as an error, call `{try_form}`."),
        }
    }
}

impl fmt::Display for RunError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stopped => f.write_str("the run was stopped"),
            Self::UnobservedPanic(error) => error.write(
                f,
                "; nobody read that from its handle: await the handle, or choose \
                 `on_unobserved_panic(OnPanic::Continue)`",
            ),
            Self::Failed(error) => error.fmt(f),
            Self::Deadlock(dump) => {
                write!(f, "{DEADLOCK}\n{dump}")?;
                // A timer that any other clock could reach would have kept the run alive.
                let mut waits = dump.tasks().iter().flat_map(|task| &task.waits);
                if waits.any(|wait| matches!(wait, Wait::Timer { remaining: Some(_) })) {
                    f.write_str(
                        "\nThe manual clock moves only by `Executor::advance`: call that between \
                         calls of `tick`, or choose `Clock::Virtual`.",
                    )?;
                }
                Ok(())
            }
            Self::FaultyPolicy(fault) => f.write_str(fault),
        }
    }
}

impl Error for RunError {}
