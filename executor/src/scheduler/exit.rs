//! A task's call of `exit`, and the result that comes of it.

use std::any::{Any, type_name};
use std::panic::{AssertUnwindSafe, Location, catch_unwind};

use super::Core;
use super::turn::{self, Events};
use crate::join_error::{Doom, JoinError, Origin, drop_quietly};
use crate::raw::TaskRef;

/// The value given to `exit`. Its box is used again by the next exit of the same type.
pub(crate) struct Exit {
    /// An `Option` of the value's type.
    value: Box<dyn Any>,
    type_name: &'static str,
    pub location: &'static Location<'static>,
}

impl Exit {
    /// The error, if this is not a call of `exit` but the task being failed.
    pub fn take_doom(&mut self) -> Option<Doom> {
        self.value.downcast_mut::<Option<Doom>>()?.take()
    }

    /// The result of a task that returns a `T`.
    pub fn into_result<T: 'static>(
        mut self,
        origin: impl FnOnce() -> Origin,
    ) -> Result<T, JoinError> {
        let value = self.value.downcast_mut().and_then(Option::<T>::take);
        value.ok_or_else(|| self.into_error(origin(), type_name::<T>()))
    }

    /// The error of a task whose result is not of the value's type.
    #[cold]
    fn into_error(mut self, origin: Origin, result_type: &str) -> JoinError {
        if let Some(doom) = self.take_doom() {
            return doom.into_error(origin);
        }
        // A real panic, so that the hook prints it like any other.
        let mismatch = catch_unwind(AssertUnwindSafe(|| self.mismatch(result_type)));
        drop_quietly(self);
        JoinError::new(origin, mismatch.err())
    }

    fn mismatch(&self, result_type: &str) -> ! {
        panic!(
            "`exit` at {} was given the type `{}`, but this task's result has the type `{result_type}`: \
             give it that, naming the type if need be, as in `exit::<{result_type}>(..)`",
            self.location, self.type_name,
        )
    }
}

impl Core {
    /// Records the running task's exit, unless it has made one.
    pub fn record_exit<T: 'static>(&self, value: T, location: &'static Location<'static>) {
        if turn::events().contains(Events::EXITED) {
            return;
        }
        turn::note(Events::EXITED);
        let spare = self
            .exit
            .take()
            .and_then(|exit| exit.value.downcast::<Option<T>>().ok());
        let mut slot = spare.unwrap_or_default();
        *slot = Some(value);
        self.exit.set(Some(Exit {
            value: slot,
            type_name: type_name::<T>(),
            location,
        }));
    }

    /// The exit made in this turn, if there was one.
    #[inline]
    pub fn take_exit(&self) -> Option<Exit> {
        turn::events()
            .contains(Events::EXITED)
            .then(|| self.exit.take())?
    }

    #[inline(never)]
    pub(super) fn finish_by_exit(&self, task: TaskRef) {
        if let Err(panic) = task.clear() {
            return self.fail(task, Some(panic));
        }
        let mut exit = self.take_exit().expect("an exit has a value");
        if task.put_output(&mut *exit.value) {
            self.exit.set(Some(exit));
        } else {
            task.put_failure(exit.into_error(self.origin(&task), task.output_name()));
        }
        self.finish(task);
    }
}
