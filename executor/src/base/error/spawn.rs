//! Why a spawn was refused.

use std::fmt;

/// Why an executor takes no more tasks.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub(crate) enum Refusal {
    #[error(
        "cannot spawn: this executor is at its `max_tasks` of {max_tasks}; \
         raise it, keep fewer alive with `policy::Lifo`, or handle this with `try_spawn`"
    )]
    Full { max_tasks: usize },
    #[error("cannot spawn: the executor has been dropped; keep it alive while anything spawns")]
    Gone,
}

/// The error of a spawn that was refused, because the executor is at its `max_tasks` or is gone.
///
/// It holds the future, which has not been polled.
#[derive(thiserror::Error)]
#[error("{refusal}")]
pub struct SpawnError<F> {
    // The future is boxed, so that a large one does not make every `Result` on the way large.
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

impl<F> fmt::Debug for SpawnError<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SpawnError({self})")
    }
}
