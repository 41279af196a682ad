//! A `Send` task's allocation, and the functions that know the type of its body.

use std::mem::{self, ManuallyDrop};
use std::pin::Pin;
use std::ptr::NonNull;
use std::task::{Context, Poll, RawWaker, RawWakerVTable, Waker};

#[cfg(all(test, fred_loom))]
use loom::cell::UnsafeCell;

use super::state::{Finished, State};
use super::{Body, Polled, Runnable, SendTask};

/// std's cell with the interface of loom's, which checks each access.
#[cfg(not(all(test, fred_loom)))]
pub(super) struct UnsafeCell<T>(std::cell::UnsafeCell<T>);

#[cfg(not(all(test, fred_loom)))]
impl<T> UnsafeCell<T> {
    #[inline(always)]
    fn new(value: T) -> Self {
        Self(value.into())
    }

    #[inline(always)]
    fn with_mut<R>(&self, act: impl FnOnce(*mut T) -> R) -> R {
        act(self.0.get())
    }
}

pub(super) struct Header<M: 'static> {
    pub state: State,
    pub vtable: &'static VTable<M>,
    joiner: UnsafeCell<Option<Waker>>,
    pub metadata: M,
}

impl<M> Header<M> {
    /// # Safety
    /// The caller has the use of the joiner's place, by rule 21.
    #[inline]
    pub unsafe fn replace_joiner(&self, joiner: Option<Waker>) -> Option<Waker> {
        // SAFETY: rule 21, by the caller's word.
        (self.joiner).with_mut(|place| unsafe { place.replace(joiner) })
    }
}

pub(super) struct VTable<M: 'static> {
    pub poll: unsafe fn(SendTask<M>) -> Polled<M>,
    pub schedule: fn(Runnable<M>),
    pub take_output: unsafe fn(&SendTask<M>, *mut ()),
    pub dispose: unsafe fn(&SendTask<M>),
    pub free: unsafe fn(NonNull<Header<M>>),
    /// This is kept here, so that all of a task's wakers have one address for it.
    waker: RawWakerVTable,
}

enum Stage<B, T> {
    Body(B),
    Output(T),
    Empty,
}

#[repr(C)]
pub(super) struct Block<M: 'static, B: Body<M>> {
    header: Header<M>,
    stage: UnsafeCell<Stage<B, B::Output>>,
}

impl<M: Send + Sync, B: Body<M>> Block<M, B> {
    const VTABLE: &'static VTable<M> = &VTable {
        poll: Self::poll,
        schedule: B::schedule,
        take_output: Self::take_output,
        dispose: Self::dispose,
        free: Self::free,
        waker: RawWakerVTable::new(
            clone_waker::<M>,
            wake::<M>,
            wake_by_ref::<M>,
            drop_waker::<M>,
        ),
    };

    /// A scheduled task's two references.
    #[inline(always)]
    pub fn allocate(metadata: M, body: B) -> [SendTask<M>; 2] {
        let block = Self {
            header: Header {
                state: State::new(),
                vtable: Self::VTABLE,
                joiner: UnsafeCell::new(None),
                metadata,
            },
            stage: UnsafeCell::new(Stage::Body(body)),
        };
        let header = NonNull::from(Box::leak(Box::new(block))).cast();
        [SendTask(header), SendTask(header)]
    }

    /// # Safety
    /// The task is a block of this type, and the caller has the use of its stage, by rule 20.
    #[inline(always)]
    unsafe fn with_stage<R>(
        task: &SendTask<M>,
        act: impl FnOnce(&mut Stage<B, B::Output>) -> R,
    ) -> R {
        // SAFETY: rule 19. The pointer is that of the whole allocation.
        let stage = unsafe { &(*task.0.cast::<Self>().as_ptr()).stage };
        // SAFETY: rule 20, by the caller's word.
        stage.with_mut(|stage| act(unsafe { &mut *stage }))
    }

    /// # Safety
    /// The task is a block of this type, and the reference is that of its `Runnable`.
    unsafe fn poll(task: SendTask<M>) -> Polled<M> {
        let header = task.header();
        header.state.start();
        // SAFETY: rule 19. This waker is only lent, so it goes by the count of `task`.
        let waker = ManuallyDrop::new(unsafe { Waker::from_raw(raw_waker(&task)) });
        let poll = |stage: &mut Stage<B, B::Output>| {
            let Stage::Body(body) = stage else {
                unreachable!("a task that is done is not scheduled")
            };
            // SAFETY: rule 20. A body is dropped where it is.
            let body = unsafe { Pin::new_unchecked(body) };
            let polled = body.poll(&header.metadata, &mut Context::from_waker(&waker));
            polled.map(|output| *stage = Stage::Output(output))
        };
        // SAFETY: rule 20. This thread has set `RUNNING`.
        match unsafe { Self::with_stage(&task, poll) } {
            Poll::Pending if header.state.suspend() => Polled::Woken(Runnable(task)),
            Poll::Pending => Polled::Suspended,
            // SAFETY: rule 20. The output is in place.
            Poll::Ready(()) => Polled::Done(unsafe { finish(task) }),
        }
    }

    /// # Safety
    /// As for `with_stage`, and the task is done.
    #[inline(always)]
    unsafe fn output(task: &SendTask<M>) -> Option<B::Output> {
        let take = |stage: &mut Stage<B, B::Output>| match stage {
            Stage::Output(_) => match mem::replace(stage, Stage::Empty) {
                Stage::Output(output) => Some(output),
                _ => None,
            },
            _ => None,
        };
        // SAFETY: rule 20, by the caller's word.
        unsafe { Self::with_stage(task, take) }
    }

    /// # Safety
    /// As for `output`, and `place` is an `Option` of the body's output.
    unsafe fn take_output(task: &SendTask<M>, place: *mut ()) {
        // SAFETY: rules 20 and 22, by the caller's word.
        unsafe { place.cast::<Option<B::Output>>().write(Self::output(task)) }
    }

    /// # Safety
    /// As for `output`.
    unsafe fn dispose(task: &SendTask<M>) {
        // SAFETY: rule 20, by the caller's word.
        if let Some(output) = unsafe { Self::output(task) } {
            B::dispose(output, task.metadata());
        }
    }

    /// # Safety
    /// The task is a block of this type, and its last reference has been given up.
    unsafe fn free(header: NonNull<Header<M>>) {
        // SAFETY: rule 19. The pointer is the one that `allocate` leaked.
        drop(unsafe { Box::from_raw(header.cast::<Self>().as_ptr()) });
    }
}

/// Publishes the output, and returns the waker that waits for it.
///
/// # Safety
/// This thread has set `RUNNING`, and has put the output in place.
#[inline]
unsafe fn finish<M>(task: SendTask<M>) -> Option<Waker> {
    // Once `Released`, the header may be freed while `finish` is still returning. As with `Arc`,
    // that is why it is given a reference to the atomic word alone.
    match task.header().state.finish() {
        Finished::Released => mem::forget(task),
        // SAFETY: rule 21. `DONE` was set while `JOINER` was.
        Finished::WakeJoiner => return unsafe { task.header().replace_joiner(None) },
        // SAFETY: rule 20. `DONE` was set while `HANDLE` was not.
        Finished::DisposeOfOutput => unsafe { (task.header().vtable.dispose)(&task) },
    }
    None
}

/// A waker that has no count of its own yet.
#[inline]
fn raw_waker<M>(task: &SendTask<M>) -> RawWaker {
    RawWaker::new(task.0.as_ptr().cast(), &task.header().vtable.waker)
}

/// The reference that a waker stands for.
///
/// # Safety
/// `data` is that of a live waker from `raw_waker::<M>`.
#[inline]
unsafe fn task_of<M>(data: *const ()) -> ManuallyDrop<SendTask<M>> {
    // SAFETY: rule 19. It was a `NonNull` before.
    let header = unsafe { NonNull::new_unchecked(data.cast_mut().cast()) };
    ManuallyDrop::new(SendTask(header))
}

unsafe fn clone_waker<M: 'static>(data: *const ()) -> RawWaker {
    // SAFETY: rule 19. A waker's functions are given its own data.
    let task = unsafe { task_of::<M>(data) };
    task.header().state.acquire();
    raw_waker(&task)
}

unsafe fn wake<M: 'static>(data: *const ()) {
    // SAFETY: rule 19. The waker is consumed, so its count is taken over.
    let task = ManuallyDrop::into_inner(unsafe { task_of::<M>(data) });
    if task.header().state.wake(0) {
        (task.header().vtable.schedule)(Runnable(task));
    }
}

unsafe fn wake_by_ref<M: 'static>(data: *const ()) {
    // SAFETY: rule 19. A waker's functions are given its own data.
    unsafe { task_of::<M>(data) }.wake();
}

unsafe fn drop_waker<M: 'static>(data: *const ()) {
    // SAFETY: rule 19. The waker is consumed, so its count is taken over.
    drop(ManuallyDrop::into_inner(unsafe { task_of::<M>(data) }));
}
