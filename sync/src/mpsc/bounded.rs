//! The sender that waits for room.

use std::rc::Rc;

use super::error::{SendError, TrySendError};
use super::permit::{OwnedPermit, Permit, PermitIterator};
use super::sender::sender;
use crate::channel::Channel;

/// A sending end of a bounded channel, which waits when the channel is full.
///
/// Dropping the last one ends the stream of messages.
pub struct Sender<T>(pub(super) Rc<Channel<T>>);

impl<T> Sender<T> {
    /// Waits for room, and queues a message. Fails if the channel is closed.
    ///
    /// # Cancel safety
    /// Dropping the future drops the message unsent, and passes on any room that it had been
    /// granted. To keep the message, use [`reserve`](Self::reserve).
    #[inline]
    pub fn send(&self, message: T) -> impl Future<Output = Result<(), SendError<T>>> {
        self.0.send(message)
    }

    /// Waits for room for at most `timeout`, and queues a message.
    ///
    /// If the time runs out, on the executor's clock, or the channel is closed, the error hands the
    /// message back.
    ///
    /// # Panics
    /// If it has to wait outside an executor.
    ///
    /// # Cancel safety
    /// Dropping the future drops the message unsent, and passes on any room that it had been
    /// granted.
    ///
    /// # Example
    /// ```
    /// use fred_sync::mpsc::{self, error::SendTimeoutError};
    ///
    /// # fred_executor::run(async {
    /// let (sender, _receiver) = mpsc::channel(1);
    /// let limit = std::time::Duration::from_millis(1);
    /// assert_eq!(sender.send_timeout(1, limit).await, Ok(()));
    /// assert_eq!(sender.send_timeout(2, limit).await, Err(SendTimeoutError::Timeout(2)));
    /// # });
    /// ```
    #[cfg(feature = "time")]
    pub async fn send_timeout(
        &self,
        message: T,
        timeout: std::time::Duration,
    ) -> Result<(), super::error::SendTimeoutError<T>> {
        use super::error::SendTimeoutError::{Closed, Timeout};

        match fred_executor::time::timeout(timeout, self.reserve()).await {
            Ok(Ok(permit)) => permit.send(message),
            Ok(Err(_)) => return Err(Closed(message)),
            Err(_) => return Err(Timeout(message)),
        }
        Ok(())
    }

    /// Queues a message if there is room.
    #[inline]
    pub fn try_send(&self, message: T) -> Result<(), TrySendError<T>> {
        self.0.try_send(message)
    }

    /// Waits for room for one message, and returns a [`Permit`] that keeps it. Fails if the channel
    /// is closed.
    ///
    /// # Cancel safety
    /// Dropping the future gives up its place, and passes on any room that it had been granted.
    pub async fn reserve(&self) -> Result<Permit<'_, T>, SendError<()>> {
        self.0.reserve(1).await?;
        Ok(Permit(&self.0))
    }

    /// Waits for room for `count` messages, and returns a [`Permit`] for each.
    ///
    /// It fails if the channel is closed, or could never hold that many.
    ///
    /// # Cancel safety
    /// Dropping the future gives up its place, and passes on any room that it had been granted.
    pub async fn reserve_many(&self, count: usize) -> Result<PermitIterator<'_, T>, SendError<()>> {
        if count > self.max_capacity() {
            return Err(SendError(()));
        }
        self.0.reserve(count).await?;
        Ok(PermitIterator::new(&self.0, count))
    }

    /// Waits for room for one message, and returns a permit that owns this sender, and so can move
    /// to another task. Fails if the channel is closed.
    ///
    /// # Cancel safety
    /// Dropping the future drops the sender, and passes on any room that it had been granted.
    pub async fn reserve_owned(self) -> Result<OwnedPermit<T>, SendError<()>> {
        self.0.reserve(1).await?;
        Ok(OwnedPermit::new(self))
    }

    /// Keeps room for one message, if there is any now, and returns its [`Permit`].
    pub fn try_reserve(&self) -> Result<Permit<'_, T>, TrySendError<()>> {
        self.0.try_reserve(1, ())?;
        Ok(Permit(&self.0))
    }

    /// Keeps room for `count` messages, if there is that much now, and returns a [`Permit`] for
    /// each.
    pub fn try_reserve_many(
        &self,
        count: usize,
    ) -> Result<PermitIterator<'_, T>, TrySendError<()>> {
        if count > self.max_capacity() {
            return Err(TrySendError::Full(()));
        }
        self.0.try_reserve(count, ())?;
        Ok(PermitIterator::new(&self.0, count))
    }

    /// Keeps room for one message, if there is any now, in a permit that owns this sender.
    ///
    /// The error hands the sender back.
    pub fn try_reserve_owned(self) -> Result<OwnedPermit<T>, TrySendError<Self>> {
        let reserved = self.0.try_reserve(1, self.clone());
        reserved.map(OwnedPermit::new)
    }

    /// How many more messages could be sent now.
    pub fn capacity(&self) -> usize {
        self.0.available()
    }

    /// The capacity that the channel was made with.
    pub fn max_capacity(&self) -> usize {
        self.0.capacity
    }
}

sender!(Sender, WeakSender);
