//! The contestants, behind one trait that costs them nothing: no box, no `dyn`, and no field added
//! to a future or a handle.

mod compio;
mod fred;
mod local_pool;
mod monoio;
mod nexus;
mod smol;
mod tokio;

use std::fmt::Debug;
use std::future::poll_fn;
use std::mem;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};

pub use self::compio::{Compio, SleepingCompio};
pub use self::fred::{Adaptive, Defaults, Fred, Lifo, Priority, Setup, UserFifo};
pub use self::local_pool::LocalPool;
pub use self::monoio::Monoio;
pub use self::nexus::Nexus;
pub use self::smol::{Smol, TickedSmol};
pub use self::tokio::Tokio;
use crate::row::{Entry, variant};
use crate::workload::Workload;

pub trait Runtime: 'static {
    const NAME: &'static str;

    type Handle<T: 'static>: Future<Output = T> + 'static;

    /// Builds the runtime, runs `main` as its root future, and drops the runtime.
    fn block_on<F: Future<Output: 'static> + 'static>(main: F) -> F::Output;

    /// As `block_on`, with `main` as an ordinary task.
    fn block_on_spawned<F: Future<Output: 'static> + 'static>(main: F) -> F::Output {
        Self::block_on(async { Self::spawn(main).await })
    }

    fn spawn<F: Future<Output: 'static> + 'static>(future: F) -> Self::Handle<F::Output>;

    fn spawn_detached(future: impl Future<Output = ()> + 'static);

    /// Cancels a task, in a runtime that can. Most do so when its handle is dropped.
    #[inline]
    fn abort(handle: Self::Handle<()>) {
        drop(handle);
    }

    /// The runtime's own yield, if it has one.
    fn yield_now() -> impl Future<Output = ()> {
        self_wake()
    }

    /// The fastest yield that switches tasks, for rows that are not about yielding.
    #[inline]
    fn cheapest_yield() -> impl Future<Output = ()> {
        Self::yield_now()
    }
}

/// The yield that works anywhere: wake the task, and return `Pending` once.
///
/// futures-lite's `yield_now` does the same, but is not inlined across crates.
pub fn self_wake() -> impl Future<Output = ()> {
    yield_by(Waker::wake_by_ref)
}

#[inline]
fn yield_by(reschedule: impl Fn(&Waker)) -> impl Future<Output = ()> {
    let mut yielded = false;
    poll_fn(move |cx| {
        if mem::replace(&mut yielded, true) {
            return Poll::Ready(());
        }
        reschedule(cx.waker());
        Poll::Pending
    })
}

/// Every form of every peer, for a workload that stays on one thread.
pub fn peers<W>() -> Vec<Entry>
where
    W: Workload<Compio> + Workload<Monoio> + Workload<Smol> + Workload<TickedSmol>,
    W: Workload<Tokio> + Workload<LocalPool>,
{
    [
        Entry::forms::<Compio, W>(),
        Entry::forms::<Monoio, W>(),
        Entry::forms::<Smol, W>(),
        variant("try-tick", Entry::forms::<TickedSmol, W>()),
        Entry::forms::<Tokio, W>(),
        Entry::forms::<LocalPool, W>(),
    ]
    .concat()
}

/// The peers that sleep when idle and can be woken from another thread.
///
/// monoio can only with its `sync` feature, which would cost it its root form in every other row.
pub fn sleeping_peers<W>() -> Vec<Entry>
where
    W: Workload<SleepingCompio> + Workload<Smol> + Workload<Tokio> + Workload<LocalPool>,
{
    [
        Entry::forms::<SleepingCompio, W>(),
        Entry::forms::<Smol, W>(),
        Entry::forms::<Tokio, W>(),
        Entry::forms::<LocalPool, W>(),
    ]
    .concat()
}

/// A join handle whose task is expected to succeed.
pub struct Unwrapped<H>(pub H);

impl<T, E: Debug, H: Future<Output = Result<T, E>> + Unpin> Future for Unwrapped<H> {
    type Output = T;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<T> {
        let joined = Pin::new(&mut self.0).poll(cx);
        joined.map(|result| result.expect("a task failed"))
    }
}

/// The cheapest loop around an executor that only offers a step: it polls `main` whenever
/// `run_ready` returns, so `main` needs no real waker.
fn drive<F: Future>(main: F, waker: &Waker, mut run_ready: impl FnMut()) -> F::Output {
    let mut main = pin!(main);
    let mut cx = Context::from_waker(waker);
    loop {
        if let Poll::Ready(output) = main.as_mut().poll(&mut cx) {
            return output;
        }
        run_ready();
    }
}
