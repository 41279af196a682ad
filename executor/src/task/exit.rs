//! Ending a task from any depth.

use std::panic::Location;
use std::pin::Pin;
use std::task::{Context, Poll};

use crate::base::FailReason;
use crate::scheduler::{Core, context};

/// The type `!`, which stable Rust lets us name only as what a function returns.
pub(crate) type Never = <fn() -> ! as Returns>::Output;

pub trait Returns {
    type Output;
}

impl<T> Returns for fn() -> T {
    type Output = T;
}

/// Ends the current task, from any call depth, with `value` as its result.
///
/// The code after `exit(value).await` never runs, so that expression has the type `!`.
///
/// The task ends when the current poll returns, and its locals are dropped. Nothing unwinds. If a
/// task exits twice in one poll, or exits and also returns a value, the first exit gives the
/// result.
///
/// # Panics
/// The task fails with a panic if `value` is not of its result's type. Nothing infers that type
/// for you: in a task that returns `u64`, write `exit(0_u64)`, not `exit(0)`.
///
/// It also panics outside a task, and wherever the result may borrow: in the future of
/// [`block_on`](crate::Executor::block_on) or [`run_until`](crate::Executor::run_until), in the
/// body of a scope, and in a scoped task. The main task of [`run`](crate::run) may exit.
///
/// # Example
/// ```
/// use fred_executor::{exit, run};
///
/// async fn check(number: u32) {
///     if number > 2 {
///         exit(Some(number)).await;
///     }
/// }
///
/// let found: Option<u32> = run(async {
///     for number in 0..10 {
///         check(number).await;
///     }
///     None
/// });
/// assert_eq!(found, Some(3));
/// ```
#[track_caller]
pub fn exit<T: 'static>(value: T) -> impl Future<Output = Never> {
    EndWith::new(|core, location| core.exit(value, location))
}

/// As [`exit`], with the error that `reason` gives when this is first polled.
#[track_caller]
pub(crate) fn fail(
    reason: impl FnOnce() -> FailReason + Send,
) -> impl Future<Output = Never> + Send {
    EndWith::new(|core, _| core.fail_running(reason()))
}

/// Calls `request` when it is first polled, and never completes.
struct EndWith<R> {
    request: Option<R>,
    location: &'static Location<'static>,
}

impl<R: FnOnce(&Core, &'static Location<'static>)> EndWith<R> {
    #[track_caller]
    fn new(request: R) -> Self {
        let (request, location) = (Some(request), Location::caller());
        Self { request, location }
    }
}

impl<R> Unpin for EndWith<R> {}

impl<R: FnOnce(&Core, &'static Location<'static>)> Future for EndWith<R> {
    type Output = Never;

    fn poll(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Never> {
        match (self.request.take(), context::polling()) {
            (Some(request), Some(core)) => request(&core, self.location),
            (Some(_), None) => panic!(
                "`exit` or `fail` at {} needs a running task to end: await it inside `run` or a spawned task",
                self.location
            ),
            (None, _) => {}
        }
        Poll::Pending
    }
}
