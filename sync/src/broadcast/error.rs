//! Why sending or receiving failed.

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
