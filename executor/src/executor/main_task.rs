//! The future of a run, and what the run makes of how it ends.

use std::pin::Pin;
use std::task::{Context, Poll};

use super::instead_of;
use crate::base::{Failures, Identity, JoinError, RunError};
use crate::scheduler::hooks::{Hooks, Request};
use crate::scheduler::{ExitValue, Run};

/// It must outlive its future: if that panics as it is dropped, unwinding prints the failures.
pub(super) struct MainTask<T> {
    failures: Failures,
    output: Option<T>,
    own_failure: Option<JoinError>,
    on_exit: fn(ExitValue) -> Result<T, JoinError>,
}

impl<T> MainTask<T> {
    pub fn new(on_exit: fn(ExitValue) -> Result<T, JoinError>) -> Self {
        Self {
            failures: Failures::default(),
            output: None,
            own_failure: None,
            on_exit,
        }
    }

    #[inline]
    pub fn poll(
        &mut self,
        hooks: Hooks<'_>,
        future: Pin<&mut impl Future<Output = T>>,
        cx: &mut Context<'_>,
    ) -> Poll<()> {
        if let Poll::Ready(value) = future.poll(cx) {
            self.output = Some(value);
        }
        match hooks.take_request().map(|request| match request {
            Request::Exit(exit) => (self.on_exit)(exit),
            Request::Fail(reason) => Err(reason.into_error(root_identity())),
        }) {
            None => {}
            Some(Ok(value)) => self.output = Some(value),
            // As any panic of the root does, a mismatch unwinds to the caller.
            Some(Err(error)) if error.is_panic() => error.raise(),
            Some(Err(error)) => {
                self.own_failure = Some(error);
                return Poll::Ready(());
            }
        }
        if self.output.is_some() {
            Poll::Ready(())
        } else {
            Poll::Pending
        }
    }

    /// Records how the run loop ended. Call it before the future is dropped.
    pub fn note_outcome(&mut self, outcome: Result<(), RunError>) {
        self.failures.extend(outcome.err());
        // An error that `interrupt::fail` has raised has ended the run already, unless it was handled.
        let is_news = |error: &JoinError| error.must_be_read() || self.failures.is_empty();
        let own_failure = self.own_failure.take().filter(is_news);
        self.failures.extend(own_failure.map(RunError::Failed));
    }

    /// The result of the run. Call it after the future is dropped, as that may uncover a failure.
    pub fn conclude(mut self, run: &mut Run<'_>) -> Result<T, RunError> {
        if self.failures.is_empty() {
            self.failures.extend(run.settle().err());
        }
        if !self.failures.is_empty() {
            return Err(instead_of(self.output, self.failures));
        }
        Ok(self.output.expect("the run ended with its main task"))
    }
}

/// Call it during the root's poll.
pub(super) fn root_identity() -> Identity {
    crate::task::current().identity()
}
