//! The errors of `mpsc` and `mpmc` channels. A failed send hands its message back.
//!
//! ```
//! use fred_sync::mpsc::{self, error::TrySendError};
//!
//! let (sender, receiver) = mpsc::channel(1);
//! sender.try_send('a').unwrap();
//! assert_eq!(sender.try_send('b'), Err(TrySendError::Full('b')));
//! drop(receiver);
//! assert_eq!(sender.try_send('c'), Err(TrySendError::Closed('c')));
//! ```

use std::fmt;

use crate::handles::debug_as_name;

/// The error of a send that nobody can receive. It hands the message back.
#[derive(Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("channel closed")]
pub struct SendError<T>(pub T);

debug_as_name!(SendError);

/// Why a message could not be sent at once. It is handed back.
#[derive(Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum TrySendError<T> {
    /// The channel has no room.
    #[error("no available capacity")]
    Full(T),
    /// The receiving side has closed the channel, or is gone.
    #[error("channel closed")]
    Closed(T),
}

impl<T> TrySendError<T> {
    /// The message that was not sent.
    pub fn into_inner(self) -> T {
        let (Self::Full(message) | Self::Closed(message)) = self;
        message
    }
}

impl<T> fmt::Debug for TrySendError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Full(_) => "Full(..)",
            Self::Closed(_) => "Closed(..)",
        })
    }
}

impl<T> From<SendError<T>> for TrySendError<T> {
    fn from(error: SendError<T>) -> Self {
        Self::Closed(error.0)
    }
}

/// Why a message could not be sent in time. It is handed back.
#[derive(Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum SendTimeoutError<T> {
    /// The channel had no room before the timeout.
    #[error("timed out waiting on send operation")]
    Timeout(T),
    /// The receiving side has closed the channel, or is gone.
    #[error("channel closed")]
    Closed(T),
}

impl<T> SendTimeoutError<T> {
    /// The message that was not sent.
    pub fn into_inner(self) -> T {
        let (Self::Timeout(message) | Self::Closed(message)) = self;
        message
    }
}

impl<T> fmt::Debug for SendTimeoutError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Timeout(_) => "Timeout(..)",
            Self::Closed(_) => "Closed(..)",
        })
    }
}

/// Why no message could be received at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TryRecvError {
    /// None is queued, but one may come.
    #[error("receiving on an empty channel")]
    Empty,
    /// None is queued, and none can come.
    #[error("receiving on a closed channel")]
    Disconnected,
}
