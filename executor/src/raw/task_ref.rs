//! Counted references to a task, and all that can be done to its payload.

use std::any::Any;
use std::cell::Cell;
use std::marker::PhantomData;
use std::ops::Deref;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::ptr::NonNull;
use std::rc::Rc;
use std::task::{Context, Poll};
use std::thread;

use super::chunk::ChunkPtr;
use super::header::{Header, NewTask, Stage};
use super::payload::{Vtable, address_of, class_of, read_output};
use super::storage::{BARE_CLASS, Owner, Storage};
use crate::base::{ExecutorId, FlagCell, Id, JoinError, Payload};

/// Keeps a task's block, as an `Rc` would. A task has a handful at most.
pub(crate) struct TaskRef(NonNull<Header>);

/// The reference that can take the task's output (rule 7).
pub(crate) struct OutputRef<T> {
    task: TaskRef,
    output: PhantomData<fn(T) -> T>,
}

impl Storage {
    /// Stores a task. Panics unless `fits_in_block::<F>()`.
    #[inline(always)]
    pub fn insert<F: Future<Output: 'static> + 'static>(
        &self,
        future: F,
        new_task: NewTask,
    ) -> (TaskRef, OutputRef<F::Output>) {
        // SAFETY: rule 7: nothing borrows.
        unsafe { self.insert_with(Vtable::of::<F>(), future, new_task) }
    }

    /// # Safety
    /// `vtable` is that of `F`. If `F` or its output may borrow, rule 16 holds for the task.
    #[inline(always)]
    pub(super) unsafe fn insert_with<F: Future>(
        &self,
        vtable: &'static Vtable,
        future: F,
        new_task: NewTask,
    ) -> (TaskRef, OutputRef<F::Output>) {
        let class = const { class_of::<F>() };
        // One count for the future, and one for each reference.
        let occupy = || self.occupy(class, vtable, Stage::Future, 3, new_task);
        let block = match catch_unwind(AssertUnwindSafe(occupy)) {
            Ok(block) => block,
            Err(panic) => drop_and_resume([future], panic),
        };
        // SAFETY: rule 5: the class has room for an `F`, and the stage names it.
        unsafe { address_of::<F>(block).write(future) };
        let output = OutputRef {
            task: TaskRef(block),
            output: PhantomData,
        };
        (TaskRef(block), output)
    }

    /// Stores a header that stands in for a future kept elsewhere. It never has a payload.
    pub fn insert_bare(&self, new_task: NewTask) -> TaskRef {
        // A stage that stays `Busy` keeps every operation away from the missing payload.
        let vtable = Vtable::of::<std::future::Pending<()>>();
        TaskRef(self.occupy(BARE_CLASS, vtable, Stage::Busy, 1, new_task))
    }

    #[inline]
    fn occupy(
        &self,
        class: usize,
        vtable: &'static Vtable,
        stage: Stage,
        refs: u8,
        new_task: NewTask,
    ) -> NonNull<Header> {
        let id = Id::next();
        let block = self.take_block(class);
        // SAFETY: rule 2: a vacant block has its slot, and nothing else refers to it.
        unsafe {
            block.write(Header {
                vtable,
                id,
                location: new_task.location,
                slot: (*block.as_ptr()).slot,
                link: Cell::new(0),
                flags: FlagCell::new(new_task.flags),
                refs: Cell::new(refs),
                stage: Cell::new(stage),
                attributes: Cell::new(new_task.attributes),
            });
        }
        block
    }
}

/// Does what unwinding would, but to a moved copy, so that nothing needs the original's address and
/// the compiler can build a future in its block. One that is written to the stack field by field,
/// and then copied, stalls store forwarding.
#[cold]
#[inline(never)]
fn drop_and_resume<F>(_future: [F; 1], panic: Payload) -> ! {
    resume_unwind(panic)
}

impl TaskRef {
    /// # Safety
    /// `block` is occupied.
    #[inline]
    pub(super) unsafe fn share(block: NonNull<Header>) -> Self {
        // SAFETY: rule 2: an occupied block has a header.
        let refs = unsafe { &block.as_ref().refs };
        let more = refs.get().wrapping_add(1);
        assert!(more != 0, "a task has few references");
        refs.set(more);
        Self(block)
    }

    #[inline]
    fn chunk(&self) -> ChunkPtr {
        // SAFETY: rule 3: this reference holds the block, and the block its chunk.
        unsafe { ChunkPtr::of(self.0) }
    }

    /// Starts to fetch the header, and as much of the payload as a typical future has.
    #[inline]
    pub(super) fn prefetch(&self) {
        #[cfg(all(target_arch = "x86_64", target_feature = "sse"))]
        for offset in [0, 64, 128, 192] {
            use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
            // SAFETY: rule 14.
            unsafe {
                _mm_prefetch::<_MM_HINT_T0>(self.0.as_ptr().wrapping_byte_add(offset).cast())
            };
        }
    }

    /// The id that the task's executor has, or had.
    #[inline]
    pub fn executor(&self) -> ExecutorId {
        self.chunk().executor
    }

    #[inline]
    pub fn is_in(&self, storage: &Storage) -> bool {
        self.chunk().storage.get() == NonNull::from(storage)
    }

    /// The owner of the task's storage, which must be an `O`.
    pub fn owner<O: Owner>(&self) -> Rc<O> {
        let chunk = self.chunk();
        let owner = chunk.owner.take();
        chunk.owner.set(owner.clone());
        let owner: Rc<dyn Any> = owner.expect("a used chunk has an owner");
        owner.downcast().expect("storages have one type of owner")
    }

    /// Polls the future, and stores its output if it ends. After a panic, call `clear`.
    #[inline]
    pub fn poll(&self, cx: &mut Context<'_>) -> thread::Result<Poll<()>> {
        assert!(self.has_future(), "only a future is polled");
        self.stage.set(Stage::Busy);
        // SAFETY: rules 5 and 6: the payload is the vtable's future, and it is marked busy.
        let polled = catch_unwind(AssertUnwindSafe(|| unsafe {
            (self.vtable.poll)(self.0, cx)
        }));
        match polled {
            Ok(Poll::Pending) => self.stage.set(Stage::Future),
            Err(_) if self.stage.get() == Stage::Busy => self.stage.set(Stage::Future),
            _ => {}
        }
        polled
    }

    /// Drops the payload, whatever it is, and returns its destructor's panic.
    pub fn clear(&self) -> thread::Result<()> {
        let stage = self.stage.get();
        let destructor = match stage {
            Stage::Future => self.vtable.drop_future,
            Stage::Output => self.vtable.drop_output,
            Stage::Failed => return catch_unwind(AssertUnwindSafe(|| drop(self.take_failure()))),
            Stage::Empty => return Ok(()),
            Stage::Busy => unreachable!("a task is not cleared from inside itself"),
        };
        self.stage.set(Stage::Busy);
        // SAFETY: rules 5 and 6: the destructor suits the payload, which is marked busy.
        let dropped = catch_unwind(AssertUnwindSafe(|| unsafe { destructor(self.0) }));
        self.stage.set(Stage::Empty);
        if stage == Stage::Future {
            self.refs.update(|refs| refs - 1);
        }
        dropped
    }

    /// Whether it was spawned in a scope, and so may borrow.
    pub fn is_scoped(&self) -> bool {
        self.vtable.is_scoped
    }

    pub fn future_type(&self) -> FutureType {
        FutureType(std::ptr::from_ref(self.vtable).addr())
    }

    #[inline]
    pub fn has_future(&self) -> bool {
        self.stage.get() == Stage::Future
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.stage.get() == Stage::Empty
    }

    /// Whether a call further up the stack is using the payload.
    pub fn is_busy(&self) -> bool {
        self.stage.get() == Stage::Busy
    }

    /// Whether `clear` would run no code, so that the block can go without it.
    #[inline]
    pub fn has_nothing_to_drop(&self) -> bool {
        self.is_empty() || self.stage.get() == Stage::Output && !self.vtable.output_needs_drop
    }

    /// Moves the value of `source` into an empty task, if it is an `Option` of the output's type.
    pub fn put_output(&self, source: &mut dyn Any) -> bool {
        assert!(self.is_empty());
        // SAFETY: rule 5: the stage is `Empty`.
        unsafe { (self.vtable.put_output)(self.0, source) }
    }

    pub fn output_name(&self) -> &'static str {
        (self.vtable.output_name)()
    }

    /// Stores an error in an empty task.
    pub fn put_failure(&self, error: JoinError) {
        assert!(self.is_empty());
        // SAFETY: rule 5: nothing is there, and a block that can be empty has room for an error.
        unsafe { address_of::<JoinError>(self.0).write(error) };
        self.stage.set(Stage::Failed);
    }

    pub fn take_failure(&self) -> Option<JoinError> {
        (self.stage.get() == Stage::Failed).then(|| {
            self.stage.set(Stage::Empty);
            // SAFETY: rule 5: the stage named an error, and no longer does.
            unsafe { address_of::<JoinError>(self.0).read() }
        })
    }
}

impl Deref for TaskRef {
    type Target = Header;

    #[inline]
    fn deref(&self) -> &Header {
        // SAFETY: rules 2 and 8.
        unsafe { self.0.as_ref() }
    }
}

impl Clone for TaskRef {
    #[inline]
    fn clone(&self) -> Self {
        // SAFETY: rule 2: this reference holds the block.
        unsafe { Self::share(self.0) }
    }
}

impl Drop for TaskRef {
    #[inline]
    fn drop(&mut self) {
        let refs = self.refs.get() - 1;
        self.refs.set(refs);
        if refs == 0 {
            // SAFETY: rule 2: that was the last count.
            unsafe { Storage::release(self.0) };
        }
    }
}

impl<T> OutputRef<T> {
    #[inline]
    pub fn task(&self) -> &TaskRef {
        &self.task
    }

    #[inline]
    pub fn has_output(&self) -> bool {
        self.task.stage.get() == Stage::Output
    }

    /// It returns no `Option`, as unwrapping one would copy a large output once more.
    #[inline]
    pub fn take_output(&self) -> T {
        assert!(self.has_output());
        self.task.stage.set(Stage::Empty);
        // SAFETY: rules 5 and 7: the stage named the output, which is a `T`, and no longer does.
        unsafe { read_output(self.task.0) }
    }
}

/// Tells the types of futures apart, well enough for a heuristic: the compiler may merge or copy vtables.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct FutureType(usize);
