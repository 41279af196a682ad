//! Tasks that borrow, and the guard that ends them before their borrows end. See rule 16.

use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::rc::Rc;
use std::{fmt, process, ptr};

use super::header::NewTask;
use super::payload::Vtable;
use super::storage::{Owner, Storage};
use super::task_ref::{OutputRef, TaskRef};
use crate::base::discard;

/// A handle that spawns tasks that may borrow local variables.
///
/// [`scope`](crate::scope()) and [`Executor::scope`](crate::Executor::scope) lend one to their
/// body.
///
/// As with [`std::thread::Scope`], `'scope` is how long the scope's tasks may run, and `'env` is how
/// long the data that they borrow lasts.
pub struct Scope<'scope, 'env: 'scope> {
    owner: Rc<dyn Owner>,
    /// This is only ever compared.
    storage: *const Storage,
    /// Both lifetimes are invariant, so that neither can be shrunk to fit a shorter borrow.
    lifetimes: PhantomData<(&'scope mut &'scope (), &'env mut &'env ())>,
}

impl Scope<'_, '_> {
    #[inline]
    pub(crate) fn is_in(&self, storage: &Storage) -> bool {
        ptr::eq(self.storage, storage)
    }

    /// The owner of the scope's storage, which must be an `O`.
    pub(crate) fn owner<O: Owner>(&self) -> Rc<O> {
        let owner: Rc<dyn std::any::Any> = self.owner.clone();
        owner.downcast().expect("storages have one type of owner")
    }
}

impl fmt::Debug for Scope<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").finish_non_exhaustive()
    }
}

impl Storage {
    /// Calls `body`, and then, even if that panics, empties every scoped task that is left. Each goes
    /// to `end` first, so that the scheduler can end it in good order and report its failure.
    pub fn scope<'env, R>(
        &self,
        body: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> R,
        end: impl Fn(TaskRef),
    ) -> R {
        let scope = Scope {
            owner: self.owner(),
            storage: self,
            lifetimes: PhantomData,
        };
        assert!(
            !self.is_in_scope.replace(true),
            "a storage has one scope at a time"
        );
        self.unfinished_in_scope.set(1);
        let outcome = catch_unwind(AssertUnwindSafe(|| body(&scope)));
        // The search itself can panic, if a count is full. Unwinding would leave dangling borrows.
        catch_unwind(AssertUnwindSafe(|| self.empty_scoped_tasks(end)))
            .unwrap_or_else(|_| process::abort());
        self.is_in_scope.set(false);
        outcome.unwrap_or_else(|panic| resume_unwind(panic))
    }

    /// Futures go before results, as a future's destructor may still read a handle. Any destructor
    /// may spawn again, so this ends only with a pass that has run none.
    fn empty_scoped_tasks(&self, end: impl Fn(TaskRef)) {
        let empty_all = |is_due: fn(&TaskRef) -> bool| {
            let due = self.tasks().filter(|task| task.is_scoped() && is_due(task));
            let empty = |task: TaskRef| {
                // Rules 6 and 11: a busy task would be in a call further up this stack.
                if task.is_busy() {
                    process::abort();
                }
                catch_unwind(AssertUnwindSafe(|| end(task.clone()))).unwrap_or_else(discard);
                task.clear().unwrap_or_else(discard);
            };
            due.map(empty).count() != 0
        };
        while self.scoped_blocks.get() != 0
            && (empty_all(TaskRef::has_future) || empty_all(|task| !task.is_empty()))
        {}
    }

    /// As `insert`, for a task that may borrow for `'scope`.
    #[inline(always)]
    pub fn insert_scoped<'scope, F>(
        &self,
        scope: &'scope Scope<'scope, '_>,
        future: F,
        new_task: NewTask,
    ) -> (TaskRef, OutputRef<F::Output>)
    where
        F: Future<Output: 'scope> + 'scope,
    {
        assert!(scope.is_in(self), "a scope spawns in its own storage");
        self.scoped_blocks.update(|blocks| blocks + 1);
        // SAFETY: rule 16: the vtable marks the task for the guard of `scope`, which ends within `'scope`.
        let inserted = unsafe { self.insert_with(Vtable::of_scoped::<F>(), future, new_task) };
        self.unfinished_in_scope.update(|count| count + 1);
        inserted
    }
}

/// Counts a scoped future as ended when this is dropped, even if the future's destructor has panicked.
///
/// A wrapper around the future could do the same, but copying the future into it slows a spawn by a third.
pub(super) struct EndOfFuture<'a>(pub &'a Storage);

impl Drop for EndOfFuture<'_> {
    #[inline]
    fn drop(&mut self) {
        #[cold]
        fn tell_owner(storage: &Storage) {
            storage.owner().scope_has_ended();
        }
        self.0.unfinished_in_scope.update(|count| count - 1);
        if self.0.unfinished_in_scope.get() == 0 {
            tell_owner(self.0);
        }
    }
}
