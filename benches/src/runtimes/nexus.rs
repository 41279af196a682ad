//! nexus-async-rt, with its tasks in a slab. It is not fair among yielders, so it runs only the trees
//! and the programs that do not need that.

use nexus_async_rt::{ByteSlab, JoinHandle};

use super::Runtime;

const SLOTS_PER_CHUNK: usize = 1024;

/// Each task must fit in `SLOT_BYTES`. It polls `CYCLE` tasks before it turns to the newer ones.
pub struct Nexus<const SLOT_BYTES: usize, const CYCLE: usize>;

impl<const SLOT_BYTES: usize, const CYCLE: usize> Runtime for Nexus<SLOT_BYTES, CYCLE> {
    const NAME: &'static str = "nexus";

    type Handle<T: 'static> = JoinHandle<T>;

    fn block_on<F: Future<Output: 'static> + 'static>(main: F) -> F::Output {
        #[expect(
            unsafe_code,
            reason = "the peer's fastest form has no safe constructor"
        )]
        // SAFETY: only the runtime allocates from the slab, and it frees each slot once, to this slab.
        let slab = unsafe { ByteSlab::<SLOT_BYTES>::with_chunk_capacity(SLOTS_PER_CHUNK) };
        let mut world = nexus_rt::WorldBuilder::new().build();
        let builder = nexus_async_rt::Runtime::builder(&mut world).tasks_per_cycle(CYCLE);
        builder.slab_unbounded(slab).build().block_on(main)
    }

    #[inline(always)]
    fn spawn<F: Future<Output: 'static> + 'static>(future: F) -> JoinHandle<F::Output> {
        nexus_async_rt::spawn_slab(future)
    }

    #[inline(always)]
    fn spawn_detached(future: impl Future<Output = ()> + 'static) {
        drop(Self::spawn(future));
    }
}
