//! A channel that keeps only its newest value.
//!
//! Each receiver knows whether it has seen that value. Waiting receivers wake in the order in
//! which they came.
//!
//! ```
//! # fred_executor::run(async {
//! let (sender, mut receiver) = fred_sync::watch::channel("starting");
//! sender.send("loading").unwrap();
//! sender.send("ready").unwrap();
//! receiver.changed().await.unwrap();
//! assert_eq!(*receiver.borrow_and_update(), "ready");
//! # });
//! ```

use std::cell::{self, Cell, RefCell};
use std::mem;
use std::ops::Deref;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};

use fred_executor::WaitQueue;
use fred_executor::task::coop;
use futures_core::Stream;

use self::error::{RecvError, SendError};
use crate::handles::{HandleCount, counted_sender, debug_as_name};
use crate::wait::{self, NoDropTicket};

/// The errors of a watch channel.
///
/// ```
/// use fred_sync::watch::{self, error::SendError};
///
/// let (sender, receiver) = watch::channel(1);
/// drop(receiver);
/// assert_eq!(sender.send(2), Err(SendError(2)));
/// ```
pub mod error {
    pub use crate::mpsc::error::SendError;

    /// The error of a receiver whose senders are all gone.
    #[derive(Clone, Debug, thiserror::Error)]
    #[error("channel closed")]
    pub struct RecvError(pub(super) ());
}

pub(crate) struct Shared<T> {
    value: RefCell<T>,
    version: Cell<u64>,
    recv_waiters: WaitQueue,
    close_waiters: WaitQueue,
    senders: HandleCount,
    receivers: HandleCount,
}

impl<T> Shared<T> {
    #[track_caller]
    fn borrow(&self, seen: u64) -> Ref<'_, T> {
        let value = self.value.try_borrow();
        Ref {
            value: value.expect("this watch value is being modified: use the closure's argument"),
            has_changed: seen != self.version.get(),
        }
    }

    fn is_changed_or_closed(&self, seen: u64) -> bool {
        seen != self.version.get() || self.senders.get() == 0
    }
}

/// Makes a channel that holds `initial`, which counts as seen.
pub fn channel<T>(initial: T) -> (Sender<T>, Receiver<T>) {
    let sender = Sender::new(initial);
    let receiver = sender.subscribe();
    (sender, receiver)
}

/// A borrow of the value. Sending panics while one exists, so do not keep it across an `await`.
#[derive(Debug)]
pub struct Ref<'a, T> {
    value: cell::Ref<'a, T>,
    has_changed: bool,
}

impl<T> Ref<'_, T> {
    /// Whether the receiver had not seen this value before the borrow.
    pub fn has_changed(&self) -> bool {
        self.has_changed
    }
}

impl<T> Deref for Ref<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

/// A sending end of a watch channel, which replaces the value. Dropping the last one closes the
/// channel.
///
/// # Panics
/// Every way of sending panics while a [`Ref`] exists.
pub struct Sender<T>(Rc<Shared<T>>);

impl<T> Sender<T> {
    /// Makes a channel that has no receiver yet.
    pub fn new(initial: T) -> Self {
        Self::from_shared(Rc::new(Shared {
            value: RefCell::new(initial),
            version: Cell::new(0),
            recv_waiters: WaitQueue::labelled("watch::changed"),
            close_waiters: WaitQueue::labelled("watch::closed"),
            senders: HandleCount::default(),
            receivers: HandleCount::default(),
        }))
    }

    /// Replaces the value, or hands the new one back if there is no receiver.
    #[track_caller]
    pub fn send(&self, value: T) -> Result<(), SendError<T>> {
        if self.is_closed() {
            return Err(SendError(value));
        }
        self.send_replace(value);
        Ok(())
    }

    /// Replaces the value even if there is no receiver, and returns the old one.
    #[track_caller]
    pub fn send_replace(&self, mut value: T) -> T {
        self.send_modify(|old| mem::swap(old, &mut value));
        value
    }

    /// Changes the value in place, even if there is no receiver.
    #[track_caller]
    pub fn send_modify<F: FnOnce(&mut T)>(&self, modify: F) {
        self.send_if_modified(|value| {
            modify(value);
            true
        });
    }

    /// Lets `modify` change the value in place, and tells the receivers only if it returns true.
    ///
    /// It returns what `modify` returned, and works even if there is no receiver.
    #[track_caller]
    pub fn send_if_modified<F: FnOnce(&mut T) -> bool>(&self, modify: F) -> bool {
        let modified = modify(&mut self.0.value.try_borrow_mut().expect(
            "this watch value is borrowed: drop every `watch::Ref` before sending or awaiting",
        ));
        if modified {
            self.0.version.update(|version| version.wrapping_add(1));
            self.0.recv_waiters.wake_all();
        }
        modified
    }

    /// Borrows the value.
    #[track_caller]
    pub fn borrow(&self) -> Ref<'_, T> {
        self.0.borrow(self.0.version.get())
    }

    /// Whether there is no receiver.
    pub fn is_closed(&self) -> bool {
        self.receiver_count() == 0
    }

    /// Waits until there is no receiver.
    ///
    /// # Cancel safety
    /// Dropping the future loses nothing.
    pub fn closed(&self) -> impl Future<Output = ()> {
        wait::until(&self.0.close_waiters, || self.is_closed())
    }

    /// Makes a receiver that has seen the present value.
    pub fn subscribe(&self) -> Receiver<T> {
        Receiver::new(&self.0, self.0.version.get())
    }

    /// How many receivers there are.
    pub fn receiver_count(&self) -> usize {
        self.0.receivers.get()
    }

    /// How many senders there are.
    pub fn sender_count(&self) -> usize {
        self.0.senders.get()
    }
}

impl<T: Default> Default for Sender<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

counted_sender!(Sender, Shared);

/// A receiving end of a watch channel, which reads the value and waits for changes.
///
/// As a `Stream` it yields a clone of each value that it has not seen. To start with the present
/// one, call [`mark_changed`](Self::mark_changed).
pub struct Receiver<T> {
    shared: Rc<Shared<T>>,
    seen: u64,
    /// The `Stream` waits with this, as it has no future to keep one in.
    ticket: NoDropTicket,
}

impl<T> Receiver<T> {
    fn new(shared: &Rc<Shared<T>>, seen: u64) -> Self {
        shared.receivers.add();
        Self {
            shared: Rc::clone(shared),
            seen,
            ticket: NoDropTicket::default(),
        }
    }

    /// Marks the value as seen, and returns the version that was seen before.
    fn mark_seen(&mut self) -> u64 {
        mem::replace(&mut self.seen, self.shared.version.get())
    }

    /// Borrows the value, without marking it as seen.
    #[track_caller]
    pub fn borrow(&self) -> Ref<'_, T> {
        self.shared.borrow(self.seen)
    }

    /// Borrows the value, and marks it as seen.
    #[track_caller]
    pub fn borrow_and_update(&mut self) -> Ref<'_, T> {
        let seen = self.mark_seen();
        self.shared.borrow(seen)
    }

    /// Whether this receiver has yet to see the value. Fails if all senders are gone, seen or not.
    pub fn has_changed(&self) -> Result<bool, RecvError> {
        if self.is_closed() {
            return Err(RecvError(()));
        }
        Ok(self.seen != self.shared.version.get())
    }

    /// Whether all senders are gone.
    pub fn is_closed(&self) -> bool {
        self.shared.senders.get() == 0
    }

    /// Marks the value as unseen.
    pub fn mark_changed(&mut self) {
        self.seen = self.shared.version.get().wrapping_sub(1);
    }

    /// Marks the value as seen.
    pub fn mark_unchanged(&mut self) {
        self.mark_seen();
    }

    /// Waits for a value that this receiver has not seen, and marks it as seen.
    ///
    /// It fails if it has seen the value and all senders are gone.
    ///
    /// # Cancel safety
    /// Dropping the future marks nothing as seen.
    pub async fn changed(&mut self) -> Result<(), RecvError> {
        self.changed_or_closed().await;
        let changed = self.mark_seen() != self.seen;
        changed.then_some(()).ok_or(RecvError(()))
    }

    /// Waits for a value for which `condition` holds, starting with the present one. Each value
    /// that is tested is marked as seen. Fails if no such value can come.
    ///
    /// # Cancel safety
    /// If the future is dropped, `condition` held for none of the values that it marked as seen.
    pub async fn wait_for(
        &mut self,
        mut condition: impl FnMut(&T) -> bool,
    ) -> Result<Ref<'_, T>, RecvError> {
        coop::consume_budget().await;
        loop {
            let seen = self.mark_seen();
            if condition(&self.borrow()) {
                return Ok(self.shared.borrow(seen));
            }
            self.changed_or_closed().await;
            if self.seen == self.shared.version.get() {
                return Err(RecvError(()));
            }
        }
    }

    fn changed_or_closed(&self) -> impl Future<Output = ()> {
        wait::until(&self.shared.recv_waiters, || {
            self.shared.is_changed_or_closed(self.seen)
        })
    }

    /// Whether this and `other` receive from the same channel.
    pub fn same_channel(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.shared, &other.shared)
    }
}

impl<T: Clone> Stream for Receiver<T> {
    type Item = T;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<T>> {
        let this = self.get_mut();
        let is_ready = this.shared.is_changed_or_closed(this.seen);
        let waiters = &this.shared.recv_waiters;
        ready!(wait::poll_until(waiters, &mut this.ticket, cx, is_ready));
        let value = this.borrow_and_update();
        Poll::Ready(value.has_changed().then(|| T::clone(&value)))
    }
}

impl<T> Clone for Receiver<T> {
    fn clone(&self) -> Self {
        Self::new(&self.shared, self.seen)
    }
}

impl<T> Drop for Receiver<T> {
    fn drop(&mut self) {
        wait::cancel(&self.shared.recv_waiters, &mut self.ticket);
        if self.shared.receivers.remove() {
            self.shared.close_waiters.wake_all();
        }
    }
}

debug_as_name!(Sender, Receiver);
