//! The runtimes with worker threads, behind one trait.

use std::thread;

use async_executor::StaticExecutor;
use fred_executor::pool::{self, Order};

use crate::runtimes::Unwrapped;

pub trait Sendable: Future<Output: Send + 'static> + Send + 'static {}
impl<F: Future<Output: Send + 'static> + Send + 'static> Sendable for F {}

pub trait Pool: 'static {
    const NAME: &'static str;

    type Handle<T: Send + 'static>: Future<Output = T> + Unpin + Send + 'static;

    /// Starts the workers, calls `outside` on this thread, and stops them.
    fn with<R>(workers: usize, outside: impl FnOnce(&Self) -> R) -> R;

    fn spawn_from_outside<F: Sendable>(&self, future: F) -> Self::Handle<F::Output>;

    fn spawn<F: Sendable>(future: F) -> Self::Handle<F::Output>;

    fn yield_now() -> impl Future<Output = ()> + Send;
}

pub struct Fred<const LIFO: bool = false>(pool::Pool);

impl<const LIFO: bool> Pool for Fred<LIFO> {
    const NAME: &'static str = if LIFO { "fred-lifo" } else { "fred" };

    type Handle<T: Send + 'static> = Unwrapped<pool::JoinHandle<T>>;

    fn with<R>(workers: usize, outside: impl FnOnce(&Self) -> R) -> R {
        let order = if LIFO { Order::Lifo } else { Order::Fifo };
        let pool = pool::Pool::builder().workers(workers).policy(order).build();
        outside(&Self(pool.expect("the system refused a thread")))
    }

    #[inline]
    fn spawn_from_outside<F: Sendable>(&self, future: F) -> Self::Handle<F::Output> {
        Unwrapped(self.0.spawn(future))
    }

    #[inline]
    fn spawn<F: Sendable>(future: F) -> Self::Handle<F::Output> {
        Unwrapped(pool::spawn(future))
    }

    #[inline]
    fn yield_now() -> impl Future<Output = ()> + Send {
        fred_executor::yield_now()
    }
}

pub struct Tokio(tokio::runtime::Runtime);

impl Pool for Tokio {
    const NAME: &'static str = "tokio";

    type Handle<T: Send + 'static> = Unwrapped<tokio::task::JoinHandle<T>>;

    fn with<R>(workers: usize, outside: impl FnOnce(&Self) -> R) -> R {
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        let runtime = builder.worker_threads(workers).build();
        outside(&Self(runtime.expect("the system refused a thread")))
    }

    #[inline]
    fn spawn_from_outside<F: Sendable>(&self, future: F) -> Self::Handle<F::Output> {
        Unwrapped(self.0.spawn(future))
    }

    #[inline]
    fn spawn<F: Sendable>(future: F) -> Self::Handle<F::Output> {
        Unwrapped(tokio::spawn(future))
    }

    #[inline]
    fn yield_now() -> impl Future<Output = ()> + Send {
        tokio::task::yield_now()
    }
}

/// async-executor in its static form, which keeps no list of tasks.
pub struct Smol;

static SMOL: StaticExecutor = StaticExecutor::new();

impl Pool for Smol {
    const NAME: &'static str = "smol";

    type Handle<T: Send + 'static> = async_executor::Task<T>;

    fn with<R>(workers: usize, outside: impl FnOnce(&Self) -> R) -> R {
        let stop = tokio::sync::Semaphore::new(0);
        thread::scope(|scope| {
            for _ in 0..workers {
                scope.spawn(|| _ = futures_lite::future::block_on(SMOL.run(stop.acquire())));
            }
            let output = outside(&Self);
            stop.close();
            output
        })
    }

    #[inline]
    fn spawn_from_outside<F: Sendable>(&self, future: F) -> Self::Handle<F::Output> {
        SMOL.spawn(future)
    }

    #[inline]
    fn spawn<F: Sendable>(future: F) -> Self::Handle<F::Output> {
        SMOL.spawn(future)
    }

    #[inline]
    fn yield_now() -> impl Future<Output = ()> + Send {
        futures_lite::future::yield_now()
    }
}
