//! How far each worker has come in a pool's shutdown, who waits for that, and for how long.

use std::mem;
use std::sync::{Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use crate::base::{Failures, IgnorePoison, RunError, print_failure};

/// A shutdown with no timeout says what it is waiting for after this long.
const WARN_AFTER: Duration = Duration::from_secs(5);

/// What a worker is doing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum WorkerState {
    /// It may be polling a task, which must not see another's cancellation.
    Polling,
    /// Its task blocks on another worker's pinned task, and only a cancellation may release it.
    Joining,
    /// It polls no more, and is dropping tasks or waiting for blocking jobs.
    Stopping,
    /// Its thread has not started, or has nothing left to do.
    Gone,
}

pub(super) struct Shutdown {
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    workers: Box<[WorkerState]>,
    began: Option<Instant>,
    timeout: Duration,
    /// This is `None` once nobody is left to return a failure to.
    failures: Option<Failures>,
}

impl State {
    fn count(&self, states: &[WorkerState]) -> usize {
        let workers = self.workers.iter();
        workers.filter(|worker| states.contains(worker)).count()
    }

    /// What is left of `limit`, which counts from the start of the shutdown.
    fn left_of(&self, limit: Duration) -> Duration {
        let began = self.began;
        began.map_or(Duration::MAX, |began| limit.saturating_sub(began.elapsed()))
    }
}

impl Shutdown {
    pub fn new(workers: usize, timeout: Duration) -> Self {
        Self {
            state: Mutex::new(State {
                workers: vec![WorkerState::Gone; workers].into(),
                began: None,
                timeout,
                failures: Some(Failures::default()),
            }),
            changed: Condvar::new(),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().ignore_poison()
    }

    /// Starts the timeout, unless it has started. A new `timeout` replaces it and counts from now.
    pub fn begin(&self, timeout: Option<Duration>) {
        let mut state = self.state();
        if state.began.is_none() || timeout.is_some() {
            state.began = Some(Instant::now());
            state.timeout = timeout.unwrap_or(state.timeout);
        }
        self.changed.notify_all();
    }

    /// Sets a worker's state, and returns the one before.
    pub fn enter(&self, worker: usize, new: WorkerState) -> WorkerState {
        let before = mem::replace(&mut self.state().workers[worker], new);
        self.changed.notify_all();
        before
    }

    /// Waits until no worker is in any of `states`, or until `limit` has passed.
    fn wait(
        &self,
        states: &[WorkerState],
        limit: impl Fn(&State) -> Duration,
    ) -> MutexGuard<'_, State> {
        let mut state = self.state();
        loop {
            let left = state.left_of(limit(&state));
            if state.count(states) == 0 || left.is_zero() {
                return state;
            }
            state = self.changed.wait_timeout(state, left).ignore_poison().0;
        }
    }

    /// Waits until tasks may be dropped. That gets the second half of the timeout in any case.
    pub fn wait_for_polls(&self) {
        drop(self.wait(&[WorkerState::Polling], |state| state.timeout / 2));
    }

    /// Whether a worker may still be inside a poll.
    pub fn has_polls(&self) -> bool {
        self.state()
            .count(&[WorkerState::Polling, WorkerState::Joining])
            != 0
    }

    pub fn has_timed_out(&self) -> bool {
        let state = self.state();
        state.left_of(state.timeout).is_zero()
    }

    /// Waits until the workers are gone or the time is up, and tells which of them are gone.
    pub fn wait_for_workers(&self) -> Vec<bool> {
        let alive = [
            WorkerState::Polling,
            WorkerState::Joining,
            WorkerState::Stopping,
        ];
        let state = self.wait(&alive, |state| state.timeout.min(WARN_AFTER));
        let (stuck, is_endless) = (state.count(&alive[..2]), state.timeout == Duration::MAX);
        drop(state);
        if stuck != 0 && is_endless {
            print_failure(format_args!(
                "a pool's shutdown has waited {WARN_AFTER:?} for {stuck} of its workers to return \
                 from a poll. If a task blocks its thread on another task of the pool, that wait \
                 never ends: `.await` instead, or set a `shutdown_timeout`"
            ));
        }
        let state = self.wait(&alive, |state| state.timeout);
        let workers = state.workers.iter();
        workers.map(|&worker| worker == WorkerState::Gone).collect()
    }

    /// Keeps `failure` for the pool's owner, or prints it if that is too late.
    pub fn record(&self, failure: RunError) {
        let mut too_late = Failures::default();
        let mut state = self.state();
        let failures = state.failures.as_mut();
        failures.unwrap_or(&mut too_late).push(failure);
    }

    /// The failures so far. Later ones are printed.
    pub fn take_failures(&self) -> Failures {
        self.state().failures.take().unwrap_or_default()
    }
}
