//! Why a task has no result.

mod payload;

use std::any::Any;
use std::error::Error;
use std::fmt;
use std::panic::Location;
use std::sync::{Arc, Mutex};

use crate::error::{Failures, RunError};
use crate::key::Id;
use crate::poison::IgnorePoison;
pub(crate) use payload::{Payload, discard, drop_quietly, keep_first, output_of, panic_text};

/// How messages name a task.
#[derive(Clone, Debug)]
pub(crate) struct Origin {
    pub id: Id,
    pub name: Option<Arc<str>>,
    pub location: &'static Location<'static>,
}

impl Origin {
    /// Stands for code that failed outside any task.
    pub fn nameless(location: &'static Location<'static>) -> Self {
        Self {
            id: Id::next(),
            name: None,
            location,
        }
    }
}

/// The error that a task is to be failed with.
#[derive(Clone)]
pub(crate) struct Doom {
    error: Arc<dyn Error + Send + Sync>,
    /// Whether it has raised Error already, and so must not do so again if it goes unread.
    raised: bool,
}

impl Doom {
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

    pub fn into_error(self, origin: Origin) -> JoinError {
        let mut error = JoinError::new(origin, None);
        error.0.doom = Some(self);
        error
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "task {}", self.id)?;
        if let Some(name) = &self.name {
            write!(f, " {name:?}")?;
        }
        write!(f, " (spawned at {})", self.location)
    }
}

/// A task panicked, was cancelled, or was [failed](crate::interrupt::fail).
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
    origin: Origin,
    /// The mutex makes the error `Sync`, which the payload is not.
    panic: Mutex<Option<Payload>>,
    is_panic: bool,
    doom: Option<Doom>,
    /// Failures that came with this one, and have no other way to be seen.
    others: Vec<RunError>,
}

impl JoinError {
    /// A panic, or without one a cancellation.
    pub(crate) fn new(origin: Origin, panic: Option<Payload>) -> Self {
        Self(Box::new(Failure {
            origin,
            is_panic: panic.is_some(),
            doom: None,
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

    /// Whether [`interrupt::fail`](crate::interrupt::fail), a handler or an
    /// [`Interrupter`](crate::interrupt::Interrupter) ended the task, or a blocking job was refused
    /// a thread. The error that it was given is this one's [`source`](Error::source).
    pub fn is_failed(&self) -> bool {
        self.0.doom.is_some()
    }

    /// Whether dropping this unread would lose a failure.
    pub(crate) fn must_be_read(&self) -> bool {
        self.is_panic() || self.0.doom.as_ref().is_some_and(|doom| !doom.raised)
    }

    pub(crate) fn attach(&mut self, others: impl IntoIterator<Item = RunError>) {
        self.0.others.extend(others);
    }

    pub(crate) fn others(&self) -> &[RunError] {
        &self.0.others
    }

    /// Writes the message, then `advice`, and then the attached failures.
    pub(crate) fn write(&self, f: &mut fmt::Formatter<'_>, advice: &str) -> fmt::Result {
        let origin = &self.0.origin;
        match (&*self.0.panic.lock().ignore_poison(), &self.0.doom) {
            (Some(payload), _) => write!(f, "{origin} panicked: {}", panic_text(payload))?,
            (None, Some(doom)) => write!(f, "{origin} failed: {}", doom.error)?,
            (None, None) => write!(f, "{origin} was cancelled")?,
        }
        f.write_str(advice)?;
        self.others().iter().try_for_each(|other| match other {
            RunError::UnobservedPanic(error) => write!(f, "\nalso, {error}"),
            other => write!(f, "\nalso, {other}"),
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

    pub(crate) fn origin(&self) -> Origin {
        self.0.origin.clone()
    }

    /// The task's id.
    pub fn id(&self) -> Id {
        self.0.origin.id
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
        drop(Failures::from_iter(self.0.others.drain(..)));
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
        self.0.doom.as_ref().map(|doom| &*doom.error as _)
    }
}

impl From<JoinError> for std::io::Error {
    fn from(error: JoinError) -> Self {
        Self::other(error)
    }
}
