//! A task that any thread may poll, wake or join, under rules 19 to 22.
//!
//! async-task does this job too, but its handle cannot wake the task or be shared, and its future
//! cannot see the metadata. Making up for that doubled the size of a small task.

mod block;
#[cfg(all(test, fred_loom))]
mod loom_tests;
mod state;

use std::marker::PhantomData;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::pin::Pin;
use std::ptr::NonNull;
use std::task::{Context, Poll, Waker};

use block::{Block, Header};

/// What a task runs: a future that is also shown the task's metadata, `M`.
pub(crate) trait Body<M: 'static>: Send + 'static {
    type Output: Send + 'static;

    /// If this unwinds, the task is never polled again, and never done.
    fn poll(self: Pin<&mut Self>, metadata: &M, cx: &mut Context<'_>) -> Poll<Self::Output>;

    /// Queues a task that has been woken between two polls.
    fn schedule(task: Runnable<M>);

    /// Is given the output if the handle is dropped without it.
    fn dispose(output: Self::Output, metadata: &M);
}

/// Makes a task, which is ready for its first poll.
#[inline(always)]
pub(crate) fn new<M, B>(metadata: M, body: B) -> (Runnable<M>, OutputHandle<B::Output, M>)
where
    M: Send + Sync + 'static,
    B: Body<M>,
{
    let [runnable, handle] = Block::allocate(metadata, body);
    (Runnable(runnable), OutputHandle(handle, PhantomData))
}

/// A counted reference to a task.
pub(crate) struct SendTask<M: 'static>(NonNull<Header<M>>);

// SAFETY: rule 22.
unsafe impl<M> Send for SendTask<M> {}
// SAFETY: rule 22.
unsafe impl<M> Sync for SendTask<M> {}
impl<M> Unpin for SendTask<M> {}
impl<M> UnwindSafe for SendTask<M> {}
impl<M> RefUnwindSafe for SendTask<M> {}

impl<M> SendTask<M> {
    #[inline(always)]
    fn header(&self) -> &Header<M> {
        // SAFETY: rule 19.
        unsafe { self.0.as_ref() }
    }

    #[inline(always)]
    pub fn metadata(&self) -> &M {
        &self.header().metadata
    }

    /// Whether the body has returned and has been dropped.
    #[inline]
    pub fn is_done(&self) -> bool {
        self.header().state.is_done()
    }

    /// Has the task polled again, unless it is done.
    #[inline]
    pub fn wake(&self) {
        if self.header().state.wake(1) {
            (self.header().vtable.schedule)(Runnable(Self(self.0)));
        }
    }
}

impl<M> Clone for SendTask<M> {
    fn clone(&self) -> Self {
        self.header().state.acquire();
        Self(self.0)
    }
}

impl<M> Drop for SendTask<M> {
    #[inline]
    fn drop(&mut self) {
        if self.header().state.release() {
            // SAFETY: rule 19.
            unsafe { (self.header().vtable.free)(self.0) }
        }
    }
}

/// The right to poll a task once. If it is dropped instead, the task is never polled again.
pub(crate) struct Runnable<M: 'static>(SendTask<M>);

/// How a poll has left its task.
#[must_use]
pub(crate) enum Polled<M: 'static> {
    Suspended,
    /// It was woken during the poll, so the caller must queue it.
    Woken(Runnable<M>),
    /// The caller must wake this waker, with which the handle was last polled.
    Done(Option<Waker>),
}

impl<M> Runnable<M> {
    #[inline(always)]
    pub fn metadata(&self) -> &M {
        self.0.metadata()
    }

    #[inline(always)]
    pub fn poll(self) -> Polled<M> {
        // SAFETY: rules 19 and 20. The vtable is the block's own.
        unsafe { (self.0.header().vtable.poll)(self.0) }
    }
}

/// The one handle to a task's output. If it is dropped, the task runs on.
pub(crate) struct OutputHandle<T, M: 'static>(SendTask<M>, PhantomData<fn(T) -> T>);

impl<T, M> OutputHandle<T, M> {
    #[inline(always)]
    pub fn task(&self) -> &SendTask<M> {
        &self.0
    }

    /// Polls for the output, which is `None` if it has been taken already.
    #[inline]
    pub fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Option<T>> {
        if !self.0.is_done() && self.leave_joiner(cx.waker()) {
            return Poll::Pending;
        }
        let mut output = None::<T>;
        // SAFETY: rules 20 and 22. The task is done, and this is its handle.
        unsafe { (self.0.header().vtable.take_output)(&self.0, (&raw mut output).cast()) };
        Poll::Ready(output)
    }

    /// Has `waker` woken when the task is done, or returns false if it is done already.
    #[inline(never)]
    fn leave_joiner(&mut self, waker: &Waker) -> bool {
        let (header, waker) = (self.0.header(), waker.clone());
        if !header.state.withdraw_joiner() {
            return false;
        }
        // SAFETY: rule 21. `JOINER` is clear.
        let _replaced = unsafe { header.replace_joiner(Some(waker)) };
        let is_left = header.state.publish_joiner();
        if !is_left {
            // SAFETY: rule 21. `JOINER` is still clear.
            drop(unsafe { header.replace_joiner(None) });
        }
        is_left
    }
}

impl<T, M> Drop for OutputHandle<T, M> {
    #[inline]
    fn drop(&mut self) {
        let header = self.0.header();
        if header.state.detach() {
            // SAFETY: rule 21. `JOINER` is clear.
            drop(unsafe { header.replace_joiner(None) });
        } else {
            // SAFETY: rule 20. The task is done, and this is its handle.
            unsafe { (header.vtable.dispose)(&self.0) }
        }
    }
}
