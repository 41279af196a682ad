//! What the watchdog reports.

use std::fmt;
use std::time::Duration;

use crate::base::{Cycle, FullLane, Id, Identity};

/// The [watchdog](crate::Builder::watchdog)'s report of something that keeps tasks from making
/// progress.
///
/// Its `Display` names the tasks and the remedy.
#[derive(Clone, Debug)]
pub struct Stall {
    pub(super) identity: Identity,
    pub(super) duration: Duration,
    pub(super) cause: Cause,
    /// The cycle or the lane in words.
    pub(super) details: String,
}

/// What kind of [`Stall`] it is.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cause {
    /// One poll is holding the executor's thread.
    LongPoll,
    /// Tasks wait for each other.
    Cycle(Cycle),
    /// A lane is at its [`max_in_flight`](crate::Lane::max_in_flight), and its tasks in flight may
    /// all be waiting for one that cannot start.
    FullLane(FullLane),
}

impl Stall {
    /// What kind of stall it is.
    pub fn cause(&self) -> &Cause {
        &self.cause
    }

    /// The id of the task that the report is about.
    ///
    /// That is the one being polled, or the oldest of those in the cycle or in flight in the lane.
    pub fn id(&self) -> Id {
        self.identity.id
    }

    /// The name of the task that the report is about, if it has one.
    pub fn name(&self) -> Option<&str> {
        self.identity.name.as_deref()
    }

    /// The line that spawned the task that the report is about.
    pub fn location(&self) -> &'static std::panic::Location<'static> {
        self.identity.location
    }

    /// How long the stall is known to have lasted so far.
    pub fn duration(&self) -> Duration {
        self.duration
    }
}

impl fmt::Display for Stall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.cause {
            Cause::LongPoll => write!(
                f,
                "{} has held the thread for {:.1?}: await `checkpoint()` in long loops, and move \
                 blocking calls to `spawn_blocking`",
                self.identity, self.duration
            ),
            _ => write!(f, "stuck for {:.1?}: {}", self.duration, self.details),
        }
    }
}
