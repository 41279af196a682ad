//! Which ending wins when a task has several. The executor's tasks and the pool's share this rule.

use std::any::{Any, type_name};
use std::panic::{Location, catch_unwind};

use crate::base::{FailReason, Identity, JoinError, Payload, RunError, drop_quietly};
use crate::raw::TaskRef;

/// How a task has asked to end.
pub(crate) enum Request {
    Exit(ExitValue),
    Fail(FailReason),
}

impl Request {
    /// If `spent` was an exit of the same type, its box is used again.
    pub(super) fn exit<T: 'static>(
        value: T,
        location: &'static Location<'static>,
        spent: Option<Self>,
    ) -> Self {
        let mut boxed: Box<Option<T>> = match spent {
            Some(Self::Exit(spent)) => spent.value.downcast().unwrap_or_default(),
            _ => Box::default(),
        };
        *boxed = Some(value);
        Self::Exit(ExitValue {
            value: boxed,
            type_name: type_name::<T>(),
            location,
        })
    }
}

/// The value given to `exit`.
pub(crate) struct ExitValue {
    /// An `Option` of the value's type.
    value: Box<dyn Any>,
    type_name: &'static str,
    location: &'static Location<'static>,
}

impl ExitValue {
    pub fn location(&self) -> &'static Location<'static> {
        self.location
    }

    /// Makes the value the output of the empty `task`, and tells whether it had the type for that.
    pub(super) fn move_into(&mut self, task: &TaskRef) -> bool {
        task.put_output(&mut *self.value)
    }

    /// The result of a task that returns a `T`.
    pub fn into_result<T: 'static>(
        mut self,
        identity: impl FnOnce() -> Identity,
    ) -> Result<T, JoinError> {
        let value = self.value.downcast_mut().and_then(Option::<T>::take);
        value.ok_or_else(|| self.mismatch(identity(), type_name::<T>()))
    }

    /// The error of a task whose result is not of the value's type.
    #[cold]
    pub(super) fn mismatch(self, identity: Identity, result_type: &str) -> JoinError {
        let given = self.type_name;
        let problem = format!(
            "was given the type `{given}`, but this task's result has the type `{result_type}`: \
             give it that, naming the type if need be, as in `exit::<{result_type}>(..)`"
        );
        self.refuse(identity, &problem)
    }

    #[cold]
    pub(super) fn refuse(self, identity: Identity, problem: &str) -> JoinError {
        // This is a real panic, so that the hook prints it like any other.
        let location = self.location;
        let panicked = catch_unwind(|| panic!("`exit` at {location} {problem}"));
        drop_quietly(self);
        JoinError::new(identity, panicked.err())
    }
}

/// The end of a task that did not simply return.
pub(crate) enum Ending {
    Exit(ExitValue),
    Failed(JoinError),
    Cancelled,
}

impl Ending {
    /// A panic beats the task's own `request`, which beats a `reason` to fail from outside. With none
    /// of them it is cancelled. An error that loses to a panic is attached to it.
    #[inline]
    pub fn decide(
        panic: Option<Payload>,
        request: Option<Request>,
        reason: Option<FailReason>,
        identity: impl Fn() -> Identity,
    ) -> Self {
        let ending = match request.or(reason.map(Request::Fail)) {
            Some(Request::Exit(exit)) => Self::Exit(exit),
            Some(Request::Fail(reason)) => Self::Failed(reason.into_error(identity())),
            None => Self::Cancelled,
        };
        if panic.is_none() {
            return ending;
        }
        let mut error = JoinError::new(identity(), panic);
        match ending {
            Self::Failed(beaten) if beaten.must_be_read() => {
                error.attach([RunError::Failed(beaten)])
            }
            beaten => drop_quietly(beaten),
        }
        Self::Failed(error)
    }
}
