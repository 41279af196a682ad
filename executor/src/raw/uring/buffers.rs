//! The buffers that the kernel receives into, and the ring through which it is given them.

use std::alloc::{self, Layout};
use std::io;
use std::ptr::NonNull;

use io_uring::IoUring;
use io_uring::types::BufRingEntry;

pub(super) const GROUP: u16 = 0;
/// This must be a power of two.
const COUNT: u16 = 256;
const SIZE: usize = 4096;
/// The entries must begin on a page, and no system has larger pages than this.
const PAGE: usize = 64 * 1024;
/// The entries take the first page, and the buffers follow.
const LAYOUT: Layout = match Layout::from_size_align(PAGE + COUNT as usize * SIZE, PAGE) {
    Ok(layout) => layout,
    Err(_) => panic!("a page's size is a power of two"),
};

/// The memory is reached only through raw pointers, as the kernel writes to it. See rules U2 and U3.
pub(super) struct Buffers {
    memory: NonNull<u8>,
    tail: u16,
}

impl Buffers {
    pub fn register(ring: &IoUring) -> io::Result<Self> {
        // SAFETY: rule U2: the layout has room for the buffers, so it is not empty.
        let memory = NonNull::new(unsafe { alloc::alloc_zeroed(LAYOUT) });
        let memory = memory.ok_or(io::ErrorKind::OutOfMemory)?;
        let mut buffers = Self { memory, tail: 0 };
        let entries = memory.as_ptr().expose_provenance() as u64;
        // SAFETY: rule U3: the entries last for as long as any receive can take one.
        unsafe {
            ring.submitter()
                .register_buf_ring_with_flags(entries, COUNT, GROUP, 0)
        }?;
        // SAFETY: rule U2: no buffer has been published.
        (0..COUNT).for_each(|id| unsafe { buffers.publish(id) });
        Ok(buffers)
    }

    fn start_of(&self, id: u16) -> *mut u8 {
        assert!(id < COUNT);
        self.memory
            .as_ptr()
            .wrapping_add(PAGE + usize::from(id) * SIZE)
    }

    /// # Safety
    /// The kernel does not have this buffer. So it has fewer than `COUNT`, and the next entry is free.
    unsafe fn publish(&mut self, id: u16) {
        let entries = self.memory.cast::<BufRingEntry>().as_ptr();
        let address = self.start_of(id).expose_provenance() as u64;
        // SAFETY: rule U2: the index is within the entries, and the kernel only reads them.
        let entry = unsafe { &mut *entries.add(usize::from(self.tail % COUNT)) };
        entry.set_addr(address);
        entry.set_len(SIZE as u32);
        entry.set_bid(id);
        self.tail = self.tail.wrapping_add(1);
        // SAFETY: rule U2: the entries are registered, and the one that this publishes is filled in.
        unsafe { BufRingEntry::publish_tail(entries, self.tail) };
    }

    /// Lends a buffer's bytes to `read`, and then gives it back to the kernel.
    ///
    /// # Safety
    /// A completion has named this buffer, and it has not been read since.
    pub unsafe fn read(&mut self, id: u16, len: usize, read: impl FnOnce(&[u8])) {
        assert!(len <= SIZE);
        // SAFETY: rule U2: the kernel has done with the buffer, whose bytes are all initialised.
        read(unsafe { std::slice::from_raw_parts(self.start_of(id), len) });
        // SAFETY: rule U2.
        unsafe { self.publish(id) };
    }
}

impl Drop for Buffers {
    fn drop(&mut self) {
        // SAFETY: rule U3, or else the kernel has refused the entries.
        unsafe { alloc::dealloc(self.memory.as_ptr(), LAYOUT) };
    }
}
