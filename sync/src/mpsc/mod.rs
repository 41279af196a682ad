//! A queue of messages from many senders to one receiver.
//!
//! Messages arrive in the order in which they were sent. A bounded [`channel`] makes senders wait
//! for room, in the order in which they asked; an [`unbounded_channel`] never does.
//!
//! When the last sender is dropped, the receiver gets what is queued and then `None`. When the
//! receiver is dropped, so are the queued messages, and sending fails.
//!
//! ```
//! # fred_executor::run(async {
//! let (sender, mut receiver) = fred_sync::mpsc::channel(1);
//! fred_executor::spawn(async move {
//!     sender.send("first").await.unwrap();
//!     sender.send("second").await.unwrap(); // This waits for room.
//! });
//! assert_eq!(receiver.recv().await, Some("first"));
//! assert_eq!(receiver.recv().await, Some("second"));
//! assert_eq!(receiver.recv().await, None);
//! # });
//! ```

mod bounded;
pub mod error;
mod permit;
mod receiver;
mod sender;
mod unbounded;

pub use self::bounded::{Sender, WeakSender};
pub use self::permit::{OwnedPermit, Permit, PermitIterator};
pub(crate) use self::receiver::receiver_basics;
pub use self::receiver::{Receiver, UnboundedReceiver};
pub use self::unbounded::{UnboundedSender, WeakUnboundedSender};
use crate::channel::{self, Labels};

const LABELS: Labels = Labels {
    send: "mpsc::send",
    recv: "mpsc::recv",
    closed: "mpsc::closed",
};

/// Makes a channel that holds up to `capacity` messages. Its buffer grows as it is needed.
///
/// # Panics
/// If `capacity` is zero or above [`Semaphore::MAX_PERMITS`](crate::Semaphore::MAX_PERMITS).
#[track_caller]
pub fn channel<T>(capacity: usize) -> (Sender<T>, Receiver<T>) {
    let (shared, rx) = channel::bounded(capacity, &LABELS);
    (Sender::from_shared(shared), Receiver(rx))
}

/// Makes a channel with no limit on its messages, so that sending never waits.
pub fn unbounded_channel<T>() -> (UnboundedSender<T>, UnboundedReceiver<T>) {
    let (shared, rx) = channel::unbounded(&LABELS);
    (UnboundedSender::from_shared(shared), UnboundedReceiver(rx))
}
