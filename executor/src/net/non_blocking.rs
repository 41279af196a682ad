//! Making a descriptor non-blocking, and leaving it as it was found.
//!
//! The flag is shared by every duplicate of a descriptor, in this process and in others. A terminal's
//! three standard streams are usually such duplicates, and so is the shell's own.
//!
//! Whoever sets the flag clears it, unless that could make another holder's call block. The system does
//! not say which descriptors are duplicates, so every holder of the same file that found the flag set is
//! taken for one.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fs::Metadata;
use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::fs::MetadataExt;
use std::sync::{Mutex, MutexGuard};

use socket2::SockRef;

use crate::base::IgnorePoison;

/// A file's device and inode.
type FileId = (u64, u64);

/// How many holders of each file found the flag set. The flag is read and changed only under this lock.
static RELYING: Mutex<BTreeMap<FileId, usize>> = Mutex::new(BTreeMap::new());

pub(super) struct NonBlocking {
    file: FileId,
    /// There is none if others surely use the descriptor, as the flag is then held only during a call.
    hold: Option<Hold>,
}

impl NonBlocking {
    pub fn new(descriptor: BorrowedFd<'_>, file: &Metadata) -> io::Result<Self> {
        let file = (file.dev(), file.ino());
        let is_shared = descriptor.as_raw_fd() <= 2 || descriptor.is_terminal();
        let hold = (!is_shared).then(|| Hold::take(file, descriptor));
        let hold = hold.transpose()?;
        Ok(Self { file, hold })
    }

    /// Makes `call` with the flag set.
    pub fn during<R>(
        &self,
        descriptor: &impl AsFd,
        call: impl FnOnce() -> io::Result<R>,
    ) -> io::Result<R> {
        struct Restore<'a>(
            Option<Hold>,
            BorrowedFd<'a>,
            Option<MutexGuard<'static, ()>>,
        );

        impl Drop for Restore<'_> {
            fn drop(&mut self) {
                if let Some(hold) = self.0.take() {
                    hold.release(self.1);
                }
                IS_IN_CALL.set(self.2.is_none());
            }
        }

        /// If two threads' calls overlapped, the first to end would have to leave the flag set for good.
        static SHARED_CALL: Mutex<()> = Mutex::new(());
        thread_local!(static IS_IN_CALL: Cell<bool> = const { Cell::new(false) });

        if self.hold.is_some() {
            return call();
        }
        let lock = (!IS_IN_CALL.replace(true)).then(|| SHARED_CALL.lock().ignore_poison());
        let mut restore = Restore(None, descriptor.as_fd(), lock);
        restore.0 = Some(Hold::take(self.file, descriptor.as_fd())?);
        call()
    }

    /// Gives up the flag, as the descriptor's wrapper is dropped.
    pub fn restore(&mut self, descriptor: BorrowedFd<'_>) {
        if let Some(hold) = self.hold.take() {
            hold.release(descriptor);
        }
    }
}

/// Keeps a descriptor non-blocking until it is released.
struct Hold {
    file: FileId,
    has_set: bool,
}

impl Hold {
    fn take(file: FileId, descriptor: BorrowedFd<'_>) -> io::Result<Self> {
        let mut relying = RELYING.lock().ignore_poison();
        // These two calls are `fcntl`, which takes any descriptor.
        let flags = SockRef::from(&descriptor);
        let has_set = !flags.nonblocking()?;
        match has_set {
            true => flags.set_nonblocking(true)?,
            false => *relying.entry(file).or_default() += 1,
        }
        Ok(Self { file, has_set })
    }

    fn release(self, descriptor: BorrowedFd<'_>) {
        let mut relying = RELYING.lock().ignore_poison();
        match (self.has_set, relying.get_mut(&self.file)) {
            // This cannot fail on an open descriptor whose flag could be set.
            (true, None) => _ = SockRef::from(&descriptor).set_nonblocking(false),
            (true, Some(_)) => {}
            (false, Some(count @ 2..)) => *count -= 1,
            (false, _) => _ = relying.remove(&self.file),
        }
    }
}
