//! Making a descriptor non-blocking, and leaving it as it was found.
//!
//! The flag is shared by every duplicate of a descriptor, in this process and in others. A terminal's
//! three standard streams are usually such duplicates, and so is the shell's own.

use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Mutex, MutexGuard};

use socket2::SockRef;

use crate::base::IgnorePoison;

/// Counts the times that a flag was cleared, as that may have been another holder's flag too.
static CLEARINGS: AtomicUsize = AtomicUsize::new(0);

pub(super) struct NonBlocking {
    /// Whether others surely use the descriptor, so that the flag is set only during a call.
    is_shared: bool,
    /// Whether this has set the flag, and so must clear it.
    has_set: AtomicBool,
    clearings_seen: AtomicUsize,
}

impl NonBlocking {
    pub fn new(descriptor: BorrowedFd<'_>) -> io::Result<Self> {
        let this = Self {
            is_shared: descriptor.as_raw_fd() <= 2 || descriptor.is_terminal(),
            has_set: AtomicBool::new(false),
            clearings_seen: AtomicUsize::new(0),
        };
        if !this.is_shared {
            this.set(descriptor)?;
        }
        Ok(this)
    }

    /// Makes `call` with the flag set.
    pub fn during<R>(
        &self,
        descriptor: &impl AsFd,
        call: impl FnOnce() -> io::Result<R>,
    ) -> io::Result<R> {
        struct Restore<'a>(
            &'a NonBlocking,
            BorrowedFd<'a>,
            Option<MutexGuard<'static, ()>>,
        );

        impl Drop for Restore<'_> {
            fn drop(&mut self) {
                self.0.restore(self.1);
                IS_IN_CALL.set(self.2.is_none());
            }
        }

        /// Without this, one thread could clear the flag under another's call, which would then block.
        static SHARED_CALL: Mutex<()> = Mutex::new(());
        thread_local!(static IS_IN_CALL: std::cell::Cell<bool> = const { std::cell::Cell::new(false) });

        let descriptor = descriptor.as_fd();
        let _restore = self.is_shared.then(|| {
            let lock = (!IS_IN_CALL.replace(true)).then(|| SHARED_CALL.lock().ignore_poison());
            Restore(self, descriptor, lock)
        });
        if self.is_shared || self.clearings_seen.load(SeqCst) != CLEARINGS.load(SeqCst) {
            self.set(descriptor)?;
        }
        call()
    }

    fn set(&self, descriptor: BorrowedFd<'_>) -> io::Result<()> {
        let clearings = CLEARINGS.load(SeqCst);
        // These two calls are `fcntl`, which takes any descriptor.
        let flags = SockRef::from(&descriptor);
        if !flags.nonblocking()? {
            flags.set_nonblocking(true)?;
            self.has_set.store(true, SeqCst);
        }
        // Another thread skips this call once it sees the count, so the flag must be set first.
        self.clearings_seen.store(clearings, SeqCst);
        Ok(())
    }

    /// Clears the flag if this has set it.
    pub fn restore(&self, descriptor: BorrowedFd<'_>) {
        if self.has_set.swap(false, SeqCst) {
            // This cannot fail on an open descriptor whose flag could be set.
            _ = SockRef::from(&descriptor).set_nonblocking(false);
            CLEARINGS.fetch_add(1, SeqCst);
        }
    }
}
