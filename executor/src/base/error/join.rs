//! Why a task has no result.

use std::any::Any;
use std::error::Error;
use std::fmt::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};

use super::repeats::{Likeness, summarize};
use crate::base::{
    Id, Identity, IgnorePoison, Payload, RunError, discard, panic_text, print_failure,
};

/// The error that a task is to be failed with.
#[derive(Clone)]
pub(crate) struct FailReason {
    error: Arc<dyn Error + Send + Sync>,
    /// Whether it has raised Error already, and so must not do so again if it goes unread.
    raised: bool,
}

impl FailReason {
    pub fn new(error: Box<dyn Error + Send + Sync>) -> Self {
        Self {
            error: error.into(),
            raised: false,
        }
    }

    pub fn raised(self) -> Self {
        Self {
            raised: true,
            ..self
        }
    }

    pub fn into_error(self, identity: Identity) -> JoinError {
        let mut error = JoinError::new(identity, None);
        error.0.reason = Some(self);
        error
    }
}

/// The error that a handle gives when its task panicked, was cancelled, or was
/// [failed](crate::interrupt::fail).
///
/// Its message names the task, the line that spawned it, and the panic's text.
///
/// ```
/// let error = fred_executor::run(async {
///     fred_executor::spawn(async { panic!("out of cheese") }).await.unwrap_err()
/// });
/// assert!(error.is_panic());
/// assert!(error.to_string().ends_with("panicked: out of cheese"));
/// ```
pub struct JoinError(Box<Failure>);

struct Failure {
    identity: Identity,
    /// The mutex makes the error `Sync`, which the payload is not.
    panic: Mutex<Option<Payload>>,
    is_panic: bool,
    reason: Option<FailReason>,
    /// Failures that came with this one, and have no other way to be seen.
    others: Vec<RunError>,
}

impl JoinError {
    /// A panic, or without one a cancellation.
    pub(crate) fn new(identity: Identity, panic: Option<Payload>) -> Self {
        Self(Box::new(Failure {
            identity,
            is_panic: panic.is_some(),
            reason: None,
            others: Vec::new(),
            panic: Mutex::new(panic),
        }))
    }

    /// Whether the task panicked.
    pub fn is_panic(&self) -> bool {
        self.0.is_panic
    }

    /// Whether the task was aborted, or dropped with its executor.
    pub fn is_cancelled(&self) -> bool {
        !self.is_panic() && !self.is_failed()
    }

    /// Whether the task was ended with an error, which is this one's [`source`](Error::source).
    ///
    /// [`interrupt::fail`](crate::interrupt::fail), an interrupt's handler and an
    /// [`Interrupter`](crate::interrupt::Interrupter) can do that. A blocking job also fails so if
    /// the system refuses it a thread.
    pub fn is_failed(&self) -> bool {
        self.0.reason.is_some()
    }

    /// Whether dropping this unread would lose a failure.
    pub(crate) fn must_be_read(&self) -> bool {
        self.is_panic() || self.0.reason.as_ref().is_some_and(|reason| !reason.raised)
    }

    pub(crate) fn attach(&mut self, others: impl IntoIterator<Item = RunError>) {
        self.0.others.extend(others);
    }

    pub(crate) fn others(&self) -> &[RunError] {
        &self.0.others
    }

    /// Writes the message, then `advice`, and then the attached failures.
    pub(crate) fn write(&self, f: &mut fmt::Formatter<'_>, advice: &str) -> fmt::Result {
        let identity = &self.0.identity;
        match (&*self.0.panic.lock().ignore_poison(), &self.0.reason) {
            (Some(payload), _) => write!(f, "{identity} panicked: {}", panic_text(payload))?,
            (None, Some(reason)) => write!(f, "{identity} failed: {}", reason.error)?,
            (None, None) => write!(f, "{identity} was cancelled")?,
        }
        f.write_str(advice)?;
        let others = summarize(Some(self), self.others());
        others
            .iter()
            .try_for_each(|other| write!(f, "\nalso, {}", other.without_advice()))
    }

    /// There is none if the task was cancelled, or if its error cannot be shown.
    pub(super) fn likeness(&self) -> Option<Likeness> {
        let mut text = String::new();
        if let Some(payload) = &*self.0.panic.lock().ignore_poison() {
            text.push_str(panic_text(payload));
        } else {
            // Destructors get here, and the `Display` of a user's error may panic.
            let error = &self.0.reason.as_ref()?.error;
            let written = catch_unwind(AssertUnwindSafe(|| write!(text, "{error}")));
            written.map_err(discard).ok()?.ok()?;
        }
        Some(Likeness {
            is_panic: self.is_panic(),
            name: self.0.identity.name.clone(),
            text,
        })
    }

    /// Panics with this error: with its own panic, if it has one.
    #[track_caller]
    pub(crate) fn raise(self) -> ! {
        match self.try_into_panic() {
            Ok(payload) => std::panic::resume_unwind(payload),
            Err(error) => panic!("{error}"),
        }
    }

    pub(crate) fn identity(&self) -> Identity {
        self.0.identity.clone()
    }

    /// The task's id.
    pub fn id(&self) -> Id {
        self.0.identity.id
    }

    /// The panic's payload, for [`std::panic::resume_unwind`].
    ///
    /// # Panics
    /// If the task did not panic.
    #[track_caller]
    pub fn into_panic(self) -> Box<dyn Any + Send> {
        match self.try_into_panic() {
            Ok(payload) => payload,
            Err(error) => panic!("{error}, so it has no panic: check `is_panic` first"),
        }
    }

    /// The panic's payload, or this error again if the task did not panic.
    pub fn try_into_panic(mut self) -> Result<Box<dyn Any + Send>, Self> {
        let Some(payload) = self.0.take_panic() else {
            return Err(self);
        };
        // A payload cannot carry the attached failures, so they are printed.
        for other in summarize(None, self.others()) {
            print_failure(other.without_advice());
        }
        Ok(payload)
    }
}

impl Failure {
    fn take_panic(&mut self) -> Option<Payload> {
        self.panic.get_mut().ignore_poison().take()
    }
}

impl Drop for Failure {
    fn drop(&mut self) {
        if let Some(payload) = self.take_panic() {
            discard(payload);
        }
    }
}

impl fmt::Display for JoinError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write(f, "")
    }
}

impl fmt::Debug for JoinError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "JoinError({self})")
    }
}

impl Error for JoinError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.0.reason.as_ref().map(|reason| &*reason.error as _)
    }
}

impl From<JoinError> for std::io::Error {
    fn from(error: JoinError) -> Self {
        Self::other(error)
    }
}
