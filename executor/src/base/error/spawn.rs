//! Why a spawn was refused.

use std::error::Error;
use std::fmt;

/// Why an executor takes no more tasks.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Refusal {
    Full { max_tasks: usize },
    Gone,
}

impl Refusal {
    #[cold]
    #[track_caller]
    pub fn raise(self) -> ! {
        panic!("{self}")
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Full { max_tasks } => write!(
                f,
                "cannot spawn: this executor is at its `max_tasks` of {max_tasks}; \
                 raise it, keep fewer alive with `policy::Lifo`, or handle this with `try_spawn`"
            ),
            Self::Gone => f.write_str(
                "cannot spawn: the executor has been dropped; keep it alive while anything spawns",
            ),
        }
    }
}

/// A spawn was refused. This holds the future, which has not been polled.
pub struct SpawnError<F> {
    // Boxed, so that a large future does not make every `Result` on the way large.
    pub(crate) future: Box<F>,
    pub(crate) refusal: Refusal,
}

impl<F> SpawnError<F> {
    /// The future, to try again later.
    pub fn into_future(self) -> F {
        *self.future
    }

    /// Whether the executor is gone, and not merely at its `max_tasks`.
    pub fn is_shutdown(&self) -> bool {
        matches!(self.refusal, Refusal::Gone)
    }
}

impl<F> fmt::Display for SpawnError<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.refusal.fmt(f)
    }
}

impl<F> fmt::Debug for SpawnError<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SpawnError({self})")
    }
}

impl<F> Error for SpawnError<F> {}
