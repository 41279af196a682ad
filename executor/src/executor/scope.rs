//! Running tasks that borrow.

use super::{Executor, conclude};
use crate::base::RunError;
use crate::raw::Owner;
use crate::scheduler::Run;
use crate::task::Scope;

/// Runs `body` on a new executor, and lets it spawn tasks that borrow local variables.
///
/// It returns when `body` and every task spawned through the [`Scope`] have ended. Any other tasks
/// are then dropped. To choose the executor's settings, use [`Executor::scope`].
///
/// # Panics
/// If `body` panics, or if the run ends early for a reason that [`RunError`] lists.
///
/// # Example
/// ```
/// let mut halves = [0, 0];
/// fred_executor::scope(async |scope| {
///     for half in &mut halves {
///         scope.spawn(async move { *half = 21 });
///     }
/// });
/// assert_eq!(halves, [21, 21]);
/// ```
#[track_caller]
pub fn scope<'env, T>(body: impl for<'scope> AsyncFnOnce(&'scope Scope<'scope, 'env>) -> T) -> T {
    let executor = Executor::new();
    let outcome = executor.try_scope(body);
    match conclude(outcome, executor.core.close()) {
        Ok(output) => output,
        Err(error) => error.raise("Executor::try_scope"),
    }
}

impl Executor {
    /// Runs `body`, and lets it spawn tasks that borrow local variables.
    ///
    /// It returns the output of `body`, once that and every task spawned through the [`Scope`] have
    /// ended.
    ///
    /// It is shaped like [`std::thread::scope`], and blocks as [`block_on`](Self::block_on) does. The
    /// executor's other tasks run meanwhile, and stay for the next call. Scoped tasks are ordinary tasks:
    /// policies, lanes, dumps and the rule for [unread panics](crate::OnPanic) apply to them. A plain
    /// [`spawn`](crate::spawn) inside one still needs a `'static` future.
    ///
    /// There is no async form: a future can be leaked, and the tasks would then outlive what they
    /// borrow.
    ///
    /// # Panics
    /// If `body` panics; if the run ends early, as [`RunError`] lists; inside a task of this
    /// executor; and on the web, if it would have to sleep. The scoped tasks that are left have
    /// been dropped by then.
    ///
    /// # Example
    /// ```
    /// use fred_executor::{Executor, Scope, policy};
    ///
    /// async fn sum<'s>(scope: &'s Scope<'s, '_>, numbers: &'s [u64]) -> u64 {
    ///     if let [only] = numbers {
    ///         return *only;
    ///     }
    ///     let (a, b) = numbers.split_at(numbers.len() / 2);
    ///     let (a, b) = (scope.spawn(sum(scope, a)), scope.spawn(sum(scope, b)));
    ///     a.await.unwrap() + b.await.unwrap()
    /// }
    ///
    /// let numbers: Vec<u64> = (1..=100).collect();
    /// let executor = Executor::builder().policy(policy::Lifo).build();
    /// assert_eq!(executor.scope(async |scope| sum(scope, &numbers).await), 5050);
    /// ```
    #[track_caller]
    pub fn scope<'env, T>(
        &self,
        body: impl for<'scope> AsyncFnOnce(&'scope Scope<'scope, 'env>) -> T,
    ) -> T {
        match self.try_scope(body) {
            Ok(output) => output,
            Err(error) => error.raise("Executor::try_scope"),
        }
    }

    /// Runs `body` and its borrowing tasks, and returns its output or the reason why the run ended
    /// early.
    ///
    /// It is [`scope`](Self::scope) with an error in place of that panic. The scoped tasks are
    /// dropped either way, and any failures that this uncovers are in [`RunError::others`].
    #[track_caller]
    pub fn try_scope<'env, T>(
        &self,
        body: impl for<'scope> AsyncFnOnce(&'scope Scope<'scope, 'env>) -> T,
    ) -> Result<T, RunError> {
        let mut run = Run::begin(&self.core, "scope");
        let outcome = self.core.storage().scope(
            |scope| {
                self.run_root(&mut run, scope.run(body), |exit| {
                    panic!(
                        "`exit` at {} cannot end the body of a scope, whose result may borrow: \
                         return the value instead",
                        exit.location()
                    )
                })
            },
            |task| self.core.end_scoped(task),
        );
        conclude(outcome, run.take_failures())
    }
}
