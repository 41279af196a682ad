//! Small tools that record what ran, what was dropped and what was woken.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Context, Poll, Wake, Waker};

use fred_executor::{Executor, JoinError, JoinHandle, RunError, yield_now};
use futures::FutureExt;

/// One of the ways to run an executor.
pub type RunCall = fn(&Executor) -> Result<(), RunError>;

/// A shared list of events.
pub struct Log<T>(Rc<RefCell<Vec<T>>>);

impl<T> Log<T> {
    pub fn new() -> Self {
        Self(Rc::default())
    }

    pub fn push(&self, event: T) {
        self.0.borrow_mut().push(event);
    }

    pub fn take(&self) -> Vec<T> {
        self.0.take()
    }

    /// A future that records `event` when it runs.
    pub fn record(&self, event: T) -> impl Future<Output = ()> + use<T> {
        let log = self.clone();
        async move { log.push(event) }
    }
}

impl<T> Clone for Log<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

/// A shared count.
#[derive(Clone, Default)]
pub struct Counter(Rc<Cell<usize>>);

impl Counter {
    pub fn bump(&self) {
        self.0.update(|count| count + 1);
    }

    pub fn get(&self) -> usize {
        self.0.get()
    }

    /// A value that counts when it is dropped.
    pub fn guard(&self) -> impl Sized + use<> {
        let counter = self.clone();
        on_drop(move || counter.bump())
    }

    /// A future that never ends, and counts when it is dropped, polled or not.
    pub fn parked(&self) -> impl Future<Output = ()> + use<> {
        holding(self.guard(), std::future::pending())
    }

    /// A future that counts and yields for ever.
    pub fn spin(&self) -> impl Future<Output = ()> + use<> {
        let counter = self.clone();
        async move {
            loop {
                counter.bump();
                yield_now().await;
            }
        }
    }
}

pub struct OnDrop<F: FnOnce()>(Option<F>);

impl<F: FnOnce()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0.take().expect("dropped once")();
    }
}

pub fn on_drop<F: FnOnce()>(action: F) -> OnDrop<F> {
    OnDrop(Some(action))
}

/// `future`, owning `value` until it is itself dropped (an async block would drop it on return).
pub fn holding<V, F: Future>(value: V, future: F) -> impl Future<Output = F::Output> {
    let mut future = Box::pin(future);
    poll_fn(move |cx| {
        let _owned = &value;
        future.as_mut().poll(cx)
    })
}

/// A waker from some other executor, which counts its wakes.
#[derive(Default)]
pub struct Wakes(AtomicUsize);

impl Wakes {
    pub fn new() -> Arc<Self> {
        Arc::default()
    }

    pub fn count(&self) -> usize {
        self.0.load(Ordering::SeqCst)
    }

    pub fn poll<F: Future + Unpin>(self: &Arc<Self>, future: &mut F) -> Poll<F::Output> {
        Pin::new(future).poll(&mut Context::from_waker(&Waker::from(self.clone())))
    }
}

impl Wake for Wakes {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, Ordering::SeqCst);
    }
}

pub async fn own_waker() -> Waker {
    poll_fn(|cx| Poll::Ready(cx.waker().clone())).await
}

/// Is pending once, without arranging a wake.
pub async fn park() {
    let mut parked = false;
    poll_fn(|_| match std::mem::replace(&mut parked, true) {
        true => Poll::Ready(()),
        false => Poll::Pending,
    })
    .await;
}

/// Spawns a task that counts its polls and never ends, runs it once, and returns its waker.
pub fn spawn_sleeper(executor: &Executor, polls: &Counter) -> (JoinHandle<()>, Waker) {
    let (wakers, polls) = (Log::new(), polls.clone());
    let shared = wakers.clone();
    let handle = executor.spawn(async move {
        shared.push(own_waker().await);
        loop {
            polls.bump();
            park().await;
        }
    });
    executor.run_until_stalled().unwrap();
    (handle, wakers.take().remove(0))
}

/// Yields until `done` holds, whatever order the policy picks.
pub async fn until(done: impl Fn() -> bool) {
    for _ in 0..1_000_000 {
        if done() {
            return;
        }
        yield_now().await;
    }
    panic!("the condition never held");
}

/// The outcome of a task that must have finished.
#[track_caller]
pub fn outcome<T>(handle: impl Future<Output = Result<T, JoinError>>) -> Result<T, JoinError> {
    handle.now_or_never().expect("the task has finished")
}

#[track_caller]
pub fn assert_cancelled<T>(outcome: Result<T, JoinError>) {
    let error = outcome.err().expect("the task was cancelled");
    assert!(error.is_cancelled() && !error.is_panic(), "{error}");
}

/// The text of the unobserved panic that must have ended a run.
#[track_caller]
pub fn unobserved<T>(run: Result<T, RunError>) -> String {
    match run.err() {
        Some(RunError::UnobservedPanic(error)) => super::text_of(error.into_panic()),
        other => panic!("expected an unobserved panic, not {other:?}"),
    }
}

/// Panics with "boom".
pub async fn boom() {
    panic!("boom");
}
