//! An io_uring instance that receives, sends and polls, behind a safe interface.
//!
//! # Rules
//!
//! - **U1. An operation holds what it uses.** Each entry that names memory or a descriptor has a slot
//!   in `operations`, whose index is its `user_data`. The slot owns the descriptor's holder and the
//!   bytes to send, and is emptied only by a completion without the `MORE` flag, which is the kernel's
//!   last word on that entry. A `Vec`'s bytes stay where they are when the slot moves.
//! - **U2. A receive buffer has one user.** It is the kernel's from when it is published until a
//!   completion names it. It is then read, and published again, before the next completion is taken.
//! - **U3. Nothing is freed under the kernel.** Dropping the ring cancels every operation and waits for
//!   their last completions. If they do not come, or on a panic, the slots and the buffers leak.
//! - **U4. One thread.** A `Ring` is not `Send`, as `SINGLE_ISSUER` demands. A forked child must exec.

mod buffers;

use std::collections::VecDeque;
use std::io;
use std::mem::ManuallyDrop;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::sync::atomic::{Ordering, fence};
use std::time::{Duration, Instant};

use io_uring::types::{CancelBuilder, Fd, SubmitArgs, Timespec};
use io_uring::{EnterFlags, IoUring, cqueue, opcode, squeue};
use slab::Slab;

use crate::base::trimmed_size;
use buffers::Buffers;

const SUBMISSIONS: u32 = 256;
const COMPLETIONS: u32 = 4096;
/// The `user_data` of an entry that holds nothing, and whose result does not matter.
const IGNORED: u64 = u64::MAX;
/// A cancelled receive ends at once, so this is reached only if the kernel misbehaves.
const CANCEL_TIMEOUT: Duration = Duration::from_secs(1);

enum Operation<T> {
    Receive(T),
    Send(T, Vec<u8>),
    Poll,
}

/// Names a receive, to cancel it. Once that has ended, it may name another operation.
#[derive(Clone, Copy)]
pub(crate) struct ReceiveId(usize);

pub(crate) enum Completion<'a, T> {
    Received(&'a T, &'a [u8]),
    /// The stream has ended, or has failed, or the receive was cancelled or found no buffer.
    ReceiveEnded(T, io::Result<()>),
    /// The bytes come back, with how many of them were sent.
    Sent(T, Vec<u8>, io::Result<usize>),
    /// The descriptor that [`Ring::poll`] watches is readable.
    Readable,
}

#[derive(Clone, Copy)]
pub(crate) enum Wait {
    No,
    /// For one completion, or until the time is up, or a signal comes.
    ForOne(Option<Duration>),
}

/// Each operation keeps a `T`, which holds its socket open.
pub(crate) struct Ring<T: AsFd> {
    ring: IoUring,
    buffers: ManuallyDrop<Buffers>,
    operations: ManuallyDrop<Slab<Operation<T>>>,
    /// The entries that have yet to be put in the submission queue.
    queued: VecDeque<squeue::Entry>,
    polled: OwnedFd,
}

impl<T: AsFd> Ring<T> {
    /// Needs Linux 6.1. `polled` is the descriptor that [`poll`](Self::poll) watches.
    pub fn new(polled: OwnedFd) -> io::Result<Self> {
        let mut builder = IoUring::builder();
        builder
            .setup_single_issuer()
            .setup_defer_taskrun()
            .setup_taskrun_flag();
        let ring = builder
            .setup_submit_all()
            .setup_cqsize(COMPLETIONS)
            .dontfork()
            .build(SUBMISSIONS)?;
        Ok(Self {
            buffers: ManuallyDrop::new(Buffers::register(&ring)?),
            ring,
            operations: ManuallyDrop::default(),
            queued: VecDeque::new(),
            polled,
        })
    }

    fn start(&mut self, entry: squeue::Entry, operation: Operation<T>) -> usize {
        let index = self.operations.insert(operation);
        self.queued.push_back(entry.user_data(index as u64));
        index
    }

    /// Receives from `socket` again and again, until [`Completion::ReceiveEnded`].
    pub fn receive(&mut self, socket: T) -> ReceiveId {
        let entry = opcode::RecvMulti::new(Fd(socket.as_fd().as_raw_fd()), buffers::GROUP).build();
        ReceiveId(self.start(entry, Operation::Receive(socket)))
    }

    pub fn cancel(&mut self, ReceiveId(index): ReceiveId) {
        self.queued.push_back(
            opcode::AsyncCancel::new(index as u64)
                .build()
                .user_data(IGNORED),
        );
    }

    /// Sends what the socket can take at once. It never waits, so it ends in the call that submits it.
    pub fn send(&mut self, socket: T, bytes: Vec<u8>) {
        let len = bytes.len().try_into().unwrap_or(u32::MAX);
        let send = opcode::Send::new(Fd(socket.as_fd().as_raw_fd()), bytes.as_ptr(), len);
        let entry = send.flags(libc::MSG_DONTWAIT | libc::MSG_NOSIGNAL).build();
        self.start(entry, Operation::Send(socket, bytes));
    }

    /// Asks for one [`Completion::Readable`].
    pub fn poll(&mut self) {
        let poll = opcode::PollAdd::new(Fd(self.polled.as_raw_fd()), libc::POLLIN as u32);
        self.start(poll.build(), Operation::Poll);
    }

    /// A call that the kernel cut short leaves entries in the submission queue, and those count too.
    pub fn has_queued(&mut self) -> bool {
        !self.queued.is_empty() || !self.ring.submission().is_empty()
    }

    /// Submits every entry, and has the kernel do some of the work that it has put off until now.
    pub fn enter(&mut self, wait: Wait) -> io::Result<()> {
        loop {
            let mut queue = self.ring.submission();
            while !queue.is_full()
                && let Some(entry) = self.queued.pop_front()
            {
                // SAFETY: rule U1.
                unsafe { queue.push(&entry) }.expect("there is room");
            }
            let entries = queue.len() as u32;
            drop(queue);
            let is_last = self.queued.is_empty();
            match self.call(entries, if is_last { wait } else { Wait::No }) {
                // The kernel is short of memory, or of room for completions, and has left entries queued.
                Err(error) if matches!(error.raw_os_error(), Some(libc::EAGAIN | libc::EBUSY)) => {
                    return Ok(());
                }
                Err(error) if !matches!(error.raw_os_error(), Some(libc::ETIME | libc::EINTR)) => {
                    return Err(error);
                }
                _ if is_last => return Ok(()),
                _ => {}
            }
        }
    }

    fn call(&self, entries: u32, wait: Wait) -> io::Result<usize> {
        let submitter = self.ring.submitter();
        if let Wait::ForOne(Some(timeout)) = wait {
            // The kernel's seconds are signed.
            let timeout = Timespec::from(timeout.min(Duration::from_secs(u32::MAX.into())));
            return submitter.submit_with_args(1, &SubmitArgs::new().timespec(&timeout));
        }
        let completions = u32::from(matches!(wait, Wait::ForOne(_)));
        // SAFETY: rule U1 covers the entries, and this passes no other memory.
        unsafe {
            submitter.enter::<libc::sigset_t>(
                entries,
                completions,
                EnterFlags::GETEVENTS.bits(),
                None,
            )
        }
    }

    /// Gives each completion that has come to `take`, and tells how many they were.
    pub fn reap(&mut self, mut take: impl FnMut(Completion<'_, T>)) -> usize {
        let mut count = 0;
        for completion in self.ring.completion() {
            count += 1;
            let (result, flags, index) = (
                completion.result(),
                completion.flags(),
                completion.user_data(),
            );
            if index == IGNORED {
                continue;
            }
            let index = index as usize;
            let outcome =
                usize::try_from(result).map_err(|_| io::Error::from_raw_os_error(-result));
            if let Some(buffer) = cqueue::buffer_select(flags) {
                let (len, operation) = (*outcome.as_ref().unwrap_or(&0), &self.operations[index]);
                // SAFETY: rule U2: this completion names the buffer, and the kernel has filled `len` bytes.
                unsafe {
                    self.buffers.read(buffer, len, |bytes| {
                        if let Operation::Receive(socket) = operation {
                            take(Completion::Received(socket, bytes));
                        }
                    });
                }
            }
            if !cqueue::more(flags) {
                take(match self.operations.remove(index) {
                    Operation::Receive(socket) => {
                        Completion::ReceiveEnded(socket, outcome.map(drop))
                    }
                    Operation::Send(socket, bytes) => Completion::Sent(socket, bytes, outcome),
                    Operation::Poll => Completion::Readable,
                });
            }
        }
        count
    }

    /// Makes a descriptor that becomes readable when the ring has work, while [`set_signal`](Self::set_signal) is on.
    pub fn register_signal(&self) -> io::Result<OwnedFd> {
        // SAFETY: rule 14: the call takes no memory.
        let signal = match unsafe { libc::eventfd(0, libc::EFD_CLOEXEC | libc::EFD_NONBLOCK) } {
            -1 => return Err(io::Error::last_os_error()),
            // SAFETY: rule 14: the call has only made this descriptor, so nothing else owns it.
            signal => unsafe { OwnedFd::from_raw_fd(signal) },
        };
        self.ring.submitter().register_eventfd(signal.as_raw_fd())?;
        Ok(signal)
    }

    /// Tells whether there is work already, which the signal may never announce.
    pub fn set_signal(&mut self, is_on: bool) -> bool {
        match is_on {
            true => self.ring.completion().enable_eventfd(),
            false => self.ring.completion().disable_eventfd(),
        }
        // The kernel notes work and then reads the switch, so these two must not change places.
        fence(Ordering::SeqCst);
        self.has_work()
    }

    /// Whether the kernel has put off work for the next call. This makes no system call.
    pub fn has_work(&mut self) -> bool {
        self.ring.submission().taskrun()
    }

    /// Cancels every operation, and gives `take` their last completions.
    pub fn cancel_all(&mut self, mut take: impl FnMut(Completion<'_, T>)) {
        let (mut last_progress, mut has_stalled) = (Instant::now(), true);
        while !self.operations.is_empty() && last_progress.elapsed() < CANCEL_TIMEOUT {
            // A cancellation searches every operation, and each call completes only a few.
            if has_stalled {
                let cancel = opcode::AsyncCancel2::new(CancelBuilder::any());
                self.queued.push_back(cancel.build().user_data(IGNORED));
            }
            if self.enter(Wait::No).is_err() {
                return;
            }
            let before = self.operations.len();
            self.reap(&mut take);
            has_stalled = self.operations.len() == before;
            if !has_stalled {
                last_progress = Instant::now();
            }
        }
    }

    pub fn trim(&mut self, capacity: usize) {
        if trimmed_size(self.operations.capacity(), self.operations.len(), capacity).is_some() {
            self.operations.shrink_to_fit();
        }
        self.queued.shrink_to(capacity);
    }
}

impl<T: AsFd> Drop for Ring<T> {
    fn drop(&mut self) {
        self.cancel_all(|_| {});
        if self.operations.is_empty() {
            // SAFETY: rule U3: no operation is left to use either, and neither is used again here.
            unsafe {
                ManuallyDrop::drop(&mut self.operations);
                ManuallyDrop::drop(&mut self.buffers);
            }
        }
    }
}
