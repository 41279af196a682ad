//! The future of a run, and what the run makes of how it ends.

use std::pin::Pin;
use std::task::{Context, Poll};

use super::{Executor, instead_of};
use crate::base::{Failures, Identity, JoinError, RunError};
use crate::scheduler::hooks::Request;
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
        executor: &Executor,
        future: Pin<&mut impl Future<Output = T>>,
        cx: &mut Context<'_>,
    ) -> Poll<()> {
        let polled = future.poll(cx).map(|value| self.output = Some(value));
        match executor.hooks().take_request() {
            Some(request) => {
                self.grant(request);
                Poll::Ready(())
            }
            None => polled,
        }
    }

    /// The task has asked to end, which counts even if it has returned as well.
    #[cold]
    fn grant(&mut self, request: Request) {
        let result = match request {
            Request::Exit(exit) => (self.on_exit)(exit),
            Request::Fail(reason) => Err(reason.into_error(root_identity())),
        };
        match result {
            Ok(value) => self.output = Some(value),
            // As any panic of the root does, a mismatch unwinds to the caller.
            Err(error) if error.is_panic() => error.raise(),
            Err(error) => self.own_failure = Some(error),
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
