//! Room that is kept for a message.

use std::iter::FusedIterator;
use std::mem;

use super::Sender;
use crate::channel::Channel;
use crate::handles::debug_as_name;

/// Room that has been reserved in a channel, so that one message can be sent without waiting.
///
/// Dropping it gives the room back.
#[must_use = "the room goes back when this is dropped"]
pub struct Permit<'a, T>(pub(super) &'a Channel<T>);

impl<T> Permit<'_, T> {
    /// Queues a message, even if the channel has been closed since. If no receiver is left, the
    /// message is dropped, as the queued ones were.
    pub fn send(self, message: T) {
        let channel = self.0;
        mem::forget(self);
        channel.push_reserved(message);
    }
}

impl<T> Drop for Permit<'_, T> {
    fn drop(&mut self) {
        self.0.release(1);
    }
}

/// Room for several messages, one [`Permit`] each. Dropping it gives back what is left.
#[must_use = "the room goes back when this is dropped"]
pub struct PermitIterator<'a, T> {
    channel: &'a Channel<T>,
    left: usize,
}

impl<'a, T> PermitIterator<'a, T> {
    pub(super) fn new(channel: &'a Channel<T>, left: usize) -> Self {
        Self { channel, left }
    }
}

impl<'a, T> Iterator for PermitIterator<'a, T> {
    type Item = Permit<'a, T>;

    fn next(&mut self) -> Option<Permit<'a, T>> {
        self.left = self.left.checked_sub(1)?;
        Some(Permit(self.channel))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left, Some(self.left))
    }
}

impl<T> ExactSizeIterator for PermitIterator<'_, T> {}

impl<T> FusedIterator for PermitIterator<'_, T> {}

impl<T> Drop for PermitIterator<'_, T> {
    fn drop(&mut self) {
        self.channel.release(self.left);
    }
}

/// Room for one message, with the sender that kept it. Dropping it gives the room back.
#[must_use = "the room goes back when this is dropped"]
pub struct OwnedPermit<T> {
    sender: Sender<T>,
    used: bool,
}

impl<T> OwnedPermit<T> {
    pub(super) fn new(sender: Sender<T>) -> Self {
        let used = false;
        Self { sender, used }
    }

    /// Queues a message, even if the channel has been closed since, and returns the sender.
    ///
    /// If no receiver is left, the message is dropped.
    pub fn send(mut self, message: T) -> Sender<T> {
        self.used = true;
        self.sender.0.push_reserved(message);
        self.sender.clone()
    }

    /// Gives the room back, and returns the sender.
    pub fn release(self) -> Sender<T> {
        self.sender.clone()
    }

    /// Whether this and `other` have room in the same channel.
    pub fn same_channel(&self, other: &Self) -> bool {
        self.same_channel_as_sender(&other.sender)
    }

    /// Whether it is for the channel of `sender`.
    pub fn same_channel_as_sender(&self, sender: &Sender<T>) -> bool {
        self.sender.same_channel(sender)
    }
}

impl<T> Drop for OwnedPermit<T> {
    fn drop(&mut self) {
        if !self.used {
            self.sender.0.release(1);
        }
    }
}

debug_as_name!(Permit<'_>, PermitIterator<'_>, OwnedPermit);
