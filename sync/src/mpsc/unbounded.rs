//! The sender that never waits.

use std::rc::Rc;

use super::error::SendError;
use super::sender::sender;
use crate::channel::Channel;

/// A sending end of an unbounded channel, which never waits. Dropping the last one ends the stream
/// of messages.
pub struct UnboundedSender<T>(Rc<Channel<T>>);

impl<T> UnboundedSender<T> {
    /// Queues a message. Fails if the channel is closed.
    #[inline]
    pub fn send(&self, message: T) -> Result<(), SendError<T>> {
        self.0.send_unbounded(message)
    }
}

sender!(UnboundedSender, WeakUnboundedSender);
