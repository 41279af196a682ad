//! What a connection's task, its requests and its HTTP/2 streams share.

use std::cell::Cell;
use std::fmt::Debug;
use std::rc::Rc;

use fred_executor::time::Instant;
use hyper::http::Extensions;

use super::ErrorKind;
use super::settings::Settings;
use crate::BoxError;

/// Adds what is known of the peer to a request.
pub(super) type Annotate = Box<dyn Fn(&mut Extensions)>;

pub(super) struct Peer {
    pub settings: Rc<Settings>,
    address: Box<dyn Debug>,
    /// It is known from the first request on.
    pub speaks_http1: Cell<bool>,
    /// Whether hyper has been given an error of the service, which has been reported.
    pub service_failed: Cell<bool>,
    pub open_streams: Cell<usize>,
    pub last_stream_ended: Cell<Option<Instant>>,
}

impl Peer {
    pub fn new(settings: Rc<Settings>, address: impl Debug + 'static) -> Rc<Self> {
        Rc::new(Self {
            settings,
            address: Box::new(address),
            speaks_http1: Cell::new(false),
            service_failed: Cell::new(false),
            open_streams: Cell::new(0),
            last_stream_ended: Cell::new(None),
        })
    }

    /// Shows a failure to `on_error`, and gives `cause` back.
    #[cold]
    pub fn report(&self, kind: ErrorKind, cause: impl Into<BoxError>) -> BoxError {
        let address = format!("{:?}", self.address);
        self.settings.report(kind, Some(address), cause.into())
    }
}
