//! The deadline on a request's body.
//!
//! Only the body's reader can tell a client that has stalled from a handler that is busy, so this deadline
//! is in the body, and not in the connection with the others.

use std::cell::Cell;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use fred_executor::task;
use fred_executor::time::{Sleep, sleep};
use hyper::Request;
use hyper::body::{Body, Bytes, Frame, Incoming, SizeHint};
use hyper::service::Service;

use super::error::too_slow;
use crate::BoxError;

/// The body of a request, as a tower service gets it.
///
/// It is hyper's [`Incoming`], but it fails with an `io::Error` of the kind `TimedOut` once its reader has
/// waited for [`body_read_timeout`](crate::Serve::body_read_timeout). Any other error is a `hyper::Error`.
#[derive(Debug)]
pub struct RequestBody {
    body: Incoming,
    limit: Duration,
    /// It runs from when the reader first has to wait until the next frame comes.
    timer: Option<Sleep>,
}

impl RequestBody {
    /// Returns hyper's own body, which has no deadline. A request that may rightly fall silent can use it.
    pub fn into_inner(self) -> Incoming {
        self.body
    }
}

impl Body for RequestBody {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        let Self { body, limit, timer } = self.get_mut();
        if let Poll::Ready(frame) = Pin::new(body).poll_frame(cx) {
            *timer = None;
            return Poll::Ready(frame.map(|frame| frame.map_err(Into::into)));
        }
        // The body may have been sent to another runtime, where our timer would panic.
        if task::try_id().is_none() {
            *timer = None;
            return Poll::Pending;
        }
        ready!(Pin::new(timer.get_or_insert_with(|| sleep(*limit))).poll(cx));
        let error = too_slow("sent no more of its body", "body_read_timeout");
        Poll::Ready(Some(Err(error)))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

/// The setting. It is shared, as the service is wrapped before the server is set up.
#[derive(Clone, Debug)]
pub struct BodyTimeout(pub(super) Rc<Cell<Duration>>);

/// Gives a service each request with a [`RequestBody`].
#[derive(Debug)]
pub struct WithBodyTimeout<S>(pub(super) S, pub(super) BodyTimeout);

impl<S: Service<Request<RequestBody>>> Service<Request<Incoming>> for WithBodyTimeout<S> {
    type Response = S::Response;
    type Error = S::Error;
    type Future = S::Future;

    fn call(&self, request: Request<Incoming>) -> S::Future {
        let Self(service, BodyTimeout(limit)) = self;
        let (limit, timer) = (limit.get(), None);
        service.call(request.map(|body| RequestBody { body, limit, timer }))
    }
}
