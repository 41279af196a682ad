//! Ending a task from any depth.

use std::panic::Location;
use std::pin::Pin;
use std::task::{Context, Poll};

use crate::key::Key;
use crate::scheduler::{Core, context, turn};

/// The type `!`, which stable Rust lets us name only as what a function returns.
pub(crate) type Never = <fn() -> ! as Returns>::Output;

pub trait Returns {
    type Output;
}

impl<T> Returns for fn() -> T {
    type Output = T;
}

/// Ends the current task, from any call depth, with `value` as its result. Awaiting it gives `!`.
///
/// The task ends when the current poll returns, and its locals are dropped. Nothing unwinds. The
/// first exit beats any later one, and beats a value that the task returns in the same poll.
///
/// # Panics
/// The task fails with a panic if `value` is not of its result's type. Nothing infers that type
/// for you: in a task that returns `u64`, write `exit(0_u64)`, not `exit(0)`.
///
/// It also panics outside a task, and in the future of [`block_on`](crate::Executor::block_on).
/// The main task of [`run`](crate::run) may exit.
///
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
    ExitWith::new(|_| value)
}

/// Ends the task with the value that `make` gives when this is first polled.
pub(crate) struct ExitWith<M> {
    make: Option<M>,
    location: &'static Location<'static>,
}

impl<M: FnOnce(&Core) -> T, T> ExitWith<M> {
    #[track_caller]
    pub fn new(make: M) -> Self {
        Self {
            make: Some(make),
            location: Location::caller(),
        }
    }
}

impl<M> Unpin for ExitWith<M> {}

impl<M: FnOnce(&Core) -> T, T: 'static> Future for ExitWith<M> {
    type Output = Never;

    fn poll(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Never> {
        if let Some(make) = self.make.take() {
            let key = turn::key();
            match context::current() {
                Some(core) if key != Key::NONE && key.executor() == core.address.id => {
                    core.record_exit(make(&core), self.location);
                }
                _ => panic!(
                    "`exit` or `fail` at {} needs a running task to end: await it inside `run` or a spawned task",
                    self.location
                ),
            }
        }
        Poll::Pending
    }
}
