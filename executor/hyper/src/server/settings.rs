//! The settings that a server's connections share.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use hyper_util::server::conn::auto;

use super::body::BodyTimeout;
use super::streams::StreamExecutor;
use super::{Error, ErrorKind};
use crate::{BoxError, Timer};

/// hyper-util's settings for a connection, which [`Serve::configure`](crate::Serve::configure) lends.
pub type Builder = auto::Builder<StreamExecutor>;

/// hyper adds a timeout to the present time, which would overflow for one such as `Duration::MAX`.
const FOR_EVER: Duration = Duration::from_secs(100 * 365 * 24 * 60 * 60);

/// A timeout of `Duration::MAX` is none.
pub(super) struct Settings {
    pub header_read_timeout: Duration,
    pub body_read_timeout: BodyTimeout,
    pub write_timeout: Duration,
    pub shutdown_timeout: Duration,
    pub configure: Box<dyn Fn(&mut Builder)>,
    pub on_error: Box<dyn Fn(&Error)>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            header_read_timeout: Duration::from_secs(30),
            body_read_timeout: BodyTimeout(Rc::new(Cell::new(Duration::from_secs(60)))),
            write_timeout: Duration::from_secs(60),
            shutdown_timeout: Duration::from_secs(30),
            configure: Box::new(|_| {}),
            on_error: Box::new(Error::print_unless_routine),
        }
    }
}

impl Settings {
    pub fn builder(&self, executor: StreamExecutor) -> Builder {
        let mut builder = Builder::new(executor);
        let timeout = Some(self.header_read_timeout).filter(|&limit| limit < FOR_EVER);
        builder.http1().timer(Timer).header_read_timeout(timeout);
        // A WebSocket over HTTP/2 needs the extended CONNECT.
        #[cfg(feature = "http2")]
        builder.http2().timer(Timer).enable_connect_protocol();
        (self.configure)(&mut builder);
        builder
    }

    /// Shows a failure to `on_error`, and gives `cause` back.
    #[cold]
    pub fn report(&self, kind: ErrorKind, peer: Option<String>, cause: BoxError) -> BoxError {
        let error = Error::new(kind, peer, cause);
        (self.on_error)(&error);
        error.into_inner()
    }
}
