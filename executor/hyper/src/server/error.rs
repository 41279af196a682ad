//! The failures that a server survives.

use std::fmt;
use std::io::{self, Write};

use crate::BoxError;

/// A failure that the server has survived. [`Serve::on_error`](crate::Serve::on_error) is shown each.
///
/// It displays as one line, with the peer's address and every cause.
#[derive(Debug)]
pub struct Error {
    kind: ErrorKind,
    peer: Option<String>,
    cause: BoxError,
}

/// What failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A connection could not be taken on, say for want of descriptors. The server pauses, and goes on.
    Accept,
    /// The service returned an error, or the body of an HTTP/1 response did.
    Service,
    /// A handler, a body or a handshake panicked.
    Panic,
    /// A client hung up, stalled, failed its handshake or broke the protocol. This is routine.
    Client,
}

impl Error {
    pub(super) fn new(kind: ErrorKind, peer: Option<String>, cause: BoxError) -> Self {
        Self { kind, peer, cause }
    }

    /// What failed.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The error underneath, such as an `io::Error`, a `hyper::Error` or the service's own.
    pub fn get_ref(&self) -> &(dyn std::error::Error + Send + Sync + 'static) {
        &*self.cause
    }

    pub(super) fn into_inner(self) -> BoxError {
        self.cause
    }

    pub(super) fn print_unless_routine(&self) {
        if self.kind != ErrorKind::Client {
            // `eprintln!` would panic if standard error were closed.
            _ = writeln!(io::stderr(), "fred-hyper: {self}");
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.kind {
            ErrorKind::Accept => "cannot accept a connection, and will try again",
            ErrorKind::Service => "the service failed",
            ErrorKind::Panic => "a handler panicked",
            ErrorKind::Client => "a connection failed",
        })?;
        if let Some(peer) = &self.peer {
            write!(f, " (peer {peer})")?;
        }
        let first: &dyn std::error::Error = &*self.cause;
        std::iter::successors(Some(first), |cause| cause.source())
            .try_for_each(|cause| write!(f, ": {cause}"))
    }
}

impl std::error::Error for Error {}

/// The error for a client that has missed the deadline which `setting` sets.
pub(super) fn too_slow(what: &str, setting: &str) -> BoxError {
    let message = format!("the client {what} within `Serve::{setting}`");
    io::Error::new(io::ErrorKind::TimedOut, message).into()
}
