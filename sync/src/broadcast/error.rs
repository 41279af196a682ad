//! The errors of a broadcast channel.
//!
//! ```
//! use fred_sync::broadcast::{self, error::TryRecvError};
//!
//! let (sender, mut receiver) = broadcast::channel(1);
//! sender.send("old").unwrap();
//! sender.send("new").unwrap();
//! assert_eq!(receiver.try_recv(), Err(TryRecvError::Lagged(1)));
//! assert_eq!(receiver.try_recv(), Ok("new"));
//! assert_eq!(receiver.try_recv(), Err(TryRecvError::Empty));
//! ```

pub use crate::mpsc::error::SendError;

/// Why no message was received.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RecvError {
    /// All senders are gone, and every message has been received.
    #[error("channel closed")]
    Closed,
    /// This many messages were overwritten unread. The next call gets the oldest that is left.
    #[error("channel lagged by {0}")]
    Lagged(u64),
}

/// Why no message could be received at once.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TryRecvError {
    /// None is queued, but one may come.
    #[error("channel empty")]
    Empty,
    /// All senders are gone, and every message has been received.
    #[error("channel closed")]
    Closed,
    /// This many messages were overwritten unread. The next call gets the oldest that is left.
    #[error("channel lagged by {0}")]
    Lagged(u64),
}
